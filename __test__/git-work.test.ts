// Git's everyday commands, where a command may read only part of the work tree.

import { afterAll, beforeAll, describe, expect, test } from 'bun:test';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shell } from './support/commands.ts';
import { otherHost } from './support/other-host.ts';
import { output } from './support/program.ts';
import { folder, link, put } from './support/project.ts';

const env = {
  GIT_AUTHOR_NAME: 'test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
};
const onHost = (cwd, script) => output('sh', ['-ec', script], { cwd, env: { ...process.env, ...env } });
const FIRST_COMMIT = 'git init -q; git add .; git commit -qm first';
/** Git rereads a file that is as young as its index. */
const BACKDATE_FILES = 'find . -exec touch -h -d yesterday {} +';
const LAST_COMMIT = 'git show --name-status --format=';
const EVERYDAY_COMMANDS = [
  'echo two > file; echo new > new; git status --short',
  `git add -A && git commit -qm second && ${LAST_COMMIT}`,
  `echo three > file; git commit -qam third && ${LAST_COMMIT}`,
];
const outputs = (results) => results.map(({ data, text }) => (data?.exitCode === 0 ? data.stdout : text));

describe.each(['root', 'an ordinary user'])('as %s', (user) => {
  let host: ReturnType<typeof otherHost>;
  beforeAll(() => {
    host = otherHost(user);
  });
  afterAll(() => host.stop());

  test('a denied folder that is tracked stays in the repository, and a denied file stays out', async () => {
    const cwd = folder({ file: 'one', 'vault/key': 'secret' });
    onHost(cwd, FIRST_COMMIT);
    put(cwd, { '.env': 'secret', 'odd [name]*/.env': 'secret', 'vault/new': 'secret' });
    host.adopt(cwd);
    const { results } = await host.run({ cwd, env, denyRead: ['vault', '**/.env'] }, ...EVERYDAY_COMMANDS, 'ls vault');
    expect(outputs(results).slice(0, 3)).toEqual([' M file\n?? new\n', 'M\tfile\nA\tnew\n', 'M\tfile\n']);
    expect(results[2].text).toContain('vault/key is in denyRead');
    expect(results[3].text).toContain('Permission denied');
  });

  test('a denied file that is tracked stops `commit -a` with nothing changed, and the advice works', async () => {
    const cwd = folder({ file: 'one', '.env': 'secret' });
    onHost(cwd, FIRST_COMMIT);
    host.adopt(cwd);
    const { results } = await host.run(
      { cwd, env, denyRead: ['.env'] },
      'echo two > file; git commit -qam second',
      'git add -A',
      `git add file && git commit -qm second && ${LAST_COMMIT} && git rev-list --count HEAD`,
    );
    for (const { text } of results.slice(0, 2)) expect(text).toMatch(/\.env is in denyRead; .* commit without `-a`/);
    expect(outputs(results)[2]).toBe('M\tfile\n2\n');
  });

  describe.each(['namespaces', 'landlock'])('%s', (tier) => {
    const sandbox = { tier };

    test("in a monorepo's package, git takes that package's changes and leaves the others' files", async () => {
      const root = folder({
        readme: 'r',
        'all/a/package.json': '{}',
        'all/a/file': 'one',
        'all/b/file': 'b',
        'all/b/.gitignore': 'dist',
      });
      host.adopt(root);
      const setUp = `set -e; git init -q; git init -q $TMPDIR/module; git -C $TMPDIR/module commit -qm a --allow-empty
        git -c protocol.file.allow=always submodule add -q $TMPDIR/module; ${BACKDATE_FILES}; ${FIRST_COMMIT}
        mkdir all/b/dist; touch notes all/notes all/b/new all/b/dist/built`;
      expect(outputs((await host.run({ cwd: root, env }, setUp)).results)).toEqual(['']);
      const stash = 'echo four > file; git stash -qu && cat file && git stash pop -q && cat file';
      const { results } = await host.run({ cwd: join(root, 'all/a'), env, sandbox }, ...EVERYDAY_COMMANDS, stash);
      expect(outputs(results)).toEqual([
        ' M file\n?? new\n',
        'M\tall/a/file\nA\tall/a/new\n',
        'M\tall/a/file\n',
        'three\nfour\n',
      ]);
    });

    test('files that the allow lists leave out are not taken for deleted', async () => {
      const cwd = folder({ 'src/file': 'one', 'other/file': 'o' });
      host.adopt(cwd);
      await host.run({ cwd, env }, `${BACKDATE_FILES}; ${FIRST_COMMIT}`);
      const [allowRead, allowWrite] = Array(2).fill(['src', '.git']);
      const commit = `echo two > src/file; git commit -qam second && ${LAST_COMMIT}`;
      const { results } = await host.run({ cwd, env, sandbox, allowRead, allowWrite }, commit);
      expect(outputs(results)).toEqual(['M\tsrc/file\n']);
    });
  });
});

