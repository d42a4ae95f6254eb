import { describe, expect, test } from 'bun:test';
import { closeSync, ftruncateSync, openSync, writeSync } from 'node:fs';
import { encode, marksOf, SAMPLES } from './support/encodings.ts';
import { output, runNode } from './support/program.ts';
import { project } from './support/project.ts';
import { seeded } from './support/random.ts';

const numbered = (count, from = 1) => Array.from({ length: count }, (_, n) => `line ${n + from}\n`).join('');

/** The text of the file, put together from the pages that `next` leads through. */
async function readOn(ok, input, cap = 50_000) {
  let text = '';
  for (let next = input; next; ) {
    const page = await ok('read', next);
    expect(Buffer.byteLength(page.text)).toBeLessThanOrEqual(cap);
    next = page.data.next;
    if (next) expect(page.text).toEndWith(`Continue with ${JSON.stringify(next)}]`);
    const body = next ? page.text.slice(0, page.text.lastIndexOf('\n\n[')) : page.text;
    text += body.replace(/(^|\n)-?\d+\t/g, '$1') + (next?.column ? '' : '\n');
  }
  return text;
}

describe('text', () => {
  test('comes as numbered lines', async () => {
    const { text, data } = await project({ 'a.ts': 'one\n\n\tthree' }).ok('read', { file_path: 'a.ts' });
    expect(text).toBe('1\tone\n2\t\n3\t\tthree');
    expect(data).toEqual({ path: 'a.ts', kind: 'text', encoding: 'UTF-8', totalLines: 3 });
  });

  test.each(Object.keys(SAMPLES))('in %s shows the right characters, with any ending and no BOM', async (encoding) => {
    const [name, prose] = SAMPLES[encoding];
    for (const mark of marksOf(encoding)) {
      for (const ending of ['\n', '\r\n', '\r']) {
        const { ok } = project({ f: encode(`${mark}first${ending}${prose}${ending}`, encoding) });
        const { text, data } = await ok('read', { file_path: 'f' });
        expect([text, data.encoding]).toEqual([`1\tfirst\n2\t${prose}`, name]);
      }
    }
  });

  test.each([
    ['colour codes', '\x1b[31mfailed\x1b[0m\n'.repeat(50)],
    ['one late NUL', `${numbered(30)}\0 after\n`],
    ['one NUL in its first line', 'café bill.\0\nSecond line.\n'],
    ['unit separators', 'a\x01b\x1fc\n'],
    ['the first letters of an image format', 'BM is a text file, whatever it starts like\n'],
  ])('with %s is text', async (_, content) => {
    expect(await readOn(project({ f: content }).ok, { file_path: 'f' })).toBe(content);
  });

  test.each(['Widget,£7.50', 'dose,5 µg', 'a,¥500', 'Müller,£3,20°', 'it’s “fine”'])(
    'of rows like %s is Windows-1252',
    async (row) => {
      const { text } = await project({ f: encode(`${row}\n`.repeat(50), 'win1252') }).ok('read', { file_path: 'f' });
      expect(text).toEndWith(`50\t${row}`);
    },
  );

  test('with one stray byte stays UTF-8', async () => {
    const { ok } = project({ f: Buffer.concat([Buffer.from('déjà '), Buffer.from([0xff]), Buffer.from(' vu')]) });
    expect((await ok('read', { file_path: 'f' })).text).toBe('1\tdéjà \uFFFD vu');
  });

  test('that is empty says so', async () => {
    expect((await project({ f: '' }).ok('read', { file_path: 'f' })).text).toBe('[The file is empty.]');
  });
});

