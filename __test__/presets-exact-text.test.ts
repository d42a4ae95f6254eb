// A program may write back what a preset has read, so a content field holds the file's own text and nothing else.

import { describe, expect, test } from 'bun:test';
import { readFileSync } from 'node:fs';
import { agentDevLabTools, dexTools } from '../dist/presets/index.mjs';
import { remote } from './support/haft.ts';
import { picture } from './support/pictures.ts';
import { folder, project, tree } from './support/project.ts';

const notebook = (source) =>
  JSON.stringify({ nbformat: 4, metadata: {}, cells: [{ cell_type: 'code', source, outputs: [] }] }, null, 1);

const TEXTS = {
  wide: 'x'.repeat(100_000),
  long: Array.from({ length: 3000 }, (_, index) => `line ${index + 1} ${'é'.repeat(20)}\n`).join(''),
  mixed: '\ufeffone\r\ntwo\nthree\r\n\n',
  empty: '',
  'n.ipynb': notebook(['x = 1']),
};
const OTHER_ENCODINGS = {
  utf16: Buffer.from('\ufeffone\r\ntwo', 'utf16le'),
  latin: Buffer.from('un café crème\n', 'latin1'),
  stray: Buffer.concat([Buffer.from('é é '), Buffer.from([0xff]), Buffer.from(' é\n')]),
};
const PDF = '%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\n';

const PRESETS = [
  {
    preset: agentDevLabTools,
    read: async (tools, path) => (await tools.readFile.execute({ path })).content,
    write: (tools, path, content) => tools.writeFile.execute({ path, content }),
    edit: (tools, path, find, replace) => tools.editFile.execute({ path, find, replace }),
  },
  {
    preset: dexTools,
    read: async (tools, path) => (await tools.read.execute({ path })).value,
    write: (tools, path, content) => tools.write_file.execute({ path, content }),
    edit: (tools, path, oldString, newString) => tools.edit_file.execute({ path, edits: [{ oldString, newString }] }),
  },
].map((each) => ({ ...each, name: each.preset.name }));

describe.each(PRESETS)('$name', ({ preset, read, write, edit }) => {
  test.each([
    ['its own workspace', (files) => ({ root: folder(files) })],
    ['a workspace that wants a whole read before a write', project],
    ['a remote workspace', remote],
  ])('reads a file whole, and writes it back unchanged, on %s', async (_, open) => {
    const { root, workspace } = await open({ ...TEXTS, ...OTHER_ENCODINGS });
    const tools = preset(workspace ? { workspace } : { cwd: root });
    const before = tree(root);
    for (const path of Object.keys(before)) {
      const content = await read(tools, path);
      if (path in TEXTS) expect(content === TEXTS[path], path).toBe(true);
      expect(JSON.stringify(await write(tools, path, content))).toContain('bytesWritten');
    }
    expect(tree(root)).toEqual(before);
  });

  test('edits a notebook as the JSON that it showed', async () => {
    const cwd = folder(TEXTS);
    await edit(preset({ cwd }), 'n.ipynb', 'x = 1', String.raw`x = \"a\"`);
    expect(readFileSync(`${cwd}/n.ipynb`, 'utf8')).toBe(notebook(['x = "a"']));
  });
});

describe('agentDevLabTools', () => {
  test('pages join to the exact text', async () => {
    const { readFile } = agentDevLabTools({ cwd: folder(TEXTS) });
    for (const [path, limit] of [
      ['long', 700],
      ['mixed', 1],
    ]) {
      const pages = [await readFile.execute({ path, limit })];
      while (pages.at(-1).truncated) pages.push(await readFile.execute(pages.at(-1).next));
      expect(pages.length).toBeGreaterThan(3);
      expect(pages.map(({ content }) => content).join('')).toBe(TEXTS[path]);
    }
  });

  test('refuses to read or write over 1 MB, and changes nothing', async () => {
    const full = `a${'x'.repeat(999_999)}`;
    const cwd = folder({ full, over: `${full}x` });
    const { readFile, writeFile, editFile } = agentDevLabTools({ cwd });
    const before = tree(cwd);
    expect((await readFile.execute({ path: 'full' })).content).toHaveLength(1_000_000);
    const refused = [
      await readFile.execute({ path: 'over' }),
      await writeFile.execute({ path: 'new', content: 'é'.repeat(500_001) }),
      await editFile.execute({ path: 'full', find: 'a', replace: 'bb' }),
    ];
    expect(refused.map(({ code }) => code)).toEqual(['too-large', 'too-large', 'too-large']);
    expect(Bun.deepEquals(tree(cwd), before)).toBe(true);
  });

  test('takes other caps, also beside a workspace', async () => {
    const { workspace } = project({ a: '123', b: '1234' });
    const { readFile, writeFile } = agentDevLabTools({ workspace, maxReadBytes: 3, maxWriteBytes: 5 });
    const results = [
      await readFile.execute({ path: 'a' }),
      await readFile.execute({ path: 'b' }),
      await writeFile.execute({ path: 'c', content: '12345' }),
      await writeFile.execute({ path: 'd', content: '123456' }),
    ];
    expect(results.map(({ code }) => code)).toEqual([undefined, 'too-large', undefined, 'too-large']);
    for (const maxReadBytes of [0, '1', null])
      expect(() => agentDevLabTools({ maxReadBytes })).toThrow('`maxReadBytes`');
  });

  test('gives no description of an image or a PDF as its content', async () => {
    const { readFile } = agentDevLabTools({ cwd: folder({ image: await picture(8, 8).png().toBuffer(), pdf: PDF }) });
    for (const path of ['image', 'pdf']) expect((await readFile.execute({ path })).code).toBe('binary');
  });
});

describe('dexTools', () => {
  test('reads up to 10 MB of text, and a range of any length', async () => {
    const { read } = dexTools({ cwd: folder({ ...TEXTS, full: 'x'.repeat(10 * 1024 * 1024) }) });
    expect((await read.execute({ path: 'full' })).value).toHaveLength(10 * 1024 * 1024);
    const pages = [
      await read.execute({ path: 'long', lineEnd: 2500 }),
      await read.execute({ path: 'long', lineStart: 2501 }),
    ];
    expect(pages.map(({ value }) => value).join('\n')).toBe(TEXTS.long);
  });

  test('gives a PDF as a file', async () => {
    const { value } = await dexTools({ cwd: folder({ 'a.pdf': PDF }) }).read.execute({ path: 'a.pdf' });
    expect(value[1]).toEqual({ type: 'file', data: btoa(PDF), mediaType: 'application/pdf', name: 'a.pdf' });
  });
});
