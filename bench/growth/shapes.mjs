// Helpers that make the growth benchmark's jobs and their files.

import { mkdirSync, writeFileSync } from 'node:fs';
import { ok } from '../harness.mjs';

/** @typedef {{ options?: object, run: (workspace: import('../../index.js').Workspace) => Promise<unknown> }} Job */

/** @type {<Item>(length: number, make: (n: number) => Item) => Item[]} */
export const listOf = (length, make) => Array.from({ length }, (_, n) => make(n));
/** @param {number} n */
export const line = (n) => `const value${n} = compute(${n});`;
/** @param {number} count */
export const source = (count) => `${listOf(count, line).join('\n')}\n`;

/** @type {(tool: string, input: object, options?: object) => Job} */
export const callJob = (tool, input, options) => ({
  options,
  run: async (workspace) => ok(await workspace.call(tool, input)),
});
/** @type {(lines: number, tool: string, input: object) => Job} */
export function previewJob(lines, tool, input) {
  writeFileSync('f.ts', source(lines));
  return { run: async (workspace) => ok(await workspace.preview(tool, input)) };
}
/** @type {(files: number, job: Job) => Job} */
export function inTree(files, job) {
  for (let n = 0; n < files; n++) {
    mkdirSync(`d${n % 20}`, { recursive: true });
    writeFileSync(`d${n % 20}/f${n}.ts`, source(20));
  }
  return job;
}
