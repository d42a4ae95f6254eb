// grep finds what read shows, and reads patterns as a model writes them.

import { describe, expect, test } from 'bun:test';
import { encode, SAMPLES } from './support/encodings.ts';
import { project } from './support/project.ts';
import { seeded } from './support/random.ts';
import { ripgrep } from './support/ripgrep.ts';
import { filesOf, SEARCH_SETUPS } from './support/searching.ts';

describe.each(Object.entries(SEARCH_SETUPS))('with %s', (_, open) => {
  /** Holds each match against the line of that number in `read`, and gives the matches. */
  async function matchesAsRead(ok, input) {
    const { matches } = (await ok('grep', { ...input, output_mode: 'content' })).data;
    for (const { path, line, text } of matches) {
      const [shown] = (await ok('read', { file_path: path, offset: line, limit: 1 })).text.split('\n');
      expect(shown).toBe(`${line}\t${text}`);
    }
    return matches;
  }

  test('a file that read calls text is searched, NUL or not', async () => {
    const filler = 'some ordinary line\n'.repeat(8000);
    const french = 'Le garçon a préféré un café très chaud, needle.\n';
    const texts = {
      'a.ts': 'const a = 1;\nconst separator = "\0";\nneedle();\n',
      'bom.txt': '\ufeff\0\0\nneedle\n',
      'late.log': `${filler}\0\0\0\n${filler}needle\n`,
      'latin1.txt': Buffer.from(`one\n\0\n${french}`, 'latin1'),
      'utf16.txt': Buffer.from('\ufeffone\n\0\nneedle\n', 'utf16le'),
    };
    const { ok, fails } = await open({ ...texts, 'a.bin': '\0\x01\x02\nneedle\n' });
    const names = Object.keys(texts);
    expect((await matchesAsRead(ok, { pattern: 'needle' })).map(({ path }) => path)).toEqual(names);
    expect(filesOf(await ok('grep', { pattern: '\\sneedle', multiline: true }))).toEqual(names);
    const { counts } = (await ok('grep', { pattern: 'needle', output_mode: 'count' })).data;
    expect(counts).toEqual(names.map((path) => ({ path, count: 1 })));
    expect(filesOf(await ok('grep', { pattern: 'préféré' }))).toEqual(['latin1.txt']);
    await fails('binary', 'read', { file_path: 'a.bin' });
  });

  test('text in a legacy encoding is decoded as read decodes it, also far into a file that holds a NUL', async () => {
    const samples = Object.entries(SAMPLES).filter(([encoding]) => !encoding.startsWith('utf'));
    const content = (prose) => `one\n\0\n${'plain line\n'.repeat(7000)}${prose}\n`;
    const { ok } = await open(
      Object.fromEntries(samples.map(([name, [, prose]]) => [name, encode(content(prose), name)])),
    );
    for (const [path, [, prose]] of samples)
      expect(await matchesAsRead(ok, { pattern: prose })).toContainEqual({ path, line: 7003, text: prose });
  });

  test('a file with CRLF gives the results of the same file with line feeds', async () => {
    const lines = `first;\n\nspace \nabc\n${'some ordinary line\n'.repeat(8000)}${'x'.repeat(70_000)}long;\nlast;\n`;
    const windows = lines.replaceAll('\n', '\r\n');
    const { ok } = await open({
      'clean/a': lines,
      'crlf/a': windows,
      'mixed/a': lines.replaceAll(';\n', ';\r\n'),
      'utf16/a': Buffer.from(`\ufeff${windows}`, 'utf16le'),
    });
    const inOneLine = [
      ';$',
      'last;$',
      '^$',
      '\\s+$',
      '^.{3}$',
      'abc.|first',
      ';\\r?$',
      '^[^\\r\\n]+;$',
      'long;$|#{9000}',
    ];
    const acrossLines = [';\\n\\nspace', 'space..abc$', ';\\r?\\nlast;$', 'last;\\n\\z'];
    for (const pattern of [...inOneLine, ...acrossLines]) {
      const results = async (path) => {
        const input = { pattern, path, multiline: acrossLines.includes(pattern) };
        const { matches } = (await ok('grep', { ...input, output_mode: 'content' })).data;
        const { counts } = (await ok('grep', { ...input, output_mode: 'count' })).data;
        return [...matches, ...counts].map((found) => ({ ...found, path: '' }));
      };
      const expected = await results('clean');
      expect(expected, pattern).not.toEqual([]);
      for (const path of ['crlf', 'mixed', 'utf16'])
        expect(await results(path), `${pattern} ${path}`).toEqual(expected);
    }
  });

  test('a pattern that asks for a carriage return tells the line endings apart', async () => {
    const { ok } = await open({ crlf: 'first;\r\n', lf: 'first;\n' });
    for (const input of [{ pattern: '\\r$' }, { pattern: 'first;\\x0D' }, { pattern: ';\\r\\n', multiline: true }])
      expect(filesOf(await ok('grep', input))).toEqual(['crlf']);
    expect(filesOf(await ok('grep', { pattern: '[^\\r]$' }))).toEqual(['lf']);
  });

  test('composed and decomposed text find each other', async () => {
    const text = 'un café (crème);\n한국어 ガイド\n';
    const { ok } = await open({ nfc: text, nfd: text.normalize('NFD'), plain: 'un cafe (creme);\n' });
    for (const input of [
      { pattern: 'café' },
      { pattern: 'café'.normalize('NFD') },
      { pattern: 'CAFÉ', ignore_case: true },
      { pattern: 'café (crème)', literal: true },
      { pattern: '^un (thé|café+) .*è' },
      { pattern: '한국어 ガイド$' },
    ])
      expect(filesOf(await ok('grep', input)), input.pattern).toEqual(['nfc', 'nfd']);
    expect(filesOf(await ok('grep', { pattern: 'caf\\xE9' }))).toEqual(['nfc']);
    expect(filesOf(await ok('grep', { pattern: 'cafe\\x{301}' }))).toEqual(['nfd']);
    const greekQuestionMark = '\u037e';
    expect(filesOf(await ok('grep', { pattern: greekQuestionMark }))).toEqual([]);
  });

  test('a glob fits a name in its composed and its decomposed form', async () => {
    const names = ['a/résumé.md', 'b/résumé.md'.normalize('NFD')];
    const { ok } = await open(Object.fromEntries([...names, 'resume.md'].map((name) => [name, 'needle'])));
    for (const pattern of ['**/résumé.md', '[ab]/*é.md'.normalize('NFD')])
      expect(filesOf(await ok('glob', { pattern }))).toEqual(names);
    expect(filesOf(await ok('grep', { pattern: 'needle', glob: '!résumé.md' }))).toEqual(['resume.md']);
  });

  test('a declared encoding is taken at its word', async () => {
    const { ok } = await open({
      'a.xml': encode('<?xml version="1.0" encoding="ISO-8859-2"?>\n<a>előtt</a>\n', 'iso88592'),
    });
    expect((await matchesAsRead(ok, { pattern: 'előtt' })).length).toBe(1);
  });

  test('a stray byte in UTF-8 is one character, as read shows it', async () => {
    const { ok } = await open({
      a: Buffer.concat([Buffer.from('é é é\nfrom '), Buffer.of(0xff), Buffer.from(' to\n')]),
    });
    expect((await matchesAsRead(ok, { pattern: 'from.*to' })).length).toBe(1);
  });

  test("a notebook is searched as its cells, at read's lines", async () => {
    const image = { output_type: 'display_data', data: { 'image/png': 'QUJDREVG'.repeat(20_000) } };
    const cells = [
      { cell_type: 'markdown', source: '# Prices\nin €' },
      {
        cell_type: 'code',
        source: ['import pandas\n', 'df["price"].sum()'],
        outputs: [{ output_type: 'stream', text: ['42\n'] }],
      },
      { cell_type: 'code', source: ['plot()'], outputs: [image] },
    ];
    const notebook = JSON.stringify({ cells, nbformat: 4 }, null, 1).replace('€', '\\u20ac');
    const { ok } = await open({ 'a.ipynb': notebook, 'broken.ipynb': '{ "cells": [ plot' });
    expect(await matchesAsRead(ok, { pattern: 'df["price"]', literal: true })).toEqual([
      { path: 'a.ipynb', line: 6, text: 'df["price"].sum()' },
    ]);
    expect((await matchesAsRead(ok, { pattern: '^in €$|^42$|^import' })).length).toBe(3);
    expect((await matchesAsRead(ok, { pattern: 'pandas\\ndf', multiline: true })).length).toBe(2);
    expect(filesOf(await ok('grep', { pattern: 'QUJDREVG|cell_type' }))).toEqual([]);
    expect(filesOf(await ok('grep', { pattern: 'plot' }))).toEqual(['a.ipynb', 'broken.ipynb']);
  });

  test('a path that is one file gives its lines, unless a mode is asked for', async () => {
    const { ok } = await open({ 'a.ts': 'one\nneedle\n' });
    const { text, data } = await ok('grep', { pattern: 'needle', path: 'a.ts' });
    expect(text).toBe('a.ts:2:needle');
    expect(data).toEqual({ files: ['a.ts'], matches: [{ path: 'a.ts', line: 2, text: 'needle' }], truncated: false });
    expect((await ok('grep', { pattern: 'needle', path: 'a.ts', output_mode: 'files_with_matches' })).text).toBe(
      'a.ts',
    );
  });
});

