// Compiled, never run: what Haft makes fits the types that a program would declare for it.

import {
  createEdit,
  createWorkspace,
  type DeferOptions,
  type EditOptions,
  type HaftTools,
  type ToolData,
  type ToolInput,
  type ToolName,
  type ToolResult,
  type Workspace,
  type WorkspaceOf,
  type WorkspaceOptions,
} from '@haft/tools';
import type { JSONValue, Tool, ToolSet } from 'ai';

export const workspaces: Workspace[] = [
  createWorkspace(),
  createWorkspace({ cwd: '.', sandbox: false }),
  createWorkspace({ network: true, lsp: 'auto' }),
  createWorkspace({ bash: false, edit: { matchers: ['exact'] } }),
  createWorkspace({ bash: { signature: { timeoutUnit: 's' } } }),
];

export const passedOn = (options: WorkspaceOptions): Workspace => createWorkspace(options);
export const spread = (options: WorkspaceOptions): Workspace => createWorkspace({ ...options, cwd: '.' });
export const generic = <Context,>(options: WorkspaceOptions<Context>): Workspace<Context> => createWorkspace(options);

const made = createWorkspace({ cwd: '.' });
export const later: Workspace = made;
export const tools: ToolSet = made.tools();
export const tool: Tool = createEdit({ cwd: '.' });

// @ts-expect-error: its `tools()` has no `read`.
export const renamed: Workspace = createWorkspace({ read: { signature: { name: 'view' } } });

declare const editOptions: EditOptions;
declare const perhaps: string | undefined;
const servers = { '.ts': { command: 'server', args: ['--stdio'] } } as const;

export const fromVariables: Workspace = createWorkspace({ edit: editOptions, lsp: { servers }, env: process.env });
export const edit: Tool = createEdit(editOptions);
export const explicit: Workspace<{ folder: string }> = createWorkspace<{ folder: string }>({
  cwd: ({ folder }) => folder,
  network: true,
  lsp: 'auto',
  gate: () => ({ action: 'deny', reason: perhaps }),
});
export const parameter: Parameters<typeof createWorkspace>[0] = { network: true };
export const bare: [WorkspaceOf, HaftTools, ToolResult, DeferOptions] = [
  made,
  made.tools(),
  await made.call('ls', {}),
  {},
];
export const json: JSONValue = made.readState();
export const records: Record<string, unknown>[] = [
  await made.call('ls', {}),
  await made.capabilities(),
  ...made.definitions().map(({ inputSchema }) => inputSchema),
];

export async function dataOf<Name extends ToolName>(name: Name, input: ToolInput<Name>): Promise<ToolData<Name>> {
  const result = await made.call(name, input);
  if (result.status === 'error') throw new Error(result.text);
  return result.data;
}
