import { describe, expect, test } from 'bun:test';
import { opened } from './support/editing.ts';
import { project } from './support/project.ts';

// One case for each matcher. The others are in crates/haft-edit/src/tests/replacements.rs.
const CASES = {
  whitespace: [
    ['the file has it', 'é  \nfoo  \nbar\t\nend \n', 'foo\nbar', 'foo\nnew\nbar', 'é  \nfoo  \nnew\nbar\t\nend \n'],
  ],
  unicode: [
    [
      'quotes and dashes',
      '漢 say “it’s” — twice\n',
      'say "it\'s" - twice',
      'say "it\'s" - thrice',
      '漢 say “it’s” — thrice\n',
    ],
  ],
  indentation: [
    [
      'spaces for tabs',
      'f {\n\tif a {\n\t\tb\n\t}\n}\n',
      '    if a {\n        b\n    }',
      '    if a {\n        if c {\n            b\n        }\n    }',
      'f {\n\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n}\n',
    ],
  ],
  'line-numbers': [
    ['on both sides', 'a\n\n\tc\n', '1\ta\n2\t\n3\t\tc', '1\ta\n2\t\n3\t\td\n4\t\te', 'a\n\n\td\n\te\n'],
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
