import { describe, expect, test } from 'bun:test';
import { opened } from './support/editing.ts';
import { project } from './support/project.ts';

const CASES = {
  whitespace: [
    ['the file has it', 'é  \nfoo  \nbar\t\nend \n', 'foo\nbar', 'foo\nnew\nbar', 'é  \nfoo  \nnew\nbar\t\nend \n'],
    ['on a changed line', 'a  \nb\n', 'a\nb', 'A\nb', 'A  \nb\n'],
    ['the model has it', 'foo\nbar\nz\n', 'foo \nbar  ', 'x', 'x\nz\n'],
    ['on a blank line', 'a\n   \nb\n', 'a\n\nb\n', 'a\n\nc\n', 'a\n   \nc\n'],
    ['no last line break', 'a\nlast', 'last\n', 'one\ntwo\n', 'a\none\ntwo'],
  ],
  unicode: [
    [
      'quotes and dashes',
      '漢 say “it’s” — twice\n',
      `say "it's" - twice`,
      `say "it's" - thrice`,
      '漢 say “it’s” — thrice\n',
    ],
    ['a no-break space', 'a\u00a0b = 1\n', 'a b = 1', '// note\na b = 2', '// note\na\u00a0b = 2\n'],
    ['NFD in the file', 'cafe\u0301 one e\u0301\n', 'caf\u00e9 one', 'caf\u00e9 two', 'cafe\u0301 two e\u0301\n'],
    ['NFD from the model', 'caf\u00e9 one\n', 'cafe\u0301 one', 'cafe\u0301 two', 'caf\u00e9 two\n'],
    ['Hangul in NFD', `${'한글'.normalize('NFD')} one\n`, '한글 one', '한글 two', `${'한글'.normalize('NFD')} two\n`],
    ['an ellipsis', 'wait… now\n', 'wait... now', 'wait... later', 'wait… later\n'],
    ['a quote that is changed', 'x = “a”;\n', 'x = "a";', 'x = `a`;', 'x = `a`;\n'],
    ['curly from the model', 'x = "a";\n', 'x = “a”;', 'x = “b”;', 'x = "b";\n'],
  ],
  indentation: [
    [
      'spaces for tabs',
      'f {\n\tif a {\n\t\tb\n\t}\n}\n',
      '    if a {\n        b\n    }',
      '    if a {\n        if c {\n            b\n        }\n    }',
      'f {\n\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n}\n',
    ],
    ['two spaces for tabs', 'f {\n\ta\n}\n', '  a\n}', '  if b {\n    a\n  }\n}', 'f {\n\tif b {\n\t\ta\n\t}\n}\n'],
    [
      'tabs for spaces',
      'def f():\n  if a:\n    b\n',
      '\tif a:\n\t\tb',
      '\tif a:\n\t\tfor c:\n\t\t\tb',
      'def f():\n  if a:\n    for c:\n      b\n',
    ],
    [
      'a block at the margin',
      'class A:\n    def f():\n        a\n',
      'def f():\n    a\n',
      'def f():\n    b\n\ndef g():\n    c\n',
      'class A:\n    def f():\n        b\n\n    def g():\n        c\n',
    ],
    [
      'a block too deep',
      'if a:\n    b\nz\n',
      '    if a:\n        b',
      '    if a:\n        c\n    d',
      'if a:\n    c\nd\nz\n',
    ],
    ['the first indentation left off', 'f {\n\ta\n\tb\n}\n', 'a\n    b', 'a\n    b\n    c', 'f {\n\ta\n\tb\n\tc\n}\n'],
    [
      'from the middle of a line',
      '\tx = f(\n\t\ta,\n\t)\n',
      'f(\n        a,\n    )',
      'f(\n        a,\n        b,\n    )',
      '\tx = f(\n\t\ta,\n\t\tb,\n\t)\n',
    ],
    [
      'lines that are only indented further',
      'f {\n\ta\n\tb\n}\n',
      '    a\n    b',
      '        a\n        b',
      'f {\n\t\ta\n\t\tb\n}\n',
    ],
    [
      'a continuation line',
      'def f():\n\tif x:\n\t\ta()\n',
      '        a()',
      '        foo(1,\n          2)\n    b()',
      'def f():\n\tif x:\n\t\tfoo(1,\n\t\t  2)\n\tb()\n',
    ],
    [
      'a doc comment',
      'class A {\n\tf() {}\n}\n',
      '  f() {}',
      '  /**\n   * Doc\n   */\n  f() {\n    a();\n  }',
      'class A {\n\t/**\n\t * Doc\n\t */\n\tf() {\n\t\ta();\n\t}\n}\n',
    ],
    [
      'a string at the margin',
      'f {\n\ta()\n}\n',
      '    a()',
      '    a(`\nk:\n  v: 1\n`)\n    b()',
      'f {\n\ta(`\nk:\n  v: 1\n`)\n\tb()\n}\n',
    ],
    ['a heredoc', 'f {\n\ta\n\tb\n}\n', 'a\nb', 'a\ncat <<EOF\nhi\nEOF\nb', 'f {\n\ta\n\tcat <<EOF\nhi\nEOF\n\tb\n}\n'],
    [
      'a docstring',
      'def f():\n\ta\n',
      '    a',
      '    """Doc.\n    More.\n    """\n    a',
      'def f():\n\t"""Doc.\n\tMore.\n\t"""\n\ta\n',
    ],
    ['a line put above', 'f {\n\ta\n\tb\n}\n', 'a\nb', 'z\na\nb', 'f {\n\tz\n\ta\n\tb\n}\n'],
    ['lines that are deleted', 'f {\n\ta\n\tb\n\tc\n}\n', 'a\nb\n', '', 'f {\n\tc\n}\n'],
    [
      'CRLF and curly quotes too',
      '{\r\n\t“a” \r\n\tb\r\n}\r\n',
      '  "a"\n  b',
      '  "a"\n  c\n  d',
      '{\r\n\t“a” \r\n\tc\r\n\td\r\n}\r\n',
    ],
  ],
  'line-numbers': [
    ['on both sides', 'a\n\n\tc\n', '1\ta\n2\t\n3\t\tc', '1\ta\n2\t\n3\t\td\n4\t\te', 'a\n\n\td\n\te\n'],
    ['with a line that is a number', 'a = [\n1\n]\n', '1\ta = [\n2\t1', '1\ta = [\n2\t1\n2', 'a = [\n1\n2\n]\n'],
    ['on the old side', 'a\nb\n', '2\tb', 'c\n42', 'a\nc\n42\n'],
  ],
};

