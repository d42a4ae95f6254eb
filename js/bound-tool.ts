// One native tool of one workspace, and the calls to it.

import { type Request, type Started, start, toolRun } from './call.js';
import { Gatekeeper } from './gate.js';
import type { Gate, Intent } from './gate-types.js';
import type { NativeTool } from './native.js';
import { blamingOptions, isRecord, messageOf, optionsJson } from './options.js';
import type { Answerers } from './questions.js';
import type { Session } from './session.js';
import { subAgentOf } from './sub-agent.js';
import { answerersOf, contextOf, optionKey, plainOptions } from './tool-options.js';
import { type Packed, pack, unpack } from './transport.js';
import type { ErrorResult, ExecuteOptions, FinalResult, JsonSchema, ToolData, ToolName, ToolRun } from './types.js';

interface Definition {
  /** Under its signature. */
  name: string;
  label: string;
  description: string;
  inputSchema: JsonSchema;
  streams: boolean;
  isFreeform: boolean;
}

interface Inspection {
  readOnly: boolean;
  concurrencySafe: boolean;
  activity: string;
}

/** A call as it was made. The program may change its input and its settings afterwards. */
interface Made<Context> {
  input: Packed | undefined;
  request: Request;
  options: ExecuteOptions<Context>;
  /** The files of its last preview: `null` if that failed. */
  previewed?: unknown;
}

export class BoundTool<Name extends ToolName, Context> {
  readonly name: Name;
  readonly definition: Definition;
  readonly session: Session<Context>;
  readonly #native: NativeTool;
  readonly #answerers: ((call: ExecuteOptions) => Answerers) | undefined;

  constructor(session: Session<Context>, name: Name, overrides: object = {}) {
    const key = optionKey(name);
    const shared = session.options[key];
    this.name = name;
    this.session = session;
    this.#native = blamingOptions(() => session.native.tool(name, optionsJson(plainOptions(key, overrides) as object)));
    this.definition = JSON.parse(this.#native.definition());
    this.#answerers = answerersOf(name, { ...(isRecord(shared) && shared), ...overrides }, session);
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

  /** What a gate would be told of the call, or its result if it cannot be made. */
  intent(input: unknown, options: ExecuteOptions<Context>): Promise<Intent<Context> | ErrorResult> {
    return this.#intent(this.#made(input, options));
  }

  run(input: unknown, options?: ExecuteOptions<Context>): ToolRun<ToolData<Name>> {
    return toolRun(this.#throughGate(this.#made(input, options ?? {})));
  }

  /** Asks `check` before the gate. Calls keep their order, however long each check takes. */
  runAfter(check: Gate<Context>, input: unknown, options: ExecuteOptions<Context>): ToolRun<ToolData<Name>> {
    const checker = new Gatekeeper(check, () => {}, this.session.approvalOrder);
    return toolRun(this.#throughGate(this.#made(input, options), checker));
  }

  /** For what the program asks on its own account, which passes no gate. */
  runUngated(
    input: unknown,
    options: ExecuteOptions<Context> | undefined,
    extra: Request = {},
  ): ToolRun<ToolData<Name>> {
    const made = this.#made(input, options ?? {});
    return toolRun(this.session.inLine(() => this.#start(made, extra)));
  }

  #made(input: unknown, options: ExecuteOptions<Context>): Made<Context> {
    return { input: pack(input), request: this.#request(options), options };
  }

  #request(options: ExecuteOptions<Context>): Request {
    const subAgent = subAgentOf(options);
    subAgent?.workspaces.add(this.session.native);
    try {
      const place = this.session.backEnds.request(options.experimental_sandbox, this.session.native);
      const env = this.name === 'bash' && this.session.envFor(contextOf(options));
      return {
        ...this.session.settingsFor(contextOf(options)),
        ...env,
        ...place,
        ...(subAgent && { reader: subAgent.id }),
      };
    } catch (error) {
      return { mistake: messageOf(error) };
    }
  }

  #start<Data>({ input, request, options }: Made<Context>, extra: Request = {}): Started<Data> {
    const backEnd = this.session.backEnds.answerers(options.experimental_sandbox);
    const answerers = this.#answerers ? { ...backEnd, ...this.#answerers(options) } : backEnd;
    const started = start<Data>(this.#native, input, { ...request, ...extra }, options.abortSignal, answerers);
    return this.definition.streams ? started : { result: started.result };
  }

  #throughGate(
    made: Made<Context>,
    first?: Gatekeeper<Context>,
  ): Started<ToolData<Name>> | Promise<Started<ToolData<Name>>> {
    const inherited = subAgentOf(made.options)?.gatekeeper as Gatekeeper<Context> | undefined;
    const gatekeepers = [...new Set([first, inherited, this.session.gatekeeper])].filter(
      (keeper) => keeper !== undefined,
    );
    return this.#pass(made, this.session.isClosed ? [] : gatekeepers);
  }

  #pass(
    made: Made<Context>,
    [gatekeeper, ...later]: Gatekeeper<Context>[],
  ): Started<ToolData<Name>> | Promise<Started<ToolData<Name>>> {
    if (gatekeeper === undefined) return this.#start(made);
    return gatekeeper.pass<ToolData<Name>>({
      step: made.options.messages,
      abortSignal: made.options.abortSignal,
      intent: () => this.#intent(made),
      refuse: (refusal) => this.#start(made, { refusal }),
      start: (resolution, hold) => {
        const { previewed, request, options } = made;
        const isRewritten = resolution.action === 'rewrite';
        const basis = hold === 'to-preview' && previewed !== undefined && { basis: { files: previewed, isRewritten } };
        const input = isRewritten ? pack(resolution.input) : made.input;
        return this.#pass({ input, request: { ...request, ...basis }, options }, later);
      },
    });
  }

  async #intent(made: Made<Context>): Promise<Intent<Context> | ErrorResult> {
    const { input, request, options } = made;
    if (input === undefined || request.refusal !== undefined || request.mistake !== undefined) {
      return this.#start(made).result as Promise<ErrorResult>;
    }
    const found = unpack<Intent<Context> | ErrorResult>(
      await this.#native.intent(input.json, input.long, optionsJson(request)),
    );
    if ('status' in found) return found;
    const preview = async (): Promise<FinalResult<{ diff: string }>> => {
      const previewed = await this.#start<{ diff: string }>(made, { isPreview: true, wantsBasis: true }).result;
      const { basis = null, ...result } = previewed as typeof previewed & { basis?: unknown };
      made.previewed = basis;
      return result;
    };
    return {
      ...found,
      id: crypto.randomUUID(),
      ...(options.toolCallId !== undefined && { toolCallId: options.toolCallId }),
      ...(request.reader !== undefined && { agentId: request.reader }),
      context: contextOf(options),
      preview,
    };
  }
}
