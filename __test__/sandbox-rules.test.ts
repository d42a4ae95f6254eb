// How the policy becomes a command's view: freshly, without being led astray, and with an explanation.

import { describe, expect, test } from 'bun:test';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createWorkspace, memoryFileSystem } from '../dist/index.mjs';
import { freePort, GIT_IDENTITY, shell } from './support/commands.ts';
import { isRoot, output, runNode, runNodeWithMounts } from './support/program.ts';
import { folder, tree } from './support/project.ts';

test('rules are matched anew for each command', async () => {
  const { run, out, put, path, workspace } = shell({ 'a/.env': 'old' }, { denyRead: ['**/.env', 'later'] });
  expect((await workspace.capabilities()).unmet).toMatchObject([{ id: 'later-paths' }]);
  await out('true');
  writeFileSync(path('replacement'), 'new');
  renameSync(path('replacement'), path('a/.env'));
  expect((await run('cat a/.env')).text).toContain('a/.env is in denyRead');
  put({ 'b/.env': 'x', 'later/file': 'x', 'b/open': 'open' });
  expect((await run('cat b/.env later/file b/open')).data.stdout).toBe('open');
});

test('the built-in grants follow each change, also after a quiet spell', async () => {
  const root = folder({ 'all/app/package.json': '{}', 'home/.gitconfig': '', 'home/one': 'one', 'home/two': 'two' });
  output('sh', ['-ec', 'git init -q; git add .'], { cwd: join(root, 'all') });
  const { run } = shell({}, { cwd: join(root, 'all/app'), env: { HOME: join(root, 'home') } });
  const seenAfter = async (change) => {
    // A sandbox plan is cached only if its files have not just changed, so they must age first.
    await Bun.sleep(60);
    await run('true');
    output('sh', ['-ec', change], { cwd: root });
    return (await run('cat ../package.json ~/.nvm/tool ~/one ~/two')).data.stdout;
  };
  expect(await seenAfter('printf manifest > all/package.json')).toBe('manifest');
  expect(await seenAfter('rm all/package.json; mkdir home/.nvm; printf tool > home/.nvm/tool')).toBe('tool');
  expect(await seenAfter("echo template = '~/one' > home/.gitconfig")).toBe('toolone');
  expect(await seenAfter("echo template = '~/two' > home/.gitconfig")).toBe('tooltwo');
});

test('files still move in and out of a folder that holds a denied one', async () => {
  const { out, tree } = shell({ 'a/.env': '', 'a/one': '', two: '' }, { denyRead: ['a/.env'] });
  await out(`node -e "fs.renameSync('a/one', 'one'); fs.renameSync('two', 'a/two')"`);
  expect(Object.keys(tree())).toEqual(['a/', 'a/.env', 'a/two', 'one']);
});

test('a rule for any folder reaches every allowed folder, and spares the system', async () => {
  const other = folder({ passwd: 'x' });
  const { run } = shell({}, (root) => ({ allowRead: [root, other], denyRead: ['**/passwd'] }));
  expect((await run(`cat ${other}/passwd`)).data.exitCode).toBe(1);
  expect((await run('cat /etc/passwd')).data.exitCode).toBe(0);
});

test("with no home, nothing in the host's own working folder is taken for a cache", () => {
  const source = `
    delete process.env.CARGO_HOME;
    const workspace = haft.createWorkspace({ cwd: 'app', network: true, env: { HOME: '' } });
    console.log(JSON.stringify((await workspace.call('bash', { command: 'ls -A $CARGO_HOME' })).data.stdout));`;
  expect(runNode(source, { cwd: folder({ 'app/': '', 'registry/secret': '', config: '' }) })).toBe('');
});

test.each([
  ["wget: bad address 'example.test'", 'the network is off'],
  ['connect: Network unreachable', 'the network is off'],
  ['nodename nor servname provided, or not known', 'the network is off'],
  ['mktemp: mkdtemp failed on /private/var/folders/a/T/tmp.b: Operation not permitted', 'go in $TMPDIR'],
])('the words of other systems are known: %s', async (words, rule) => {
  expect((await shell({ words }).run('cat words; false')).text).toContain(rule);
});

test('a glob with too many matches is refused', async () => {
  const files = Object.fromEntries(Array.from({ length: 5001 }, (_, n) => [`${n}.key`, '']));
  const { fails } = shell(files, { denyRead: ['*.key'] });
  expect(await fails('too-large', 'bash', { command: 'true' })).toContain('over 5000 paths');
});

