// Two workspaces on one folder share that folder, and nothing else that a model can see.

import { describe, expect, onTestFinished, test } from 'bun:test';
import { dirname, join } from 'node:path';
import { createBash, createJob, createRead, createWorkspace } from '../dist/index.mjs';
import { freePort, SANDBOX_MODES, setHostEnv, shell, uniqueSleepTime } from './support/commands.ts';
import { scripted } from './support/language.ts';
import { runNode } from './support/program.ts';
import { failed, folder, succeeded } from './support/project.ts';

const server = (port, answer) =>
  `node -e "http.createServer((_, r) => r.end('${answer}')).listen(${port}, '127.0.0.1', () => console.log('ready'))"`;
const get = async (port) => (await fetch(`http://127.0.0.1:${port}`, { keepalive: false })).text();

function twoWorkspaces(options = {}) {
  const one = shell({}, options);
  return [one, shell({}, { ...options, cwd: one.root })];
}

describe.each(Object.entries(SANDBOX_MODES))('with commands %s', (mode, sandbox) => {
  test('temporary files and saved output are closed to the other workspace', async () => {
    const [one, two] = twoWorkspaces({ sandbox });
    const note = (await one.out('echo private > $TMPDIR/note; echo $TMPDIR/note')).trim();
    const { outputFile } = (await one.run('seq 9000')).data;
    expect(await two.out('ls -A $TMPDIR')).toBe('');
    for (const file_path of [note, outputFile]) {
      await one.ok('read', { file_path });
      await two.fails('denied', 'read', { file_path });
      await two.fails('denied', 'grep', { pattern: '.', path: dirname(file_path) });
      if (mode !== 'unconfined') expect((await two.run(`cat ${file_path}`)).data.stdout).toBe('');
    }
    await two.workspace.close();
    expect(await one.out('cat $TMPDIR/note')).toBe('private\n');
  });

  test("they stay closed when the project holds the host's temporary folder", async () => {
    const cwd = folder({ 'tmp/': '' });
    setHostEnv({ TMPDIR: join(cwd, 'tmp') });
    const one = shell({}, { sandbox, cwd });
    const two = shell({}, { sandbox, cwd });
    const note = (await one.out('echo private > $TMPDIR/note; echo $TMPDIR/note')).trim();
    await two.fails('denied', 'read', { file_path: note });
    expect(await two.out('find . -name note')).toBe('');
  });
});

test.each(['namespaces', 'landlock'])('on the %s tier, caches and processes are apart', async (tier) => {
  const [one, two] = twoWorkspaces({ sandbox: { tier } });
  const cached = (await one.out('echo private > $XDG_CACHE_HOME/entry; echo $XDG_CACHE_HOME/entry')).trim();
  expect((await two.run(`cat $XDG_CACHE_HOME/entry ${cached}`)).data.stdout).toBe('');
  const privateFolder = dirname((await one.out('echo $TMPDIR')).trim());
  expect((await two.run(`ls ${privateFolder} ${dirname(privateFolder)}`)).data.stdout).not.toContain(
    privateFolder.split('/').pop(),
  );
  const mark = uniqueSleepTime();
  await one.job('wait', await one.start(`echo ready; exec sleep ${mark}`), { until: 'ready' });
  expect((await two.run('cat /proc/*/cmdline')).data.stdout).not.toContain(mark);
});

test('shared memory is apart', async () => {
  const [one, two] = twoWorkspaces();
  await one.out('echo private > /dev/shm/entry; ipcmk --shmem 4096');
  expect(await one.out('ipcs -m')).toContain('4096');
  expect(await two.out('ls -A /dev/shm; ipcs -m')).not.toMatch(/entry|4096/);
});

test('each has its own localhost', async () => {
  const [one, two] = twoWorkspaces();
  await one.job('wait', await one.start(server(3000, 'one')), { until: 'ready' });
  expect((await two.run('curl -s localhost:3000')).data).toMatchObject({ exitCode: 7, stdout: '' });
  await two.job('wait', await two.start(server(3000, 'two')), { until: 'ready' });
  expect([await one.out('curl -s localhost:3000'), await two.out('curl -s localhost:3000')]).toEqual(['one', 'two']);
});

