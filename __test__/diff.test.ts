import { expect, test } from 'bun:test';
import { readFileSync } from 'node:fs';
import { patchOf } from './support/editing.ts';
import { encode } from './support/encodings.ts';
import { gitApplied } from './support/git.ts';
import { link, project, tree } from './support/project.ts';
import { seeded } from './support/random.ts';

const HUNK = '@@ -1 +1 @@\n-one\n+two\n';

test.each([
  [{ file_path: 'a', other_file_path: 'b' }, 'a', '--- a\n+++ b'],
  [{ file_path: 'a', new_content: 'two\n' }, 'a', '--- a\n+++ provided text'],
  [{ old_content: 'one\n', file_path: 'b' }, 'b', '--- provided text\n+++ b'],
  [{ old_content: 'one\n', new_content: 'two\n' }, 'text', '--- provided text\n+++ provided text'],
])('compares %j', async (input, name, titles) => {
  const { text, data } = await project({ a: 'one\n', b: 'two\n' }).ok('diff', input);
  expect(data.diff).toBe(`--- a/${name}\n+++ b/${name}\n${HUNK}`);
  expect(text).toBe(`${titles}\n${HUNK}`.trimEnd());
});

test('says when nothing, nothing visible or only bytes differ', async () => {
  const { ok } = project({ a: 'x\n', crlf: 'x\r\n', wide: encode('\uFEFFx\n', 'utf16le'), bin: '\0\0' });
  const against = async (other_file_path) => (await ok('diff', { file_path: 'a', other_file_path })).text;
  expect(await against('a')).toBe('No differences.');
  for (const other of ['crlf', 'wide'])
    expect(await against(other)).toContain('Only the line endings, the BOM or the encoding');
  expect(await against('bin')).toContain('differ in their bytes');
});

test('needs two sides that may be read', async () => {
  const { fails } = project({ a: '', secret: '', 'd/': '' }, { denyRead: ['secret'] });
  await fails('invalid-input', 'diff', { file_path: 'a' });
  await fails('invalid-input', 'diff', { file_path: 'a', old_content: '', new_content: '' });
  await fails('denied', 'diff', { file_path: 'a', other_file_path: 'secret' });
  await fails('not-a-file', 'diff', { file_path: 'd', new_content: '' });
});

test('a long diff is whole in data, and cut in the text', async () => {
  const lines = (word) => Array.from({ length: 9000 }, (_, n) => `${word} ${n}\n`).join('');
  const { text, data } = await project().ok('diff', { old_content: lines('old'), new_content: lines('new') });
  expect(data.diff).toEndWith('+new 8999\n');
  expect(text).toMatch(/\[\d+ more lines are left out/);
});

test('git applies the diff of random files, BOM and CR included', async () => {
  for (let seed = 0; seed < 120; seed++) {
    const { pick, times, chance } = seeded(seed);
    const name = pick(['f', 'two words', 'dé/jà', 'a"b\\c', 'tab\there']);
    const lines = times(30, () => pick(['a', 'a', 'b', '', 'é', '-- x', 'c\rd']) + pick(['\n', '\n', '\r\n']));
    const version = () =>
      pick(['', '', '\uFEFF']) +
      lines.flatMap((line) => (chance(88) ? [line] : times(2, () => pick(lines)))).join('') +
      pick(['', '', 'end']);
    const [old, next] = [version(), version()];
    const { diff } = (
      await project({ [name]: old, other: next }).ok('diff', { file_path: name, other_file_path: 'other' })
    ).data;
    expect(readFileSync(`${gitApplied({ [name]: old }, diff)}/${name}`, 'utf8'), `seed ${seed}`).toBe(next);
  }
});

test.each([
  ['write', { file_path: 'f', content: 'z\nb\n' }],
  ['write', { file_path: 'new dir/empty file', content: '' }],
  ['edit', { file_path: 'alias', old_string: 'a', new_string: 'x\ny' }],
  [
    'multi_edit',
    {
      file_path: 'f',
      edits: [
        { old_string: 'a', new_string: '' },
        { old_string: 'b', new_string: 'c' },
      ],
    },
  ],
  [
    'apply_patch',
    patchOf(
      '*** Update File: f\n*** Move to: d/to it\n-a\n+c\n*** Delete File: empty\n*** Delete File: alias\n*** Add File: n\n+x',
    ),
  ],
  ['apply_patch', patchOf('*** Update File: g\n*** Move to: f\n*** Update File: empty\n*** Move to: still empty')],
])('the preview of %s writes nothing, equals the result, and has a diff that git applies', async (name, input) => {
  const files = { f: '\uFEFFa\r\nb', g: 'g\n', empty: '', alias: link('f') };
  const made = project(files, { readBeforeWrite: false });
  const before = made.tree();
  const preview = await made.workspace.preview(name, input);
  expect(made.tree()).toEqual(before);
  expect(await made.ok(name, input)).toEqual(preview);
  expect(tree(gitApplied(files, preview.data.diff))).toEqual(made.tree());
});

test('a preview gives the error, counts as no change, and is only for tools that change files', async () => {
  const { workspace, ok, tree } = project({ f: 'a' });
  const edit = { file_path: 'f', old_string: 'a', new_string: 'b' };
  expect((await workspace.preview('edit', edit)).code).toBe('not-read');
  await ok('read', { file_path: 'f' });
  await workspace.preview('edit', edit);
  await ok('edit', edit);
  expect((await workspace.preview('bash', { command: 'touch g' })).code).toBe('unsupported');
  expect(Object.keys(tree())).toEqual(['f']);
});
