import { expect, onTestFinished, test } from 'bun:test';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { startNode } from './support/program.ts';
import { folder, project, repository } from './support/project.ts';

const FILE = '.haft/tasks.json';
const sample = readFileSync(`${repository}/__test__/samples/tasks.json`, 'utf8');

function tasks(files = {}, options = {}) {
  const made = project(files, options);
  return {
    ...made,
    create: async (subject, more = {}) =>
      (await made.ok('task_create', { subject, description: 'd', ...more })).data.task.id,
    update: async (taskId, more) => (await made.ok('task_update', { taskId, ...more })).data.task,
    get: async (taskId) => (await made.ok('task_get', { taskId })).data.task,
  };
}

test('a task is created, changed and deleted, in a file that JSON.stringify would have written', async () => {
  const { create, update, get, ok, text, fails } = tasks();
  const id = await create('Fix', { metadata: { priority: 'high', count: '10', deep: { list: [1, null] } } });
  const time = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/);
  const changed = { status: 'in_progress', owner: 'me', activeForm: 'Fixing' };
  expect(await update(id, { ...changed, metadata: { priority: null, note: { a: 1 } } })).toEqual({
    ...{ id: expect.stringMatching(/^[0-9a-f]{8}$/), subject: 'Fix', description: 'd', blocks: [], blockedBy: [] },
    ...{
      ...changed,
      metadata: { count: '10', deep: { list: [1, null] }, note: { a: 1 } },
      createdAt: time,
      updatedAt: time,
    },
  });
  expect(JSON.parse(text(FILE))).toEqual([await get(`#${id}`)]);
  expect(text(FILE)).toBe(`${JSON.stringify(JSON.parse(text(FILE)), null, 2)}\n`);
  expect((await ok('task_list', {})).text).toBe(`#${id} [in_progress] Fix (owner: me)`);
  expect(await update(id, { status: 'deleted', owner: '' })).not.toHaveProperty('owner');
  expect((await ok('task_list', {})).data.tasks).toEqual([]);
  await fails('not-found', 'task_get', { taskId: 'nope' });
  await fails('invalid-input', 'task_create', { subject: ' ', description: '' });
});

test('dependencies are kept on both sides; an unknown id or a cycle changes nothing', async () => {
  const { create, update, get, fails, text, ok } = tasks();
  const [a, b, c] = await Promise.all(['a', 'b', 'c'].map((subject) => create(subject)));
  await update(b, { addBlockedBy: [a, a], addBlocks: [c] });
  await update(a, { addBlocks: [b] });
  const sides = async (id) => [(await get(id)).blockedBy, (await get(id)).blocks];
  expect(await Promise.all([a, b, c].map(sides))).toEqual([
    [[], [b]],
    [[a], [c]],
    [[b], []],
  ]);

  const before = text(FILE);
  await fails('not-found', 'task_update', { taskId: a, subject: 'lost', addBlocks: [c, 'nope'] });
  for (const more of [{ addBlockedBy: [c] }, { addBlocks: [a] }, { addBlockedBy: [a] }]) {
    expect(await fails('conflict', 'task_update', { taskId: a, subject: 'lost', ...more })).toContain('cycle');
  }
  expect(text(FILE)).toBe(before);
  await update(a, { status: 'completed' });
  expect((await ok('task_list', {})).text).toEndWith(`#${b} [pending] b\n#${c} [pending] c [blocked by ${b}]`);
  expect((await ok('task_update', { taskId: b, status: 'in_progress' })).text).toEndWith(`#${b} [in_progress] b`);
  expect((await ok('task_update', { taskId: c, subject: 'C' })).text).toEndWith(`C [blocked by ${b}]`);
});

test('task_get shows all of a subject that a row cuts short', async () => {
  const { create, ok } = tasks();
  const subject = `${'long '.repeat(50)}end`;
  expect((await ok('task_get', { taskId: await create(subject) })).text).toContain(subject);
});

