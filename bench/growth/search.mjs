// Searches whose pattern, line or result is as large as a caller cares to make it.

import { strictEqual } from 'node:assert';
import { writeFileSync } from 'node:fs';
import { callJob, inTree, listOf } from './shapes.mjs';

/**
 * One line of words of uneven length, in which a pattern's automaton never settles into a few states.
 * @type {(words: number, letter: string) => string}
 */
const longLine = (words, letter) => listOf(words, (n) => letter.repeat(1 + (((n * n) % 10_007) % 7))).join(' ');

/** @type {(tool: string, input: object, options?: object) => import('./shapes.mjs').Job} */
const refusedJob = (tool, input, options) => ({
  options,
  run: async (workspace) => strictEqual((await workspace.call(tool, input)).code, 'too-large'),
});

/** @type {Record<string, (scale: number) => import('./shapes.mjs').Job>} */
export const JOBS = {
  'grep, a slow pattern in one line of 20 KB': (scale) => {
    writeFileSync('f.txt', longLine(2400 * scale, 'é'));
    return callJob('grep', { pattern: String.raw`\b\w+\b.{300}\s\s` });
  },
  'grep, an ordinary pattern in one line of 2 MB': (scale) => {
    writeFileSync('f.txt', `${longLine(400_000 * scale, 'a')} 2024-12`);
    return callJob('grep', { pattern: String.raw`\d{4}-\d+`, output_mode: 'content' });
  },
  'grep, 500 wide classes with ignore_case': (scale) => {
    writeFileSync('f.txt', 'a line\n');
    return callJob('grep', { pattern: String.raw`[\s\S]`.repeat(500 * scale), ignore_case: true });
  },
  'grep, no limit and 500,000 matching lines': (scale) => {
    writeFileSync('f.txt', 'x\n'.repeat(500_000 * scale));
    return refusedJob('grep', { pattern: 'x', output_mode: 'content', head_limit: 0 });
  },
  'glob, no limit and 1,000 files too many': (scale) =>
    inTree(1000 * scale, refusedJob('glob', { pattern: '*.ts', head_limit: 0 }, { limits: { maxSearchResults: 100 } })),
};
