import { describe, expect, test } from 'bun:test';
import { createBash, createJob } from '../dist/index.mjs';
import { eventually, SANDBOX_MODES, shell, sleepers, uniqueSleepTime } from './support/commands.ts';
import { runNode } from './support/program.ts';
import { failed, folder, succeeded } from './support/project.ts';

describe.each(Object.entries(SANDBOX_MODES))('%s', (_, sandbox) => {
  test('a child that keeps the pipe does not hold the call, and lives on as a job', async () => {
    const { run, job, put } = shell({}, { sandbox });
    const mark = uniqueSleepTime();
    const child = `(until test -e go; do sleep 0.01; done; echo later; exec sleep ${mark})`;
    const { text, data } = await run(`${child} & echo started`);
    expect(data).toMatchObject({ exitCode: 0, stdout: 'started\n', jobId: 'job-1' });
    expect(text).toContain('as job-1. Use `job` to read its output or stop it');
    put({ go: '' });
    expect((await job('wait', 'job-1', { until: 'later' })).data).toMatchObject({ running: true, output: 'later\n' });
    await eventually(() => sleepers(mark).length === 1);
    expect((await job('stop', 'job-1')).data.running).toBe(false);
    expect(sleepers(mark)).toEqual([]);
  });

  test('a job takes input, and each look gives only what is new', async () => {
    const { start, job, fails } = shell({}, { sandbox });
    const id = await start('while read -r line; do echo "got $line"; done; exit 4');
    await job('input', id, { text: 'one\n' });
    const first = await job('wait', id, { until: '^got \\w+$' });
    expect(first.data).toMatchObject({ running: true, exitCode: null, matched: true, output: 'got one\n' });
    expect((await job('output', id)).data.output).toBe('');
    await job('input', id, { text: 'two\n\u0004' });
    const last = await job('wait', id);
    expect(last.data).toMatchObject({ running: false, exitCode: 4, output: 'got two\n' });
    expect(last.text).toBe('got two\n\n[job-1 exited with code 4.]');
    await fails('conflict', 'job', { action: 'input', id, text: 'three\n' });
  });

  test('a terminal drives a REPL and a password prompt', async () => {
    const { run, job } = shell({}, { sandbox });
    const real = await run('test -t 0 && test -t 2 && stty size > /dev/stderr', { tty: true });
    expect(real.data).toMatchObject({ exitCode: 0, stdout: '40 120\n' });

    const repl = await run('node -i', { tty: true });
    expect(repl.data).toMatchObject({ exitCode: null, jobId: 'job-1' });
    expect((await job('input', 'job-1', { text: '6 * 7\n', until: '^42$' })).data.matched).toBe(true);
    await job('input', 'job-1', { text: '\u0004' });
    expect((await job('wait', 'job-1')).data.exitCode).toBe(0);

    const script = 'read -rs -p "Password: " word </dev/tty; echo "got $word"; while :; do :; done';
    expect((await run(script, { tty: true })).data.stdout).toBe('Password: ');
    expect((await job('input', 'job-2', { text: 'secret\n', until: 'got .*\\n' })).data.output).toBe('got secret\n');
    await job('input', 'job-2', { text: '\u0003' });
    expect((await job('wait', 'job-2')).data).toMatchObject({ running: false, signal: 'SIGINT' });
  });
});

test('a wait that runs out or is aborted leaves the job running and its output unread', async () => {
  const { start, job, fails } = shell();
  const id = await start('echo hello; sleep 60');
  await fails('aborted', 'job', { action: 'wait', id }, { abortSignal: AbortSignal.timeout(100) });
  expect((await job('wait', id, { until: 'hello' })).data.output).toBe('hello\n');
  const { text, data } = await job('wait', id, { until: 'hello', timeout: 50 });
  expect(data).toMatchObject({ running: true, matched: false });
  expect(text).toContain('still running');
});

test('a background job has a timeout only if it is given one', async () => {
  const { start, job } = shell({}, { limits: { commandTimeout: 50 } });
  const endless = await start('sleep 60');
  const timed = await start('sleep 60', { timeout: 200 });
  expect((await job('wait', timed, { timeout: 20_000 })).text).toContain('timed out after 200 ms');
  expect((await job('output', endless)).data.running).toBe(true);
});