test.each([
  ['as committed', sample],
  ['with a BOM and CRLF', `\uFEFF${sample.replaceAll('\n', '\r\n')}`],
  ['as UTF-16', Buffer.from(`\uFEFF${sample}`, 'utf16le')],
])('the sample opens whole %s, and keeps what Haft does not know', async (_, content) => {
  const { ok, get, update, text } = tasks({ [FILE]: content });
  const [{ estimate, ...first }, second, third] = JSON.parse(sample);
  first.metadata = { ...first.metadata, ticket: expect.any(Number), cut: 'half \uFFFD' };
  expect((await ok('task_list', {})).data.tasks).toEqual([first, second]);
  expect(await get(third.id)).toEqual(third);
  const { updatedAt } = await update(first.id, { metadata: { priority: 'low' } });
  expect(text(FILE)).toBe(sample.replace('high', 'low').replace(first.updatedAt, updatedAt));
});

test.each([sample.slice(0, 300), '{}', '[1]', '[{"id":"a"}]', '[["a","b","c","d"]]', '\0\0\0', '['.repeat(100_000)])(
  'a corrupt file is reported and left as it is: %#',
  async (content) => {
    const { fails, text } = tasks({ [FILE]: content });
    await fails('corrupt', 'task_list', {});
    await fails('corrupt', 'task_create', { subject: 'a', description: '' });
    expect(text(FILE)).toBe(content);
  },
);

test('an id that is all digits may come as a number', async () => {
  const { update } = tasks({ [FILE]: sample.replaceAll('0a1b2c3d', '12345678') });
  expect((await update('9f8e7d6c', { addBlockedBy: [12345678] })).blockedBy).toEqual(['12345678']);
  expect((await update(12345678, { owner: 'me' })).owner).toBe('me');
});

test('what cannot be read back is not stored', async () => {
  const { fails, create, ok } = tasks({}, { limits: { maxTasksBytes: 2000 } });
  await create('small');
  const deep = JSON.parse(`${'{"a":'.repeat(120)}1${'}'.repeat(120)}`);
  await fails('too-large', 'task_create', { subject: 'a', description: '', metadata: deep });
  await fails('too-large', 'task_create', { subject: 'a', description: 'x'.repeat(2000) });
  expect((await ok('task_list', {})).data.tasks).toHaveLength(1);
});

test('one tasksFile serves all four tools, and a long list is paged', async () => {
  const tasksFile = `${folder()}/team/list.json`;
  const { create, ok } = tasks({}, { taskCreate: { tasksFile }, limits: { maxTextBytes: 500 } });
  const ids = await Promise.all(Array.from({ length: 30 }, (_, n) => create(`Task\n${n}`)));
  const listed = [];
  for (let offset = 0; offset !== undefined; ) {
    const { text } = await ok('task_list', { offset });
    listed.push(...text.match(/(?<=^#)\w+/gm));
    offset = text.match(/`offset` (\d+)/)?.[1];
  }
  expect([listed, existsSync(tasksFile)]).toEqual([ids, true]);
});

test('eight processes create tasks while some are killed: none that was acknowledged is lost', async () => {
  const cwd = folder();
  const source = (count) => `const taskCreate = haft.createTaskCreate({ limits: { lockTimeout: 100_000 } });
  for (let n = 0; n < ${count}; n++) {
    const result = await taskCreate.execute({ subject: process.pid + ' ' + n, description: '' });
    console.log(result.data?.task.id ?? result.text);
  }`;
  const acknowledged = [];
  const stored = () => JSON.parse(readFileSync(`${cwd}/${FILE}`, 'utf8')).map(({ id }) => id);
  const run = async (_, index) => {
    // One that is to be killed must not finish first, however late its output is read.
    const child = startNode(source(index < 3 ? Infinity : 100), { cwd });
    onTestFinished(() => child.kill('SIGKILL'));
    const closed = once(child, 'close');
    let count = 0;
    for await (const line of createInterface({ input: child.stdout })) {
      acknowledged.push(line);
      if (acknowledged.length % 5 === 0) expect(stored()).toContain(line);
      if (++count === 15 * (index + 1) && index < 3) setTimeout(() => child.kill('SIGKILL'), index * 2);
    }
    return (await closed)[1] ?? count;
  };
  const ends = await Promise.all(Array.from({ length: 8 }, run));
  expect(ends).toEqual([...Array(3).fill('SIGKILL'), ...Array(5).fill(100)]);
  expect(stored()).toEqual(expect.arrayContaining(acknowledged));
  expect(stored().length - acknowledged.length).toBeLessThanOrEqual(3);
});
