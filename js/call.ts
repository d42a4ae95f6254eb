// One call into the addon: its abort signal, its questions, its progress and its result.

import type { ErrorCode } from './generated/types.js';
import type { NativeCall, NativeTool } from './native.js';
import { optionsJson } from './options.js';
import { type Answerers, answerQuestions } from './questions.js';
import { type Packed, unpack } from './transport.js';
import type { FinalResult, ToolResult, ToolRun } from './types.js';

/** What a call brings besides its input. `Request` in src/tool/run.rs explains each field. */
export interface Request {
  cwd?: string;
  limits?: object;
  env?: object;
  reader?: string;
  sandbox?: number;
  isPreview?: boolean;
  wantsBasis?: boolean;
  basis?: { files: unknown; isRewritten: boolean };
  refusal?: Refusal;
  mistake?: string;
}

export interface Refusal {
  code: ErrorCode;
  reason?: string;
  cause: string;
  next: string;
}

export interface Started<Data> {
  /** Present if it reports progress. */
  call?: NativeCall | undefined;
  result: Promise<FinalResult<Data>>;
}

const NOT_JSON: Refusal = { code: 'invalid-input', cause: 'The input is not JSON', next: 'Send plain values' };

export function start<Data>(
  tool: NativeTool,
  input: Packed | undefined,
  request: Request,
  signal?: AbortSignal,
  answerers?: Answerers,
): Started<Data> {
  const state = { isAborted: signal?.aborted === true, isListening: answerers !== undefined };
  const whole = optionsJson({ ...(input === undefined && { refusal: NOT_JSON }), ...request, ...state });
  const [call, pending] = tool.start(input?.json ?? 'null', input?.long ?? [], whole);
  const abort = (): void => call.cancel();
  const release = (): void => signal?.removeEventListener?.('abort', abort);
  signal?.addEventListener?.('abort', abort, { once: true });
  // A sub-agent outlasts the call that started it, and still stops with that call's signal.
  if (answerers !== undefined) answerQuestions(call, answerers).then(release);
  const result = pending.then((parts) => {
    if (answerers === undefined) release();
    return unpack<FinalResult<Data>>(parts);
  });
  return { call, result };
}

export function toolRun<Data>(started: Started<Data> | Promise<Started<Data>>): ToolRun<Data> {
  const result = started instanceof Promise ? started.then(({ result }) => result) : started.result;
  async function* follow(): AsyncGenerator<ToolResult<Data>> {
    const { call } = await started;
    for (let text = await call?.nextProgress(); text != null; text = await call?.nextProgress()) {
      yield { status: 'running', text };
    }
    yield await result;
  }
  return Object.assign(result, { [Symbol.asyncIterator]: follow });
}

/** A call that failed before it reached the addon. */
export function failedRun<Data>(tool: string, code: ErrorCode, sentences: string, reason?: string): ToolRun<Data> {
  const text = `Error [${tool}:${code}]: ${sentences}`;
  return toolRun({ result: Promise.resolve({ status: 'error', code, text, ...(reason !== undefined && { reason }) }) });
}
