// Everyday work, with this machine's real toolchains, in the default sandbox of each tier.

import { describe, expect, test } from 'bun:test';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { GIT_IDENTITY, shell } from './support/commands.ts';
import { output } from './support/program.ts';
import { folder, link, put } from './support/project.ts';

const onHost = (cwd, script) => output('sh', ['-ec', script], { cwd });
const FIRST_COMMIT = `git init -q; git add .; git ${GIT_IDENTITY} commit -qm first`;
const COMMIT = `echo changed > file && git ${GIT_IDENTITY} commit -qam second`;

describe.each(['namespaces', 'landlock'])('%s', (tier) => {
  const sandbox = { tier };

  test("git init, commit, stash and clone work, with the user's settings", async () => {
    const HOME = folder({
      '.gitconfig': '[include]\npath = ~/dotfiles/identity\n[core]\nexcludesFile = ~/.ignored\n',
      'dotfiles/identity': '[user]\nname = From Home\nemail = home@example.com\n',
      '.ignored': '*.tmp\n',
    });
    const { out, run, root } = shell({ file: 'a', 'x.tmp': '' }, { sandbox, env: { HOME } });
    await out('git init -q && git add . && git commit -qm first');
    const { data } = await run(
      'echo b > file && git stash -q && git stash pop -q && git commit -qam second && git gc -q',
    );
    expect(data).toMatchObject({ exitCode: 0, stderr: '' });
    expect(await out('git clone -q . $TMPDIR/copy && ls $TMPDIR/copy')).toBe('file\n');
    expect(onHost(root, 'git log --format=%an')).toBe('From Home\nFrom Home\n');
  });

  test('a commit works in a worktree, and leaves the main tree closed', async () => {
    const root = folder({ 'main/file': 'a' });
    onHost(join(root, 'main'), `${FIRST_COMMIT}; git worktree add -q ../tree`);
    const { out, run } = shell({}, { sandbox, cwd: join(root, 'tree') });
    await out(COMMIT);
    expect(onHost(join(root, 'main'), 'git log --format=%s tree')).toBe('second\nfirst\n');
    expect((await run('cat ../main/file')).data.exitCode).toBe(1);
    expect((await run('touch ../main/.git/hooks/x')).data.exitCode).toBe(tier === 'namespaces' ? 1 : 0);
  });

  test('a commit works in a submodule', async () => {
    const root = folder({ 'library/file': 'a', 'app/readme': '' });
    onHost(join(root, 'library'), FIRST_COMMIT);
    onHost(join(root, 'app'), `${FIRST_COMMIT}; git -c protocol.file.allow=always submodule add -q ../library`);
    await shell({}, { sandbox, cwd: join(root, 'app/library') }).out(COMMIT);
    expect(onHost(join(root, 'app/library'), 'git log --format=%s')).toBe('second\nfirst\n');
  });

  test("in a monorepo's package, a commit takes only that package, and shared modules are found", async () => {
    const root = folder({
      '.gitignore': 'node_modules\n.env\n',
      '.env': 'secret',
      'package.json': '{ "workspaces": ["packages/*"] }',
      'node_modules/shared/index.js': 'module.exports = 42',
      'packages/a/package.json': JSON.stringify({ name: 'a', scripts: { test: 'node -p "require(\'shared\')"' } }),
      'packages/a/file': 'a',
      'packages/b/file': 'b',
    });
    // Git rereads a file that is as young as its index.
    onHost(root, `find . -exec touch -d yesterday {} +; ${FIRST_COMMIT}`);
    const { out, run } = shell({}, { sandbox, cwd: join(root, 'packages/a') });
    expect(await out('git status --short 2>&1')).toBe('');
    await out(COMMIT);
    expect(onHost(root, 'git show --name-status --format=')).toBe('M\tpackages/a/file\n');
    expect(await out('npm test --silent')).toBe('42\n');
    expect((await run('cat ../../.env ../b/file')).data.stdout).toBe('');
  });

  test("in a monorepo's package, git is not misled by files that it has to reread", async () => {
    const root = folder({ 'packages/a/package.json': '{}', 'packages/a/file': 'a', 'packages/b/file': 'b' });
    onHost(root, `${FIRST_COMMIT}; touch -d tomorrow packages/b/file`);
    const { out } = shell({}, { sandbox, cwd: join(root, 'packages/a') });
    await out(`echo changed > file && git add . && git ${GIT_IDENTITY} commit -qm second`);
    expect(onHost(root, 'git show --name-status --format=')).toBe('M\tpackages/a/file\n');
  });

  test('npm installs a local package and runs tests, and leaves no stray file', async () => {
    const files = {
      'package.json': '{ "scripts": { "test": "node --test" } }',
      'local/package.json': '{ "name": "local", "version": "1.0.0" }',
      'local/index.js': 'module.exports = 42',
      'a.test.js': "require('node:test')('a', () => require('node:assert').equal(require('local'), 42))",
    };
    const { out, root } = shell(files, { sandbox });
    await out('npm pack --silent ./local --pack-destination $TMPDIR && npm install --offline $TMPDIR/local-1.0.0.tgz');
    expect(await out('npm test')).toMatch(/pass 1/);
    expect(readdirSync(root).sort()).toEqual([
      'a.test.js',
      'local',
      'node_modules',
      'package-lock.json',
      'package.json',
    ]);
  });

  test('cargo builds with a dependency from the cache', async () => {
    const files = {
      // Building Haft has put this crate into the cache.
      'Cargo.toml': '[package]\nname = "a"\nedition = "2021"\n[dependencies]\nitoa = "1"\n',
      'src/main.rs': 'fn main() { println!("{}", itoa::Buffer::new().format(42)); }',
    };
    const { out, root } = shell(files, { sandbox });
    onHost(root, 'cargo generate-lockfile --offline --quiet');
    expect(await out('cargo build --quiet && target/debug/a')).toBe('42\n');
    expect(readdirSync(root).sort()).toEqual(['Cargo.lock', 'Cargo.toml', 'src', 'target']);
  });

  test("Python's venv, asyncio and multiprocessing, and Node's child processes, work with the network off", async () => {
    const script = `
import asyncio, multiprocessing
async def answer():
    child = await asyncio.create_subprocess_exec("echo", "asyncio")
    await child.wait()
if __name__ == "__main__":
    asyncio.run(answer())
    for method in ["fork", "spawn", "forkserver"]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))`;
    const parent =
      "require('child_process').fork('child.js').on('message', (m) => console.log(m, process.memoryUsage().rss > 0))";
    const { out, root } = shell({ 'a.py': script, 'a.js': parent, 'child.js': "process.send('node')" }, { sandbox });
    expect(await out('python3 -m venv venv && venv/bin/python a.py')).toBe(`asyncio\n${'[1, 2]\n'.repeat(3)}`);
    expect(await out('node a.js')).toBe('node true\n');
    expect(readdirSync(root).sort()).toEqual(['a.js', 'a.py', 'child.js', 'venv']);
  });

  test("Java's temporary files go to $TMPDIR, beside the user's own options", async () => {
    const print = 'System.out.print(java.io.File.createTempFile("abc", "").getParent() + System.getProperty("mine"))';
    const tmpDir = join(folder(), `it's "odd"`);
    const { out } = shell(
      { 'A.java': `class A { public static void main(String[] a) throws Exception { ${print}; } }` },
      { sandbox: { tier, tmpDir }, env: { JAVA_TOOL_OPTIONS: '-Dmine=! -XX:TieredStopAtLevel=1' } },
    );
    expect(await out('java A.java')).toBe(`${tmpDir}!`);
  });

  test('a program that insists on /tmp works once both lists name it', async () => {
    const { out } = shell({}, { sandbox, allowRead: ['.', '/tmp'], allowWrite: ['.', '/tmp'] });
    expect(await out('name=$(mktemp /tmp/haft-test-XXXXXX) && echo kept > $name && cat $name && rm $name')).toBe(
      'kept\n',
    );
  });

  test('a toolchain under a home folder that is behind a link runs, with its libraries', async () => {
    const root = folder({ home: link('real'), 'real/tool/lib/data': 'from lib', 'real/notes': 'secret' });
    put(root, { 'real/tool/bin/tool': '#!/bin/sh\ncat "$(dirname "$0")/../lib/data"' });
    onHost(root, 'chmod +x real/tool/bin/tool');
    const env = { HOME: `${root}/home`, PATH: `${root}/home/tool/bin:${root}/home:/usr/bin:/bin` };
    expect((await shell({}, { sandbox, env }).run('tool; cat ~/notes')).data.stdout).toBe('from lib');
  });
});

test('with the network on, the private caches hold what the user has cached, and do not change it', async () => {
  const HOME = folder({ '.npm/_cacache/old': 'npm ', '.cargo/registry/old': 'cargo', '.cargo/credentials.toml': 'x' });
  const { out } = shell({}, { network: true, env: { HOME, CARGO_HOME: `${HOME}/.cargo` } });
  expect(await out('touch $npm_config_cache/_cacache/new; cat $npm_config_cache/_cacache/old')).toBe('npm ');
  expect(readdirSync(join(HOME, '.npm/_cacache'))).toEqual(['old']);
});
