// With a `cwd` function, each folder may be another user's, and has all of the workspace's state to itself.

import { describe, expect, onTestFinished, test } from 'bun:test';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { compactionStep, createAgent, createWorkspace, memoryFileSystem } from '../dist/index.mjs';
import { eventually, listen, supervisors } from './support/commands.ts';
import { failed, folder, project, succeeded } from './support/project.ts';
import { responding } from './support/sub-agents.ts';

/** One workspace, and the call options of two users. */
function twoUsers(options = {}, files = {}) {
  const base = project({}, { cwd: (context) => context.folder, ...options });
  const [ann, bob] = [folder(files), folder(files)].map((path) => ({ context: { folder: path } }));
  return { ...base, ann, bob };
}

const textOf = (user, name) => readFileSync(join(user.context.folder, name), 'utf8');
const SLEEPER = { command: 'sleep 60', run_in_background: true };
const edit = { file_path: 'f', old_string: 'old', new_string: 'new' };

describe('jobs', () => {
  test("one folder cannot list, read or stop another's", async () => {
    const { ok, fails, ann, bob } = twoUsers();
    const { jobId: id } = (await ok('bash', SLEEPER, ann)).data;
    expect((await ok('job', { action: 'list' }, bob)).data.jobs).toEqual([]);
    for (const action of ['output', 'stop']) await fails('not-found', 'job', { action, id }, bob);
    expect((await ok('job', { action: 'output', id }, ann)).data.running).toBe(true);
  });

  test('each folder has its own ids and its own limit, and events name the folder', async () => {
    const events = [];
    const { ok, fails, ann, bob } = twoUsers({ limits: { maxJobs: 1 }, onEvent: (event) => events.push(event) });
    for (const user of [ann, bob]) expect((await ok('bash', SLEEPER, user)).data.jobId).toBe('job-1');
    await fails('too-large', 'bash', SLEEPER, ann);
    await ok('job', { action: 'stop', id: 'job-1' }, bob);
    await eventually(() => events.some(({ type }) => type === 'job-exit'));
    expect(events.filter(({ type }) => type === 'job-exit')).toMatchObject([
      { jobId: 'job-1', cwd: bob.context.folder },
    ]);
  });

  test("they are apart with the program's own runner too", async () => {
    const runner = { id: 'nothing', run: async () => ({ exitCode: 0 }) };
    const { ok, ann, bob } = twoUsers({ runner });
    await ok('bash', SLEEPER, ann);
    const count = async (user) => (await ok('job', { action: 'list' }, user)).data.jobs.length;
    expect([await count(ann), await count(bob)]).toEqual([1, 0]);
  });

  test('two spellings of one folder are one folder', async () => {
    const { ok, ann } = twoUsers();
    const link = join(folder(), 'link');
    symlinkSync(ann.context.folder, link);
    await ok('bash', SLEEPER, ann);
    expect((await ok('job', { action: 'list' }, { context: { folder: `${link}/` } })).data.jobs).toHaveLength(1);
  });
});

describe('checkpoints', () => {
  test("changes and restore cover only the context's folder", async () => {
    const { workspace, ok, ann, bob } = twoUsers();
    const [mark] = [await workspace.checkpoint(ann), await workspace.checkpoint(bob)];
    for (const user of [ann, bob]) await ok('write', { file_path: 'new', content: 'text' }, user);
    expect((await workspace.changes(mark, ann)).files).toMatchObject([{ path: 'new' }]);
    await expect(workspace.restore(mark, bob)).rejects.toMatchObject({ code: 'invalid-input' });
    await workspace.restore(mark, ann);
    expect([ann, bob].map(({ context }) => existsSync(join(context.folder, 'new')))).toEqual([false, true]);
  });

  test('with no context they fail, and say so', async () => {
    const { workspace } = twoUsers();
    await expect(workspace.checkpoint()).rejects.toThrow('no `context` was given');
  });

  test("a busy folder does not use up another's journal, and all journals together are bounded", async () => {
    const { workspace, ok } = project(
      {},
      { fs: memoryFileSystem(), cwd: (context) => context, limits: { maxJournalBytes: 100_000 } },
    );
    const change = async (context, bytes) => {
      await ok('write', { file_path: `${context}/first`, content: '' }, { context: '/' });
      const mark = await workspace.checkpoint({ context });
      await ok('write', { file_path: 'f', content: 'x'.repeat(bytes) }, { context });
      return () => workspace.changes(mark, { context });
    };
    const quiet = await change('/quiet', 10);
    const busy = [];
    for (let user = 0; user < 10; user++) busy.push(await change(`/${user}`, 90_000));
    expect((await quiet()).files).toHaveLength(1);
    const outcomes = await Promise.allSettled(busy.map((changes) => changes()));
    expect(outcomes.map(({ reason }) => reason?.code ?? 'kept').sort()).toEqual([
      ...Array(4).fill('kept'),
      ...Array(6).fill('too-large'),
    ]);
  });
});