describe.each(['namespaces', 'landlock'])('%s', (tier) => {
  const sandbox = { tier };

  test('a command cannot widen the next one with a link or a forged .git file', async () => {
    const other = folder({ 'bin/secret': 'secret' });
    output('sh', ['-ec', `git init -q; git ${GIT_IDENTITY} commit -qm a --allow-empty; git worktree add -q tree`], {
      cwd: other,
    });
    const before = tree(other);
    const { run, out } = shell({ 'docs/a': '' }, (root) => ({
      sandbox,
      allowRead: [root, `${root}/docs`],
      env: { PATH: `${root}/bin:/usr/bin:/bin` },
    }));
    await out(`rm -r docs; ln -s ${other} docs; ln -s ${other}/bin bin`);
    for (const gitdir of ['.git', '.git/worktrees/tree']) {
      await out(`echo gitdir: ${other}/${gitdir} > $TMPDIR/dot-git`);
      await run('cp $TMPDIR/dot-git .git');
      const { data } = await run(`cat bin/secret docs/bin/secret ${other}/.git/HEAD; touch ${other}/.git/x`);
      expect(data).toMatchObject({ exitCode: 1, stdout: '' });
    }
    expect(tree(other)).toEqual(before);
  });

  test("a command cannot widen the next one through a file that git's settings include", async () => {
    const HOME = folder({ secret: 'secret' });
    const { run, out, root } = shell({}, { sandbox, env: { HOME } });
    writeFileSync(join(HOME, '.gitconfig'), `[core]\nhooksPath = /dev/null\n[include]\npath = ${root}/shared\n`);
    await out(`echo 'path = ~/secret' > shared`);
    expect((await run('cat ~/secret')).data).toMatchObject({ exitCode: 1, stdout: '' });
  });

  test("an empty or relative path in git's settings does not open the folder that holds its credentials", async () => {
    const settings = [
      '[init]\ntemplateDir =',
      '[core]\nexcludesFile =\nhooksPath = .',
      '[difftool "a"]\npath = credentials',
    ];
    const HOME = folder({ '.config/git/config': settings.join('\n'), '.config/git/credentials': 'secret' });
    const { run } = shell({}, { sandbox, env: { HOME } });
    expect((await run('cat ~/.config/git/config ~/.config/git/credentials')).data.stdout).toBe(settings.join('\n'));
  });

  test("the system's secrets are closed even to root", async () => {
    const { run } = shell({}, { sandbox });
    expect((await run('head -c 1 /etc/passwd')).data.exitCode).toBe(0);
    expect((await run('head -c 0 /etc/shadow')).text).toContain('Permission denied');
  });

  test('a project works whoever owns it, and the kernel stays out of reach', async () => {
    const { out, root } = shell({ file: '' }, { sandbox });
    if (isRoot) output('chown', ['-R', '1234:1234', root]);
    await out('echo x > file && mkdir new');
    expect(await out('grep -E "^(CapEff|NoNewPrivs)" /proc/self/status | cut -f2 | xargs')).toBe(
      `000000000000000${isRoot ? 'b' : '0'} 1\n`,
    );
    const calls =
      'import ctypes; c = ctypes.CDLL(None, use_errno=True); c.syscall(425, 1, 0); print(ctypes.get_errno())';
    expect(await out(`python3 -c '${calls}' # io_uring_setup`)).toBe('1\n');
  });

  test.each([
    ['cat OTHER/file', 'OTHER/file is outside allowRead and allowWrite'],
    [`node -e "fs.readFileSync('OTHER/file')"`, 'OTHER/file is outside allowRead and allowWrite'],
    [`python3 -c "open('OTHER/file')"`, 'OTHER/file is outside allowRead and allowWrite'],
    ['echo x > /tmp/haft-test-refused', 'temporary files go in $TMPDIR'],
    ['touch readable/new', 'readable/new is outside allowWrite'],
    ['mkdir out', 'out is in allowWrite, but'],
    ['curl -s localhost:PORT', 'the network is off'],
    ['kill -0 HOST', 'stop a job with `job`'],
  ])('the failure of `%s` names the rule', async (command, rule) => {
    const other = folder({ file: '' });
    const { run } = shell({ 'readable/': '' }, { sandbox, allowWrite: ['out'] });
    const script = command
      .replace('OTHER', other)
      .replace('PORT', `${await freePort()}`)
      .replace('HOST', `${process.pid}`);
    expect((await run(script)).text).toContain(rule.replace('OTHER', other));
  });

  test('an ordinary failure is not blamed on the sandbox', async () => {
    const { run } = shell({ script: '' }, { sandbox });
    for (const command of ['cat missing', './script', 'no-such-program', 'ls /usr/missing', 'node missing.js']) {
      const { text, data } = await run(command);
      expect(data.exitCode).toBeGreaterThan(0);
      expect(text).not.toContain('sandbox');
    }
  });

  test('what describe_env says can be read and written is what can', async () => {
    const { ok, run, root, workspace } = shell({ '.git/hooks/': '' }, { sandbox, env: { MINE: 'hidden-value' } });
    const { text, data } = await ok('describe_env', {});
    expect(data).toMatchObject({ cwd: root, allowRead: [root], allowWrite: [root], network: { enabled: false } });
    expect(data.sandbox).toEqual(await workspace.capabilities());
    expect(data.sandbox).toMatchObject({ available: true, tier, deniesInsideAllowed: tier === 'namespaces' });
    expect(data.protected).toEqual(tier === 'namespaces' ? [join(root, '.git/hooks')] : []);
    expect(data.env).toContain('MINE');
    expect(text + JSON.stringify(data)).not.toContain('hidden-value');
    expect((await run('echo $TMPDIR')).text).toBe(data.tmpDir);
    expect(data.grants).toContainEqual({ path: '/usr', access: 'read', purpose: 'system' });
    for (const { path, access } of data.grants) {
      expect(text).toContain(path);
      const check = `test -d ${path} && ls ${path} || head -c 1 ${path}`;
      expect((await run(check)).data.exitCode, path).toBe(0);
      if (access === 'write') expect((await run(`touch ${path}/probe`)).data.exitCode, path).toBe(0);
    }
  });
});

