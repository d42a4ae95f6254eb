import { start } from './call.js';
import type { ErrorCode } from './generated/types.js';
import type { NativeWorkspace } from './native.js';
import { pack } from './transport.js';

/** Why `checkpoint()`, `changes()` or `restore()` failed. */
export class UndoError extends Error {
  override name = 'UndoError';
  readonly code: ErrorCode;
  /** For `conflict`: the files that someone else has changed. */
  readonly files: string[];

  constructor(message: string, code: ErrorCode, files: string[] = []) {
    super(message);
    this.code = code;
    this.files = files;
  }
}

/** The program asked, not the model, so a failure rejects rather than waiting to be noticed. */
export async function undo<Value>(workspace: NativeWorkspace, action: string, mark?: string): Promise<Value> {
  const result = await start<{ value: Value } | { conflicts: string[] }>(workspace.undo(), pack({ action, mark }), {})
    .result;
  if (result.status === 'error') throw new UndoError(result.text, result.code);
  if ('conflicts' in result.data) throw new UndoError(result.text, 'conflict', result.data.conflicts);
  return result.data.value;
}