describe('pages', () => {
  test('stop at 2,000 lines and give the input that continues', async () => {
    const { data } = await project({ f: numbered(2500) }).ok('read', { file_path: 'f' });
    expect(data.next).toEqual({ file_path: 'f', offset: 2001 });
  });

  test('by offset and limit, from either end', async () => {
    const { ok, fails } = project({ f: numbered(10) });
    expect((await ok('read', { file_path: 'f', offset: 4, limit: 2 })).text).toStartWith('4\tline 4\n5\tline 5\n\n[');
    expect((await ok('read', { file_path: 'f', offset: -2 })).text).toBe('9\tline 9\n10\tline 10');
    expect((await ok('read', { file_path: 'f', offset: -99, limit: 10 })).data.next).toBeUndefined();
    expect(await fails('invalid-input', 'read', { file_path: 'f', offset: 11 })).toContain('has 10 lines');
    expect(await fails('invalid-input', 'read', { file_path: 'f', column: 9 })).toContain('has 6 characters');
  });

  test('reach all of one 5 MB line, and never split an emoji', async () => {
    const content = `${'😀é.'.repeat(720_000)}\nend\n`;
    expect((await readOn(project({ f: content }).ok, { file_path: 'f' })) === content).toBe(true);
  });

  test('add up to the file, whatever its encoding, endings and size', async () => {
    for (let seed = 0; seed < 60; seed++) {
      const { pick, times, below, chance } = seeded(seed);
      const encoding = pick(Object.keys(SAMPLES));
      const prose = SAMPLES[encoding][1];
      const lines = [prose, 'x', ...times(40, () => pick(['', 'x', prose, prose.repeat(below(40))])), 'x'];
      const content = pick(marksOf(encoding)) + lines.map((line) => line + pick(['\n', '\r\n'])).join('');
      // Under a tiny edit limit every file is streamed, as huge ones are.
      const limits = { maxTextBytes: 500 + below(900), ...(chance(50) && { maxEditBytes: 1 }) };
      const { ok } = project({ f: encode(chance(50) ? content.trimEnd() : content, encoding) }, { limits });
      const tail = 1 + below(lines.length);
      expect(await readOn(ok, { file_path: 'f', limit: 1 + below(9) }, limits.maxTextBytes), `seed ${seed}`).toBe(
        `${lines.join('\n')}\n`,
      );
      expect(await readOn(ok, { file_path: 'f', offset: -tail }, limits.maxTextBytes), `seed ${seed}`).toBe(
        `${lines.slice(-tail).join('\n')}\n`,
      );
    }
  });

  test('of a huge file come from either end, in little memory', () => {
    const { root, path } = project();
    const file = openSync(path('huge.log'), 'w');
    ftruncateSync(file, 2 ** 40);
    writeSync(file, numbered(9000), 0);
    writeSync(file, `\n${numbered(9000)}`, 2 ** 40);
    closeSync(file);
    const { head, tail, memory } = runNode(
      `const read = (input) => haft.createWorkspace().call('read', { file_path: 'huge.log', ...input });
       const [head, tail] = [await read({ limit: 2 }), await read({ offset: -10, limit: 2 })];
       const status = (await import('node:fs')).readFileSync('/proc/self/status', 'utf8');
       console.log(JSON.stringify({ head, tail, memory: status.match(/VmHWM:\\s*(\\d+)/)[1] * 1024 }));`,
      { cwd: root },
    );
    expect(head.text).toStartWith('1\tline 1\n2\tline 2\n\n[Lines 1 to 2.');
    expect(tail.text).toStartWith('-10\tline 8991\n-9\tline 8992\n');
    expect(tail.data.next.offset).toBe(-8);
    expect(memory).toBeLessThan(200e6);
  });

  test('of a huge file that starts in ASCII are decoded by what they hold', async () => {
    const prose = SAMPLES.win1251[1];
    const { ok } = project({ f: encode(`${numbered(9000)}${prose}\n`, 'win1251') }, { limits: { maxEditBytes: 1000 } });
    expect((await ok('read', { file_path: 'f', offset: -1 })).text).toBe(`-1\t${prose}`);
  });
});

