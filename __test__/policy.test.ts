import { describe, expect, test } from 'bun:test';
import { existsSync, renameSync, symlinkSync } from 'node:fs';
import { startNode } from './support/program.ts';
import { link, project } from './support/project.ts';

const inApp =
  (more = {}) =>
  (root) => ({ cwd: `${root}/app`, readBeforeWrite: false, ...more });
const found = async (ok, input = {}) => (await ok('grep', { pattern: '', ...input })).data.files.sort();

describe('by default', () => {
  const files = {
    'app/a': 'a',
    'app/inner': link('a'),
    'app/out': link('../app-old'),
    'app/out-file': link('../app-old/secret'),
    'app/dangling': link('../app-old/new'),
    'app-old/secret': 'secret',
    via: link('app'),
  };

  test('a folder reached through a link works', async () => {
    const { ok, path, text } = project(files, (root) => ({ cwd: `${root}/via` }));
    for (const file_path of ['a', 'inner', path('via/a'), path('app/a')])
      expect((await ok('read', { file_path })).data.path).toBe('a');
    await ok('edit', { file_path: path('via/a'), old_string: 'a', new_string: 'b' });
    expect(text('app/a')).toBe('b');
  });

  test.each([
    '../app-old/secret',
    'out/secret',
    'out-file',
    'dangling',
    'out/new/deep',
    '../app-old/none',
    'none/../../app-old/secret',
  ])('%s is denied to every tool', async (path) => {
    const { fails, tree } = project(files, inApp());
    const before = tree();
    const edit = { old_string: 'secret', new_string: 'x' };
    await fails('denied', 'read', { file_path: path });
    await fails('denied', 'write', { file_path: path, content: 'x' });
    await fails('denied', 'edit', { file_path: path, ...edit });
    await fails('denied', 'multi_edit', { file_path: path, edits: [edit] });
    await fails('denied', 'ls', { path });
    await fails('denied', 'glob', { pattern: '*', path });
    await fails('denied', 'grep', { pattern: 's', path });
    expect(tree()).toEqual(before);
  });

  test('searches stay inside', async () => {
    const { ok, fails, root } = project(files, inApp());
    expect(await found(ok)).toEqual(['a']);
    await fails('denied', 'ls', { path: '..' });
    for (const pattern of ['../*/secret', `${root}/**`]) await fails('denied', 'glob', { pattern });
  });
});

describe('rules', () => {
  const files = {
    '.env': 'x',
    'src/.env': 'x',
    'src/a.ts': 'x',
    'src/key.pem': 'x',
    'secrets/a.txt': 'x',
    'docs/a.md': 'x',
    'p/[id]/a': 'x',
  };
  const all = Object.keys(files).sort();

  test.each([
    [{ denyRead: ['secrets'] }, ['secrets/a.txt']],
    [{ denyRead: ['secrets/**', './.env'] }, ['secrets/a.txt', '.env']],
    [{ denyRead: ['**/.env', '*.pem'] }, ['.env', 'src/.env', 'src/key.pem']],
    [{ denyRead: ['**/secrets/**', 'p/[id]'] }, ['secrets/a.txt', 'p/[id]/a']],
    [{ denyRead: ['s*/'] }, ['secrets/a.txt', 'src/.env', 'src/a.ts', 'src/key.pem']],
    [
      { allowRead: ['src', 'docs/a.md'], denyRead: ['src/*.pem'] },
      ['.env', 'secrets/a.txt', 'src/key.pem', 'p/[id]/a'],
    ],
    [{ allowRead: ['*.{ts,md}'] }, ['.env', 'src/.env', 'src/key.pem', 'secrets/a.txt', 'p/[id]/a']],
  ])('%j hides %j everywhere', async (options, hidden) => {
    const { ok, fails } = project(files, options);
    const visible = all.filter((name) => !hidden.includes(name));
    expect(await found(ok)).toEqual(visible);
    expect((await ok('glob', { pattern: '*' })).data.files.sort()).toEqual(visible);
    const { entries } = (await ok('ls', { depth: 5 })).data;
    expect(
      entries
        .filter(({ kind }) => kind === 'file')
        .map(({ path }) => path)
        .sort(),
    ).toEqual(visible);
    for (const file_path of visible) await ok('read', { file_path });
    for (const file_path of hidden) await fails('denied', 'read', { file_path });
  });

  test('an allowed name with brackets opens no other', async () => {
    const { ok } = project({ 'p/[id]/a': 'x', 'p/i/a': 'x' }, { allowRead: ['p/[id]'] });
    expect(await found(ok)).toEqual(['p/[id]/a']);
  });

  test('everything, and nothing', async () => {
    const outside = project({ 'a.pem': 'x', b: 'x' });
    const open = project({}, { allowRead: ['**'], denyRead: ['*.pem'] });
    expect((await open.ok('read', { file_path: outside.path('b') })).data.path).toBe(outside.path('b'));
    await open.fails('denied', 'read', { file_path: outside.path('a.pem') });
    await open.fails('denied', 'write', { file_path: outside.path('c'), content: '' });
    const closed = project(files, { allowRead: [], allowWrite: [] });
    await closed.fails('denied', 'ls', {});
    await closed.fails('denied', 'write', { file_path: 'new', content: '' });
  });

  test('denyWrite leaves a file readable, and covers what does not exist yet', async () => {
    const { ok, fails, path } = project(files, { denyWrite: ['docs', '*.lock'] });
    await ok('read', { file_path: 'docs/a.md' });
    for (const file_path of ['docs/a.md', 'docs/new/b.md', 'new/x.lock'])
      await fails('denied', 'write', { file_path, content: '' });
    expect(existsSync(path('new'))).toBe(false);
  });

  test('a denied file is out of reach through a link, and so is the target of a denied link', async () => {
    const links = { alias: link('secrets/a.txt'), key: link('docs/a.md'), 'b.pem': link('src/a.ts') };
    const { fails } = project({ ...files, ...links }, { denyRead: ['secrets', 'key', '*.pem'] });
    for (const file_path of ['alias', 'key', 'docs/a.md', 'b.pem']) await fails('denied', 'read', { file_path });
  });

  test('a denied name is never suggested', async () => {
    const { fails } = project({ 'config.json': '', 'config.secret': '' }, { denyRead: ['*.secret'] });
    const text = await fails('not-found', 'read', { file_path: 'config.secre' });
    expect(text).toContain('config.json');
    expect(text).not.toContain('config.secret');
  });

  test('a file that may be written but not read does not show in an edit or a diff', async () => {
    const { fails } = project({ '.env': 'TOKEN=1\n' }, { denyRead: ['.env'], readBeforeWrite: false });
    await fails('denied', 'edit', { file_path: '.env', old_string: 'TOKEN', new_string: 'x' });
    await fails('denied', 'write', { file_path: '.env', content: 'TOKEN=1\n' });
    const dropBox = project({ 'out/a': 'TOKEN' }, { allowRead: [], readBeforeWrite: false });
    expect((await dropBox.ok('write', { file_path: 'out/a', content: 'TOKEN' })).text).toStartWith('Replaced');
    expect(JSON.stringify(await dropBox.ok('write', { file_path: 'out/a', content: 'x' }))).not.toContain('TOKEN');
  });

  test('putting a link where an allowed folder was does not widen the rule', async () => {
    const { ok, fails, path } = project({ 'app/out/a': '', 'other/b': '' }, inApp({ allowRead: ['out'] }));
    await ok('read', { file_path: 'out/a' });
    renameSync(path('app/out'), path('app/was'));
    symlinkSync('../other', path('app/out'));
    await fails('denied', 'read', { file_path: 'out/b' });
  });
});

