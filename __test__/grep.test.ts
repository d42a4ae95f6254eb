import { describe, expect, test } from 'bun:test';
import { chmodSync, utimesSync } from 'node:fs';
import { output, runNodeUnprivileged } from './support/program.ts';
import { link, project } from './support/project.ts';
import { seeded } from './support/random.ts';
import { ripgrep } from './support/ripgrep.ts';

const rows = (matches) => matches.map(({ path, line, text }) => `${path}:${line}:${text}`);

describe('patterns', () => {
  test('one that looks like a flag is searched for', async () => {
    const { ok } = project({ 'a.sh': 'git push --force\n', 'b.sh': 'force\n' });
    expect((await ok('grep', { pattern: '--force' })).data.files).toEqual(['a.sh']);
  });

  test('an invalid one suggests literal, which then finds it', async () => {
    const { ok, fails } = project({ 'a.js': 'foo(1)\n' });
    expect(await fails('invalid-input', 'grep', { pattern: 'foo(' })).toContain('`literal`');
    expect((await ok('grep', { pattern: 'foo(', literal: true })).data.files).toEqual(['a.js']);
  });

  test('a line break needs multiline', async () => {
    const { ok, fails } = project({ 'a.txt': 'x\none\ntwo\n' });
    expect(await fails('invalid-input', 'grep', { pattern: 'one\\ntwo' })).toContain('`multiline`');
    const result = await ok('grep', { pattern: 'one.two', multiline: true, output_mode: 'content' });
    expect(result.text).toBe('a.txt:2:one\na.txt:3:two');
  });

  test('huge and deeply nested ones are refused', async () => {
    const { fails } = project({ a: 'a' });
    await fails('too-large', 'grep', { pattern: 'a'.repeat(200_000) });
    await fails('invalid-input', 'grep', { pattern: `${'('.repeat(40_000)}a${')'.repeat(40_000)}` });
    await fails('invalid-input', 'grep', { pattern: 'a', glob: '{'.repeat(50_000) });
    expect(await fails('invalid-input', 'grep', { pattern: 'a', type: 'nonsense' })).toContain('`glob`');
  });
});

describe('what is searched', () => {
  const files = { '.gitignore': 'dist/\n*.log\n', 'dist/a.js': 'needle\n', 'run.log': 'needle\n', 'src/a.js': 'hay\n' };

  test('an ignored folder or file that is named', async () => {
    const { ok } = project(files);
    expect((await ok('grep', { pattern: 'needle', path: 'dist' })).data.files).toEqual(['dist/a.js']);
    expect((await ok('grep', { pattern: 'needle', path: 'run.log' })).data.files).toEqual(['run.log']);
  });

  test('an empty result says that ignored files were left out, only if some were', async () => {
    const { ok } = project(files);
    expect((await ok('grep', { pattern: 'needle' })).text).toContain('`include_ignored`');
    expect((await ok('grep', { pattern: 'needle', path: 'src' })).text).not.toContain('ignored');
    const all = await ok('grep', { pattern: 'needle', include_ignored: true });
    expect(all.data.files.sort()).toEqual(['dist/a.js', 'run.log']);
  });

  test('hidden files but not .git', async () => {
    const { ok } = project({ '.github/ci.yml': 'needle', '.env.example': 'needle', '.git/HEAD': 'needle' });
    for (const include_ignored of [false, true]) {
      const { data } = await ok('grep', { pattern: 'needle', include_ignored });
      expect(data.files.sort()).toEqual(['.env.example', '.github/ci.yml']);
    }
  });

  test('the rest, past broken links, loops and pipes', async () => {
    const { ok, fails, path } = project({
      broken: link('nowhere'),
      'a/loop': link('..'),
      self: link('self'),
      z: 'needle',
    });
    output('mkfifo', [path('pipe')]);
    expect((await ok('grep', { pattern: 'needle' })).data.files).toEqual(['z']);
    await fails('not-a-file', 'grep', { pattern: 'needle', path: 'pipe' });
  });

  test('the rest, past an unreadable folder, which is named', () => {
    const { root, path } = project({ 'closed/a': 'needle', 'open/a': 'needle' });
    chmodSync(root, 0o755);
    chmodSync(path('closed'), 0);
    const result = runNodeUnprivileged(
      `console.log(JSON.stringify(await haft.createWorkspace().call('grep', { pattern: 'needle' })))`,
      { cwd: root },
    );
    chmodSync(path('closed'), 0o755);
    expect(result.data.files).toEqual(['open/a']);
    expect(result.text).toContain('Could not read 1 path, such as closed');
  });

  test('a binary file only when it is named', async () => {
    const { ok } = project({ 'a.bin': '\0\x01\x02\nneedle\n' });
    expect((await ok('grep', { pattern: 'needle' })).data.files).toEqual([]);
    expect((await ok('grep', { pattern: 'needle', path: 'a.bin', output_mode: 'content' })).text).toBe(
      'a.bin:2:needle',
    );
  });
});

