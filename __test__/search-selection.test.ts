// Which files a search looks at: ignore rules, links, and globs as a model writes them.

import { describe, expect, test } from 'bun:test';
import { rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { output, runNode } from './support/program.ts';
import { folder, link, project } from './support/project.ts';
import { DISK_SEARCH_SETUPS, filesOf, SEARCH_SETUPS } from './support/searching.ts';

const all = (names, content = 'needle\n') => Object.fromEntries(names.map((name) => [name, content]));
const git = (cwd, ...args) => output('git', args, { cwd });
const gitsView = (cwd) => git(cwd, 'ls-files', '-co', '--exclude-standard').split('\n').filter(Boolean).sort();

describe.each(Object.entries(DISK_SEARCH_SETUPS))('ignore rules, with %s', (_, open) => {
  test("an outer repository's rules stop at the working folder's .git", async () => {
    const outer = folder({ '.gitignore': '*\n', 'app/.gitignore': '*.log\n', ...all(['app/src/a.ts', 'app/b.log']) });
    const cwd = join(outer, 'app');
    for (const root of [outer, cwd]) git(root, 'init', '-q');
    const { ok } = await open({ cwd });
    expect(filesOf(await ok('glob', { pattern: '*' }))).toEqual(gitsView(cwd));
    expect(filesOf(await ok('grep', { pattern: 'needle' }))).toEqual(['src/a.ts']);
    expect(filesOf(await ok('grep', { pattern: 'needle', path: 'src' }))).toEqual(['src/a.ts']);
    expect((await ok('ls', { depth: 2 })).text).toContain('src/a.ts');
  });

  test('a walk that enters a nested repository or a submodule takes its rules alone', async () => {
    const names = ['', 'nested/', 'module/', 'plain/'].flatMap((at) =>
      ['a.gen', 'b.tmp', 'c.own'].map((name) => at + name),
    );
    const cwd = folder({ '.gitignore': '*.gen\n', 'plain/.git/': '', ...all(names) });
    git(cwd, 'init', '-q');
    git(cwd, 'init', '-q', 'nested');
    git(cwd, 'init', '-q', '--separate-git-dir', join(cwd, '.git/module'), 'module');
    writeFileSync(join(cwd, '.git/info/exclude'), '*.tmp\n');
    for (const own of ['nested/.git', '.git/module']) writeFileSync(join(cwd, own, 'info/exclude'), '*.own\n');
    const inside = (name) => (name.endsWith('/') ? gitsView(join(cwd, name)).map((file) => name + file) : [name]);
    const expected = gitsView(cwd).flatMap(inside);
    expect(expected).toContain('module/a.gen');
    const { ok } = await open({ cwd });
    expect(filesOf(await ok('glob', { pattern: '*' }))).toEqual(expected);
    expect(filesOf(await ok('grep', { pattern: 'needle', path: 'nested' }))).toEqual(['nested/a.gen', 'nested/b.tmp']);
    git(cwd, 'init', '-q', 'plain');
    expect(filesOf(await ok('glob', { pattern: 'plain/*' }))).toEqual(['plain/a.gen', 'plain/b.tmp', 'plain/c.own']);
  });

  test.each(['*', 'users/**', 'users/*'])(
    'the rule %s from above does not hide a folder that it ignores',
    async (rule) => {
      const outer = folder({
        '.gitignore': rule,
        'users/1/.gitignore': '*.log',
        ...all(['users/1/src/a', 'users/1/b.log']),
      });
      const { ok } = await open({ cwd: join(outer, 'users/1') });
      for (const path of ['.', 'src'])
        expect(filesOf(await ok('grep', { pattern: 'needle', path }))).toEqual(['src/a']);
    },
  );

  test("the project's rules hold in its own folders, and not inside a dependency", async () => {
    const cwd = folder({ '.gitignore': 'dist\nnode_modules\n', ...all(['node_modules/left/dist/a', 'src/dist/a']) });
    const { ok } = await open({ cwd });
    const found = async (path) => filesOf(await ok('grep', { pattern: 'needle', path }));
    expect([await found('node_modules/left'), await found('src')]).toEqual([['node_modules/left/dist/a'], []]);
  });

  test.each(['.ignore', '.rgignore', '.git/info/exclude'])(
    '%s tells nothing of a closed file that it links to',
    async (name) => {
      const outside = folder({ rules: 'guess\n' });
      const cwd = folder({
        [`out/${name}`]: link(join(outside, 'rules')),
        [`in/${name}`]: link(name.includes('/') ? '../../../secret' : '../secret'),
        secret: 'guess\n',
        ...all(['out/guess', 'in/guess', 'in/sub/guess']),
      });
      const { ok } = await open({ cwd, denyRead: ['secret'] });
      expect(filesOf(await ok('grep', { pattern: 'needle' }))).toEqual(['in/guess', 'in/sub/guess', 'out/guess']);
      expect(filesOf(await ok('grep', { pattern: 'needle', path: 'in/sub' }))).toEqual(['in/sub/guess']);
      const wider = await open({ cwd, allowRead: [cwd, outside] });
      expect(filesOf(await wider.ok('grep', { pattern: 'needle' }))).toEqual([]);
    },
  );

  test('a .gitignore that is a link is not followed, as in git', async () => {
    const cwd = folder({ '.gitignore': link(join(folder({ rules: 'a\n' }), 'rules')), a: 'needle' });
    expect(filesOf(await (await open({ cwd })).ok('grep', { pattern: 'needle' }))).toEqual(['a']);
  });
});

test("the user's global rules start anew in a nested repository", () => {
  const cwd = folder({ '.git/HEAD': '', 'in/.git/HEAD': '', ...all(['top', 'in/top', 'in/sub/top']) });
  const home = folder({ 'git/ignore': '/top\n' });
  const found = runNode(
    `const workspace = haft.createWorkspace({ limits: { indexMinFiles: 1 } });
    const find = async (path) => (await workspace.call('glob', { pattern: '*', path })).data.files;
    const scanned = await find('.');
    await workspace.warm();
    console.log(JSON.stringify([scanned, await find('.'), await find('in')]));`,
    { cwd, env: { ...process.env, HOME: home, XDG_CONFIG_HOME: home } },
  );
  expect(found).toEqual(Array(3).fill(['in/sub/top']));
});

describe.each(Object.entries(DISK_SEARCH_SETUPS))('links, with %s', (_, open) => {
  const store = 'node_modules/.pnpm/left@1/node_modules/left';
  const pnpm = { ...all([`${store}/index.d.ts`, `${store}/dist/more.d.ts`]), 'node_modules/left': link(`../${store}`) };
  const typings = ['node_modules/left/dist/more.d.ts', 'node_modules/left/index.d.ts'];

  test('a link to a file is listed, and searched where that is no repeat', async () => {
    const files = { 'AGENTS.md': 'needle\n', 'CLAUDE.md': link('AGENTS.md'), 'docs/also.md': link('../AGENTS.md') };
    const { ok } = await open({ cwd: folder({ ...files, 'broken.md': link('nowhere'), 'self.md': link('self.md') }) });
    expect(filesOf(await ok('glob', { pattern: '**/CLAUDE.md' }))).toEqual(['CLAUDE.md']);
    expect(filesOf(await ok('glob', { pattern: '*.md' }))).toEqual(Object.keys(files));
    const lines = async (more) => (await ok('grep', { pattern: 'needle', output_mode: 'content', ...more })).text;
    expect(await lines({ glob: '**/CLAUDE.md' })).toBe('CLAUDE.md:1:needle');
    expect(await lines({ glob: '*.md', path: 'docs' })).toBe('docs/also.md:1:needle');
    expect([await lines({ glob: '*.md' }), await lines({})]).toEqual(Array(2).fill('AGENTS.md:1:needle'));
  });

  test.each(['', 'node_modules\ndist\n'])(
    'a folder that the pattern names is entered, under the rules %j',
    async (rules) => {
      const cwd = folder({ ...pnpm, '.gitignore': rules });
      const { ok } = await open({ cwd });
      for (const glob of ['node_modules/left/**/*.d.ts', `${cwd}/node_modules/left/**/*.d.ts`]) {
        expect(filesOf(await ok('glob', { pattern: glob }))).toEqual(typings);
        expect(filesOf(await ok('grep', { pattern: 'needle', glob }))).toEqual(typings);
      }
    },
  );

  test('a part after ** names a link too, and a loop is followed once', async () => {
    const { ok } = await open({ cwd: folder({ ...pnpm, 'a/loop': link('..'), 'top.txt': '' }) });
    expect(filesOf(await ok('glob', { pattern: '**/left/index.d.ts' }))).toEqual([`${store}/index.d.ts`, typings[1]]);
    expect(filesOf(await ok('glob', { pattern: 'node_modules/*/index.d.ts' }))).toEqual([typings[1]]);
    expect(filesOf(await ok('glob', { pattern: '**/loop/**/*.txt' }))).toEqual(['a/loop/top.txt']);
    expect(filesOf(await ok('glob', { pattern: '**/*.txt' }))).toEqual(['top.txt']);
  });

  test('an empty answer names a link that was passed over, if one may matter', async () => {
    const { ok } = await open({
      cwd: folder({ 'real/a.ts': 'needle', 'lib/shared': link('../real'), 'b/c.md': link('../real/a.ts') }),
    });
    const note = 'Symbolic links were passed over, such as lib/shared.';
    expect((await ok('glob', { pattern: '*.ts', path: 'lib' })).text).toContain(note);
    expect((await ok('grep', { pattern: 'needle', path: 'lib' })).text).toContain(note);
    expect((await ok('grep', { pattern: 'needle', path: 'b' })).text).toContain('such as b/c.md');
    expect((await ok('glob', { pattern: '*.rs', path: 'b' })).text).not.toContain('link');
    expect((await ok('grep', { pattern: 'needle' })).text).toBe('real/a.ts');
  });

  test('the policy must allow both ends', async () => {
    const outside = folder(all(['a.txt']));
    const cwd = folder({
      ...all(['secret/a.txt', 'open/a.txt', 'open/b.pem']),
      out: link(outside),
      'out.txt': link(join(outside, 'a.txt')),
      in: link('secret'),
      'in.txt': link('secret/a.txt'),
      'named.pem': link('open/a.txt'),
      via: link('open'),
    });
    const { ok } = await open({ cwd, denyRead: ['secret', '*.pem'] });
    for (const glob of ['out/*', 'out.txt', 'in/*', 'in.txt', 'named.pem']) {
      expect(filesOf(await ok('glob', { pattern: glob })), glob).toEqual([]);
      expect(filesOf(await ok('grep', { pattern: 'needle', glob })), glob).toEqual([]);
    }
    expect((await ok('glob', { pattern: 'out/*' })).text).toContain('such as out.');
    expect(filesOf(await ok('grep', { pattern: 'needle', glob: 'via/*' }))).toEqual(['via/a.txt']);
    const wider = await open({ cwd, allowRead: [cwd, outside] });
    expect(filesOf(await wider.ok('glob', { pattern: 'out/*' }))).toEqual(['out/a.txt']);
  });

  test('a link that is made, turned or removed is in the next answer', async () => {
    const cwd = folder({ a: 'first', b: 'second' });
    const { ok } = await open({ cwd });
    const found = async (pattern) => filesOf(await ok('grep', { pattern, glob: 'link' }));
    symlinkSync('a', join(cwd, 'link'));
    expect(await found('first')).toEqual(['link']);
    rmSync(join(cwd, 'link'));
    symlinkSync('b', join(cwd, 'link'));
    expect([await found('first'), await found('second')]).toEqual([[], ['link']]);
    rmSync(join(cwd, 'link'));
    expect((await ok('grep', { pattern: 'third' })).text).not.toContain('link');
  });
});

describe.each(Object.entries(SEARCH_SETUPS))('globs as a model writes them, with %s', (_, open) => {
  const files = all([
    'a.js',
    'b.tsx',
    'c.md',
    'src/d.ts',
    'lib/src/e.ts',
    'packages/one/f.py',
    'packages/two/g.py',
    'x y,z.txt',
  ]);

  test('a list, or a folder, is searched as it was meant', async () => {
    const { ok } = await open(files);
    const found = async (glob) => filesOf(await ok('grep', { pattern: 'needle', glob }));
    for (const glob of ['*.js,*.tsx', '*.js, *.tsx', '*.js *.tsx', '*.js|*.tsx']) {
      expect(await found(glob)).toEqual(['a.js', 'b.tsx']);
      expect(filesOf(await ok('glob', { pattern: glob }))).toEqual(['a.js', 'b.tsx']);
    }
    expect(await found('src')).toEqual(['lib/src/e.ts', 'src/d.ts']);
    expect(await found('./src')).toEqual(['src/d.ts']);
    expect(await found('packages/*')).toEqual(['packages/one/f.py', 'packages/two/g.py']);
    expect(await found('lib,*.md')).toEqual(['c.md', 'lib/src/e.ts']);
    expect(await found('*.ts,!lib')).toEqual(['src/d.ts']);
    expect(await found('x y,z.txt')).toEqual(['x y,z.txt']);
    expect((await ok('grep', { pattern: 'needle', glob: 'src' })).text).toContain('was read as "**/src/**"');
  });

  test('glob names the folders that a pattern fits', async () => {
    const { text, data } = await (await open(files)).ok('glob', { pattern: 'packages/*' });
    expect(text).toStartWith('`pattern` fits no file, only 2 folders: packages/one/, packages/two/.');
    expect(data).toEqual({ files: [], truncated: false, hint: text });
  });

  test('grep tells a filter that chose no file from a pattern that did not match', async () => {
    const { ok } = await open({ ...files, 'packages/README.md': 'hay' });
    const said = async (more) => (await ok('grep', { pattern: 'needle', ...more })).text;
    expect(await said({ glob: 'ts' })).toMatch(/^Nothing was searched: no file fits the glob "ts"\. .* \*\.ts /);
    expect(await said({ glob: 'one/*.py' })).toMatch(/^Nothing was searched: .* put \*\*\/ in front/);
    expect(await said({ glob: '*.js', type: 'py' })).toContain('no file fits the glob "*.js" and the type "py"');
    expect((await ok('grep', { pattern: 'needle', type: 'go' })).data.hint).toContain('no file fits the type "go"');
    expect(await said({ pattern: 'absent', glob: '*.ts' })).toBe('No matches. Try a wider `pattern` or `path`.');
    expect(await said({ glob: 'packages/*' })).toContain('End it with /**');
  });

  test('skipHidden leaves out dotted names that are not spelled', async () => {
    const options = { grep: { skipHidden: true }, glob: { skipHidden: true } };
    const { ok } = await open(all(['a', '.env', '.github/b', '.github/.c']), options);
    const found = async (more) => filesOf(await ok('grep', { pattern: 'needle', ...more }));
    expect([await found({}), filesOf(await ok('glob', { pattern: '*' }))]).toEqual([['a'], ['a']]);
    expect([await found({ path: '.github' }), await found({ glob: '.github/**' })]).toEqual([
      ['.github/b'],
      ['.github/b'],
    ]);
    expect(await found({ glob: '.en*' })).toEqual(['.env']);
  });

  test('ls leaves out what ignore covers, and names dependency folders without opening them', async () => {
    const { ok, fails } = await open(all(['node_modules/x/y', 'src/a.log', 'src/tmp', 'tmp/b', 'top']));
    const { text } = await ok('ls', { depth: 3, ignore: ['*.log', 'tmp/', './top'] });
    expect(text.split('\n')).toEqual(['node_modules/ (generated; not opened)', 'src/', 'src/tmp (7 bytes)']);
    expect((await ok('ls', { path: 'node_modules', depth: 2 })).text).toContain('node_modules/x/y');
    expect((await ok('ls', { ignore: ['*'] })).text).toBe('The folder has nothing outside `ignore`.');
    await fails('invalid-input', 'ls', { ignore: ['{a'] });
  });
});

test('a line that grep showed through a link may be edited', async () => {
  const { ok, text } = project({ 'AGENTS.md': 'one\ntwo\n', 'CLAUDE.md': link('AGENTS.md') });
  await ok('grep', { pattern: 'two', glob: 'CLAUDE.md', output_mode: 'content' });
  await ok('edit', { file_path: 'CLAUDE.md', old_string: 'two', new_string: '2' });
  expect(text('AGENTS.md')).toBe('one\n2\n');
});
