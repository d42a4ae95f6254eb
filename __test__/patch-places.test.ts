// Which of several places a chunk goes to, and what the result says of the others.

import { expect, test } from 'bun:test';
import { opened, patchOf } from './support/editing.ts';

const TWICE = 'def a():\n    x = 1\n\ndef b():\n    x = 1\n';
const chunk = (header = '@@') => `${header}\n-    x = 1\n+    x = 2`;
const update = (...chunks) => patchOf(`*** Update File: f\n${chunks.join('\n')}`);

test('a bare chunk changes the first place, and the result gives the lines of the others', async () => {
  const { ok, text } = await opened(`${TWICE}\ndef c():\n    x = 1\n`);
  const result = await ok('apply_patch', update(`${chunk()}\n+    y = 3`));
  expect(text('f')).toBe('def a():\n    x = 2\n    y = 3\n\ndef b():\n    x = 1\n\ndef c():\n    x = 1\n');
  expect(result.text).toContain('Chunk 1 of f was applied at line 2. It also fits at lines 6, 9,');
});

test.each([
  ['an `@@` line chose the place', [chunk('@@ def a():')]],
  ['a line number chose it', [chunk('@@ -2 +2 @@')]],
  ['the patch changes the other place too', [chunk(), chunk()]],
  ['the context fits once', ['@@\n def a():\n-    x = 1\n+    x = 2']],
])('nothing is said where %s', async (_, chunks) => {
  const { ok } = await opened(TWICE);
  expect((await ok('apply_patch', update(...chunks))).text).toBe('Updated f');
});

test('a long list of other places is cut short', async () => {
  const { ok } = await opened('    x = 1\n'.repeat(5000));
  expect((await ok('apply_patch', update(chunk()))).text).toContain('lines 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 and more,');
});

test.each([
  ['bare', () => '@@', ''],
  ['with line numbers that are off', (n) => `@@ -${n * 3 + 9},2 +${n * 3},2 @@`, ''],
  ['with the start of a line', (n) => `@@ def f${n}`, ''],
  ['with other indentation', () => '@@', '  '],
])('hundreds of chunks, %s, each find their place', async (_, header, indent) => {
  const numbers = Array.from({ length: 600 }, (_, n) => n);
  const file = (value) => numbers.map((n) => `def f${n}():\n    y = ${n}\n    x = ${value(n)}\n`).join('');
  const { ok, text } = await opened(file(() => 1));
  const chunks = numbers
    .filter((n) => n % 2)
    .map((n) => `${header(n)}\n ${indent}    y = ${n}\n-${indent}    x = 1\n+    x = 2`);
  expect((await ok('apply_patch', update(...chunks))).text).toBe('Updated f');
  expect(text('f')).toBe(file((n) => 1 + (n % 2)));
});
