import { describe, expect, test } from 'bun:test';
import { statSync } from 'node:fs';
import { opened } from './support/editing.ts';
import { encode } from './support/encodings.ts';
import { project } from './support/project.ts';

test('creates a file and its folders, with the default mode', async () => {
  const { ok, text, path } = project({ other: '' });
  const result = await ok('write', { file_path: 'a/b/new.txt', content: 'héllo\n' });
  expect(result.data).toMatchObject({ path: 'a/b/new.txt', created: true, bytesWritten: 7 });
  expect(result.text).toBe('Created a/b/new.txt (7 bytes).');
  expect(text('a/b/new.txt')).toBe('héllo\n');
  expect(statSync(path('a/b/new.txt')).mode).toBe(statSync(path('other')).mode);
});

describe('over a file', () => {
  test.each([
    ['keeps CRLF', 'a\r\nb\r\n', 'a\nc\nd\n', 'a\r\nc\r\nd\r\n'],
    ['keeps the endings of unchanged lines', 'a\r\nb\nc\r\n', 'a\nb\nx\n', 'a\r\nb\nx\r\n'],
    ['keeps one BOM', '\uFEFFa\n', 'b\n', '\uFEFFb\n'],
    ['keeps one BOM when given another', '\uFEFFa\n', '\uFEFFb\n', '\uFEFFb\n'],
    ['takes CRLF that is given', 'a\n', 'a\r\n', 'a\r\n'],
    ['keeps UTF-16', encode('\uFEFFa\r\n', 'utf16le'), 'é\n', encode('\uFEFFé\r\n', 'utf16le')],
  ])('%s', async (_, before, content, after) => {
    const { ok, bytes } = await opened(before);
    const { data } = await ok('write', { file_path: 'f', content });
    expect(bytes('f')).toEqual(Buffer.from(after));
    expect(data).toMatchObject({ created: false, bytesWritten: Buffer.byteLength(after) });
  });

  test('says that it kept the line endings, and how to change them', async () => {
    const { ok } = await opened('a\r\n');
    expect((await ok('write', { file_path: 'f', content: 'a\n' })).text).toContain('to change those, delete it first');
  });

  test('with the same content leaves it alone', async () => {
    const { ok, path } = await opened('same');
    const { ino } = statSync(path('f'));
    expect((await ok('write', { file_path: 'f', content: 'same' })).data.diff).toBe('');
    expect(statSync(path('f')).ino).toBe(ino);
  });
});

describe('a placeholder in place of code', () => {
  const code = 'function a() {\n  one();\n}\nfunction b() {\n  two();\n}\nfunction c() {\n  three();\n}\n';

  test.each([
    '// ... rest of the file unchanged ...',
    '// rest of the file unchanged',
    '// ... existing code ...',
    '# Rest of the code remains the same',
    '/* other functions unchanged */',
    '<!-- ... remaining sections ... -->',
    '[rest of file]',
    '...previous implementation omitted',
  ])('%s is refused', async (placeholder) => {
    const { fails, editFails, text } = await opened(code);
    const content = `function a() {\n  uno();\n}\n${placeholder}\n`;
    expect(await fails('invalid-input', 'write', { file_path: 'f', content })).toContain(placeholder);
    await editFails('invalid-input', code, content);
    expect(text('f')).toBe(code);
  });

  test.each([
    ['that drops nothing', code, `${code}// ... rest of the file unchanged ...\n`],
    ['that the file already had', `// ... existing code ...\n${code}`, 'x\n// ... existing code ...\n'],
    ['that is code', code, 'const { a, ...rest } = other;\n  ...rest,\n  ...existing,\n'],
    [
      'that is an ordinary comment',
      code,
      '// Parses the rest of the file lazily.\n# Skip if the file is unchanged\n// Process the rest of the queue here\n* The contents are the same on all platforms\n',
    ],
  ])('one %s is written', async (_, before, content) => {
    const { ok, text } = await opened(before);
    await ok('write', { file_path: 'f', content });
    expect(text('f')).toBe(content);
  });
});

test('a folder, or a path through a file, is refused', async () => {
  const { fails, tree } = project({ 'd/': '', f: '' });
  const before = tree();
  for (const file_path of ['d', 'new/']) await fails('not-a-file', 'write', { file_path, content: '' });
  await fails('not-found', 'write', { file_path: 'f/a/b', content: '' });
  await fails('invalid-input', 'write', { file_path: `new/${'x'.repeat(300)}`, content: '' });
  expect(tree()).toEqual(before);
});
