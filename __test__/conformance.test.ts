// The file and search tools behave the same on every back end.

import { describe, expect, test } from 'bun:test';
import { BACK_ENDS } from './support/back-ends.ts';

const patch = (...lines) => ({ patch: ['*** Begin Patch', ...lines, '*** End Patch'].join('\n') });
const FILES = { 'a.ts': 'one\ntwo\nthree\n', 'src/b.ts': 'two\n', 'src/deep/c.md': '# two\n' };
const TREE = { ...FILES, 'src/': '', 'src/deep/': '' };

describe.each(Object.keys(BACK_ENDS))('%s', (name) => {
  const open = BACK_ENDS[name];

  test('reads pages, tails and folders, and says what is wrong with the rest', async () => {
    const { ok, fails } = await open({ ...FILES, blob: Buffer.from([0, 1, 2, 0, 255]) });
    expect((await ok('read', { file_path: 'a.ts' })).text).toBe('1\tone\n2\ttwo\n3\tthree');
    expect((await ok('read', { file_path: 'src/../a.ts', offset: -1 })).text).toContain('3\tthree');
    expect((await ok('read', { file_path: 'src' })).text).toContain('b.ts');
    expect(await fails('not-found', 'read', { file_path: 'src/bb.ts' })).toContain('src/b.ts');
    await fails('binary', 'read', { file_path: 'blob' });
    expect((await ok('diff', { file_path: 'a.ts', other_file_path: 'src/b.ts' })).data.diff).toContain('-one\n two\n');
  });

  test('changes no byte outside an edit', async () => {
    const latin = Buffer.from('caf\xe9 au lait, tr\xe8s bien\r\nold\r\n', 'latin1');
    const wide = Buffer.from('\ufeffa\r\nb\r\n', 'utf16le');
    const { ok, tree } = await open({ latin, wide }, { readBeforeWrite: false });
    await ok('edit', { file_path: 'latin', old_string: 'old', new_string: 'new\nnewer' });
    const edits = [...'ab'].map((old_string) => ({ old_string, new_string: old_string.toUpperCase() }));
    await ok('multi_edit', { file_path: 'wide', edits });
    await ok('write', { file_path: 'new/folder/empty', content: '' });
    expect(await tree()).toEqual({
      latin: 'caf\xe9 au lait, tr\xe8s bien\r\nnew\r\nnewer\r\n',
      wide: Buffer.from('\ufeffA\r\nB\r\n', 'utf16le').toString('latin1'),
      'new/': '',
      'new/folder/': '',
      'new/folder/empty': '',
    });
  });

  test('needs a read, and a fresh one', async () => {
    const { ok, fails, put, tree } = await open(FILES);
    const edit = { file_path: 'src/b.ts', old_string: 'tw', new_string: 'TW' };
    await fails('not-read', 'edit', edit);
    await ok('read', { file_path: 'src/b.ts' });
    await put('src/b.ts', 'twa\n');
    await fails('stale', 'edit', edit);
    await fails('not-a-file', 'write', { file_path: 'src', content: 'x' });
    await fails('not-found', 'write', { file_path: 'a.ts/x', content: 'x' });
    expect(await tree()).toEqual({ ...TREE, 'src/b.ts': 'twa\n' });
  });

  test('previews a patch, applies all of it or none, and takes it back', async () => {
    const { workspace, call, ok, fails, tree } = await open(FILES, { readBeforeWrite: false });
    const steps = ['*** Update File: a.ts', '*** Move to: lib/z.ts', '-two', '+2', '*** Delete File: src/b.ts'];
    const whole = patch(...steps, '*** Add File: src/b.ts/index.ts', '+new');
    await fails('no-match', 'apply_patch', patch(...steps, '*** Update File: src/deep/c.md', '-absent', '+x'));
    const previewed = await workspace.preview('apply_patch', whole, call);
    expect(await tree()).toEqual(TREE);

    const mark = await workspace.checkpoint(call);
    expect((await ok('apply_patch', whole)).data).toEqual(previewed.data);
    const { 'a.ts': _, 'src/b.ts': __, ...kept } = TREE;
    const added = { 'lib/': '', 'lib/z.ts': 'one\n2\nthree\n', 'src/b.ts/': '', 'src/b.ts/index.ts': 'new\n' };
    expect(await tree()).toEqual({ ...kept, ...added });
    expect((await workspace.changes(mark, call)).diff).toContain('+new');
    await workspace.restore(mark, call);
    expect(await tree()).toEqual(TREE);
  });

  test('loses none of the edits that are made together', async () => {
    const { ok, tree } = await open({ list: 'a\nb\nc\n' }, { readBeforeWrite: false });
    await Promise.all(
      [...'abc'].map((old) => ok('edit', { file_path: 'list', old_string: old, new_string: old + old })),
    );
    expect(await tree()).toEqual({ list: 'aa\nbb\ncc\n' });
  });

  test('lists and searches under the ignore files and the policy', async () => {
    const more = { '.gitignore': 'built/\n', 'built/x.ts': 'two\n', '.env': 'two\n', 'src/.ignore': '*.md\n' };
    const { ok, fails } = await open({ ...FILES, ...more }, { denyRead: ['.env'], denyWrite: ['src'] });
    expect((await ok('glob', { pattern: '**/*.ts' })).data.files.sort()).toEqual(['a.ts', 'src/b.ts']);
    expect((await ok('grep', { pattern: 'tw[o]', output_mode: 'content' })).data.matches).toEqual([
      { path: 'a.ts', line: 2, text: 'two' },
      { path: 'src/b.ts', line: 1, text: 'two' },
    ]);
    const all = await ok('grep', { pattern: 'two', output_mode: 'count', include_ignored: true });
    expect(all.data.counts.map(({ path }) => path)).toEqual(['a.ts', 'built/x.ts', 'src/b.ts', 'src/deep/c.md']);
    expect((await ok('grep', { pattern: 'three', path: 'a.ts' })).data.files).toEqual(['a.ts']);
    const { entries } = (await ok('ls', { depth: 2 })).data;
    const paths = ['.gitignore', 'a.ts', 'built', 'src', 'src/.ignore', 'src/b.ts', 'src/deep'];
    expect(entries.map(({ path }) => path)).toEqual(paths);
    expect(entries[1].size).toBe(14);
    await fails('denied', 'read', { file_path: '.env' });
    await fails('denied', 'write', { file_path: 'src/new.ts', content: '' });
  });

  test('takes odd names as names', async () => {
    const names = ['it\'s $(touch made) `x` "q"', '-rf', '[a]*?/%s\\n {b,c}', 'line\nbreak/é 😀'];
    const { ok, tree } = await open({});
    for (const name of names) await ok('write', { file_path: name, content: 'found\n' });
    await ok('edit', { file_path: names[2], old_string: 'found', new_string: 'found again' });
    expect((await ok('grep', { pattern: 'found' })).data.files.sort()).toEqual(names.toSorted());
    expect(Object.keys(await tree()).sort()).toEqual([...names, '[a]*?/', 'line\nbreak/'].sort());
  });

  test('keeps memory and tasks among its files', async () => {
    const { ok, tree } = await open({});
    await ok('memory', { action: 'write', key: 'plan', content: 'a note' });
    await ok('task_create', { subject: 'a task', description: 'to do' });
    expect((await ok('memory', { action: 'read', key: 'plan' })).data.content).toBe('a note');
    expect(Object.values(await tree()).filter((text) => /a note|a task/.test(text))).toHaveLength(2);
  });
});
