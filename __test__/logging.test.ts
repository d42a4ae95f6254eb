// What HAFT_LOG shows, and what it must never show.

import { expect, test } from 'bun:test';
import { spawnSync } from 'node:child_process';
import { HAFT, haft } from './support/haft.ts';
import { nodeArguments } from './support/program.ts';
import { folder } from './support/project.ts';

const { HAFT_LOG: _, ...quietEnv } = process.env;

/** Every value that must stay out of the logs holds the word "private". */
const CALLS = `
  const statuses = [];
  const call = async (tool, input) => statuses.push((await workspace.call(tool, input)).status);
  await call('read', { file_path: 'a.txt' });
  await call('edit', { file_path: 'a.txt', old_string: 'content', new_string: 'private-edit' });
  await call('edit', { file_path: 'a.txt', old_string: 'private-missing', new_string: 'x' });
  await call('grep', { pattern: 'private-.*' });
  await call('bash', { command: 'echo private-output $TOKEN; cat a.txt >&2' });
  await workspace.close();
  console.log(JSON.stringify(statuses));`;

const WORKSPACES = {
  local: `haft.createWorkspace({ env: { TOKEN: 'private-token' } })`,
  remote: `await haft.connectWorkspace({ command: ${JSON.stringify(HAFT)}, args: ['mcp', '--env', 'TOKEN=private-token'] })`,
};

/** Makes the calls in a process of their own, after `setup` has run there. Gives that process's stderr. */
function logsOf(workspace, setup = '') {
  const source = `${setup}\nconst workspace = ${workspace};${CALLS}`;
  const cwd = folder({ 'a.txt': 'private content\n' });
  const env = { ...quietEnv, API_KEY: 'private-key' };
  const { stdout, stderr } = spawnSync('node', nodeArguments(source), { cwd, env, encoding: 'utf8' });
  expect(stdout).toBe('["ok","ok","error","ok","ok"]\n');
  return stderr;
}

test('nothing is logged by default', () => {
  expect(logsOf(WORKSPACES.local)).toBe('');
});

test('HAFT_LOG shows each call with its outcome and its phases, and no content, output or secret', () => {
  const logs = logsOf(WORKSPACES.local, `process.env.HAFT_LOG = 'trace';`);
  const calls = [...logs.matchAll(/call ended (.*) queue=\S+s work=\S+s$/gm)].map(([, fields]) =>
    fields.replace(/ reason=\S+/, ''),
  );
  expect(calls).toEqual([
    'tool="read" status="ok"',
    'tool="edit" status="ok"',
    'tool="edit" status="error" code=no-match',
    'tool="grep" status="ok"',
    'tool="bash" status="ok"',
  ]);
  expect(logs).not.toContain('private');
});

test('a remote workspace logs its process and its calls, and not the arguments of that process', () => {
  const logs = logsOf(WORKSPACES.remote, `process.env.HAFT_LOG = 'trace';`);
  expect(logs.match(/transport process \w+|remote call ended/g)).toEqual([
    'transport process started',
    ...Array(5).fill('remote call ended'),
    'transport process ended',
  ]);
  expect(logs).not.toContain('private');
});

test('the command logs to stderr, and leaves stdout to the result', () => {
  const cwd = folder({ 'a.txt': 'private content\n' });
  const read = (env) => haft(['call', 'read', '{"file_path":"a.txt"}'], { cwd, env });
  const quiet = read(quietEnv);
  const logged = read({ ...quietEnv, HAFT_LOG: 'haft=debug' });
  expect([quiet.stderr, logged.stdout]).toEqual(['', quiet.stdout]);
  expect(logged.stderr).toContain('call ended tool="read" status="ok"');
});

test('an MCP server logs nothing of the messages that it exchanges', () => {
  const clientInfo = { name: 'test', version: '1' };
  const messages = [
    { id: 1, method: 'initialize', params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo } },
    { method: 'notifications/initialized' },
    { id: 2, method: 'tools/call', params: { name: 'write', arguments: { file_path: 'a', content: 'private' } } },
  ];
  const input = messages.map((message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`).join('');
  const { stderr } = haft(['mcp'], { cwd: folder(), env: { ...quietEnv, HAFT_LOG: 'trace' }, input });
  expect(stderr).toContain('call ended tool="write"');
  expect(stderr).not.toContain('private');
});

test("what the program's own file system throws stays out of the logs", () => {
  const source = `
    const memory = haft.memoryFileSystem({ files: { '/a.txt': '', '/closed/b.txt': '' } });
    const readDir = (path) => (path === '/closed' ? Promise.reject(new Error('GET /?key=private')) : memory.readDir(path));
    const workspace = haft.createWorkspace({ fs: { ...memory, readDir } });
    await workspace.call('ls', { depth: 2 });
    await workspace.call('glob', { pattern: '*.txt' });`;
  const { stderr } = spawnSync('node', nodeArguments(source), {
    env: { ...quietEnv, HAFT_LOG: 'trace' },
    encoding: 'utf8',
  });
  expect(stderr).toContain('/closed');
  expect(stderr).not.toContain('private');
});
