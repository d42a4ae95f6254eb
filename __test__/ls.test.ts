import { expect, test } from 'bun:test';
import { link, project } from './support/project.ts';

const files = {
  '.gitignore': 'out',
  '.git/HEAD': '',
  'out/x': '',
  'src/a.ts': 'abc',
  'src/sub/b.ts': '',
  to: link('src'),
};

test('lists one level, with kinds and sizes', async () => {
  const { data } = await project(files).ok('ls', {});
  expect(data).toEqual({
    entries: [
      { path: '.git', kind: 'folder' },
      { path: '.gitignore', kind: 'file', size: 3 },
      { path: 'out', kind: 'folder' },
      { path: 'src', kind: 'folder' },
      { path: 'to', kind: 'link' },
    ],
    truncated: false,
  });
});

test('goes deeper, but not into ignored folders or links', async () => {
  const { ok } = project(files);
  expect((await ok('ls', { depth: 2 })).text.split('\n')).toEqual([
    '.git/ (ignored; not opened)',
    '.gitignore (3 bytes)',
    'out/ (ignored; not opened)',
    'src/',
    'src/a.ts (3 bytes)',
    'src/sub/',
    'to (link)',
  ]);
  expect((await ok('ls', { path: 'out' })).text).toBe('out/x (0 bytes)');
  expect((await ok('ls', { path: 'src/a.ts' })).text).toBe('src/a.ts (3 bytes)');
});

test('a limit cuts the deepest level and names the way on', async () => {
  const { data, text } = await project(files, { limits: { listEntries: 5 } }).ok('ls', { depth: 9 });
  expect(data.entries.map(({ path }) => path)).toEqual(['.git', '.gitignore', 'out', 'src', 'to']);
  expect(data.truncated).toBe(true);
  expect(text).toContain('Lower `depth`');
});

test('a name with a line break stays on one line', async () => {
  expect((await project({ 'a\nb': '' }).ok('ls', {})).text).toBe('"a\\nb" (0 bytes)');
});
