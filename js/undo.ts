import { toolRun } from './call.js';
import type { ErrorCode } from './generated/types.js';
import type { Session } from './session.js';
import type { UndoOptions } from './types.js';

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
export async function undo<Value, Context>(
  session: Session<Context>,
  input: { action: string; mark?: string },
  options?: UndoOptions,
): Promise<Value> {
  type Data = { value: Value } | { conflicts: string[] };
  const result = await toolRun(session.inLine(() => session.start<Data>(session.native.undo(), input, {}, options)));
  if (result.status === 'error') throw new UndoError(result.text, result.code);
  if ('conflicts' in result.data) throw new UndoError(result.text, 'conflict', result.data.conflicts);
  return result.data.value;
}
