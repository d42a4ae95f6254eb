// Prints the times to run `true`: by Haft, by `execFile` through the same shell, and by `execFile` with no shell.

import { strictEqual } from 'node:assert';
import { execFile } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createWorkspace } from '../../dist/index.mjs';
import { median, ok } from '../harness.mjs';

const RUNS = 10;

/**
 * The contenders take turns in batches, so that cleanup after a command slows only the contender that caused it.
 * @param {object} options
 * @param {{ rounds?: number, pause?: number }} pace `pause` is the milliseconds before each command.
 */
async function compare(options, { rounds = 50, pause = 0 } = {}) {
  const workspace = createWorkspace(options);
  const contenders = [
    async () => strictEqual(ok(await workspace.call('bash', { command: 'true' })).data.exitCode, 0),
    () => promisify(execFile)('/bin/bash', ['--norc', '-c', 'true']),
    () => promisify(execFile)('/bin/true'),
  ];
  const times = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, contender] of contenders.entries()) {
      for (let count = 0; count < RUNS; count++) {
        if (pause > 0) await setTimeout(pause);
        const start = performance.now();
        await contender();
        times[index].push(performance.now() - start);
      }
    }
  }
  await workspace.close();
  const [haft, withShell, bare] = times.map(median);
  return { haft, withShell, bare };
}

const smallHost = await compare({});
// `execFile` forks the host, so its time grows with what the host has loaded. A real agent has loaded the AI SDK at least.
await import('ai');
const usual = await compare({});
const paused = await compare({}, { rounds: 20, pause: 10 });
const landlock = await compare({ sandbox: { tier: 'landlock' } });
// V8 keeps its own pages out of a fork, so it is buffers that make one slow.
globalThis.heap = Array.from({ length: 1000 }, () => Buffer.alloc(1e6, 1));
console.log(JSON.stringify({ smallHost, usual, paused, landlock, largeHeap: await compare({}, { rounds: 20 }) }));
