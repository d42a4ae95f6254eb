// One call into the addon: its abort signal, its requests to the host, its progress and its result.

import type { CallRequest, Refusal } from '../generated/messages.js';
import type { ErrorCode } from '../generated/types.js';
import { optionsJson } from '../options.js';
import type { FinalResult, ToolResult, ToolRun } from '../types.js';
import { type HostHandlers, serveHostRequests } from './host-requests.js';
import { type PackedInput, unpack } from './long-strings.js';
import type { NativeCall, NativeTool } from './native.js';

export type { CallRequest, Refusal };

export interface StartedCall<Data> {
  /** Present if the call reports progress. */
  call?: NativeCall | undefined;
  result: Promise<FinalResult<Data>>;
}

const NOT_JSON: Refusal = { code: 'invalid-input', cause: 'The input is not JSON', next: 'Send plain values' };

/** Starts a call, and never throws. `input` is `undefined` if it is not JSON. With no `handlers`, every request to the host fails. */
export function start<Data>(
  tool: NativeTool,
  input: PackedInput | undefined,
  request: CallRequest,
  signal?: AbortSignal,
  handlers?: HostHandlers,
): StartedCall<Data> {
  const fullRequest: CallRequest = {
    ...(input === undefined && { refusal: NOT_JSON }),
    ...request,
    isAborted: signal?.aborted === true,
    isListening: handlers !== undefined,
  };
  const [call, pendingResult] = tool.start(input?.json ?? 'null', input?.long ?? [], optionsJson(fullRequest));
  const abort = (): void => call.cancel();
  const stopWatchingSignal = (): void => signal?.removeEventListener?.('abort', abort);
  signal?.addEventListener?.('abort', abort, { once: true });
  // A sub-agent outlasts the call that started it, and still stops with that call's signal.
  if (handlers !== undefined) serveHostRequests(call, handlers).then(stopWatchingSignal);
  const result = pendingResult.then((parts) => {
    if (handlers === undefined) stopWatchingSignal();
    return unpack<FinalResult<Data>>(parts);
  });
  return { call, result };
}

/** A promise for the call's result that can also be iterated for its progress. */
export function toolRun<Data>(started: StartedCall<Data> | Promise<StartedCall<Data>>): ToolRun<Data> {
  const result = started instanceof Promise ? started.then(({ result }) => result) : started.result;
  async function* progressThenResult(): AsyncGenerator<ToolResult<Data>> {
    const { call } = await started;
    for (let text = await call?.nextProgress(); text != null; text = await call?.nextProgress()) {
      yield { status: 'running', text };
    }
    yield await result;
  }
  return Object.assign(result, { [Symbol.asyncIterator]: progressThenResult });
}

/** A call that failed before it reached the addon. */
export function failedRun<Data>(tool: string, code: ErrorCode, sentences: string, reason?: string): ToolRun<Data> {
  const text = `Error [${tool}:${code}]: ${sentences}`;
  return toolRun({ result: Promise.resolve({ status: 'error', code, text, ...(reason !== undefined && { reason }) }) });
}
