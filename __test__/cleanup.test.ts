// However a command or its host ends, nothing stays behind.

import { describe, expect, test } from 'bun:test';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { createWorkspace } from '../dist/index.mjs';
import {
  eventually,
  processes,
  SANDBOX_MODES,
  shell,
  sleepers,
  supervisors,
  uniqueSleepTime,
  withShortTimeout,
} from './support/commands.ts';
import { runNode, startNode } from './support/program.ts';
import { failed, folder, repository } from './support/project.ts';

/** Three sleepers: one that left the session and its parent, one that ignores SIGTERM, and an ordinary one. */
function stubbornScript(mark) {
  const sleep = `echo begun; exec sleep ${mark}`;
  return `(setsid sh -c '${sleep}' &); (trap '' TERM; ${sleep}) & ${sleep}`;
}
const allSleepersStarted = (mark) => eventually(() => sleepers(mark).length === 3);
const limits = { killGrace: 100 };
const isAlive = (pid) => processes().some((found) => found.pid === pid);

/** Runs `work`, and gives the supervisors that it started. */
async function startedBy(work) {
  const before = supervisors().map(({ pid }) => pid);
  await work();
  return supervisors().flatMap(({ pid }) => (before.includes(pid) ? [] : [pid]));
}

describe.each(Object.entries(SANDBOX_MODES))('%s', (_, sandbox) => {
  test('a timeout ends every process and keeps the output', async () => {
    const mark = uniqueSleepTime();
    const stdout = 'begun\n'.repeat(3);
    const { run } = shell({}, { sandbox, limits });
    const { data } = await withShortTimeout(
      (timeout) => run(stubbornScript(mark), { timeout }),
      ({ data }) => data.stdout === stdout,
    );
    expect(data).toMatchObject({ timedOut: true, stdout });
    expect(sleepers(mark)).toEqual([]);
  });

  test('an abort ends every process and keeps the output', async () => {
    const mark = uniqueSleepTime();
    const controller = new AbortController();
    const { fails } = shell({}, { sandbox, limits });
    const running = fails('aborted', 'bash', { command: stubbornScript(mark) }, { abortSignal: controller.signal });
    await allSleepersStarted(mark);
    controller.abort();
    expect(await running).toContain('\nbegun');
    expect(sleepers(mark)).toEqual([]);
  });

  test('close() ends calls, jobs and the supervisor, and removes the temporary folder', async () => {
    const inCall = uniqueSleepTime();
    const inJob = uniqueSleepTime();
    const { workspace, out, start } = shell({}, { sandbox, limits });
    const [supervisor] = await startedBy(() => workspace.warm());
    const temporary = (await out('mkdir -p $TMPDIR/a/b; chmod 000 $TMPDIR/a; dirname $TMPDIR')).trim();
    await start(stubbornScript(inJob));
    const running = workspace.call('bash', { command: stubbornScript(inCall) });
    await Promise.all([allSleepersStarted(inCall), allSleepersStarted(inJob)]);
    expect(existsSync(temporary)).toBe(true);
    await Promise.race([workspace.close(), workspace.close()]);
    expect([sleepers(inCall), sleepers(inJob), isAlive(supervisor), existsSync(temporary)]).toEqual([
      [],
      [],
      false,
      false,
    ]);
    failed(await running, 'aborted');
  });

  test('SIGKILL of the host and its process group leaves no process and no folder', async () => {
    const mark = uniqueSleepTime();
    const TMPDIR = folder();
    const source = `await haft.createWorkspace({ sandbox: ${JSON.stringify(sandbox)} })
      .call('bash', { command: process.env.SCRIPT });`;
    const env = { ...process.env, TMPDIR, SCRIPT: stubbornScript(mark) };
    const host = startNode(source, { cwd: folder(), env, detached: true });
    await allSleepersStarted(mark);
    const [{ pid: supervisor }] = supervisors(host.pid);
    const own = [supervisor, ...supervisors(supervisor).map(({ pid }) => pid)];
    expect(readdirSync(TMPDIR)).toHaveLength(1);
    process.kill(-host.pid, 'SIGKILL');
    await eventually(() => !own.some(isAlive));
    expect([sleepers(mark), readdirSync(TMPDIR)]).toEqual([[], []]);
  });

  test('a supervisor that is killed is started again, with its jobs and temporary files intact', async () => {
    const { workspace, out, start, job } = shell({}, { sandbox });
    const [first] = await startedBy(() => out('echo kept > $TMPDIR/file'));
    const id = await start('read -r line; echo $line');
    process.kill(first, 'SIGKILL');
    await eventually(() => !isAlive(first));
    expect(await startedBy(async () => expect(await out('cat $TMPDIR/file')).toBe('kept\n'))).toHaveLength(1);
    expect((await job('input', id, { text: 'alive\n', until: 'alive' })).data.matched).toBe(true);
    const temporary = (await out('dirname $TMPDIR')).trim();
    await workspace.close();
    expect(existsSync(temporary)).toBe(false);
  });

  test('a keeper that is killed takes its processes along, and the result says so', async () => {
    const mark = uniqueSleepTime();
    const running = shell({}, { sandbox }).run(`exec sleep ${mark}`);
    await eventually(() => sleepers(mark).length === 1);
    process.kill(sleepers(mark)[0].parent, 'SIGKILL');
    expect((await running).text).toContain('was lost');
    await eventually(() => sleepers(mark).length === 0);
  });

  test('200 commands at once each get their own output', async () => {
    const { run } = shell({}, { sandbox });
    const numbers = [...Array(200).keys()];
    const results = await Promise.all(numbers.map((n) => run(`echo ${n}; sleep 0.2; echo e${n} >&2; exit ${n}`)));
    const seen = results.map(({ data }) => [data.stdout, data.stderr, data.exitCode]);
    expect(seen).toEqual(numbers.map((n) => [`${n}\n`, `e${n}\n`, n]));
  });
});

