// Compiled, never run: a library that exports these with no annotation can still emit its declarations.

import { combineSteps, createWorkspace, deferTools, type WorkspaceOptions } from '@haft/tools';
import { bash } from '@haft/tools/agentool';
import { dexTools } from '@haft/tools/presets';

export const workspace = createWorkspace({ network: true, read: { signature: { names: { file_path: 'path' } } } });
export const make = <Context,>(options: WorkspaceOptions<Context>) => createWorkspace(options);
export const tools = { ...workspace.tools(), ...dexTools() };
export const result = await workspace.call('read', { path: 'a' });
export const commands = workspace.pending().filter((call) => call.tool === 'bash');
export const prepareStep = combineSteps(deferTools(tools).prepareStep);
export const reworded = { ...bash, description: '' };
export const parsed = bash.inputSchema.safeParse({});
