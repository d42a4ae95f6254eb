// Compiled, never run: what Haft makes fits the types that a program would declare for it.

import { createEdit, createWorkspace, type Workspace, type WorkspaceOptions } from '@haft/tools';
import type { Tool, ToolSet } from 'ai';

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
