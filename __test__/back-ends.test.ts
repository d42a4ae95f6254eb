import { describe, expect, test } from 'bun:test';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, linkSync, readFileSync } from 'node:fs';
import * as disk from 'node:fs/promises';
import { createBash, createJob, createRead, createWorkspace, memoryFileSystem } from '../dist/index.mjs';
import { Bucket, opened, treeOf } from './support/back-ends.ts';
import { eventually } from './support/commands.ts';
import { runNode } from './support/program.ts';
import { failed, folder, link, tree } from './support/project.ts';

const never = () => new Promise(() => {});
const edit = (file_path, old_string, new_string) => ({ file_path, old_string, new_string });
const BOTH = { patch: '*** Begin Patch\n*** Update File: a\n-1\n+one\n*** Update File: b\n-2\n+two\n*** End Patch' };
const loose = { readBeforeWrite: false };

/** Replaces a method by `replacement(callOriginal, ...args)`. */
function intercept(fs, name, replacement) {
  const original = fs[name].bind(fs);
  return Object.assign(fs, { [name]: (...args) => replacement(() => original(...args), ...args) });
}

describe('memoryFileSystem', () => {
  test('takes text and bytes under absolute and relative names, and lets the program look in', async () => {
    const fs = memoryFileSystem({ files: { '/a.ts': 'a\n', 'src/b.ts': new Uint8Array([98]), 'empty/': '' } });
    const { ok } = opened({ fs });
    expect((await ok('read', { file_path: '/src/b.ts' })).data.path).toBe('src/b.ts');
    await ok('write', { file_path: 'c', content: 'é' });
    expect(await fs.readFile('/c', 'utf8')).toBe('é');
    expect([await fs.readFile('c', 'latin1'), await fs.readFile('c', 'base64')]).toEqual(['\xc3\xa9', 'w6k=']);
    await expect(fs.readFile('c', 'utf9')).rejects.toThrow('utf9');
    const { version } = await fs.stat('c');
    await fs.writeFile('c', 'é');
    expect((await fs.stat('c')).version).not.toBe(version);
    await fs.rename('c', 'empty/d');
    await fs.remove('a.ts');
    expect(await treeOf(fs)).toEqual({ 'empty/': '', 'empty/d': '\xc3\xa9', 'src/': '', 'src/b.ts': 'b' });
    expect(await fs.stat('c')).toBeNull();
    expect(await fs.readFile('c').catch(({ code }) => code)).toBe('ENOENT');
    expect(await fs.remove('src').catch(({ code }) => code)).toBe('ENOTEMPTY');
    expect((await createRead({ fs }).execute({ file_path: 'src/b.ts' })).text).toBe('1\tb');
  });

  test('workspaces that share one lose no update', async () => {
    const lines = Array.from({ length: 30 }, (_, n) => `<${n}>`);
    const fs = memoryFileSystem({ files: { list: lines.join('\n') } });
    await Promise.all(lines.map((line) => opened({ fs, ...loose }).ok('edit', edit('list', line, 'x'))));
    expect(await fs.readFile('list', 'utf8')).toBe(lines.map(() => 'x').join('\n'));
  });

  test('has nothing to do with the host, even at the same path', async () => {
    const cwd = folder({ 'host.ts': 'host\n' });
    const before = tree(cwd);
    const { workspace, ok, fails } = opened({ cwd, fs: memoryFileSystem(), lsp: 'auto' });
    await fails('not-found', 'read', { file_path: 'host.ts' });
    expect((await ok('write', { file_path: 'host.ts', content: 'let x: number = "";' })).data.created).toBe(true);
    await fails('denied', 'write', { file_path: '../outside', content: '' });
    expect(await fails('unavailable', 'bash', { command: 'touch made' })).toContain('no runner');
    await fails('unavailable', 'lsp', { operation: 'document_symbol', file_path: 'host.ts' });
    await workspace.warm();
    expect(await workspace.capabilities()).toMatchObject({ available: false, tier: null });
    expect((await ok('describe_env', {})).data).toMatchObject({ cwd, tmpDir: null, env: [], grants: [] });
    expect((await ok('job', { action: 'list' })).data.jobs).toEqual([]);
    expect(tree(cwd)).toEqual(before);
  });
});

