import { expect, test } from 'bun:test';
import { utimesSync } from 'node:fs';
import { link, project } from './support/project.ts';

const names = [
  'a.ts',
  'b.tsx',
  'src/c.ts',
  'src/deep/d.ts',
  'lib/src/e.ts',
  'app/[id]/page.tsx',
  'app/[...all-of]/page.tsx',
  'app/{x}/y.md',
];
const files = Object.fromEntries(names.map((name) => [name, 'x']));

test.each([
  ['*.ts', ['a.ts', 'lib/src/e.ts', 'src/c.ts', 'src/deep/d.ts']],
  ['c.ts', ['src/c.ts']],
  ['src/*.ts', ['src/c.ts']],
  ['./*.ts', ['a.ts']],
  ['./src/**', ['src/c.ts', 'src/deep/d.ts']],
  ['./src/', ['src/c.ts', 'src/deep/d.ts']],
  ['**/src/*.ts', ['lib/src/e.ts', 'src/c.ts']],
  ['{a,b}.{ts,tsx}', ['a.ts', 'b.tsx']],
  ['{src/deep,lib/src}/*', ['lib/src/e.ts', 'src/deep/d.ts']],
  ['[ab].ts*', ['a.ts', 'b.tsx']],
  ['app/[id]/page.tsx', ['app/[id]/page.tsx']],
  ['app/[id]/*.{ts,tsx}', ['app/[id]/page.tsx']],
  ['app/[...all-of]/*', ['app/[...all-of]/page.tsx']],
  ['app/{x}/*', ['app/{x}/y.md']],
  ['src/../lib/**', ['lib/src/e.ts']],
  ['ROOT/src/*.ts', ['src/c.ts']],
  ['ROOT/*.ts', ['a.ts']],
  ['ROOT/src/c.ts', ['src/c.ts']],
])('%s', async (pattern, expected) => {
  const { ok, root } = project(files);
  const glob = pattern.replace('ROOT', root);
  expect((await ok('glob', { pattern: glob })).data.files.sort()).toEqual(expected);
  expect((await ok('grep', { pattern: 'x', glob })).data.files.sort()).toEqual(expected);
});

test('a pattern with a slash is anchored at path', async () => {
  const { ok } = project(files);
  expect((await ok('glob', { pattern: 'src/*.ts', path: 'lib' })).data.files).toEqual(['lib/src/e.ts']);
});

test('an absolute pattern works where the folder has brackets and is reached through a link', async () => {
  const { ok, path } = project({ '[x]/a.ts': '', via: link('[x]') }, (root) => ({ cwd: `${root}/via` }));
  for (const folder of ['[x]', 'via'])
    expect((await ok('glob', { pattern: `${path(folder)}/*.ts` })).data.files).toEqual(['a.ts']);
});

test('a pattern narrows, and does not bring ignored files back', async () => {
  const { ok } = project({ '.gitignore': '*.log', 'a.log': '' });
  const result = await ok('glob', { pattern: '*.log' });
  expect(result.data.files).toEqual([]);
  expect(result.text).toContain('`include_ignored`');
  expect((await ok('glob', { pattern: '*.log', include_ignored: true })).data.files).toEqual(['a.log']);
});

test('gives the newest hundred, and says how many there are', async () => {
  const { ok, path } = project(Object.fromEntries(Array.from({ length: 130 }, (_, n) => [`f${n}`, ''])));
  for (let n = 0; n < 130; n++) utimesSync(path(`f${n}`), n, n);
  const { data, text } = await ok('glob', { pattern: '*' });
  expect(data).toEqual({ files: Array.from({ length: 100 }, (_, n) => `f${129 - n}`), truncated: true });
  expect(text).toContain('100 of 130');
  expect((await ok('glob', { pattern: '*', head_limit: 0 })).data.files.length).toBe(130);
});

test('a broken or empty pattern is refused', async () => {
  const { fails } = project(files);
  for (const pattern of ['', '[a', '{a,b']) await fails('invalid-input', 'glob', { pattern });
});

test('a model that takes it for a search of contents is sent to grep, if it has one', async () => {
  const said = async (options) => (await project(files, options).ok('glob', { pattern: 'cartTotal:.*' })).text;
  expect(await said({})).toContain('use `grep` for text inside files');
  expect(await said({ grep: false })).toStartWith('No file names match. Try a wider `pattern`.');
});