describe('other things', () => {
  test('a folder lists its entries, in pages', async () => {
    const { ok } = project({ 'd/a': 'x', 'd/b/': '', 'd/c': '' });
    const first = await ok('read', { file_path: 'd', limit: 2 });
    expect(first.text).toStartWith('d/a (1 byte)\nd/b/\n\n[');
    expect(first.data.kind).toBe('folder');
    expect((await ok('read', first.data.next)).data).toEqual({
      path: 'd',
      kind: 'folder',
      entries: [{ path: 'd/c', kind: 'file', size: 0 }],
    });
  });

  test('a binary file is named as such', async () => {
    const { fails } = project({
      'a.txt': Bun.gzipSync('hello'),
      b: Buffer.from([0, 1, 2, 3, 200]),
      c: Buffer.from('a\0b\0\0\0'),
    });
    expect(await fails('binary', 'read', { file_path: 'a.txt' })).toContain('application/gzip');
    for (const file_path of ['b', 'c']) expect(await fails('binary', 'read', { file_path })).toContain('unknown type');
  });

  test('a pipe and a device are refused without a wait', async () => {
    const { fails, path } = project({}, { allowRead: ['**'] });
    output('mkfifo', [path('pipe')]);
    for (const file_path of ['pipe', '/dev/zero']) await fails('not-a-file', 'read', { file_path });
    await fails('not-a-file', 'write', { file_path: 'pipe', content: 'x' });
  });
});

describe('names', () => {
  test.each([
    ['Screenshot 9.41\u202FAM.txt', 'Screenshot 9.41 AM.txt'],
    ['re\u0301sume\u0301/cv.txt', 'r\u00e9sum\u00e9/cv.txt'],
    ['\u00e9.txt', 'e\u0301.txt'],
    ['l’été – v2.txt', "l'été - v2.txt"],
  ])('%s is found when typed plainly, also for changing', async (name, typed) => {
    const { ok, text, tree } = project({ [name]: 'old' });
    const names = Object.keys(tree());
    expect((await ok('read', { file_path: typed })).data.path).toBe(name);
    await ok('write', { file_path: typed, content: 'new' });
    expect([text(name), Object.keys(tree())]).toEqual(['new', names]);
  });

  test('a name that is not UTF-8 can be read as it is listed', async () => {
    const { ok, root } = project();
    output('sh', ['-c', 'echo hi > "$(printf "caf\\351")"'], { cwd: root });
    const [file_path] = (await ok('glob', { pattern: '*' })).data.files;
    expect((await ok('read', { file_path })).text).toBe('1\thi');
  });

  test('two that fit, or a near miss, are suggested', async () => {
    const { fails } = project({ 'a\u00a0b': '', 'a\u202fb': '', 'src/parser.ts': '', 'README.md': '' });
    expect(await fails('not-found', 'read', { file_path: 'a b' })).toContain('a\u00a0b, a\u202fb');
    for (const file_path of ['src/praser.ts', 'src/parser.js', 'scr/parser.ts']) {
      expect(await fails('not-found', 'read', { file_path })).toContain('near name: src/parser.ts');
    }
    expect(await fails('not-found', 'read', { file_path: 'readme.md' })).toContain('README.md');
    expect(await fails('not-found', 'read', { file_path: 'zzz' })).toContain('`glob`');
  });

  test('~ is the home folder', () => {
    const { root } = project({ 'notes/x': 'home' });
    const result = runNode(
      `console.log(JSON.stringify(await haft.createWorkspace({ cwd: '~' }).call('read', { file_path: '~/notes/x' })))`,
      { env: { ...process.env, HOME: root } },
    );
    expect([result.text, result.data.path]).toEqual(['1\thome', 'notes/x']);
  });

  test('one that cannot be a path is refused', async () => {
    const { fails } = project();
    for (const file_path of ['', 'a\0b', 'x'.repeat(5000), 'half \ud83d'])
      await fails('invalid-input', 'read', { file_path });
  });
});