describe('the fs option', () => {
  test.each([
    [{ fs: {} }, '`fs.stat` is missing'],
    [{ fs: 'disk' }, '`fs` must be an object'],
    [{ fs: Object.assign(new Bucket(), { rename: true }) }, '`fs.rename` must be a function'],
    [{ runner: { id: 'x' } }, '`runner.run` must be a function'],
  ])('a wrong back end throws at construction: %#', (options, message) => {
    expect(() => createWorkspace(options)).toThrow(message);
  });

  test('may be synchronous, give text and no sizes, and be read-only', async () => {
    const fs = {
      stat: (path) => (path === '/a' ? { isFile: true } : undefined),
      readFile: () => 'one\ntwo\n',
      readDir: () => [{ name: '/a', kind: 'file' }, '..'],
    };
    const { ok, fails } = opened({ fs });
    expect((await ok('grep', { pattern: 'two' })).data.files).toEqual(['a']);
    await ok('read', { file_path: 'a' });
    expect(await fails('denied', 'edit', edit('a', 'one', '1'))).toContain('no writeFile');
  });

  test('with readLink, the policy sees through links; links and modes are kept', async () => {
    const outside = folder({ secret: 'secret' });
    const cwd = folder({ 'run.sh': 'old\n', alias: link('run.sh'), out: link(outside), loop: link('loop') });
    chmodSync(`${cwd}/run.sh`, 0o775);
    const { ok, fails } = opened({ cwd, fs: disk, denyRead: ['loop'], ...loose });
    await fails('denied', 'read', { file_path: 'out/secret' });
    await ok('edit', edit('alias', 'old', 'new'));
    expect(tree(cwd)).toMatchObject({ alias: '-> run.sh', 'run.sh': '775 new\n' });
  });

  test.each(['stat', 'readFile', 'writeFile', 'rename'])(
    'a throw in %s is an error, and changes nothing',
    async (name) => {
      const fs = new Bucket({ a: '1\n', b: '2\n' });
      let isBroken = true;
      intercept(fs, name, (original, ...args) => {
        if (isBroken && args.some((path) => /b$/.test(path))) throw new Error('the wire broke');
        return original();
      });
      expect(await opened({ fs, ...loose }).fails('io', 'apply_patch', BOTH)).toContain('the wire broke');
      isBroken = false;
      expect(await treeOf(fs)).toEqual({ a: '1\n', b: '2\n' });
    },
  );

  test.each([
    ['node:fs/promises', (cwd) => opened({ cwd, fs: disk, ...loose })],
    [
      'a sandbox',
      (cwd) => {
        const own = opened({ cwd }).workspace.sandboxSession();
        return opened({ cwd: folder(), ...loose }, { experimental_sandbox: own });
      },
    ],
  ])('through %s, an edit says that other hard links keep the old content', async (_, open) => {
    const cwd = folder({ a: '1\n' });
    linkSync(`${cwd}/a`, `${cwd}/b`);
    expect((await open(cwd).ok('edit', edit('a', '1', 'one'))).text).toContain('other hard links');
    expect([readFileSync(`${cwd}/b`, 'utf8'), Object.keys(tree(cwd)).sort()]).toEqual(['1\n', ['a', 'b']]);
  });

  test("someone else's file keeps its owner", async () => {
    const memory = memoryFileSystem({ files: { a: '1\n' } });
    const owners = new Map([['/a', 7]]);
    const stat = (path) => memory.stat(path).then((found) => found && { ...found, uid: owners.get(path) ?? 0, gid: 0 });
    const rename = (from, to) => memory.rename(from, to).then(() => owners.delete(to));
    await opened({ fs: { ...memory, stat, rename }, ...loose }).ok('edit', edit('a', '1', 'one'));
    expect([await treeOf(memory, '/'), owners.get('/a')]).toEqual([{ a: 'one\n' }, 7]);
  });

  test("Node's own needs an absolute folder, lest the whole disk be allowed", () => {
    for (const cwd of [undefined, '.']) expect(() => createWorkspace({ fs: disk, cwd })).toThrow('`cwd` must be');
  });

  test('without remove, a move is refused before anything is written', async () => {
    const fs = memoryFileSystem({ files: { a: '1\n' } });
    const patch = '*** Begin Patch\n*** Update File: a\n*** Move to: b\n-1\n+one\n*** End Patch';
    await opened({ fs: { ...fs, remove: undefined }, ...loose }).fails('unsupported', 'apply_patch', { patch });
    expect(await treeOf(fs, '/')).toEqual({ a: '1\n' });
  });

  test('without rename, a write that fails half way is put back', async () => {
    const fs = Object.assign(new Bucket({ a: '1\n', b: '2\n' }), { rename: undefined });
    intercept(fs, 'writeFile', (original, path, bytes) => {
      if (String(bytes) !== 'two\n') return original();
      fs.put(path, 't');
      throw Object.assign(new Error('full'), { code: 'ENOSPC' });
    });
    expect(await opened({ fs, ...loose }).fails('io', 'apply_patch', BOTH)).toContain('Free some space');
    expect(await treeOf(fs)).toEqual({ a: '1\n', b: '2\n' });
  });

  test('a version that moves while the change is under way makes it stale', async () => {
    const fs = new Bucket({ a: '1\n', b: '2\n' });
    intercept(fs, 'writeFile', (original) => original().then(() => fs.put('/b', '3\n')));
    await opened({ fs, ...loose }).fails('stale', 'apply_patch', BOTH);
    expect(await treeOf(fs)).toEqual({ a: '1\n', b: '3\n' });
  });

  test.each([
    ['stat', 'read', { file_path: 'a' }],
    ['readFile', 'grep', { pattern: '1' }],
    ['readDir', 'glob', { pattern: '*' }],
    ['writeFile', 'apply_patch', BOTH],
    ['rename', 'apply_patch', BOTH],
  ])('a hang in %s ends at the limit, at an abort and at close()', async (name, tool, input) => {
    const signals = [];
    let hasHung = () => {};
    const hung = () => new Promise((resolve) => (hasHung = resolve));
    const fs = intercept(new Bucket({ a: '1\n', b: '2\n' }), name, (_, ...args) => {
      signals.push(args.at(-1).signal);
      hasHung();
      return never();
    });
    await opened({ fs, ...loose, limits: { backEndTimeout: 100, killGrace: 50 } }).fails('timeout', tool, input);

    const { workspace } = opened({ fs, ...loose, limits: { killGrace: 20 } });
    const controller = new AbortController();
    hung().then(() => controller.abort());
    failed(await workspace.call(tool, input, { abortSignal: controller.signal }), 'aborted');
    const [last] = await Promise.all([workspace.call(tool, input), hung().then(() => workspace.close())]);
    failed(last, 'aborted');
    expect(signals[0].aborted).toBe(true);
    expect([...fs.objects].map(([path, { bytes }]) => path + bytes)).toEqual(['/a1\n', '/b2\n']);
  });

  test('a stuck back end holds up no other that has the same paths', async () => {
    const { promise: isStuck, resolve } = Promise.withResolvers();
    const stuck = intercept(new Bucket({ a: '1' }), 'writeFile', () => {
      resolve();
      return never();
    });
    opened({ fs: stuck, ...loose, limits: { killGrace: 1 } }).workspace.call('edit', edit('a', '1', '2'));
    await isStuck;
    for (const fs of [new Bucket({ a: '1' }), memoryFileSystem({ files: { a: '1' } })]) {
      await opened({ fs, ...loose, limits: { lockTimeout: 1 } }).ok('edit', edit('a', '1', '3'));
    }
  });

  test('a file past the limit is not fetched', async () => {
    const fs = intercept(new Bucket({ big: 'x'.repeat(100) }), 'readFile', never);
    await opened({ fs, limits: { maxBackEndFileBytes: 99 } }).fails('too-large', 'read', { file_path: 'big' });
  });

  test('a program that never closes its workspace still exits', () => {
    const source = `const fs = { ...haft.memoryFileSystem({ files: { a: 'x' } }) };
      const workspace = haft.createWorkspace({ fs, runner: { id: 'r', run: () => ({ exitCode: 0, stdout: 'ran' }) } });
      const results = [await workspace.call('read', { file_path: 'a' }), await workspace.call('bash', { command: 'x' })];
      console.log(JSON.stringify(results.map(({ text }) => text)));`;
    expect(runNode(source)).toEqual(['1\tx', 'ran']);
  });
});

