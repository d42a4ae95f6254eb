// One native tool of one workspace, and the calls to it.

import type { ErrorCode } from './generated/types.js';
import type { NativeCall, NativeTool } from './native.js';
import { blamingOptions, messageOf, optionsJson, type Session } from './session.js';
import { pack, unpack } from './transport.js';
import type { ExecuteOptions, FinalResult, JsonSchema, ToolData, ToolName, ToolResult, ToolRun } from './types.js';

interface Definition {
  label: string;
  description: string;
  inputSchema: JsonSchema;
  streams: boolean;
}

interface Inspection {
  readOnly: boolean;
  concurrencySafe: boolean;
  activity: string;
}

interface Refusal {
  code: ErrorCode;
  cause: string;
  next: string;
}

export class BoundTool<Name extends ToolName, Context> {
  readonly definition: Definition;
  readonly #session: Session<Context>;
  readonly #native: NativeTool;

  constructor(session: Session<Context>, name: Name, overrides: object = {}) {
    this.#session = session;
    this.#native = blamingOptions(() => session.native.tool(name, optionsJson(overrides)));
    this.definition = JSON.parse(this.#native.definition());
  }

  inspect(input: unknown): Inspection {
    return JSON.parse(this.#native.inspect(pack(input, Number.POSITIVE_INFINITY)?.json ?? 'null'));
  }

  /** The input as the tool will take it; or as it is, if it is wrong. */
  repair(input: unknown): unknown {
    const { json = 'null', long = [] } = pack(input) ?? {};
    const repaired = this.#native.repaired(json);
    return repaired === null ? input : { ...JSON.parse(repaired), ...Object.fromEntries(long) };
  }

  run(input: unknown, options?: ExecuteOptions<Context>, mode: 'call' | 'preview' = 'call'): ToolRun<ToolData<Name>> {
    const packed = pack(input);
    const signal = options?.abortSignal;
    const request = packed === undefined ? { refusal: NOT_JSON } : this.#request(options ?? {});
    const [call, pending] = this.#native.start(
      packed?.json ?? 'null',
      packed?.long ?? [],
      optionsJson({ ...request, isPreview: mode === 'preview' }),
    );
    const abort = (): void => call.cancel();
    signal?.addEventListener?.('abort', abort, { once: true });
    const result = pending.then((parts): FinalResult<ToolData<Name>> => {
      signal?.removeEventListener?.('abort', abort);
      return unpack(parts);
    });
    const progressing = this.definition.streams ? call : undefined;
    return Object.assign(result, { [Symbol.asyncIterator]: () => follow(progressing, result) });
  }

  #request(options: ExecuteOptions<Context>): object {
    if (options.experimental_sandbox != null) return { refusal: FOREIGN_SANDBOX };
    try {
      const context = ('context' in options ? options.context : options.experimental_context) as Context;
      return { ...this.#session.settingsFor(context), isAborted: options.abortSignal?.aborted === true };
    } catch (error) {
      const cause = `The application's settings for this call are wrong: ${messageOf(error).toWellFormed()}`;
      return { refusal: { code: 'invalid-input', cause, next: 'Tell the user' } satisfies Refusal };
    }
  }
}

const NOT_JSON: Refusal = { code: 'invalid-input', cause: 'The input is not JSON', next: 'Send plain values' };

// Working on the host would betray an application that asked for its own sandbox.
const FOREIGN_SANDBOX: Refusal = {
  code: 'unsupported',
  cause: 'The application supplied its own sandbox, and this tool works only on the host',
  next: 'Tell the user',
};

async function* follow<Data>(
  call: NativeCall | undefined,
  result: Promise<FinalResult<Data>>,
): AsyncGenerator<ToolResult<Data>> {
  for (let text = await call?.nextProgress(); text != null; text = await call?.nextProgress()) {
    yield { status: 'running', text };
  }
  yield await result;
}
