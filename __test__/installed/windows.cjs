// What is Windows' own: its paths, its held files and its processes.

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const { join } = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

/** A script for Node as the shell. It starts a process that outlives it, and prints that one's id. */
const LEAVE_A_PROCESS = `
  const options = { detached: true, stdio: 'ignore' };
  const child = require('child_process').spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)'], options);
  child.unref();
  console.log(child.pid);`;
const nodeAsShell = { sandbox: false, bash: { shell: process.execPath } };

async function assertEnds(pid) {
  assert.match(String(pid), /^[1-9]\d*$/);
  for (let tries = 0; tries < 100; tries++, await sleep(50)) {
    try {
      process.kill(pid, 0);
    } catch {
      return;
    }
  }
  assert.fail(`process ${pid} is still running`);
}

require('./checks.cjs')({
  async 'every spelling of a path is the same file'(project) {
    const { ok, cwd, onDisk } = project({ 'Src/App.ts': 'one' });
    const whole = join(cwd, 'Src/App.ts');
    const slashed = whole.replaceAll('\\', '/');
    const asInBash = `/${slashed[0].toLowerCase()}${slashed.slice(2)}`;
    for (const file_path of [
      'Src\\App.ts',
      'SRC/app.TS',
      whole,
      whole.toLowerCase(),
      slashed,
      `\\\\?\\${whole}`,
      asInBash,
    ])
      assert.equal((await ok('read', { file_path })).path, 'Src/App.ts', file_path);
    await ok('edit', { file_path: 'src\\APP.ts', old_string: 'one', new_string: 'two' });
    assert.deepEqual([fs.readdirSync(join(cwd, 'Src')), onDisk('Src/App.ts')], [['App.ts'], 'two']);
    assert.deepEqual((await ok('glob', { pattern: 'Src\\*.ts' })).files, ['Src/App.ts']);
  },

  async 'a deny rule holds in any case and with either slash, also for what does not exist yet'(project) {
    const options = { denyRead: ['*.pem', 'private\\*.txt'], denyWrite: ['.env', 'locked\\inner'] };
    const { fails } = project({ 'KEY.PEM': 'x', 'Private/a.txt': 'x', '.git/HEAD': 'x' }, options);
    for (const file_path of ['KEY.PEM', 'private/A.TXT']) await fails('denied', 'read', { file_path });
    for (const file_path of ['.ENV', 'LOCKED/Inner/a', '.GIT/Hooks/pre-commit', '.git/CONFIG'])
      await fails('denied', 'write', { file_path, content: 'x' });
  },

  async 'devices, streams and names that Windows would trim are refused, also as keys'(project) {
    const { fails, cwd } = project({ 'key.pem': 'x' }, { denyRead: ['*.pem'] });
    for (const file_path of ['nul', 'sub/CON.txt', 'com1/a', 'notes:hidden', 'end.', 'end ', 'what?'])
      await fails('invalid-input', 'write', { file_path, content: 'x' });
    for (const file_path of ['key.pem::$DATA', 'key.pem.', 'key.pem '])
      await fails('invalid-input', 'read', { file_path });
    for (const key of ['nul', 'CON.x', 'a:b', 'what?'])
      await fails('invalid-input', 'memory', { action: 'write', key, content: 'x' });
    assert.deepEqual(fs.readdirSync(cwd), ['key.pem']);
  },

  async 'a path of over 260 characters works'(project) {
    const { ok } = project();
    const file_path = `${`${'d'.repeat(60)}/`.repeat(5)}a.txt`;
    await ok('write', { file_path, content: 'needle' });
    assert.deepEqual((await ok('grep', { pattern: 'needle' })).files, [file_path]);
  },

  async 'a junction is judged by where it leads'(project) {
    const { ok, fails, cwd } = project({ '../outside/a.txt': 'x', 'inside/b.txt': 'x' });
    fs.symlinkSync(join(cwd, '../outside'), join(cwd, 'out'), 'junction');
    fs.symlinkSync(join(cwd, '../missing'), join(cwd, 'dangling'), 'junction');
    fs.symlinkSync(join(cwd, 'inside'), join(cwd, 'in'), 'junction');
    await fails('denied', 'read', { file_path: 'out/a.txt' });
    for (const file_path of ['out/new.txt', 'dangling/new.txt'])
      await fails('denied', 'write', { file_path, content: '' });
    assert.equal((await ok('read', { file_path: 'in/b.txt' })).path, 'inside/b.txt');
    assert.deepEqual((await ok('grep', { pattern: 'x' })).files, ['inside/b.txt']);
  },

  async 'an edit keeps hidden streams'(project) {
    const { ok, onDisk } = project({ 'a.txt': 'one', 'a.txt:mark': 'kept' }, { readBeforeWrite: false });
    await ok('write', { file_path: 'a.txt', content: 'two' });
    assert.deepEqual([onDisk('a.txt'), onDisk('a.txt:mark')], ['two', 'kept']);
  },

  async 'a file that another program reads is changed, and one that it holds alone is left whole'(project) {
    const { ok, workspace, cwd, onDisk } = project({ 'a.txt': 'one' }, { readBeforeWrite: false });
    const shared = fs.openSync(join(cwd, 'a.txt'), 'r');
    await ok('write', { file_path: 'a.txt', content: 'two' }).finally(() => fs.closeSync(shared));
    const NO_SHARING = 0x10000000;
    const alone = fs.openSync(join(cwd, 'a.txt'), NO_SHARING);
    const { status } = await workspace.call('write', { file_path: 'a.txt', content: 'three' });
    fs.closeSync(alone);
    assert.deepEqual([status, onDisk('a.txt'), fs.readdirSync(cwd)], ['error', 'two', ['a.txt']]);
  },

  async 'commands are unavailable by default, and the cure is named'(project) {
    const { fails, workspace } = project();
    assert.match(await fails('unavailable', 'bash', { command: 'true' }), /sandbox: false/);
    assert.equal((await workspace.capabilities()).available, false);
    await project({}, nodeAsShell).fails('unsupported', 'bash', { command: '0', tty: true });
  },

  async 'the shell option gives output, input and an exit code'(project) {
    const { ok, cwd } = project({}, nodeAsShell);
    const ended = await ok('bash', { command: 'console.log(process.cwd()); console.error("é"); process.exitCode = 3' });
    assert.deepEqual([ended.stdout.trim(), ended.stderr.trim(), ended.exitCode], [cwd, 'é', 3]);
    const { jobId: id } = await ok('bash', { command: 'process.stdin.pipe(process.stdout)', run_in_background: true });
    assert.match((await ok('job', { action: 'input', id, text: 'echoed\n', until: 'echoed' })).output, /echoed/);
    assert.equal((await ok('job', { action: 'stop', id })).running, false);
  },

  async 'a timeout ends the whole tree'(project) {
    const command = `${LEAVE_A_PROCESS} setInterval(() => {}, 1000)`;
    const { timedOut, stdout } = await project({}, nodeAsShell).ok('bash', { command, timeout: 8000 });
    assert.equal(timedOut, true);
    await assertEnds(Number(stdout));
  },

  async 'what a command leaves running becomes a job, and ends with the workspace'(project) {
    const { ok, workspace } = project({}, nodeAsShell);
    const { exitCode, jobId, stdout } = await ok('bash', { command: LEAVE_A_PROCESS });
    assert.deepEqual([exitCode, typeof jobId, process.kill(Number(stdout), 0)], [0, 'string', true]);
    await workspace.close();
    await assertEnds(Number(stdout));
  },

  async 'a host that is killed leaves no process'(project) {
    const source = `require('@haft/tools').createWorkspace(${JSON.stringify({ cwd: project().cwd, ...nodeAsShell })})
      .call('bash', { command: ${JSON.stringify(LEAVE_A_PROCESS)} })
      .then(({ data }) => setInterval(() => console.log(data.stdout), 100))`;
    const host = spawn(process.execPath, ['-e', source], { cwd: __dirname });
    const [output] = await once(host.stdout, 'data');
    host.kill();
    await assertEnds(Number.parseInt(output, 10));
  },
});
