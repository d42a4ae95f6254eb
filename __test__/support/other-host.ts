// A Node process that makes workspaces on request, as root or as an ordinary user, whoever runs the tests.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { isRoot, output } from './program.ts';
import { repository } from './project.ts';

const NOBODY = '65534';
export const HOST_SECRET = 'the-hosts-own-secret';

const SOURCE = `
  const { createWorkspace } = require(process.argv[1]);
  require('node:readline').createInterface({ input: process.stdin }).on('line', async (line) => {
    const { options, commands } = JSON.parse(line);
    const workspace = createWorkspace(options);
    const results = [];
    for (const command of commands) results.push(await workspace.call('bash', { command }));
    const capabilities = await workspace.capabilities();
    await workspace.close();
    console.log(JSON.stringify({ results, capabilities }));
  });`;

const WITHOUT_USER_NAMESPACES = [
  ...['unshare', '--map-root-user', 'sh', '-ec'],
  ...['echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"', 'sh'],
];
const LAUNCHERS = {
  root: isRoot ? [] : ['unshare', '--map-root-user'],
  'an ordinary user': isRoot ? ['setpriv', '--reuid', NOBODY, '--regid', NOBODY, '--clear-groups'] : [],
  'a user without namespaces': WITHOUT_USER_NAMESPACES,
};

/** `wrapper` is a command that starts the host. */
export function otherHost(user: keyof typeof LAUNCHERS, wrapper: string[] = []) {
  // The checkout, and Node itself, may be closed to other users.
  const copy = mkdtempSync(join(tmpdir(), 'haft-test-'));
  chmodSync(copy, 0o755);
  cpSync(join(repository, 'dist'), copy, { recursive: true });
  const node = output('node', ['--print', 'process.execPath']).trim();
  const readableNode = node.startsWith('/usr/') ? node : join(copy, 'node');
  if (readableNode !== node) cpSync(node, readableNode);

  const [program, ...args] = [...LAUNCHERS[user], ...wrapper, readableNode, '--eval', SOURCE, join(copy, 'index.js')];
  const env = { PATH: '/usr/local/bin:/usr/bin:/bin', HOME: '/nonexistent', HOST_SECRET };
  const child = spawn(program, args, { cwd: copy, env, stdio: ['pipe', 'pipe', 'inherit'] });
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    pid: child.pid,
    /** Makes the host's user the owner of a folder. */
    adopt(folder) {
      if (isRoot && user === 'an ordinary user') output('chown', ['-hR', `${NOBODY}:${NOBODY}`, folder]);
    },
    /** Runs the commands in a new workspace. */
    async run(options, ...commands) {
      child.stdin.write(`${JSON.stringify({ options, commands })}\n`);
      return JSON.parse((await answers.next()).value);
    },
    async stop() {
      child.stdin.end();
      await once(child, 'exit');
      rmSync(copy, { recursive: true });
    },
  };
}