describe("a repository's hooks and config", () => {
  const files = {
    '.git/config': '',
    'sub/.git/HEAD': '',
    '.git/modules/m/config': '',
    'tree/.git': 'gitdir: x',
    hooks: link('.git/hooks'),
  };

  test.each([
    '.git/config',
    '.git/hooks/pre-commit',
    'hooks/pre-push',
    'sub/.git/config',
    '.git/modules/m/config',
    'tree/.git',
  ])('%s is protected, and the refusal says why', async (file_path) => {
    const { fails } = project(files, { readBeforeWrite: false, allowWrite: ['**'] });
    expect(await fails('denied', 'write', { file_path, content: 'x' })).toContain('allowWrite does not name it');
  });

  test('unless allowWrite names them; the rest of .git is open', async () => {
    const { ok, fails } = project(files, { readBeforeWrite: false, allowWrite: ['.', '.git/hooks'] });
    for (const file_path of ['.git/hooks/pre-commit', '.git/info/exclude', '.git/refs/heads/config'])
      await ok('write', { file_path, content: 'x' });
    await fails('denied', 'write', { file_path: '.git/config', content: 'x' });
  });
});

test('a folder that is swapped for a link during calls never leads outside', async () => {
  const { workspace, root, tree } = project(
    { 'app/d/f': 'inside', 'app/swap': link('../outside'), 'outside/f': 'SECRET' },
    inApp(),
  );
  const swapper = startNode(
    `import { renameSync as mv } from 'node:fs';
     console.log();
     for (const end = Date.now() + 60000; Date.now() < end; ) {
       mv('d', 'held'); mv('swap', 'd'); mv('d', 'swap'); mv('held', 'd');
     }`,
    { cwd: `${root}/app` },
  );
  await new Promise((resolve) => swapper.stdout.once('data', resolve));
  const outcomes = new Set();
  try {
    for (let round = 0; round < 700 || outcomes.size < 2; round++) {
      const results = [
        await workspace.call('read', { file_path: 'd/f' }),
        await workspace.call('grep', { pattern: '.', output_mode: 'content' }),
        await workspace.call('edit', { file_path: 'd/f', old_string: 'SECRET', new_string: 'changed' }),
      ];
      expect(JSON.stringify(results.slice(0, 2))).not.toContain('SECRET');
      expect(results[2].status).toBe('error');
      if (results[0].code !== 'not-found') outcomes.add(results[0].code ?? 'ok');
    }
  } finally {
    swapper.kill('SIGKILL');
    await new Promise((resolve) => swapper.once('close', resolve));
  }
  expect([...outcomes].sort()).toEqual(['denied', 'ok']);
  expect(tree()['outside/f']).toEndWith('SECRET');
});
