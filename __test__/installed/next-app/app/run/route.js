import { createWorkspace } from '@haft/tools';

export async function POST() {
  const workspace = createWorkspace({ sandbox: process.platform !== 'win32' });
  const result = await workspace.call('bash', { command: 'echo passed' });
  await workspace.close();
  return new Response(result.status === 'ok' ? result.data.stdout : result.text);
}