describe('results', () => {
  test('files come newest first, and by name among equals', async () => {
    const { ok, path } = project({ a: 'x', b: 'x', c: 'x', d: 'x' });
    for (const [name, time] of Object.entries({ a: 1, b: 3, c: 2, d: 3 })) utimesSync(path(name), time, time);
    expect((await ok('grep', { pattern: 'x' })).data.files).toEqual(['b', 'd', 'c', 'a']);
  });

  test('a minified line gives a window around the match', async () => {
    const { ok } = project({ 'min.js': `${'é;'.repeat(500_000)}NEEDLE${'😀;'.repeat(500_000)}` });
    const [{ text }] = (await ok('grep', { pattern: 'NEEDLE', output_mode: 'content' })).data.matches;
    expect(text).toMatch(/^…[é;]{100,}NEEDLE(😀|;){100,}…$/u);
    expect([...text].length).toBe(502);
  });

  test('context, also by its short names', async () => {
    const { ok } = project({ a: '1\n2\nhit\n4\n5\n6\nhit\n8\n' });
    const result = await ok('grep', { pattern: 'HIT', '-i': true, '-n': true, '-B': 1, '-A': '1' });
    expect(result.text).toBe('a-2-2\na:3:hit\na-4-4\n--\na-6-6\na:7:hit\na-8-8');
    expect(rows(result.data.matches)).toEqual(['a:3:hit', 'a:7:hit']);
    expect(result.data.context.map(({ line }) => line)).toEqual([2, 4, 6, 8]);
  });

  test.each(['files_with_matches', 'content', 'count'])('pages of %s add up to the whole', async (output_mode) => {
    const names = Array.from({ length: 120 }, (_, n) => `d${n % 7}${n % 2 ? '/' : '.'}f${n}`);
    const { ok } = project(Object.fromEntries(names.map((name) => [name, 'x\ny\nx\n'])));
    const items = ({ data }) => data.files ?? data.matches ?? data.counts;
    const paged = [];
    for (let more = true; more; ) {
      const page = await ok('grep', { pattern: 'x', output_mode, head_limit: 25, offset: paged.length });
      paged.push(...items(page));
      more = page.data.truncated;
      expect(page.text.includes(`\`offset\` ${paged.length}`)).toBe(more);
    }
    expect(paged).toEqual(items(await ok('grep', { pattern: 'x', output_mode, head_limit: 0 })));
    expect(paged.length).toBe(output_mode === 'content' ? 240 : 120);
  });

  test('with no limit the data is complete, and the text is capped and says where it stops', async () => {
    const { ok } = project({ big: 'a matching line\n'.repeat(20_000) });
    const { text, data } = await ok('grep', { pattern: 'match', output_mode: 'content', head_limit: 0 });
    expect([data.matches.length, data.truncated]).toEqual([20_000, false]);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50_000);
    expect(text).toContain(`\`offset\` ${text.match(/^big:/gm).length},`);
  });

  test('more lines than the limit on memory are refused', async () => {
    const { ok, fails } = project({ big: 'line\n'.repeat(5000) }, { limits: { maxSearchResultBytes: 20_000 } });
    await fails('too-large', 'grep', { pattern: 'line', output_mode: 'content', head_limit: 0 });
    expect((await ok('grep', { pattern: 'line', output_mode: 'content' })).data.matches.length).toBe(250);
  });
});

test("results equal ripgrep's on random trees", async () => {
  const rules = ['*.log', '!keep.log', 'build/', '/top.ts', 'a/**/*.py', '!b', 'b', '*.ts', '!*.ts', 'a/b/', '# note'];
  const words = ['alpha', 'Alpha', 'beta', 'béta', 'x = 1;', '', '  ', '漢字', 'a.b', 'end'];
  const queries = [
    [{ pattern: 'alpha' }, []],
    [{ pattern: 'BÉTA', ignore_case: true }, ['-i']],
    [{ pattern: 'a.b', literal: true }, ['-F']],
    [{ pattern: '^\\s*$' }, ['--crlf']],
    [{ pattern: '\\bend$|\\p{Han}' }, ['--crlf']],
    [{ pattern: 'alpha\\s+beta', multiline: true }, ['-U', '--multiline-dotall']],
    [{ pattern: 'a', type: 'py' }, ['-t', 'py']],
    [{ pattern: 'a', glob: '!a' }, ['-g', '!a']],
    [{ pattern: 'a', include_ignored: true, glob: '*.{ts,log}' }, ['--no-ignore', '-g', '*.{ts,log}']],
  ];
  for (let seed = 0; seed < 15; seed++) {
    const { pick, times, chance } = seeded(seed);
    const randomFolder = () => times(3, () => `${pick(['a', 'b', 'build', '.hidden'])}/`).join('');
    const line = () => times(3, () => pick(words)).join(' ') + (chance(10) ? '\r\n' : '\n');
    const { ok, root } = project(
      Object.fromEntries([
        ['seed.py', 'alpha'],
        ...times(80, () => [
          randomFolder() + pick(['top.ts', 'x.py', 'y.log', 'keep.log', 'z']),
          times(12, line).join(''),
        ]),
        ...times(8, () => [
          randomFolder() + pick(['.gitignore', '.ignore', '.rgignore', '.git/info/exclude']),
          times(3, () => pick(rules)).join('\n'),
        ]),
      ]),
    );
    for (const [input, flags] of queries) {
      const ours = async (more) => ok('grep', { ...input, head_limit: 0, ...more });
      const theirs = (...more) => ripgrep(root, ...flags, ...more, '-e', input.pattern).sort();
      const label = `seed ${seed}, ${JSON.stringify(input)}`;
      expect((await ours()).data.files.sort(), label).toEqual(theirs('-l'));
      const { counts } = (await ours({ output_mode: 'count' })).data;
      expect(counts.map(({ path, count }) => `${path}:${count}`).sort(), label).toEqual(theirs('-c'));
      const { matches, context } = (await ours({ context: 1 })).data;
      const lines = [...rows(matches), ...context.map(({ path, line, text }) => `${path}-${line}-${text}`)];
      expect(lines.sort(), label).toEqual(theirs('-n', '-C1', '--no-context-separator'));
    }
    expect((await ok('glob', { pattern: '*', head_limit: 0 })).data.files.sort()).toEqual(
      ripgrep(root, '--files').sort(),
    );
  }
});