describe('a regex in the style of JavaScript', () => {
  const lines = ['foo Foo{', 'zoo', 'x interface{} y', '{a, b}', 'aa{{', 'if (x) {', 'a{1,'];

  test.each(['foo Foo{', '[^]oo', 'interface{}', '{a, b}', 'a{2}{{', '[^]*[z]o[^]', 'a{1,'])(
    '%s is read so',
    async (pattern) => {
      const { ok } = project({ a: lines.join('\n') });
      const { matches } = (await ok('grep', { pattern, output_mode: 'content' })).data;
      const expected = lines.filter((line) => new RegExp(pattern).test(line));
      expect(expected).not.toEqual([]);
      expect(matches.map(({ text }) => text)).toEqual(expected);
    },
  );

  test.each([
    ['foo(?=bar)', 'Match the text around it'],
    ['(a)\\1', "Repeat the group's own pattern"],
    ['(?<a>.)\\k<a>', "Repeat the group's own pattern"],
    ['[\\w-.]', 'Write \\- for a dash'],
    ['[[]', 'Write \\[ for a bracket'],
    ['\\uD83D\\uDE00', '\\x{1F600}'],
    ['a{,3}', 'Write {0,3}'],
    ['x) => (y', 'Escape special characters'],
  ])('%s is refused with the way to write it', async (pattern, advice) => {
    expect(await project({}).fails('invalid-input', 'grep', { pattern })).toContain(advice);
  });

  test('code that was meant as plain text is sent to literal', async () => {
    const { ok } = project({ a: lines.join('\n') });
    expect((await ok('grep', { pattern: 'if (x) {' })).text).toContain('`literal`');
  });
});