describe('the runner option', () => {
  const shell = {
    id: 'my shell',
    run({ command, cwd, env, signal }) {
      const child = spawn('/bin/sh', ['-c', command], { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
      signal.addEventListener('abort', () => child.kill());
      return { stdout: child.stdout, stderr: child.stderr, exitCode: once(child, 'close').then(([code]) => code) };
    },
  };
  const running = (run, options = {}) => opened({ fs: memoryFileSystem(), runner: { id: 'mine', run }, ...options });

  test('gives the same results as a command on this machine', async () => {
    const cwd = folder();
    const command = String.raw`printf '\033[31mred\033[0m\n10%%\r99%%\n'; /bin/sleep 0.05; echo $A >&2; exit 3`;
    const [here, there] = [{}, { runner: shell }].map((more) => opened({ cwd, env: { A: 'set' }, ...more }));
    const result = await there.ok('bash', { command });
    expect(result.text).toBe('red\n99%\nset\n\n[The command exited with code 3.]');
    expect(result).toEqual(await here.ok('bash', { command }));
    expect(there.workspace.tools().bash.description).toContain('through my shell');
    expect((await there.ok('describe_env', {})).data).toMatchObject({ runner: 'my shell', env: ['A'] });
    expect((await there.workspace.capabilities()).unmet.map(({ id }) => id)).toEqual(['confinement']);
    await there.fails('unsupported', 'bash', { command: 'python3', tty: true });
  });

  test('long output is cut in the middle, and is not saved on the host', async () => {
    const stdout = `first\n${'line\n'.repeat(200_000)}last\n`;
    const { text, data } = await running(() => ({ exitCode: 0, stdout })).ok('bash', { command: 'x' });
    expect(text).toMatch(/^first\n.*last\n\n\[The rest could not be saved/s);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(30_000);
    expect(data.outputFile).toBeUndefined();
  });

  test('shows progress, and ends at a timeout or an abort even if the runner does not', async () => {
    const signals = [];
    const run = ({ write, signal }) => {
      signals.push(signal);
      return write('stdout', 'so far\n').then(never);
    };
    const { workspace, ok } = running(run, { limits: { killGrace: 20 } });
    // On a busy machine the time may be up before the runner has been called.
    let timeout = 25;
    await eventually(async () => {
      timeout *= 2;
      const { data } = await ok('bash', { command: 'x', timeout });
      expect(data.timedOut).toBe(true);
      return data.stdout === 'so far\n';
    });
    const controller = new AbortController();
    const updates = [];
    for await (const update of workspace.call('bash', { command: 'x' }, { abortSignal: controller.signal })) {
      updates.push(update.code ?? update.text);
      controller.abort();
    }
    expect(updates).toEqual(['so far\n', 'aborted']);
    expect(signals.slice(-2).map(({ aborted }) => aborted)).toEqual([true, true]);
  });

  test('may fill one buffer again and again, and tell of a signal after its streams', async () => {
    const run = async ({ write }) => {
      const buffer = Buffer.alloc(2);
      for (const letter of 'abc') await write('stdout', buffer.fill(letter));
      return { exitCode: Promise.resolve(null), signal: Promise.resolve('SIGKILL') };
    };
    const { data } = await opened({ runner: { id: 'mine', run } }).ok('bash', { command: 'x' });
    expect(data).toMatchObject({ stdout: 'aabbcc', signal: 'SIGKILL' });
  });

  test('one that throws, or gives no exit code, is an error', async () => {
    const { ok, fails } = running(() => Promise.reject(new Error('no route')));
    expect(await fails('io', 'bash', { command: 'x' })).toContain('no route');
    const { jobId: id } = (await ok('bash', { command: 'x', run_in_background: true })).data;
    expect((await ok('job', { action: 'wait', id })).text).toContain('no route');
    expect(await running(() => ({})).fails('io', 'bash', { command: 'x' })).toContain('exitCode');
  });

  test('runs background jobs, which take no input and end with the workspace', async () => {
    const cwd = folder();
    const { workspace, ok, fails } = opened({ cwd, runner: shell });
    const command = 'trap "echo > ended; exit" TERM; echo ready; while :; do /bin/sleep 0.02; done';
    const { jobId: id } = (await ok('bash', { command, run_in_background: true })).data;
    expect((await ok('job', { action: 'wait', id, until: 'ready' })).data).toMatchObject({
      running: true,
      matched: true,
    });
    await fails('unsupported', 'job', { action: 'input', id, text: 'x' });
    await workspace.close();
    expect(existsSync(`${cwd}/ended`)).toBe(true);
  });

  test('single tools with the same runner see the same jobs', async () => {
    const options = { cwd: folder(), runner: shell };
    const bash = createBash(options);
    const job = createJob(options);
    const { jobId: id } = (await bash.execute({ command: 'echo hi', run_in_background: true })).data;
    expect((await job.execute({ action: 'wait', id })).data).toMatchObject({ output: 'hi\n', exitCode: 0 });
  });
});
