// Compiled, never run.

import { type ConnectOptions, connectWorkspace, type Workspace } from '@haft/tools';

await using workspace = await connectWorkspace({
  command: 'ssh',
  args: ['host', 'haft', 'mcp'],
  read: { signature: { name: 'view', names: { file_path: 'path' } } },
  askUser: { onQuestion: (question) => question.trim() },
  gate: (intent) => (intent.readOnly ? { action: 'allow' } : { action: 'deny', reason: 'no' }),
});
await workspace.tools().view.execute({ path: 'a' });
// @ts-expect-error The far side sets the policy.
await connectWorkspace({ command: 'ssh', allowWrite: ['**'] });

export const plain: Workspace = await connectWorkspace({ command: 'ssh' });

declare const options: ConnectOptions;
export const passedOn: Workspace = await connectWorkspace(options);
// @ts-expect-error It is off.
(await connectWorkspace({ command: 'ssh', bash: false })).tools().bash;