test('the option literal is the default for a call that does not say', async () => {
  const { ok } = project({ a: 'arr[0]', b: 'arr0' }, { grep: { literal: true } });
  expect(filesOf(await ok('grep', { pattern: 'arr[0]' }))).toEqual(['a']);
  expect(filesOf(await ok('grep', { pattern: 'arr[0]', literal: false }))).toEqual(['b']);
});

test("matches and context equal ripgrep's in large files, and for patterns that make every line a long one", async () => {
  const { pick, times, chance } = seeded(5);
  const line = () =>
    `${times(12, () => pick(['alpha', 'béta', 'x1', ' ', ' ', '漢'])).join('')}${chance(1) ? ' needle' : ''}\n`;
  const { ok, root } = project({ a: Array.from({ length: 9000 }, line).join('').trimEnd() });
  // It never matches, but the library could not get through more than a few bytes at a time.
  const wide = '|#{90000}';
  for (const [pattern, multiline] of [
    ['needle', false],
    [`\\bx1\\b.*needle$${wide}`, false],
    [`^(alpha){3}${wide}`, false],
    [`needle\\n.*?x1${wide}`, true],
  ]) {
    for (const [before, after] of [
      [2, 1],
      [4000, 0],
      [0, 4000],
    ]) {
      const { matches, context } = (await ok('grep', { pattern, multiline, before, after, head_limit: 0 })).data;
      const ours = [...matches.map(({ line }) => `${line}:`), ...context.map(({ line }) => `${line}-`)];
      const flags = [...(multiline ? ['-U', '--multiline-dotall'] : []), `-B${before}`, `-A${after}`];
      const theirs = ripgrep(root, ...flags, '-nI', '--no-context-separator', '-e', pattern.replace(wide, ''));
      expect(matches.length).toBeGreaterThan(3);
      expect(ours.sort(), pattern).toEqual(theirs.map((row) => row.match(/^\d+./)[0]).sort());
    }
  }
});
