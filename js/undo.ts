import { type CallRequest, toolRun } from './binding/call.js';
import type { ErrorCode } from './generated/types.js';
import { messageOf } from './options.js';
import type { CallOptions } from './types.js';
import type { WorkspaceCore } from './workspace-core.js';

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

/** Runs `checkpoint`, `changes` or `restore`. A failure rejects, since the program could overlook an error result. */
export async function undo<Value, Context>(
  core: WorkspaceCore<Context>,
  input: { action: string; mark?: string },
  options?: CallOptions<Context>,
): Promise<Value> {
  type Data = { value: Value } | { conflicts: string[] };
  const request = requestFor(core, options?.context as Context);
  const start = () => core.start<Data>(core.native.undoTool(), input, request, options);
  const result = await toolRun(core.startInOrder(start));
  if (result.status === 'error') throw new UndoError(result.text, result.code);
  if ('conflicts' in result.data) throw new UndoError(result.text, 'conflict', result.data.conflicts);
  return result.data.value;
}

/** With a `cwd` function, each folder has its own checkpoints. */
function requestFor<Context>(core: WorkspaceCore<Context>, context: Context): CallRequest {
  try {
    return core.settingsFor(context);
  } catch (error) {
    if (context === undefined) return { mistake: `no \`context\` was given (${messageOf(error)})` };
    return { mistake: messageOf(error) };
  }
}