describe('reads', () => {
  test("one folder's read of a shared file does not let another change it", async () => {
    const shared = folder({ f: 'old' });
    const { ok, fails, ann, bob } = twoUsers({ allowRead: [shared], allowWrite: [shared] });
    const file_path = join(shared, 'f');
    await ok('read', { file_path }, ann);
    await fails('not-read', 'write', { file_path, content: 'new' }, bob);
    await ok('write', { file_path, content: 'new' }, ann);
  });

  test('`readState` and `forgetReads` take the context', async () => {
    const { workspace, ok, fails, ann, bob } = twoUsers({}, { f: 'old' });
    for (const user of [ann, bob]) await ok('read', { file_path: 'f' }, user);
    const readState = workspace.readState(ann);
    expect(readState.files.map(({ path }) => path)).toEqual([join(ann.context.folder, 'f')]);
    expect(() => workspace.readState()).toThrow('`context`');

    workspace.forgetReads(ann);
    await fails('not-read', 'edit', edit, ann);
    await ok('edit', edit, bob);

    const next = project({}, { cwd: (context) => context.folder, readState });
    expect(next.workspace.readState(bob).files).toEqual([]);
    await next.ok('edit', edit, ann);
    expect(textOf(ann, 'f')).toBe('new');
  });

  test('with no context, `forgetReads` forgets in every folder', async () => {
    const { workspace, ok, fails, ann, bob } = twoUsers({}, { f: 'old' });
    for (const user of [ann, bob]) await ok('read', { file_path: 'f' }, user);
    workspace.forgetReads();
    for (const user of [ann, bob]) await fails('not-read', 'edit', edit, user);
  });
});

test("one folder cannot list, read or stop another's sub-agents, and has its own limit", async () => {
  const { workspace, ann, bob } = twoUsers();
  const model = responding((task) => (task === 'Hang.' ? new Promise(() => {}) : 'the answer'));
  const agent = createAgent({ workspace, model, maxConcurrent: 1 });
  const { id: taskId } = succeeded(await agent.execute({ action: 'start', prompt: 'Hang.' }, ann)).data.task;
  expect(succeeded(await agent.execute({ action: 'list' }, bob)).data.tasks).toEqual([]);
  for (const action of ['result', 'stop']) failed(await agent.execute({ action, taskId }, bob), 'not-found');
  succeeded(await agent.execute({ action: 'start', prompt: 'Answer.' }, bob));
  expect(succeeded(await agent.execute({ action: 'wait' }, bob)).data.tasks).toMatchObject([{ result: 'the answer' }]);
  expect(succeeded(await agent.execute({ action: 'list' }, ann)).data.tasks).toMatchObject([{ status: 'running' }]);
});

test('one folder does not read on in a page that another has fetched', async () => {
  let requests = 0;
  const port = await listen(createServer((_, response) => response.end(`. visit ${++requests}`)));
  const { ok, ann, bob } = twoUsers({ network: { allowPrivateNetwork: true } });
  const url = `http://127.0.0.1:${port}/`;
  await ok('web_fetch', { url }, ann);
  expect((await ok('web_fetch', { url, offset: 1 }, bob)).text).toContain('visit 2');
  expect((await ok('web_fetch', { url, offset: 1 }, ann)).text).toContain('visit 1');
});

