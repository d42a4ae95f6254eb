import { describe, expect, test } from 'bun:test';
import { opened } from './support/editing.ts';
import { encode, marksOf, SAMPLES } from './support/encodings.ts';
import { link, project } from './support/project.ts';

describe('an exact edit', () => {
  test('replaces one place, and shows the changed lines', async () => {
    const { edit, text } = await opened('a\nb\nconst port = 3000;\nd\ne\n');
    const result = await edit('3000', '8080');
    expect(text('f')).toBe('a\nb\nconst port = 8080;\nd\ne\n');
    expect(result.text).toBe('Edited f: 1 replacement.\n2\tb\n3\tconst port = 8080;\n4\td');
    expect(result.data).toMatchObject({ path: 'f', replacements: 1, match: 'exact' });
  });

  test('writes $ and backslashes as they are', async () => {
    const { edit, text } = await opened('x x');
    expect((await edit('x', '$& $1 $$ \\n', { replace_all: true })).data.replacements).toBe(2);
    expect(text('f')).toBe('$& $1 $$ \\n $& $1 $$ \\n');
  });

  test('that is wrong says why, and changes nothing', async () => {
    const { editFails, text, fails } = await opened('dup\nother\ndup\naaa\n');
    expect(await editFails('ambiguous', 'dup', 'x')).toContain('appears 2 times in f, at lines 1, 3');
    await editFails('ambiguous', 'aa', 'x');
    await editFails('no-match', 'absent', 'x');
    await editFails('invalid-input', '', 'x');
    await editFails('invalid-input', 'other', 'other');
    await editFails('invalid-input', 'other', 'half \ud83d');
    await fails('not-found', 'edit', { file_path: 'g', old_string: 'a', new_string: 'b' });
    await fails('not-a-file', 'edit', { file_path: '.', old_string: 'a', new_string: 'b' });
    expect(text('f')).toBe('dup\nother\ndup\naaa\n');
  });

  test('of a binary file, or past a limit, is refused', async () => {
    const { fails } = project(
      { bin: 'a\0\0b', big: 'a'.repeat(2000), f: 'a'.repeat(900), g: 'b'.repeat(20) },
      { readBeforeWrite: false, limits: { maxEditBytes: 1000, maxReplacements: 10 } },
    );
    const edit = (code, file_path, old_string, new_string) =>
      fails(code, 'edit', { file_path, old_string, new_string, replace_all: true });
    await edit('binary', 'bin', 'a', 'b');
    await edit('too-large', 'big', 'a', 'b');
    await edit('too-large', 'f', 'a'.repeat(300), 'b'.repeat(400));
    await edit('too-large', 'g', 'b', 'c');
  });
});

describe('encodings', () => {
  test.each(Object.keys(SAMPLES))('in %s only the word changes', async (encoding) => {
    const prose = SAMPLES[encoding][1];
    for (const mark of marksOf(encoding)) {
      const file = (first, word) => encode(`${mark}${first}\r\n${prose} ${word} ${prose}\r\n`, encoding);
      const { edit, bytes } = await opened(file('top', 'WORD'));
      await edit('WORD', 'other');
      await edit('top', prose);
      expect(bytes('f')).toEqual(file(prose, 'other'));
    }
  });

  test('a BOM shows in no result, and the file keeps one', async () => {
    const { ok, edit, text } = await opened('\uFEFFone\n');
    const results = [
      await edit('one', 'two'),
      await ok('grep', { pattern: '^two', output_mode: 'content' }),
      await ok('diff', { file_path: 'f', new_content: 'three\n' }),
    ];
    for (const result of results) expect(result.text).toMatch(/^[^\uFEFF]*two[^\uFEFF]*$/);
    expect(text('f')).toBe('\uFEFFtwo\n');
  });

  test('a stray byte survives, beside the edit and inside it', async () => {
    const file = (a, b) => Buffer.concat([Buffer.from(`é ü ${a}`), Buffer.from([0xe9]), Buffer.from(`${b}\n`)]);
    const { edit, bytes } = await opened(file('one', 'two'));
    await edit('two', '2');
    await edit('one\uFFFD2', '1\uFFFDzwei');
    expect(bytes('f')).toEqual(file('1', 'zwei'));
  });

  test.each([
    ['win1252', '漢'],
    ['shiftjis', '😀'],
    ['shiftjis', '¥'],
  ])('%s cannot take %s', async (encoding, character) => {
    const before = encode(`${SAMPLES[encoding][1]} WORD`, encoding);
    const { editFails, fails, bytes } = await opened(before);
    expect(await editFails('encoding', 'WORD', character)).toContain(character);
    await fails('encoding', 'write', { file_path: 'f', content: character });
    expect(bytes('f')).toEqual(before);
  });
});

describe('multi_edit', () => {
  const edits = (...pairs) => ({
    file_path: 'f',
    edits: pairs.map(([old_string, new_string, replace_all]) => ({ old_string, new_string, replace_all })),
  });

  test('matches each edit against the original', async () => {
    const { ok, text } = await opened('left right x x\n');
    expect(
      (await ok('multi_edit', edits(['right', 'left'], ['left', 'right'], ['x', 'y', true]))).data.replacements,
    ).toBe(4);
    expect(text('f')).toBe('right left y y\n');
  });

  test('is all or nothing, and names the edit that failed', async () => {
    const { fails, text } = await opened('one two three\n');
    expect(await fails('no-match', 'multi_edit', edits(['one', '1'], ['four', '4']))).toContain('Edit 2 of 2');
    expect(await fails('overlap', 'multi_edit', edits(['two three', 'x'], ['one two', 'y']))).toContain(
      'Edits 1 and 2',
    );
    await fails('invalid-input', 'multi_edit', edits());
    expect(text('f')).toBe('one two three\n');
  });

  test('a hundred edits, which are searched for together, follow the same rules', async () => {
    const lines = Array.from({ length: 2000 }, (_, n) => `  let v${n} = “${n}”;\n`);
    const { ok, fails, text } = await opened(`${lines.join('')}aaa\n`);
    const typed = [(n) => `let v${n} = “${n}”;`, (n) => `let v${n} = "${n}";`, (n) => `\tlet v${n} = “${n}”;  `];
    const many = Array.from({ length: 100 }, (_, n) => typed[n % 3](n * 20)).map((old) => [
      old,
      old.replace('let', 'var'),
    ]);

    expect(await fails('ambiguous', 'multi_edit', edits(...many, ['aa', 'b']))).toContain('Edit 101 of 101');
    await fails('no-match', 'multi_edit', edits(...many, ['let w', 'b']));
    expect((await ok('multi_edit', edits(...many, ['aa', 'b', true]))).data.replacements).toBe(101);
    expect(text('f')).toBe(`${lines.map((line, n) => (n % 20 ? line : line.replace('let', 'var'))).join('')}ba\n`);
  });
});

test('twenty edits of one file in one step all land in order, however they spell its path', async () => {
  const { workspace, ok, path, text } = project({ a: '<0>', alias: link('a') });
  const spellings = ['a', './a', path('a'), 'alias'];
  const calls = [ok('read', { file_path: 'a' })];
  for (let n = 0; n < 20; n++)
    calls.push(ok('edit', { file_path: spellings[n % 4], old_string: `<${n}>`, new_string: `${n},<${n + 1}>` }));
  const seen = workspace.call('grep', { pattern: '<20>' });
  await Promise.all(calls);
  expect(text('a')).toBe(`${[...Array(20).keys()]},<20>`);
  expect((await seen).data.files).toEqual(['a']);
});
