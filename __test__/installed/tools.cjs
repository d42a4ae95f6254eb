// What must hold on every system, for the installed package.

const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const { createServer } = require('node:http');
const { join } = require('node:path');
const { promisify } = require('node:util');
const { memoryFileSystem } = require('@haft/tools');

const slashed = (path) => path.replaceAll('\\', '/');

require('./checks.cjs')({
  async 'an edit keeps line endings, leaves no spare file, and can be undone'(project) {
    const { ok, onDisk, workspace, cwd } = project({ 'src/a.txt': 'one\r\ntwo\r\n' });
    const mark = await workspace.checkpoint();
    assert.match((await ok('read', { file_path: 'src/a.txt' })).text, /2\ttwo/);
    const edited = await ok('edit', { file_path: 'src/a.txt', old_string: 'two', new_string: 'two\nthree' });
    assert.match(edited.diff, /^--- a\/src\/a\.txt/m);
    assert.doesNotMatch(edited.text, /in place/);
    assert.equal(onDisk('src/a.txt'), 'one\r\ntwo\r\nthree\r\n');
    await ok('write', { file_path: 'new/deep/é.txt', content: 'x' });
    await ok('apply_patch', {
      patch: '*** Begin Patch\n*** Update File: src/a.txt\n*** Move to: src/b.txt\n*** End Patch',
    });
    assert.deepEqual(fs.readdirSync(join(cwd, 'src')), ['b.txt']);
    await workspace.restore(mark);
    assert.deepEqual(fs.readdirSync(cwd, { recursive: true }).map(slashed), ['src', 'src/a.txt']);
    assert.equal(onDisk('src/a.txt'), 'one\r\ntwo\r\n');
  },

  async 'a file that changed since its read, or is read-only, is left alone'(project) {
    const { ok, fails, cwd } = project({ 'a.txt': 'one' });
    await ok('read', { file_path: 'a.txt' });
    fs.writeFileSync(join(cwd, 'a.txt'), 'uno');
    await fails('stale', 'write', { file_path: 'a.txt', content: 'two' });
    await ok('read', { file_path: 'a.txt' });
    fs.chmodSync(join(cwd, 'a.txt'), 0o444);
    await fails('denied', 'write', { file_path: 'a.txt', content: 'two' });
    fs.chmodSync(join(cwd, 'a.txt'), 0o644);
  },

  async 'searches honour ignore files, see the latest change, and give paths with slashes'(project) {
    const files = { '.gitignore': '/out/gen\n', 'src/a/b.ts': 'needle', 'src/c.js': 'hay', 'out/gen/d.ts': 'needle' };
    const { ok, workspace, cwd } = project(files, { sandbox: false });
    const found = async (input) => (await ok('grep', { pattern: 'needle', ...input })).files.sort();
    assert.deepEqual(await found(), ['src/a/b.ts']);
    await workspace.warm();
    fs.writeFileSync(join(cwd, 'src/c.js'), 'needle');
    assert.deepEqual(await found(), ['src/a/b.ts', 'src/c.js']);
    assert.deepEqual(await found({ glob: 'src/*/*.ts' }), ['src/a/b.ts']);
    assert.deepEqual((await ok('glob', { pattern: join(cwd, 'src', '**', '*.ts') })).files, ['src/a/b.ts']);
    const { entries } = await ok('ls', { path: 'src', depth: 2 });
    assert.deepEqual(entries.map(({ path }) => path).sort(), ['src/a', 'src/a/b.ts', 'src/c.js']);
  },

  async 'the policy holds, for plain paths and for globs'(project) {
    const files = { '../outside.txt': 'x', 'keys/a.pem': 'x', 'a/.env': 'x', '.git/config': 'x', 'open.txt': 'x' };
    const { ok, fails, cwd } = project(files, { denyRead: ['*.pem', '**/.env'], readBeforeWrite: false });
    for (const file_path of ['../outside.txt', join(cwd, '../outside.txt'), 'keys/a.pem', 'a/.env'])
      await fails('denied', 'read', { file_path });
    await fails('denied', 'write', { file_path: '.git/hooks/pre-commit', content: 'x' });
    assert.deepEqual((await ok('grep', { pattern: 'x' })).files, ['open.txt']);
    const everything = project({}, { allowRead: ['**'] });
    const { path } = await everything.ok('read', { file_path: '../outside.txt' });
    assert.equal(path, slashed(join(cwd, '../outside.txt')));
  },

  async 'processes that add tasks at once lose none'(project) {
    const { ok, cwd } = project();
    const source = `(async () => {
      const workspace = require('@haft/tools').createWorkspace({ cwd: process.env.PROJECT });
      for (let n = 0; n < 15; n++) console.log((await workspace.call('task_create', { subject: 's', description: 'd' })).text);
    })()`;
    const options = { cwd: __dirname, env: { ...process.env, PROJECT: cwd } };
    const runs = await Promise.all([1, 2, 3].map(() => promisify(execFile)(process.execPath, ['-e', source], options)));
    assert.equal((await ok('task_list', {})).tasks.length, 45, runs.map(({ stdout }) => stdout).join(''));
  },

  async 'memory is kept and deleted'(project) {
    const { ok, fails } = project();
    await ok('memory', { action: 'write', key: 'notes', content: 'é' });
    assert.equal((await ok('memory', { action: 'read', key: 'notes' })).content, 'é');
    await ok('memory', { action: 'delete', key: 'notes' });
    await fails('not-found', 'memory', { action: 'read', key: 'notes' });
  },

  async 'a file system in memory takes the same paths'(project) {
    const { ok } = project({}, { cwd: '/work', fs: memoryFileSystem({ files: { '/work/src/a.txt': 'needle' } }) });
    await ok('write', { file_path: '/work/src/b.txt', content: 'needle' });
    assert.deepEqual((await ok('grep', { pattern: 'needle' })).files.sort(), ['src/a.txt', 'src/b.txt']);
  },

  async 'a page is fetched as Markdown'(project) {
    const server = createServer((_, response) => response.setHeader('content-type', 'text/html').end('<h1>Title</h1>'));
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    const { ok } = project({}, { network: { allowPrivateNetwork: true } });
    assert.match((await ok('web_fetch', { url: `http://127.0.0.1:${server.address().port}/` })).text, /# Title/);
    server.close().closeAllConnections();
  },

  async 'a command gets its text unchanged, and gives its output and exit code'(project) {
    const { ok } = project({ 'a.txt': 'here\n' }, { sandbox: false, env: { WORD: 'é' } });
    const { stdout, stderr, exitCode } = await ok('bash', {
      command: `read word < a.txt; echo "$word"; echo "$WORD" '\\\\"*' >&2; exit 3`,
    });
    assert.deepEqual([stdout.trim(), stderr.trim().split('\n').at(-1), exitCode], ['here', 'é \\\\"*', 3]);
  },

  async 'a job takes input, and is stopped'(project) {
    const { ok } = project({}, { sandbox: false });
    const command = 'while read line; do echo "got $line"; done';
    const { jobId: id } = await ok('bash', { command, run_in_background: true });
    const answer = await ok('job', { action: 'input', id, text: 'it\n', until: 'got it' });
    assert.match(answer.output, /got it/);
    assert.equal((await ok('job', { action: 'stop', id })).running, false);
  },
});
