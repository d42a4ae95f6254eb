// What the drop-in and the presets both need to know of a workspace and its options.

import { resolve } from 'node:path';
import { type ExecuteOptions, type Limits, Workspace, type WorkspaceOf, type WorkspaceOptions } from '../../index.js';
import { isRecord } from '../../options.js';
import { contextOf } from '../../tool/options.js';

/** The path stays as it is in an AI SDK sandbox or a remote workspace, whose folder is not known here. */
export function absolutePath(workspace: WorkspaceOf<unknown>, path: string, call: ExecuteOptions): string {
  const core = Workspace.coreOf(workspace);
  if (call.experimental_sandbox != null || core.isRemote) return path;
  return resolve(core.folderFor(contextOf(call)), path);
}

/** Lays the program's limits over a mapping's defaults. A value that is not an object is passed on, for Rust to refuse. */
export function limitsOver(defaults: Limits, given: WorkspaceOptions['limits'] = {}): WorkspaceOptions['limits'] {
  const merged = (limits: Limits): Limits => (isRecord(limits) ? { ...defaults, ...limits } : limits);
  return typeof given === 'function' ? (context) => merged(given(context)) : merged(given);
}