test("a package of a fresh checkout can commit everything, and a change from the index's second is not lost", async () => {
  const checkOut = async (tier, version, afterwards = '') => {
    const root = folder({
      'a/package.json': '{}',
      'a/file': 'one',
      [`b/${'long'.repeat(40)}`]: '',
      'b/file': 'b',
      'b/link': link('file'),
    });
    // Everything has to happen within one second.
    const again = 'touch -h b/*; git add .; test $(stat -c %Y b/file) = $(stat -c %Y .git/index)';
    onHost(root, `git init -q; git config index.version ${version}; ${FIRST_COMMIT}`);
    onHost(root, `until ${afterwards ? 'printf b > b/file;' : ''} ${again} ${afterwards}; do :; done`);
    const { run } = shell({}, { cwd: join(root, 'a'), env, sandbox: { tier } });
    return { root, ...(await run(`echo two > file; git commit -qam second && ${LAST_COMMIT}`)) };
  };
  const changeUnseen = '&& printf c > b/file && test $(stat -c %Y b/file) = $(stat -c %Y .git/index)';
  const [usual, packed, changed] = await Promise.all([
    checkOut('namespaces', 2),
    checkOut('landlock', 4),
    checkOut('namespaces', 2, changeUnseen),
  ]);
  expect([usual.text, packed.text]).toEqual(['M\ta/file', 'M\ta/file']);
  expect(changed.text).toContain('b/file is outside allowRead and allowWrite; git cannot read it');
  expect(onHost(changed.root, 'git status --short')).toBe(' M a/file\n M b/file\n');
});

test("the user's own excludes and settings still hold, and other repositories are not touched", async () => {
  const HOME = folder({ '.gitconfig': '[core]\n\texcludesFile = "~/my ignores" # mine\n', 'my ignores': '*.tmp' });
  const own = { HOME, GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'status.short', GIT_CONFIG_VALUE_0: 'true' };
  const { out } = shell({ file: '', 'x.tmp': '', '.env': 'secret' }, { env: own, denyRead: ['.env'] });
  expect(await out('git init -q && git add -A && git status')).toBe('A  file\n');
  expect(await out('cd $TMPDIR && git init -q && touch .env x.tmp && git status')).toBe('?? .env\n');
});

test('excludes that a command names are not read for it from a closed file', async () => {
  const closed = folder({ secret: 'file' });
  const root = folder({ 'a/package.json': '{}', 'a/file': '' });
  onHost(root, 'git init -q; git add a/package.json; git commit -qm first');
  const { out } = shell({}, { cwd: join(root, 'a'), sandbox: { tier: 'landlock' } });
  await out(`git config core.excludesFile ${closed}/secret`);
  expect(await out('git status --short -uall')).toBe('?? file\n');
});

test('where git carries on past a refusal, the result says what was left undone', async () => {
  const root = folder({ 'a/package.json': '{}', 'a/file': 'a', 'b/file': 'b' });
  onHost(root, `${FIRST_COMMIT}; git branch other`);
  writeFileSync(join(root, 'b/file'), 'changed');
  onHost(root, `${BACKDATE_FILES}; git commit -qam 'error: "b/file": permission denied'`);
  const { run } = shell({}, { cwd: join(root, 'a') });
  expect((await run('git log')).text).not.toContain('sandbox');
  expect((await run('git branch --set-upstream-to=other; true')).text).toContain('write-protected');
  expect((await run('git checkout other')).text).toMatch(/b\/file is outside .* To undo a change of branch/);
  await run('git reset @{-1} -- :/b/file; git checkout -');
  expect(onHost(root, 'git status --short')).toBe('');
});
