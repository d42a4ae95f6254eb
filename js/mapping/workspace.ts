// What the drop-in and the presets both need to know of a workspace and its options.

import { resolve } from 'node:path';
import { type ExecuteOptions, type Limits, Workspace, type WorkspaceOf, type WorkspaceOptions } from '../index.js';
import { isRecord } from '../options.js';
import { contextOf } from '../tool-options.js';

/** The path stays as it is in an AI SDK sandbox or a remote workspace, whose folder is not known here. */
export function absolutePath(workspace: WorkspaceOf<unknown>, path: string, call: ExecuteOptions): string {
  const session = Workspace.sessionOf(workspace);
  if (call.experimental_sandbox != null || session.isRemote) return path;
  return resolve(session.folderFor(contextOf(call)), path);
}

/** The program's limits, over a mapping's defaults. What is no object is passed on, to be refused. */
export function limitsOver(defaults: Limits, given: WorkspaceOptions['limits'] = {}): WorkspaceOptions['limits'] {
  const merged = (limits: Limits): Limits => (isRecord(limits) ? { ...defaults, ...limits } : limits);
  return typeof given === 'function' ? (context) => merged(given(context)) : merged(given);
}
