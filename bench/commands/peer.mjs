// Prints the times to run `true` by Haft and by sandbox-runtime. If the programs that the peer needs are missing, they
// are unpacked from Debian's or Ubuntu's packages into the benchmark's cache, and not installed on the machine.

import { strictEqual } from 'node:assert';
import { exec, execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { SandboxManager } from '@anthropic-ai/sandbox-runtime';
import { rgPath } from '@vscode/ripgrep';
import { createWorkspace } from '../../dist/index.mjs';
import { cache } from '../corpus.mjs';
import { median, ok } from '../harness.mjs';

const canRun = () =>
  [spawnSync('bwrap', ['--version']), spawnSync('socat', ['-V'])].every(({ status }) => status === 0);

function unpackPrograms() {
  const cwd = join(cache, 'sandbox-programs');
  if (!existsSync(join(cwd, 'usr/bin/socat'))) {
    mkdirSync(cwd, { recursive: true });
    const run = (command, ...args) => execFileSync(command, args, { cwd, stdio: ['ignore', 2, 2] });
    run('apt-get', 'download', 'bubblewrap', 'libwrap0', 'socat');
    for (const name of readdirSync(cwd).sort()) if (name.endsWith('.deb')) run('dpkg-deb', '-x', name, '.');
  }
  process.env.PATH += `:${join(cwd, 'usr/bin')}`;
  const libraries = join(cwd, 'usr/lib');
  const ofThisMachine = readdirSync(libraries).find((name) => name.includes('-linux-'));
  if (!canRun()) process.env.LD_LIBRARY_PATH = join(libraries, ofThisMachine);
}

/** @param {string} cwd */
async function startSandboxRuntime(cwd) {
  try {
    if (!canRun()) unpackPrograms();
    if (!canRun()) throw new Error('The unpacked programs do not run');
  } catch (cause) {
    throw new Error('sandbox-runtime needs bubblewrap and socat: install them, or run `apt-get update`', { cause });
  }
  process.env.PATH += `:${dirname(rgPath)}`;
  await SandboxManager.initialize({
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: [cwd], denyWrite: [] },
  });
  return {
    /** @param {string} command */
    async run(command) {
      await promisify(exec)(await SandboxManager.wrapWithSandbox(command));
      SandboxManager.cleanupAfterCommand();
    },
    close: () => SandboxManager.reset(),
  };
}

const peer = await startSandboxRuntime(process.cwd());
const workspace = createWorkspace();
const contenders = [
  async () => strictEqual(ok(await workspace.call('bash', { command: 'true' })).data.exitCode, 0),
  () => peer.run('true'),
];
const times = [[], []];
for (let round = 0; round < 50; round++) {
  for (const [index, contender] of contenders.entries()) {
    await setTimeout(20);
    const start = performance.now();
    await contender();
    times[index].push(performance.now() - start);
  }
}
await Promise.all([peer.close(), workspace.close()]);
console.log(JSON.stringify(times.map(median)));