test('jobs are bounded in number, running and remembered', async () => {
  const { start, job, run, fails, workspace, tree } = shell({}, { limits: { maxJobs: 2 } });
  const input = { command: 'touch $RANDOM$RANDOM; sleep 60', run_in_background: true };
  const results = await Promise.all([1, 2, 3, 4].map(() => workspace.call('bash', input)));
  expect(results.map(({ code }) => code ?? 'ok').sort()).toEqual(['ok', 'ok', 'too-large', 'too-large']);
  await eventually(() => Object.keys(tree()).length === 2);

  const mark = uniqueSleepTime();
  expect((await run(`sleep ${mark} &`)).text).toContain('What still ran was stopped. The limit of 2 running jobs');
  expect(sleepers(mark)).toEqual([]);

  await job('stop', 'job-1');
  for (let round = 0; round < 5; round++) await job('wait', await start('true'));
  const { text, data } = await job('list');
  expect(data.jobs.map(({ id }) => id)).toEqual(['job-2', 'job-5', 'job-6', 'job-7']);
  expect(text).toStartWith('job-7 exited with code 0: true\n');
  expect(await fails('not-found', 'job', { action: 'output', id: 'job-1' })).toContain('job-7');
});

test('a flood is bounded, and a pattern in its middle is still seen', async () => {
  const { start, job } = shell();
  const id = await start('read -r; seq 200000; sleep 60');
  const { text, data } = await job('input', id, { text: '\n', until: '^100000$' });
  expect(data.matched).toBe(true);
  expect(text.split('\n').length).toBeLessThanOrEqual(2000);
  expect(await Bun.file(data.outputFile).text()).toContain('\n100000\n');
});

test('input that a job does not read is bounded, and never blocks the call', async () => {
  const { start, job, fails } = shell();
  const id = await start('sleep 60');
  const text = 'x'.repeat(10_000_000);
  expect((await job('input', id, { text })).text).toContain('no line feed');
  await fails('too-large', 'job', { action: 'input', id, text });
  expect((await job('stop', id)).data.signal).toBe('SIGTERM');
});

test('wrong input names the next step', async () => {
  const { start, run, fails } = shell();
  expect(await fails('not-found', 'job', { action: 'stop', id: 'job-1' })).toContain('run_in_background');
  const id = await start('sleep 60');
  expect(await fails('invalid-input', 'job', { action: 'stop' })).toContain('`id`');
  expect(await fails('invalid-input', 'job', { action: 'input', id })).toContain('`text`');
  expect(await fails('invalid-input', 'job', { action: 'wait', id, until: '(' })).toContain('backslash');
  const left = (await run('sleep 60 &')).data.jobId;
  expect(await fails('conflict', 'job', { action: 'input', id: left, text: 'x' })).toContain('closed');
});

test('events carry all output and then the exit, and take nothing from the model', async () => {
  const events = [];
  const { start, job, run } = shell({}, { onEvent: (event) => event.type.startsWith('job-') && events.push(event) });
  await run('echo not a job');
  const jobId = await start('echo one; read -r; echo two >&2; exit 5');
  await eventually(() => events.length === 1);
  expect((await job('input', jobId, { text: '\n', timeout: 20_000 })).data.output).toBe('one\ntwo\n');
  await eventually(() => events.length === 3);
  expect(events).toEqual([
    { type: 'job-output', jobId, text: 'one\n' },
    { type: 'job-output', jobId, text: 'two\n' },
    { type: 'job-exit', jobId, exitCode: 5, signal: null },
  ]);
});

test('a listener that throws is a warning, and does not keep the program alive', () => {
  const source = `
    const warned = new Promise((resolve) => process.on('warning', resolve));
    const workspace = haft.createWorkspace({ onEvent: () => { throw new Error('broken'); } });
    await workspace.call('bash', { command: 'echo hi; sleep 60', run_in_background: true });
    await workspace.call('job', { action: 'wait', id: 'job-1', until: 'hi' });
    const timer = setTimeout(() => {}, 20_000);
    console.log(JSON.stringify((await warned).message));
    clearTimeout(timer);`;
  expect(runNode(source, { cwd: folder() })).toBe('@haft/tools: `onEvent` threw: broken');
});

test('standalone tools with the same folder and policy see the same jobs, and workspaces their own', async () => {
  const { root: cwd, job } = shell();
  const id = succeeded(await createBash({ cwd }).execute({ command: 'sleep 60', run_in_background: true })).data.jobId;
  // The `bash` tool can be collected only after this turn of the event loop.
  await new Promise(setImmediate);
  Bun.gc(true);
  expect((await job('list')).data.jobs).toEqual([]);
  failed(await createJob({ cwd, allowWrite: [] }).execute({ action: 'stop', id }), 'not-found');
  expect(succeeded(await createJob({ cwd }).execute({ action: 'stop', id })).data.signal).toBe('SIGTERM');
});
