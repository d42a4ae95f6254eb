import { type Request, toolRun } from './call.js';
import type { ErrorCode } from './generated/types.js';
import { messageOf } from './options.js';
import type { Session } from './session.js';
import type { CallOptions } from './types.js';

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
  options?: CallOptions<Context>,
): Promise<Value> {
  type Data = { value: Value } | { conflicts: string[] };
  const request = requestFor(session, options?.context as Context);
  const start = () => session.start<Data>(session.native.undo(), input, request, options);
  const result = await toolRun(session.inLine(start));
  if (result.status === 'error') throw new UndoError(result.text, result.code);
  if ('conflicts' in result.data) throw new UndoError(result.text, 'conflict', result.data.conflicts);
  return result.data.value;
}

/** With a `cwd` function, each folder has its own checkpoints. */
function requestFor<Context>(session: Session<Context>, context: Context): Request {
  try {
    return session.settingsFor(context);
  } catch (error) {
    return { mistake: context === undefined ? `no \`context\` was given (${messageOf(error)})` : messageOf(error) };
  }
}
