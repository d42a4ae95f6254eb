import { expect, test } from 'bun:test';
import { statSync } from 'node:fs';
import { project } from './support/project.ts';

test('creates a file and its folders, with the default mode', async () => {
  const { ok, text, path } = project({ other: '' });
  const result = await ok('write', { file_path: 'a/b/new.txt', content: 'héllo\n' });
  expect(result.data).toMatchObject({ path: 'a/b/new.txt', created: true, bytesWritten: 7 });
  expect(result.text).toBe('Created a/b/new.txt (7 bytes).');
  expect(text('a/b/new.txt')).toBe('héllo\n');
  expect(statSync(path('a/b/new.txt')).mode).toBe(statSync(path('other')).mode);
});
