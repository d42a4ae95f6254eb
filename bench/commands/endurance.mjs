// Prints the memory and descriptors in use after 2,000 commands in a row, and after 10,000 more. It needs heap.c preloaded.

import { strictEqual } from 'node:assert';
import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { createWorkspace } from '../../dist/index.mjs';
import { ok } from '../harness.mjs';
import { usage } from './usage.mjs';

/** The signal on which heap.c writes its count. */
const COUNT_HEAP_SIGNAL = 40;

const workspace = createWorkspace();

/** @param {number} count */
async function usageAfter(count) {
  for (let n = 0; n < count; n++) {
    // V8 caches the text of thousands of numbers, which would look like a leak. So only a hundred are used.
    const word = `${n % 100}`;
    strictEqual(ok(await workspace.call('bash', { command: `echo ${word}` })).text, word);
  }
  const held = await usage();
  // Reading /proc has left buffers, which are freed some time after they are collected.
  globalThis.gc();
  await setTimeout(300);
  process.kill(process.pid, COUNT_HEAP_SIGNAL);
  return { ...held, nativeBytes: Number(readFileSync(process.env.HEAP_COUNT, 'latin1')) };
}

// The first measurement allocates memory itself, so it is thrown away.
await usageAfter(1);
console.log(JSON.stringify([await usageAfter(2_000), await usageAfter(10_000)]));
await workspace.close();
