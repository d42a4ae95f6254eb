// Prints what is held after 2,000 commands in a row, and after 10,000 more. It needs heap.c preloaded.

import { strictEqual } from 'node:assert';
import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { createWorkspace } from '../../dist/index.mjs';
import { ok } from '../harness.mjs';
import { usage } from './usage.mjs';

const workspace = createWorkspace();

/** @param {number} count */
async function after(count) {
  for (let n = 0; n < count; n++) {
    // V8 remembers the text of thousands of numbers.
    const word = `${n % 100}`;
    strictEqual(ok(await workspace.call('bash', { command: `echo ${word}` })).text, word);
  }
  const held = await usage();
  // Reading /proc has left buffers, which are freed some time after they are collected.
  globalThis.gc();
  await setTimeout(300);
  process.kill(process.pid, 40);
  return { ...held, nativeBytes: Number(readFileSync(process.env.HEAP_COUNT, 'latin1')) };
}

// To measure takes memory too, the first time.
await after(1);
console.log(JSON.stringify([await after(2_000), await after(10_000)]));
await workspace.close();
