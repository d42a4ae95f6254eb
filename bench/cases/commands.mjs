// Starting a confined command, against Node's unconfined `execFile` and against sandbox-runtime; and floods of output.
// sandbox-runtime needs bubblewrap, socat and ripgrep on PATH.

import { strictEqual } from 'node:assert';
import { exec, execFile } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { SandboxManager } from '@anthropic-ai/sandbox-runtime';
import { createWorkspace } from '../../dist/index.mjs';
import { figure, median, missed, ok, report, scratchFolder } from '../harness.mjs';

const run = promisify(execFile);
const cwd = scratchFolder();
await run('git', ['init', '--quiet'], { cwd });

/**
 * Runs one of the programs in ../commands/ in a process of its own, so that the peers here do not add to its heap.
 * @param {string} name
 * @param {...string} args
 */
async function apart(name, ...args) {
  const program = new URL(`../commands/${name}.mjs`, import.meta.url).pathname;
  return JSON.parse((await run(process.execPath, ['--expose-gc', program, ...args], { cwd })).stdout);
}

const { usual, paused, landlock, largeHeap } = await apart('starts');
for (const [work, { haft, withShell, bare }, goal] of [
  ['`true`', usual, 1],
  ['`true`, after a pause', paused, 1],
  ['`true`, landlock tier', landlock, undefined],
  ['`true`, 1 GB heap', largeHeap, 1],
]) {
  report({ work, haft, peerName: '`execFile` of `bash -c true`', peer: withShell, goal });
  report({ work, haft, peerName: '`execFile` of `/bin/true`', peer: bare });
}
report({ work: '`true`, 1 GB heap', haft: largeHeap.haft, peerName: 'small heap', peer: usual.haft, goal: 0.8 });

await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: [cwd], denyWrite: [] },
});
const workspace = createWorkspace({ cwd });
const contenders = [
  async () => strictEqual(ok(await workspace.call('bash', { command: 'true' })).data.exitCode, 0),
  async () => {
    await promisify(exec)(await SandboxManager.wrapWithSandbox('true'), { cwd });
    SandboxManager.cleanupAfterCommand();
  },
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
await Promise.all([SandboxManager.reset(), workspace.close()]);
report({ work: '`true`', haft: median(times[0]), peerName: 'sandbox-runtime', peer: median(times[1]), goal: 10 });

const [tenth, whole] = [await apart('flood', '100000000'), await apart('flood', '1000000000')];
report({ work: '1 GB of output', haft: whole.time, peerName: '`spawn`, dropping the bytes', peer: whole.peerTime });
const [haft, peer] = [whole, tenth].map(({ peakBytes }) => peakBytes / 1e6);
report({ work: 'peak memory at 1 GB of output', haft, peerName: 'at 100 MB', peer, unit: 'MB', goal: 0.9 });

const [early, late] = await apart('endurance');
const bytes = ({ hostBytes, supervisorBytes }) => (hostBytes + supervisorBytes) / 1e6;
const work = 'memory after 10,000 more commands';
report({ work, haft: bytes(late), peerName: 'after the first 2,000', peer: bytes(early), unit: 'MB', goal: 0.9 });
for (const held of ['hostDescriptors', 'supervisorDescriptors', 'keepers']) {
  if (late[held] !== early[held]) missed.push(`${held} went from ${figure(early[held])} to ${figure(late[held])}`);
}