test('each folder has its own part of a named temporary folder, and finds it again', async () => {
  const options = { sandbox: { tmpDir: folder() } };
  const { ok, fails, ann, bob } = twoUsers(options);
  const file_path = (await ok('bash', { command: 'echo private > $TMPDIR/note; echo $TMPDIR/note' }, ann)).text;
  expect(file_path).toStartWith(options.sandbox.tmpDir);
  expect((await ok('bash', { command: `ls -A $TMPDIR; cat ${file_path}` }, bob)).data.stdout).toBe('');
  await fails('denied', 'read', { file_path }, bob);
  await twoUsers(options).ok('read', { file_path }, ann);
});

test("memory and tasks are each folder's own", async () => {
  const { ok, ann, bob } = twoUsers();
  await ok('memory', { action: 'write', key: 'plan', content: 'private' }, ann);
  await ok('task_create', { subject: 'private', description: 'private' }, ann);
  const seen = async (user) =>
    (await ok('memory', { action: 'list' }, user)).text + (await ok('task_list', {}, user)).text;
  expect(await seen(ann)).toMatch(/plan.*private/s);
  expect(await seen(bob)).not.toMatch(/plan|private/);
});

test("`pending` with a context gives only that folder's calls", async () => {
  const { workspace, ann, bob } = twoUsers({ gate: () => ({ action: 'suspend' }) });
  for (const user of [ann, bob]) void workspace.call('ls', {}, user);
  await eventually(() => workspace.pending().length === 2);
  expect(workspace.pending(bob).map(({ context }) => context)).toEqual([bob.context]);
});

describe('as folders come and go', () => {
  test('those that were used longest ago are forgotten', async () => {
    const workspace = createWorkspace({ fs: memoryFileSystem(), cwd: (context) => context });
    onTestFinished(() => workspace.close());
    const old = { context: '/old' };
    const busy = { context: '/busy' };
    const oldMark = await workspace.checkpoint(old);
    const busyMark = await workspace.checkpoint(busy);
    for (let user = 0; user < 1100; user++) {
      await workspace.checkpoint({ context: `/${user}` });
      if (user % 500 === 0) await workspace.checkpoint(busy);
    }
    expect((await workspace.changes(busyMark, busy)).files).toEqual([]);
    await expect(workspace.changes(oldMark, old)).rejects.toThrow('no checkpoint');
  });

  test('a running command keeps its sandbox, and ended jobs do not', async () => {
    const before = supervisors().length;
    const { ok, ann, bob } = twoUsers({ sandbox: { tier: 'landlock' } });
    const command = 'echo kept > $TMPDIR/f; touch begun; until [ -e go ]; do sleep 0.05; done; cat $TMPDIR/f';
    const running = ok('bash', { command }, ann);
    await eventually(() => existsSync(join(ann.context.folder, 'begun')));
    const job = { command: 'true', run_in_background: true };
    for (const user of [bob, ...Array.from({ length: 70 }, () => ({ context: { folder: folder() } }))]) {
      await ok('job', { action: 'wait', id: (await ok('bash', job, user)).data.jobId }, user);
    }
    await eventually(() => supervisors().length <= before + 64);
    await ok('write', { file_path: 'go', content: '' }, ann);
    expect((await running).text).toBe('kept');
    expect((await ok('bash', job, ann)).data.jobId).toBe('job-1');
    expect((await ok('bash', job, bob)).data.jobId).toBe('job-2');
    expect((await ok('job', { action: 'list' }, bob)).data.jobs).toHaveLength(1);
  });
});

test.each([
  [6, (context) => ({ experimental_context: context })],
  [7, (context) => ({ toolsContext: { edit: context, other: null } })],
])("compaction under AI SDK %d forgets only the reads of its step's folder", async (_, stepOf) => {
  const { workspace, ok, fails, ann, bob } = twoUsers({}, { f: 'old' });
  for (const user of [ann, bob]) await ok('read', { file_path: 'f' }, user);
  const prepareStep = compactionStep({ workspace, maxContextTokens: 50_000, summarize: async () => 'A summary.' });
  const turn = (_, n) => ({ role: n % 2 ? 'assistant' : 'user', content: 'word '.repeat(2000) });
  await prepareStep({ messages: Array.from({ length: 41 }, turn), ...stepOf(ann.context) });
  await fails('not-read', 'edit', edit, ann);
  await ok('edit', edit, bob);
});
