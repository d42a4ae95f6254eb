// The project is `cwd`. A repository around it is closed, unless `cwd` is a package that it tracks.

import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'bun:test';
import { join } from 'node:path';
import { GIT_IDENTITY, shell } from './support/commands.ts';
import { otherHost } from './support/other-host.ts';
import { output } from './support/program.ts';
import { folder, put, tree } from './support/project.ts';

const TIERS = ['namespaces', 'landlock'];
const onHost = (cwd, script) => output('sh', ['-ec', script], { cwd });
const COMMIT = `git ${GIT_IDENTITY} commit -q --allow-empty -m`;
const NO_REPOSITORY = 'not a git repository';

/** Each word `secret` is something that the user in `users/1` must not learn. */
const SERVER = {
  '.gitignore': 'users/\nnode_modules/\nsecret-name\n',
  'package.json': '{ "name": "secret" }',
  'server.js': 'secret',
  'bin/tool': '',
  'lib/code.js': 'secret',
  'node_modules/.bin/secret-tool': '',
  'node_modules/private/index.js': 'secret',
  'users/1/file': 'mine',
  'users/2/secret-name': 'secret',
};
const LOOK_AROUND = `cat ../../server.js ../../package.json ../../.gitignore ../../lib/* ../../node_modules/private/*
  cat ../../.git/logs/HEAD ../2/*; ls ../2 ../../node_modules/.bin; git show HEAD:server.js; git log; git ls-files :/`;

function server(files = {}) {
  const app = folder({ ...SERVER, ...files });
  onHost(app, `git init -q; git add .; ${COMMIT} secret`);
  return { app, cwd: join(app, 'users/1') };
}

/** Its `cwd` is a tracked package. */
function monorepo(setUp = 'git init -q; git add .', manifest = 'package.json') {
  const root = folder({ [`packages/a/${manifest}`]: '{}', 'packages/b/file': '', 'node_modules/shared': 'shared' });
  onHost(root, `${setUp}; ${COMMIT} first`);
  return { root, cwd: join(root, 'packages/a') };
}
const USE_MONOREPO = 'git log --format=%s; cat ../../node_modules/shared';
const OPEN = 'first\nshared';

describe.each(['root', 'an ordinary user'])('as %s', (user) => {
  let host: ReturnType<typeof otherHost>;
  beforeAll(() => {
    host = otherHost(user);
  });
  afterAll(() => host.stop());

  test.each(TIERS)(
    "on %s, a user's folder has nothing of the server's repository, and can have its own",
    async (tier) => {
      const { app, cwd } = server();
      host.adopt(app);
      const before = tree(join(app, '.git'));
      const { results } = await host.run(
        { cwd, sandbox: { tier }, env: { PATH: `${app}/node_modules/.bin:${app}/bin:/usr/bin:/bin` } },
        LOOK_AROUND,
        `touch ../../.git/planted; ${COMMIT} planted`,
        `git init -q && git add . && ${COMMIT} own && git log --format=%s --name-only`,
        LOOK_AROUND,
      );
      expect(results[0].data.stdout).toBe('');
      expect(results[1].text).toContain(NO_REPOSITORY);
      expect(results[2].data).toMatchObject({ stdout: 'own\n\nfile\n', stderr: '' });
      expect(results[3].data.stdout).not.toContain('secret');
      expect(tree(join(app, '.git'))).toEqual(before);
    },
  );
});

describe.each(TIERS)('%s', (tier) => {
  const sandbox = { tier };
  const stdout = async (options, command) => (await shell({}, { sandbox, ...options }).run(command)).data.stdout;

  test("describe_env names nothing of the server's", async () => {
    const { app, cwd } = server();
    const { data } = await shell({}, { sandbox, cwd }).ok('describe_env', {});
    const paths = [...data.grants.map(({ path }) => path), ...data.protected];
    expect(paths.filter((path) => path.startsWith(app))).toEqual([]);
  });

  test('Node and npm work in a folder beneath a closed package', async () => {
    const { cwd } = server({ 'users/1/a.js': 'console.log(42)' });
    expect(await stdout({ cwd }, 'node a.js')).toBe('42\n');
    put(cwd, { 'package.json': '{ "scripts": { "test": "node a.js" } }' });
    expect(await stdout({ cwd }, 'npm test --silent')).toBe('42\n');
  });

  test('in a closed worktree, git says that there is no repository', async () => {
    const { app } = server();
    onHost(app, 'git worktree add -q live; mkdir live/user');
    const { run } = shell({}, { sandbox, cwd: join(app, 'live/user') });
    expect((await run('git status')).data.stderr).toStartWith(`fatal: ${NO_REPOSITORY}`);
  });

  test('a manifest that a command makes, or has had staged, opens nothing', async () => {
    const { app, cwd } = server();
    const { run } = shell({}, { sandbox, cwd });
    await run('echo {} > package.json; git add -f package.json');
    expect(await stdout({ cwd }, LOOK_AROUND)).toBe('');
    onHost(app, 'git add -f users/1/package.json');
    expect((await run(LOOK_AROUND)).data.stdout).toBe('');
  });

  test.each([
    ['a link', 'ln -s ../../.git .git'],
    ['a file', 'echo gitdir: ../../.git > .git'],
    ["a worktree's file, and a link that leads its way back here", 'mv tree/.git .; rm -r tree; ln -s . tree'],
  ])('%s in the place of .git opens nothing', async (_, plant) => {
    const { app, cwd } = server();
    onHost(app, 'git worktree add -q users/1/tree');
    const { out, run } = shell({}, { sandbox, cwd });
    await out(plant);
    expect((await run(LOOK_AROUND)).data.stdout).toBe('');
  });

  test('a folder that may only be written cannot be dressed up as a git folder', async () => {
    const drop = folder({ theirs: 'secret' });
    const { out, run } = shell({}, { sandbox, allowWrite: ['.', drop] });
    await out(`mkdir ${drop}/objects; echo "worktree = $PWD" > ${drop}/config; echo gitdir: ${drop} > .git`);
    expect((await run(`cat ${drop}/theirs`)).data).toMatchObject({ exitCode: 1, stdout: '' });
  });

  test('a tracked package is open only with a fixed cwd, no allowRead, and a root that is not home', async () => {
    const { root, cwd } = monorepo();
    expect(await stdout({ cwd }, USE_MONOREPO)).toBe(OPEN);
    for (const options of [{ cwd: () => cwd }, { cwd, allowRead: [cwd] }, { cwd, env: { HOME: root } }]) {
      expect(await stdout(options, USE_MONOREPO)).toBe('');
    }
  });

  test('a tracked folder with no manifest has what the allow lists give it', async () => {
    const { root } = monorepo();
    const cwd = join(root, 'packages/b');
    const commit = `git log --format=%s; ${COMMIT} second && echo committed`;
    expect(await stdout({ cwd }, commit)).toBe('');
    expect(await stdout({ cwd, allowRead: [root] }, commit)).toBe('first\n');
    expect(await stdout({ cwd, allowRead: [root], allowWrite: ['.', `${root}/.git`] }, commit)).toBe(
      'first\ncommitted\n',
    );
  });

  test("a package's rights end at the root of its monorepo", async () => {
    const { app, cwd } = server({ 'users/1/a/package.json': '{}' });
    onHost(cwd, `git init -q; git add .; ${COMMIT} inner`);
    const command = `git log --format=%s; cat ${app}/package.json ${app}/node_modules/private/index.js`;
    expect(await stdout({ cwd: join(cwd, 'a') }, command)).toBe('inner\n');
  });
});