for (const [matcher, cases] of Object.entries(CASES)) {
  describe(matcher, () => {
    test.each(cases)('%s', async (_, before, old, replacement, after) => {
      const { edit, text } = await opened(before);
      const result = await edit(old, replacement);
      expect([text('f'), result.data.match]).toEqual([after, matcher]);
      expect(result.text).toContain('matched apart from');
    });

    test('is not used when matchers leaves it out', async () => {
      const [, before, old, replacement] = cases[0];
      const matchers = ['exact', ...Object.keys(CASES).filter((other) => other !== matcher)];
      const { editFails, fails } = await opened(before, { edit: { matchers } });
      await editFails('no-match', old, replacement);
      await fails('no-match', 'multi_edit', { file_path: 'f', edits: [{ old_string: old, new_string: replacement }] });
    });
  });
}

test('the description follows matchers', () => {
  const description = (matchers) => project({}, { edit: { matchers } }).workspace.tools().edit.description;
  expect(description(['exact'])).toContain('must match exactly');
  expect(description(['exact', 'unicode'])).toContain('used: Unicode forms and punctuation.');
});

test('an exact match wins over tolerant ones', async () => {
  const { edit, text } = await opened('“a”\n"a"\n“a”\n');
  expect((await edit('"a"', 'b')).data.match).toBe('exact');
  expect(text('f')).toBe('“a”\nb\n“a”\n');
});

test('several tolerant matches are ambiguous, with their lines, even for replace_all', async () => {
  const { editFails } = await opened('a \nb\n-\na\t\nb\n');
  for (const replace_all of [false, true])
    expect(await editFails('ambiguous', 'a\nb', 'x', { replace_all })).toContain('lines 1, 4');
});

test.each([
  ['a word that goes on', 'foobar\n', 'foo '],
  ['a number that goes on', 'def f():\n\tlimit = 100\n', '    limit = 10'],
  ['a number with a fraction', '\tlimit = 10.5\n', '    limit = 10'],
  ['a name that goes on', '\treturn user_id\n', '    return user'],
  ['a numbered line that goes on', '    timeout = 300\n', '1\t    timeout = 30'],
  ['a wrong id in a tab-separated file', '10\tapple\n20\tpear\n', '21\tpear\n'],
  ['a word that starts earlier', 'xfoo\n', '  foo'],
  ['a letter without its accent', 'caf\u00e9 “x”\n', '"x" cafe'],
  ['half of an accented letter', '“x” caf\u00e9\n', '"x" cafe'],
  ['another nesting', 'if a:\n    b\nc\n', 'if a:\n  b\n  c'],
  ['numbers that are not consecutive', 'a\nb\n', '1\ta\n5\tb'],
  ['nothing but blanks', 'a\n\nb\n', '  \n '],
])('%s is no match', async (_, content, old) => {
  await (await opened(content)).editFails('no-match', old, 'x');
});

test('a similar block is never changed, and the error shows it so that the next try succeeds', async () => {
  const block = (name, limit) =>
    `function ${name}(items) {\n  if (items.length > ${limit}) return null;\n  return items;\n}`;
  const content = `// top\n${block('trim', 10)}\n\nlet unrelated = true;\n${block('clampItems', 250)}\n`;
  const { editFails, edit, text } = await opened(content);
  const error = await editFails('no-match', block('clampItems', 25), 'gone');
  expect(text('f')).toBe(content);
  expect(error).toContain('first differ at line 9:\n8\tfunction clampItems(items) {\n9\t  if (items.length > 250)');
  await edit(
    error
      .split('\n')
      .slice(2)
      .join('\n')
      .replace(/^\d+\t/gm, ''),
    'gone',
  );
  expect(text('f')).toEndWith('true;\ngone\n');
});

test('a block that differs in a name is never changed, and its lines are shown', async () => {
  const content = 'a\nif (ready) {\n  save(account);\n}\n';
  const { editFails, text } = await opened(content);
  expect(await editFails('no-match', 'if (ready) {\n  save(amount);\n}', 'x')).toContain('3\t  save(account);');
  expect(text('f')).toBe(content);
});

test('an edit that was already made says so', async () => {
  const { editFails } = await opened('a\nconst port = 8080;\n');
  expect(await editFails('no-match', 'const port = 3000;', 'const port = 8080;')).toContain('already at line 2');
});

test('an exact match that starts inside the indentation warns of the depth', async () => {
  const { edit } = await opened('if x:\n        a()\n');
  expect((await edit('    a()', '    a()\n    b()')).text).toContain('less indentation than the file');
});
