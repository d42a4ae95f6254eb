// The code behind the generated factories, such as `createRead()`, and the ready instances, such as `read`.

import { addon } from '../binding/native.js';
import type { ToolOptionsByKey, ToolTypes } from '../generated/types.js';
import { asOptions, refuseFailedLookups } from '../options.js';
import type { HaftTool, ToolInput, ToolName, WorkspaceOptions } from '../types.js';
import { Workspace, type WorkspaceOf } from '../workspace.js';
import { WorkspaceCore } from '../workspace-core.js';
import { BoundTool } from './bound-tool.js';
import { sdkTool } from './wrappers.js';

/** A tool's own options, with either a `workspace` or the options for a private one that tracks no reads. */
export type FactoryOptions<Name extends ToolName, Context = unknown> = ToolTypes[Name]['options'] &
  (
    | { workspace: WorkspaceOf<Context> }
    | ({ workspace?: undefined } & Omit<WorkspaceOptions<Context>, keyof ToolOptionsByKey | 'readState'>)
  );

export function createTool<Name extends ToolName, Context, Input = ToolInput<Name>>(
  name: Name,
  options: FactoryOptions<Name, Context> | undefined,
): HaftTool<Name, Context, Input> {
  const bound = bind(name, options);
  return sdkTool(name, () => bound, bound) as unknown as HaftTool<Name, Context, Input>;
}

/** A tool with no options, which works in the process's current folder and loads nothing until it is used. */
export function readyTool<Name extends ToolName>(name: Name): HaftTool<Name> {
  let bound: BoundTool<Name, unknown> | undefined;
  return sdkTool(name, () => {
    bound ??= bind(name, { cwd: () => process.cwd() });
    return bound;
  });
}

function bind<Name extends ToolName, Context>(
  name: Name,
  options: FactoryOptions<Name, Context> = {},
): BoundTool<Name, Context> {
  const { workspace, ...rest } = asOptions(options);
  refuseFailedLookups(options);
  const toolOptionNames = addon().toolOptionNames(name);
  const given = Object.entries(rest).filter(([, value]) => value !== undefined);
  const toolOptions = Object.fromEntries(given.filter(([key]) => toolOptionNames.includes(key)));
  const workspaceOptions = Object.fromEntries(given.filter(([key]) => !toolOptionNames.includes(key)));
  if (workspace === undefined) {
    return new BoundTool(new WorkspaceCore<Context>(workspaceOptions, 'standalone'), name, toolOptions);
  }
  const [misplaced] = Object.keys(workspaceOptions);
  if (misplaced !== undefined) {
    throw new TypeError(
      `@haft/tools: \`${misplaced}\` is not an option of this tool, and \`workspace\` settles the rest`,
    );
  }
  return new BoundTool(Workspace.coreOf(workspace), name, toolOptions);
}
