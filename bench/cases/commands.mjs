// Starting a confined command, against Node's unconfined `execFile` and against sandbox-runtime; and floods of output.

import { equal } from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { report, scratchFolder } from '../harness.mjs';

/** Against a peer that starts no shell, the two are equally fast, and runs differ by a few percent either way. */
const TIE = 0.95;

const run = promisify(execFile);
const cwd = scratchFolder();
await run('git', ['init', '--quiet'], { cwd });

/**
 * Runs one of the programs in ../commands/ in a process of its own, so that the peers here do not add to its heap.
 * @param {string} name
 * @param {{ args?: string[], env?: object }} [options]
 */
async function runProgram(name, { args = [], env = {} } = {}) {
  const program = new URL(`../commands/${name}.mjs`, import.meta.url).pathname;
  return JSON.parse((await run(process.execPath, [program, ...args], { cwd, env: { ...process.env, ...env } })).stdout);
}

const { smallHost, usual, paused, landlock, largeHeap } = await runProgram('starts');
for (const [work, { haft, withShell, bare }, goal] of [
  ['`true`', usual, 1],
  ['`true`, after a pause', paused, 1],
  ['`true`, landlock tier', landlock, undefined],
  ['`true`, before `ai` is loaded', smallHost, undefined],
  ['`true`, 1 GB heap', largeHeap, 1],
]) {
  report({ work, haft, peerName: '`execFile` of `bash -c true`', peer: withShell, goal });
  report({ work, haft, peerName: '`execFile` of `/bin/true`', peer: bare, goal: goal && TIE });
}
report({ work: '`true`, 1 GB heap', haft: largeHeap.haft, peerName: 'small heap', peer: usual.haft, goal: 0.8 });

const [confined, wrapped] = await runProgram('peer');
report({ work: '`true`', haft: confined, peerName: 'sandbox-runtime', peer: wrapped, goal: 10 });

const small = await runProgram('flood', { args: ['100000000'] });
const large = await runProgram('flood', { args: ['1000000000'] });
report({ work: '1 GB of output', haft: large.time, peerName: '`spawn`, dropping the bytes', peer: large.peerTime });
const haft = large.peakBytes / 1e6;
const peer = small.peakBytes / 1e6;
report({ work: 'peak memory at 1 GB of output', haft, peerName: 'at 100 MB', peer, unit: 'MB', goal: 0.9 });

const counter = `${scratchFolder()}/heap`;
await run('cc', ['-shared', '-fPIC', '-o', `${counter}.so`, new URL('../commands/heap.c', import.meta.url).pathname]);
const env = {
  LD_PRELOAD: `${counter}.so`,
  HEAP_COUNT: counter,
  // Compiled code, and the blocks that glibc caches for each thread, would count as a leak.
  NODE_OPTIONS: '--expose-gc --jitless',
  GLIBC_TUNABLES: 'glibc.malloc.tcache_count=0',
};
const [early, late] = await runProgram('endurance', { env });
for (const [measure, where] of [
  ['nativeBytes', "the host's native heap"],
  ['scriptBytes', "the host's JavaScript heap"],
  ['supervisorBytes', 'the supervisor and its keepers'],
]) {
  const work = `${where}, after 10,000 more commands`;
  const peerName = 'after the first 2,000';
  report({ work, haft: late[measure] / 1e6, peerName, peer: early[measure] / 1e6, unit: 'MB', goal: 0.9 });
}
for (const measure of ['hostDescriptors', 'supervisorDescriptors', 'keepers']) {
  equal(late[measure], early[measure], `${measure} went from ${early[measure]} to ${late[measure]}`);
}
