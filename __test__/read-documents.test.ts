import { describe, expect, test } from 'bun:test';
import { pdf, prose } from './support/pdf.ts';
import { picture, sent } from './support/pictures.ts';
import { project } from './support/project.ts';
import { seeded } from './support/random.ts';

describe('a PDF', () => {
  test('gives its text by pages, and next walks all 300', async () => {
    const { ok, fails } = project({ f: await pdf(300, prose) });
    const { text, data } = await ok('read', { file_path: 'f', pages: '299-300' });
    expect(text).toMatch(
      /^\[Page 299 of 300\]\nCafé sentence 299\.1 of the report\.\n.*\n\n\[Page 300 of 300\]\n.*300\.20 of the report\.$/s,
    );
    expect(data).toEqual({ path: 'f', kind: 'pdf', totalPages: 300 });
    expect((await ok('read', { file_path: 'f', pages: 7 })).text.match(/\[Page \d+/g)).toEqual(['[Page 7']);
    let all = '';
    for (let next = { file_path: 'f' }; next; ) {
      const page = await ok('read', next);
      all += page.text;
      next = page.data.next;
    }
    expect(all.match(/sentence \d+\.20 /g)).toEqual(Array.from({ length: 300 }, (_, n) => `sentence ${n + 1}.20 `));
    for (const pages of ['301', '0', '5-2', 'x']) await fails('invalid-input', 'read', { file_path: 'f', pages });
  });

  test('a page that is too long for one result goes on in the next', async () => {
    const { ok } = project({ f: await pdf(2, prose) }, { limits: { maxTextBytes: 600 } });
    const lines = [];
    for (let next = { file_path: 'f' }; next; ) {
      const page = await ok('read', next);
      lines.push(...page.text.match(/^Café.*/gm));
      next = page.data.next;
    }
    expect([lines.length, new Set(lines).size]).toEqual([40, 40]);
  });

  test('that is cut off, encrypted or scanned says so', async () => {
    const scan = await picture(200, 200).jpeg().toBuffer();
    const { ok, fails } = project({
      cut: (await pdf(5, prose)).subarray(0, 2000),
      locked: await pdf(1, prose, { userPassword: 'secret', pdfVersion: '1.7' }),
      restricted: await pdf(1, prose, { ownerPassword: 'secret', pdfVersion: '1.7' }),
      scanned: await pdf(2, (document) => document.image(scan)),
    });
    expect(await fails('corrupt', 'read', { file_path: 'cut' })).toContain('cut off');
    expect(await fails('unsupported', 'read', { file_path: 'locked' })).toContain('encrypted');
    expect((await ok('read', { file_path: 'restricted' })).text).toContain('sentence 1.1');
    expect((await ok('read', { file_path: 'scanned' })).text).toContain('There is no text');
    await fails('binary', 'edit', { file_path: 'scanned', old_string: 'PDF', new_string: 'x' });
  });

  test('that is spoilt or nested very deep gets an answer', async () => {
    const whole = await pdf(2, prose, { compress: false });
    const { workspace, put } = project();
    const deep = Buffer.from(
      whole
        .toString('latin1')
        .replace('/Type /Page\n', `/X ${'['.repeat(100_000)}${']'.repeat(100_000)} /Type /Page\n`),
      'latin1',
    );
    for (let seed = 0; seed < 40; seed++) {
      const { below } = seeded(seed);
      put({ f: seed === 0 ? deep : whole.map((byte, at) => (at > 8 && below(400) === 0 ? below(128) : byte)) });
      const { code = 'ok' } = await workspace.call('read', { file_path: 'f' });
      expect(['ok', 'corrupt'], `seed ${seed}`).toContain(code);
    }
  });
});

describe('a notebook', () => {
  async function notebook(plots = 1) {
    const plot = {
      output_type: 'display_data',
      data: { 'image/png': (await picture(64, 48).png().toBuffer()).toString('base64'), 'text/plain': ['<Figure>'] },
    };
    const outputs = [
      { output_type: 'stream', name: 'stdout', text: ['total = 1\n'] },
      { output_type: 'error', ename: 'KeyError', evalue: 'k', traceback: ['\x1b[31mTraceback\x1b[0m'] },
      ...Array(plots).fill(plot),
    ];
    const cells = [
      { cell_type: 'markdown', metadata: {}, source: `# Title ![](data:image/png;base64,${'A'.repeat(200)})` },
      {
        cell_type: 'code',
        execution_count: 1,
        metadata: {},
        outputs,
        source: ['name = "é"\n', 'total = 1\n', 'print(total)'],
      },
    ];
    return `${JSON.stringify({ cells, metadata: { scale: 'FLOAT' }, nbformat: 4 }, null, 1)
      .replace('"FLOAT"', '1.0')
      .replace('é', '\\u00e9')}\n`;
  }

  test('shows its cells and outputs, and its plots as images', async () => {
    const result = await project({ 'a.ipynb': await notebook() }).ok('read', { file_path: 'a.ipynb' });
    expect(result.text.replace(/^\d+\t/gm, '').split('\n')).toEqual([
      '[Cell 1: markdown]',
      '# Title ![](data:image/png;base64,…)',
      '[Cell 2: code]',
      'name = "é"',
      'total = 1',
      'print(total)',
      '[Output]',
      'total = 1',
      '[Error: KeyError: k]',
      'Traceback',
      '[Image 1]',
    ]);
    expect([result.data.kind, (await sent(result)).size]).toEqual(['notebook', [64, 48]]);
  });

  test('spreads many plots over pages', async () => {
    const { ok } = project({ 'a.ipynb': await notebook(8) });
    const first = await ok('read', { file_path: 'a.ipynb' });
    expect([first.media.length, (await ok('read', first.data.next)).media.length]).toEqual([6, 2]);
  });

  test('is edited as it is shown, and only the changed lines of its JSON differ', async () => {
    const before = (await notebook()).replaceAll('\n', '\r\n');
    const { ok, fails, text } = project({ 'a.ipynb': before });
    const edit = (old_string, new_string) => ({ file_path: 'a.ipynb', old_string, new_string });
    await ok('read', { file_path: 'a.ipynb' });
    await ok('edit', edit('total = 1', 'total = len("a\\b")\nmore = 2'));
    await ok('edit', edit('"execution_count": 1', '"execution_count": 2'));
    const after = before
      .replace('"total = 1\\n",', () => '"total = len(\\"a\\\\b\\")\\n",\r\n    "more = 2\\n",')
      .replace('count": 1', 'count": 2');
    expect(text('a.ipynb')).toBe(after);

    await fails('invalid-input', 'edit', edit('"nbformat": 4', 'broken'));
    await fails('invalid-input', 'edit', edit('[Cell 2: code]\nname', 'x'));
    await fails('invalid-input', 'write', { file_path: 'a.ipynb', content: '[Cell 1: code]' });
    expect(text('a.ipynb')).toBe(after);
  });

  test('that is not JSON is plain text, so that it can be mended', async () => {
    expect((await project({ 'a.ipynb': '<<<<<<< ours' }).ok('read', { file_path: 'a.ipynb' })).data.kind).toBe('text');
  });
});