test("a supervisor starts on first use, is one workspace's own, and goes with it", async () => {
  const cwd = folder();
  const one = createWorkspace({ cwd });
  const two = createWorkspace({ cwd });
  expect(await startedBy(() => one.call('ls', {}))).toEqual([]);
  const first = await startedBy(() => Promise.all([one.warm(), one.warm()]));
  const second = await startedBy(() => two.warm());
  expect([first.length, second.length]).toEqual([1, 1]);
  await one.close();
  expect([isAlive(first[0]), isAlive(second[0])]).toEqual([false, true]);
  await two.close();
  expect(isAlive(second[0])).toBe(false);
});

test('a program that never calls close() exits, and its jobs end', async () => {
  const mark = uniqueSleepTime();
  const TMPDIR = folder();
  const source = `await haft.bash.execute({ command: 'sleep ${mark}', run_in_background: true });
    await new Promise((resolve) => process.stdin.on('end', resolve).resume());`;
  const host = startNode(source, { cwd: folder(), env: { ...process.env, TMPDIR } });
  await eventually(() => sleepers(mark).length === 1);
  host.stdin.end();
  expect(await once(host, 'exit')).toEqual([0, null]);
  await eventually(() => sleepers(mark).length === 0 && readdirSync(TMPDIR).length === 0);
});

test('a worker thread that is ended in mid-command leaves nothing behind', async () => {
  const mark = uniqueSleepTime();
  const TMPDIR = folder();
  const worker = `require(${JSON.stringify(repository)}).createWorkspace({ onEvent() {} })
    .call('bash', { command: 'sleep ${mark}' });`;
  const source = `const { Worker } = await import('node:worker_threads');
    const worker = new Worker(${JSON.stringify(worker)}, { eval: true, execArgv: [] });
    process.stdin.on('data', () => worker.terminate());`;
  const host = startNode(source, { cwd: folder(), env: { ...process.env, TMPDIR } });
  try {
    await eventually(() => sleepers(mark).length === 1);
    host.stdin.write('now');
    await eventually(() => sleepers(mark).length === 0 && readdirSync(TMPDIR).length === 0);
    expect(isAlive(host.pid)).toBe(true);
  } finally {
    host.kill();
  }
});

test('a cwd that keeps moving does not pile up supervisors', async () => {
  const { ok } = shell({}, { cwd: (context) => context, sandbox: { tier: 'landlock' } });
  const before = supervisors().length;
  const first = folder();
  await ok('bash', { command: 'sleep 60', run_in_background: true }, { context: first });
  for (let round = 0; round < 70; round++) await ok('bash', { command: 'true' }, { context: folder() });
  await eventually(() => supervisors().length <= before + 64);
  expect((await ok('job', { action: 'output', id: 'job-1' }, { context: first })).data.running).toBe(true);
});

test('commands in a row leak no descriptor, process or memory', () => {
  const source = `
    const { usage } = await import(${JSON.stringify(`${repository}/bench/commands/usage.mjs`)});
    const workspace = haft.createWorkspace();
    const after = async (count) => {
      for (let n = 0; n < count; n++) await workspace.call('bash', { command: 'printf %20000s' });
      return usage();
    };
    console.log(JSON.stringify([await after(500), await after(1500)]));`;
  const [early, late] = runNode(source, { cwd: folder(), env: { ...process.env, NODE_OPTIONS: '--expose-gc' } });
  const { hostDescriptors, supervisorDescriptors, keepers } = early;
  expect(late).toMatchObject({ hostDescriptors, supervisorDescriptors, keepers });
  // Keeping each command's output would add at least 30 MB.
  expect(late.hostBytes - early.hostBytes).toBeLessThan(15e6);
  expect(late.supervisorBytes - early.supervisorBytes).toBeLessThan(100e3);
});

test('a closed workspace holds no descriptor, and is collected though its listener names it', () => {
  const source = `
    const { readdirSync } = await import('node:fs');
    async function use(cwd) {
      const workspace = haft.createWorkspace({ cwd, onEvent: () => workspace.pending() });
      await workspace.call('bash', { command: 'sleep 60', run_in_background: true });
      await workspace.close();
      return workspace;
    }
    const settled = () => new Promise((resolve) => setTimeout(resolve, 100)).then(() => readdirSync('/proc/self/fd').length);
    const held = [await use('a')];
    const before = await settled();
    held.push(await use('b'), await use('c'));
    let after = await settled();
    for (let tries = 0; after > before && tries < 200; tries++) after = await settled();
    const references = held.splice(0).map((workspace) => new WeakRef(workspace));
    await settled();
    gc();
    console.log(JSON.stringify([Math.max(0, after - before), references.filter((reference) => reference.deref()).length < 2]));`;
  const cwd = folder({ 'a/': '', 'b/': '', 'c/': '' });
  expect(runNode(source, { cwd, env: { ...process.env, NODE_OPTIONS: '--expose-gc' } })).toEqual([0, true]);
});