describe('an exposed port', () => {
  test('belongs to one workspace until that is closed, in this process and in others', async () => {
    const port = await freePort();
    const options = { sandbox: { exposePorts: [port] } };
    const [one, two] = twoWorkspaces(options);
    const taken = `port ${port} of sandbox.exposePorts is taken`;
    await one.job('wait', await one.start(server(port, 'one')), { until: 'ready' });
    for (const other of [two, shell({}, options)]) {
      expect(await other.fails('unavailable', 'bash', { command: server(port, 'two'), timeout: 2000 })).toContain(
        taken,
      );
      expect((await other.workspace.capabilities()).problem).toContain(taken);
    }
    const source = `const workspace = haft.createWorkspace(${JSON.stringify(options)});
      console.log(JSON.stringify(await workspace.call('bash', { command: 'true' })));`;
    expect(failed(runNode(source, { cwd: one.root }), 'unavailable')).toContain(taken);
    expect(await get(port)).toBe('one');

    await one.workspace.close();
    await two.job('wait', await two.start(server(port, 'two')), { until: 'ready' });
    expect(await get(port)).toBe('two');
  });

  test('is not kept by a workspace that could not get all of its ports', async () => {
    const taken = await freePort();
    const free = await freePort(taken);
    await shell({}, { sandbox: { exposePorts: [taken] } }).out('true');
    await shell({}, { sandbox: { exposePorts: [free, taken] } }).fails('unavailable', 'bash', { command: 'true' });
    await shell({}, { sandbox: { exposePorts: [free] } }).out('true');
  });

  test('does not pass to another folder of a cwd function while a command runs', async () => {
    const port = await freePort();
    const { ok, fails } = shell({}, { cwd: (context) => context, sandbox: { exposePorts: [port] } });
    const first = { context: folder() };
    const second = { context: folder() };
    const { jobId: id } = (await ok('bash', { command: server(port, 'one'), run_in_background: true }, first)).data;
    await ok('job', { action: 'wait', id, until: 'ready' }, first);
    const input = { command: server(port, 'two'), run_in_background: true };
    expect(await fails('unavailable', 'bash', input, second)).toContain(`another folder have port ${port}`);
    await ok('bash', { command: 'true' }, first);
    expect(await get(port)).toBe('one');
  });
});

test('standalone tools share with each other, and never with a workspace', async () => {
  const { root: cwd, out, fails } = shell();
  const bash = createBash({ cwd });
  const note = succeeded(await bash.execute({ command: 'echo a > $TMPDIR/note; echo $TMPDIR/note' })).text;
  expect(succeeded(await createBash({ cwd }).execute({ command: 'cat $TMPDIR/note' })).text).toBe('a');
  succeeded(await createRead({ cwd }).execute({ file_path: note }));
  const own = (await out('touch $TMPDIR/own; ls $TMPDIR; echo $TMPDIR/own')).trim().split('\n');
  expect(own[0]).toBe('own');
  await fails('denied', 'read', { file_path: note });
  failed(await createRead({ cwd }).execute({ file_path: own.at(-1) }), 'denied');
  expect(succeeded(await createJob({ cwd }).execute({ action: 'list' })).data.jobs).toEqual([]);
  succeeded(await bash.execute({ command: 'true' }));
});

test("a language server that workspaces share never sees one's temporary files", async () => {
  const script = 'const id = String(Math.random()); hover(() => id + " " + process.env.TMPDIR);';
  const { root, server, question, hover, workspace } = scripted(script);
  const second = createWorkspace({ cwd: root, lsp: { servers: { '.x': server } } });
  onTestFinished(() => second.close());
  const scratch = succeeded(await workspace.call('bash', { command: 'echo word > $TMPDIR/a.x; echo $TMPDIR' })).text;
  const shared = await hover();
  expect(succeeded(await second.call('lsp', question)).data.hover).toBe(shared);
  expect(shared).not.toContain(scratch);
  const own = succeeded(await workspace.call('lsp', { ...question, file_path: `${scratch}/a.x` })).data.hover;
  expect(own).toEndWith(` ${scratch}`);
});