test('with the sandbox off, describe_env says that no rule binds commands', async () => {
  const { text, data } = await shell({}, { sandbox: false }).ok('describe_env', {});
  expect(data).toMatchObject({ sandbox: { available: true, tier: null, unmet: [{ id: 'confinement' }] }, grants: [] });
  expect(text).toContain('The sandbox is off');
  expect(text).not.toContain('Network: off');
});

test('describe_env names the domains for the web tools where no command can run', async () => {
  const workspace = createWorkspace({ fs: memoryFileSystem(), network: { allowedDomains: ['example.com'] } });
  expect((await workspace.call('describe_env', {})).text).toContain('web tools: HTTP and HTTPS to example.com;');
  await workspace.close();
});

test('a git folder in a folder that is named in allowWrite is protected too', async () => {
  const other = folder();
  mkdirSync(join(other, '.git/hooks'), { recursive: true });
  const { run } = shell({}, (root) => ({ allowRead: [root, other], allowWrite: [root, other] }));
  expect((await run(`touch ${other}/file && touch ${other}/.git/hooks/x`)).text).toContain('write-protected');
  expect(Object.keys(tree(other))).toEqual(['.git/', '.git/hooks/', 'file']);
});

test('a command sees what the host has mounted since the last one', () => {
  const source = `
    const { execSync } = await import('node:child_process');
    const workspace = haft.createWorkspace();
    const list = async () => (await workspace.call('bash', { command: 'ls disk' })).text;
    const before = await list();
    execSync('mount -t tmpfs none disk && touch disk/mounted');
    console.log(JSON.stringify([before, await list()]));`;
  const cwd = folder({ 'disk/beneath': '' });
  expect(runNodeWithMounts('mount --make-rshared /', source, { cwd })).toEqual(['beneath', 'mounted']);
});

test("a secret that appears among the system's files is closed to root, and a new setting is open", () => {
  const source = `
    const { writeFileSync } = await import('node:fs');
    const seen = [];
    for (const tier of ['namespaces', 'landlock']) {
      const workspace = haft.createWorkspace({ sandbox: { tier } });
      await new Promise((resolve) => setTimeout(resolve, 60));
      await workspace.call('bash', { command: 'true' });
      const files = [tier, tier === 'landlock' ? 'gshadow' : 'shadow'].map((name) => '/etc/' + name);
      for (const file of files) writeFileSync(file, file);
      seen.push((await workspace.call('bash', { command: 'cat ' + files.join(' ') })).data.stdout);
    }
    console.log(JSON.stringify(seen));`;
  const seen = runNodeWithMounts('mount -t tmpfs none /etc', source, { cwd: folder() });
  expect(seen).toEqual(['/etc/namespaces', '/etc/landlock']);
});

test('a terminal is open only to its own command', async () => {
  const { run } = shell({}, { sandbox: { tier: 'landlock' } });
  const { data } = await run('echo mine > $(tty) && printf %s $(tty) && read -r', { tty: true });
  expect(data.stdout).toStartWith('mine\n/dev/pts/');
  expect((await run(`echo x > ${data.stdout.split('\n')[1]}`)).text).toContain('Permission denied');
});
