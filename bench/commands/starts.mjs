// Prints the time to run `true`, for Haft and for `execFile`. The first row is the default, and the last a large heap.

import { strictEqual } from 'node:assert';
import { execFile } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createWorkspace } from '../../dist/index.mjs';
import { median, ok } from '../harness.mjs';

const ROUNDS = 10;
const RUNS = 30;

/**
 * The two take turns in batches, so that the work that each leaves for after its result falls on itself.
 * @param {object} options
 * @param {number} pause Milliseconds before each command. An agent's calls are seconds apart.
 */
async function compare(options, pause) {
  const workspace = createWorkspace(options);
  const contenders = [
    async () => strictEqual(ok(await workspace.call('bash', { command: 'true' })).data.exitCode, 0),
    () => promisify(execFile)('true'),
  ];
  const times = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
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
  return { haft: median(times[0]), peer: median(times[1]) };
}

const landlock = { sandbox: { tier: 'landlock' } };
const rows = [
  { work: '`true`, back to back', isPromised: true, ...(await compare({}, 0)) },
  { work: '`true`, after a pause', isPromised: true, ...(await compare({}, 10)) },
  { work: '`true`, back to back, landlock tier', ...(await compare(landlock, 0)) },
  { work: '`true`, back to back, unconfined', ...(await compare({ sandbox: false }, 0)) },
];
// V8 keeps its own pages out of a fork, so it is buffers that make one slow.
globalThis.heap = Array.from({ length: 1000 }, () => Buffer.alloc(1e6, 1));
rows.push({ work: '`true`, back to back, with a 1 GB heap', isPromised: true, ...(await compare({}, 0)) });
console.log(JSON.stringify(rows));
