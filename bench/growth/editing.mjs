// Changes whose cost could grow with the square of their size, or with the number of lines rather than of bytes.

import { writeFileSync } from 'node:fs';
import { ok } from '../harness.mjs';
import { line, listOf, previewJob } from './shapes.mjs';

/** @typedef {import('./shapes.mjs').Job} Job */

/** @type {(content: string, tool: string, input: object) => Job} */
function previewJobOn(content, tool, input) {
  writeFileSync('f.ts', content);
  return { run: async (workspace) => ok(await workspace.preview(tool, input)) };
}
/** @param {string[]} chunks */
const patchOf = (chunks) => ({ patch: `*** Begin Patch\n*** Update File: f.ts\n${chunks.join('')}*** End Patch` });
/** @type {(scale: number, header: (n: number) => string, indent?: string) => Job} */
function hunks(scale, header, indent = '') {
  const chunk = (n) => `${header(n)}\n ${indent}${line(n + 1)}\n-${indent}${line(n + 2)}\n+let x;\n`;
  return previewJob(10_000 * scale, 'apply_patch', patchOf(listOf(1000 * scale, (n) => chunk(n * 10))));
}
/** @type {(scale: number, blanks: string) => Job} */
function inTurnEditsJob(scale, blanks) {
  const edits = listOf(100 * scale, (n) => ({ old_string: line(n * 50) + blanks, new_string: `let x${n};` }));
  const options = { multiEdit: { sequence: 'in-turn' } };
  return { ...previewJob(5000 * scale, 'multi_edit', { file_path: 'f.ts', edits }), options };
}
/** @type {(digit: number, scale: number) => string} */
const digits = (digit, scale) => `${digit}\n`.repeat(1_500_000 * scale);

/** @type {Record<string, (scale: number) => Job>} */
export const JOBS = {
  'apply_patch, one line in 3 MB of one-digit lines': (scale) =>
    previewJobOn(`${digits(1, scale)}end\n`, 'apply_patch', patchOf(['@@\n-end\n+END\n'])),
  'write, both ends of 3 MB of one-digit lines': (scale) =>
    previewJobOn(digits(1, scale), 'write', { file_path: 'f.ts', content: `a\n${digits(1, scale)}b\n` }),
  'write, 3 MB of one-digit lines over others': (scale) =>
    previewJobOn(digits(1, scale), 'write', { file_path: 'f.ts', content: digits(2, scale) }),
  'task_create, refusing 2 MB of metadata': (scale) => {
    const input = { subject: 'Count', description: '', metadata: { list: Array(1_000_000 * scale).fill(0) } };
    return {
      run: async (workspace) => {
        const result = await workspace.call('task_create', input);
        if (result.status !== 'error' || result.code !== 'too-large') throw new Error(result.text);
      },
    };
  },
  "apply_patch, 1,000 hunks with git's line numbers": (scale) => hunks(scale, (n) => `@@ -${n + 2},2 +${n + 2},2 @@`),
  'apply_patch, 1,000 hunks below the start of a line': (scale) => hunks(scale, (n) => `@@ const value${n}`),
  'apply_patch, 1,000 hunks with other indentation': (scale) => hunks(scale, () => '@@', '  '),
  'multi_edit, 100 edits in turn in 5,000 lines': (scale) => inTurnEditsJob(scale, ''),
  'multi_edit, the same in turn with stray trailing spaces': (scale) => inTurnEditsJob(scale, '  '),
  'write, 5,000 placeholder lines that the file has': (scale) => {
    const notes = listOf(5000 * scale, (n) => `// ... existing code ${n} ...\n`);
    const content = notes.map((note) => `  ${note}`).join('');
    return previewJobOn(notes.map((note, n) => `${note}${line(n)}\n`).join(''), 'write', {
      file_path: 'f.ts',
      content,
    });
  },
};
