// What the model is sent of a result.

import type { ToolResult } from './types.js';

type ModelOutput = { type: 'text' | 'error-text'; value: string };

/** It also gets results replayed from storage, whatever has become of them, and must never throw. */
export function toModelOutput(argument: unknown): ModelOutput {
  // AI SDK 5 passes the result; later versions pass `{ toolCallId, input, output }`.
  const isWrapped = isRecord(argument) && 'toolCallId' in argument;
  const result = isWrapped ? argument.output : argument;
  if (!isResult(result)) return { type: 'text', value: typeof result === 'string' ? result : 'The result was lost.' };
  return { type: result.status === 'error' ? 'error-text' : 'text', value: result.text };
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

function isResult(value: unknown): value is ToolResult<unknown> {
  return isRecord(value) && typeof value.text === 'string';
}
