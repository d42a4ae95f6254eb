import { expect, test } from 'bun:test';
import { statSync, utimesSync, writeFileSync } from 'node:fs';
import { createWorkspace } from '../dist/index.mjs';
import { opened, patchOf } from './support/editing.ts';
import { failed, project, succeeded } from './support/project.ts';

const lines = Array.from({ length: 30 }, (_, n) => `line ${n + 1};\n`).join('');
const edit = { file_path: 'f', old_string: 'line 1;', new_string: 'one' };
const write = { file_path: 'f', content: 'new' };

test('a change needs a read, unless readBeforeWrite is off', async () => {
  const { fails, text } = project({ f: lines });
  await fails('not-read', 'edit', edit);
  await fails('not-read', 'write', write);
  expect(text('f')).toBe(lines);
  const free = project({ f: lines }, { readBeforeWrite: false });
  await free.ok('edit', edit);
  expect(free.workspace.tools().edit.description).not.toContain('Read the file');
});

test('a touch is not stale; a change with the same size and time is', async () => {
  const { edit, editFails, ok, path } = await opened('aaa');
  utimesSync(path('f'), 5, 5);
  await edit('aaa', 'bbb');
  utimesSync(path('f'), 5, 5);
  await ok('read', { file_path: 'f' });
  writeFileSync(path('f'), 'bbc');
  utimesSync(path('f'), 5, 5);
  expect(statSync(path('f')).mtimeMs).toBe(5000);
  await editFails('stale', 'bb', 'x');
  await ok('read', { file_path: 'f' });
  await edit('bbc', 'x');
});

test("the model's own changes never make a file stale", async () => {
  const { ok, text } = project();
  await ok('write', { file_path: 'f', content: lines });
  await ok('edit', edit);
  await ok('write', write);
  expect(text('f')).toBe('new');
});

test('replacing needs all pages, which add up in any order and across edits', async () => {
  const { ok, fails } = project({ f: lines });
  await ok('read', { file_path: 'f', limit: 10 });
  expect(await fails('not-read', 'write', write)).toContain('`offset` 11 ');
  await ok('read', { file_path: 'f', offset: -10 });
  await ok('edit', { ...edit, new_string: 'one\nand two\nmore' });
  await ok('edit', { ...edit, old_string: 'line 25;\n' });
  expect(await fails('not-read', 'write', write)).toContain('`offset` 13 ');
  await ok('read', { file_path: 'f', offset: 13, limit: 9 });
  expect(await fails('not-read', 'write', write)).toContain('`offset` 22 ');
  await ok('read', { file_path: 'f', offset: 22, limit: 1 });
  await ok('write', write);
});

test('a line that was cut counts only once all of it is read', async () => {
  const { ok, fails } = project({ f: 'x'.repeat(70_000) });
  const { next } = (await ok('read', { file_path: 'f' })).data;
  expect(await fails('not-read', 'write', write)).toContain(`\`column\` ${next.column}`);
  await ok('read', next);
  await ok('write', write);
});

test('pages of different contents do not add up', async () => {
  const { ok, fails, put } = project({ f: lines });
  await ok('read', { file_path: 'f', limit: 15 });
  put({ f: lines.replace('line 2;', 'changed') });
  await ok('read', { file_path: 'f', offset: 16 });
  await fails('not-read', 'write', write);
});

test('forgetReads drops the state, and readState carries it to another workspace', async () => {
  const { ok, fails, workspace, root } = project({ f: lines });
  await ok('read', { file_path: 'f', limit: 5 });
  const readState = JSON.parse(JSON.stringify(workspace.readState()));
  workspace.forgetReads();
  await fails('not-read', 'edit', edit);
  const next = createWorkspace({ cwd: root, readState });
  failed(await next.call('write', write), 'not-read');
  succeeded(await next.call('edit', edit));
  failed(await createWorkspace({ cwd: root, readState }).call('edit', edit), 'stale');
  expect(() => createWorkspace({ readState: { ...readState, version: 99 } })).toThrow('`readState`');
});

test('a file that has turned binary since it was read can be deleted after another look', async () => {
  const { ok, fails, put, tree } = await opened(lines);
  put({ f: Buffer.from([0, 1, 2, 255, 0, 0]) });
  await fails('stale', 'apply_patch', patchOf('*** Delete File: f'));
  await fails('binary', 'read', { file_path: 'f' });
  await ok('apply_patch', patchOf('*** Delete File: f'));
  expect(tree()).toEqual({});
});
