import { expect, test } from 'bun:test';
import { project } from './support/project.ts';

const unguarded = { readBeforeWrite: false };

test('null is absent, and numbers, booleans, choices and arrays may come as text', async () => {
  const { ok, text } = project({ f: 'a a\nb\n' }, unguarded);
  expect((await ok('read', { file_path: 'f', offset: '2', limit: null, column: '', pages: null })).text).toBe('2\tb');
  expect((await ok('grep', { pattern: 'A', ignore_case: 'True', output_mode: 'COUNT', path: '', glob: '' })).text).toBe(
    'f:1',
  );
  await ok('multi_edit', { file_path: 'f', edits: '[{"old_string":"a","new_string":"c","replace_all":"true"}]' });
  await ok('multi_edit', JSON.stringify({ file_path: 'f', edits: { old_string: 'b', new_string: 'd' } }));
  expect(text('f')).toBe('c c\nd\n');
});

test.each(['null', '10', '["a"]', '{"a": 1}', '', ' true '])('the content %j is never altered', async (content) => {
  const { ok, text } = project();
  await ok('write', { file_path: 'f', content });
  expect(text('f')).toBe(content);
});

test.each([
  ['write', { file_path: 'f' }, '`content` is missing'],
  ['write', { file_path: 'f', content: null }, '`content` is missing'],
  ['write', { file_path: 'f', content: { a: 1 } }, '`content` must be a string, not an object'],
  ['write', { file_path: 'f', content: 5 }, '`content` is wrong'],
  ['write', { path: 'f', content: '' }, '"path" is not a field of this tool. The fields are `file_path`, `content`'],
  ['multi_edit', { file_path: 'f', edits: [{ old_string: 'a' }] }, '`edits[0].new_string` is missing'],
  ['read', { file_path: 'f', limit: 'ten' }, '`limit` must be an integer, not "ten"'],
  ['read', { file_path: 'f', limit: 1.5 }, '`limit` must be a whole number'],
  ['read', { file_path: 'f', limit: 0 }, '`limit` must be at least 1'],
  ['grep', { pattern: 'a', output_mode: 'lines' }, 'one of "files_with_matches", "content", "count"'],
  ['read', undefined, '`file_path` is missing'],
  ['read', [], 'The input must be an object'],
  ['read', { file_path: 1n }, 'not JSON'],
])('%s says what is wrong with input %#', async (name, input, complaint) => {
  const { fails, tree } = project();
  expect(await fails('invalid-input', name, input)).toContain(complaint);
  expect(tree()).toEqual({});
});

test('input that is very deep, very large or circular gets a bounded answer', async () => {
  const { fails } = project({}, { limits: { maxInputBytes: 1_000_000 } });
  const circular = {};
  circular.self = circular;
  await fails('invalid-input', 'read', circular);
  await fails('invalid-input', 'read', JSON.parse(`${'['.repeat(1000)}${']'.repeat(1000)}`));
  await fails('invalid-input', 'multi_edit', { file_path: 'f', edits: '['.repeat(500_000) });
  expect((await fails('invalid-input', 'read', { ['😀'.repeat(100_000)]: 1 })).length).toBeLessThan(1000);
  await fails('too-large', 'write', { file_path: 'f', content: 'x'.repeat(1_000_000) });
});

test('numbers at the ends of their range are taken in stride', async () => {
  const { workspace } = project({ f: 'a\nb\n', 'd/g': '' });
  for (const number of [1e300, -1e300, 2 ** 53, -1, 0]) {
    for (const [name, input, fields] of [
      ['read', { file_path: 'f' }, ['offset', 'limit', 'column']],
      ['read', { file_path: 'd' }, ['offset', 'limit']],
      ['ls', {}, ['depth']],
      ['glob', { pattern: '*' }, ['head_limit']],
      ['grep', { pattern: 'a', output_mode: 'content' }, ['offset', 'head_limit', 'context']],
    ]) {
      for (const field of fields) {
        const { code = 'ok', text } = await workspace.call(name, { ...input, [field]: number });
        expect(['ok', 'invalid-input'], text).toContain(code);
      }
    }
  }
});

test('long text crosses whole in both directions, and is held to the same rules', async () => {
  const { ok, fails, text, workspace } = project();
  for (const piece of ['plain "\\" ', 'é😀\\\\"\t']) {
    const content = `${piece.repeat(3000)}\\`;
    const input = { file_path: `f${piece.length}`, content };
    expect((await ok('write', input)).data.diff).toContain(`\n+${content}\n`);
    expect([text(input.file_path), (await ok('read', { file_path: input.file_path })).text]).toEqual([
      content,
      `1\t${content}`,
    ]);
    await fails('invalid-input', 'write', { ...input, content: `${content}\ud83d` });
  }
  const edit = { file_path: 'f', old_string: 'x'.repeat(9000), new_string: '' };
  expect(workspace.tools().edit.inputSchema.validate({ ...edit, replace_all: 'true' }).value).toEqual({
    ...edit,
    replace_all: true,
  });
});

test('an input of very many small values is refused before it is parsed, and commas in text do not count', async () => {
  const { fails, ok } = project({ f: 'a' }, unguarded);
  const task = (metadata) => ({ subject: 's', description: '', metadata });
  expect(await fails('too-large', 'task_create', task({ a: Array(200_001).fill(0) }))).toContain('200000 values');
  const edits = [{ old_string: 'a', new_string: '\\",'.repeat(200_001) }];
  await ok('multi_edit', { file_path: 'f', edits });
});