test.each([
  ['package.json', '{ "workspaces": ["./packages/*", "!packages/private"] }'],
  ['package.json', '{ "workspaces": { "packages": ["packages/a"] } }'],
  ['pnpm-workspace.yaml', "packages:\n  # Ours\n  - 'packages/*'\n  - '!**/private'\nother:\n  - users/*\n"],
  ['pnpm-workspace.yaml', 'packages: ["apps/*", "packages/a"]'],
])('with no repository, shared modules are open to the workspaces that %s lists', async (name, list) => {
  const folders = ['packages/a', 'packages/private', 'users/1'];
  const manifests = Object.fromEntries(folders.map((path) => [`${path}/package.json`, '{}']));
  const root = folder({ [name]: list, 'node_modules/shared': 'shared', ...manifests });
  const seen = async (path) =>
    (await shell({}, { cwd: join(root, path) }).run('cat ../../node_modules/shared')).data.stdout;
  expect(await Promise.all(folders.map(seen))).toEqual(['shared', '', '']);
});

test('a package stays one when its manifest leaves the index', async () => {
  const { out } = shell({}, { cwd: monorepo().cwd });
  await out('git rm -q package.json --cached');
  expect(await out(USE_MONOREPO)).toBe(OPEN);
});

test.each([
  ['version 4', 'git init -q; git config index.version 4; git add .'],
  ['SHA-256', 'git init -q --object-format=sha256; git add .'],
  [
    'a split index',
    'git init -q; git config splitIndex.maxPercentChange 100; git add .; git update-index --split-index',
  ],
])('what is tracked is read from an index with %s', async (_, setUp) => {
  // Enough entries come first for the manifest to lie past the first word of a bitmap.
  const { root, cwd } = monorepo(`touch $(seq 200); ${setUp}`, 'a.csproj');
  const seen = async () => (await shell({}, { cwd }).run(USE_MONOREPO)).data.stdout;
  expect(await seen()).toBe(OPEN);
  onHost(root, 'git rm -q --cached packages/a/a.csproj');
  expect(await seen()).toBe('');
});

test("a .git of the command's own does not unprotect the hooks of a repository that may be written", async () => {
  const { root, cwd } = monorepo();
  const { out, run } = shell({}, { cwd, allowRead: [root], allowWrite: ['.', `${root}/.git`] });
  await out('git init -q');
  expect((await run('touch ../../.git/hooks/planted')).text).toContain('write-protected');
});

test.each(['/usr/src', '/opt'])(
  'a server in %s is not opened with the system and its toolchains',
  async (mountPoint) => {
    const outer = folder(Object.fromEntries(Object.entries(SERVER).map(([name, text]) => [`app/${name}`, text])));
    onHost(join(outer, 'app'), `git init -q; git add .; ${COMMIT} secret`);
    // Only this host's own view of the folder changes.
    const host = otherHost('root', [
      'unshare',
      '--mount',
      'sh',
      '-ec',
      `mount --bind ${outer} ${mountPoint}; cd ${mountPoint}/app; exec "$@"`,
      'sh',
    ]);
    onTestFinished(() => host.stop());
    const env = { PATH: `${mountPoint}/app/node_modules/.bin:${mountPoint}/app/bin:/usr/bin:/bin` };
    for (const tier of TIERS) {
      const options = { cwd: `${mountPoint}/app/users/1`, sandbox: { tier }, env };
      const { results } = await host.run(options, LOOK_AROUND, `python3 -c 'print(open("file").read())'`);
      expect(results.map(({ data }) => data.stdout)).toEqual(['', 'mine\n']);
    }
    const elsewhere = await host.run(
      { cwd: folder(), env },
      `cat ${mountPoint}/app/server.js ${mountPoint}/app/lib/code.js`,
    );
    expect(elsewhere.results[0].data).toMatchObject({ exitCode: 1, stdout: '' });
  },
);
