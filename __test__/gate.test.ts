import { describe, expect, test } from 'bun:test';
import { existsSync } from 'node:fs';
import { createWrite } from '../dist/index.mjs';
import { eventually } from './support/commands.ts';
import { runNode } from './support/program.ts';
import { failed, folder, project, succeeded } from './support/project.ts';
import { seeded } from './support/random.ts';
import { SDKS } from './support/sdk.ts';

const ALLOW = { action: 'allow' };
const askForChanges = ({ readOnly }) => (readOnly ? ALLOW : { action: 'suspend', reason: 'a change' });
const write = (file_path, content = 'new\n') => ({ file_path, content });
const edit = (old_string, new_string) => ({ file_path: 'a', old_string, new_string });

async function suspended(workspace, count = 1) {
  await eventually(() => workspace.pending().length === count);
  return workspace.pending();
}

test('the gate is told of the repaired call, for every tool', async () => {
  const intents = [];
  const gate = (intent) => {
    intents.push(intent);
    return { action: 'deny', reason: 'Not today.' };
  };
  const { fails, tree } = project({ a: 'one\n' }, { gate });
  expect(await fails('denied', 'read', { file_path: 'a', limit: '5', offset: null }, { context: 7 })).toBe(
    'Error [read:denied]: The call was not allowed: Not today. Do not repeat it; try another way, or ask the user.',
  );
  expect(intents[0]).toMatchObject({ toolName: 'read', tool: 'read', readOnly: true, context: 7 });
  expect(intents[0].input).toEqual({ file_path: 'a', limit: 5 });
  await fails('denied', 'bash', { command: 'touch b && ls' });
  expect(intents[1]).toMatchObject({ readOnly: false, commands: ['touch b', 'ls'] });
  await fails('denied', 'memory', { action: 'write', key: 'k', content: '' });
  await fails('denied', 'task_create', { subject: 's', description: '' });
  await fails('denied', 'sleep', { durationMs: 1 });
  expect(new Set(intents.map(({ id }) => id)).size).toBe(5);
  await fails('invalid-input', 'read', { path: 'a' });
  expect(intents).toHaveLength(5);
  expect(tree()).toEqual({ a: '644 one\n' });
});

test.each([
  [() => Promise.reject(new Error('policy server is down')), 'gate failed'],
  [() => JSON.parse('{'), 'gate failed'],
  [() => undefined, 'no decision'],
  [() => true, 'no decision'],
  [() => ({ action: 'Allow' }), 'no decision'],
  [() => ({ action: 'rewrite' }), 'no decision'],
])('a gate that fails or does not decide denies: %#', async (gate, words) => {
  const { fails, tree } = project({}, { gate });
  expect(await fails('denied', 'write', write('a'))).toContain(words);
  expect(tree()).toEqual({});
});

test('a rewritten input is validated and confined like any other', async () => {
  let input: object = write('../outside');
  const { ok, fails, tree } = project({}, { gate: () => ({ action: 'rewrite', input }) });
  await fails('denied', 'write', write('a'));
  input = { file_path: 'b' };
  await fails('invalid-input', 'write', write('a'));
  input = write('b', 'x'.repeat(20_000));
  await ok('write', write('a'));
  expect(Object.keys(tree())).toEqual(['b']);
});

test('what runs is what the gate saw, whoever changes the objects afterwards', async () => {
  const { workspace, tree } = project({}, { gate: ({ input }) => Object.assign(input, write('gate')) && ALLOW });
  const input = write('a');
  const run = workspace.call('write', input);
  input.file_path = 'caller';
  succeeded(await run);
  expect(Object.keys(tree())).toEqual(['a']);
});

test('calls that arrive together keep their order under a slow gate, which may itself call tools', async () => {
  const { below } = seeded(1);
  const gate = async ({ readOnly }) => {
    if (readOnly) return ALLOW;
    await Bun.sleep(below(20));
    succeeded(await workspace.call('ls', {}));
    return ALLOW;
  };
  const { workspace, text } = project({ a: '0\n' }, { gate, readBeforeWrite: false });
  const start = await workspace.checkpoint();
  const runs = Array.from({ length: 20 }, (_, n) => workspace.call('edit', edit(`${n}\n`, `${n + 1}\n`)));
  const read = workspace.call('read', { file_path: 'a' });
  const changes = workspace.changes(start);
  (await Promise.all(runs)).forEach(succeeded);
  expect([text('a'), (await read).text]).toEqual(['20\n', '1\t20']);
  expect((await changes).diff).toContain('+20');
});

test("so do the calls of one step, though they are streamed after the gate's first answer began", async () => {
  const asked = [Promise.withResolvers(), Promise.withResolvers()];
  const gate = async ({ input }) => {
    asked[input.old_string].resolve();
    // The first call is allowed one turn of the event loop after the second.
    if (input.old_string === '0') await asked[1].promise.then(() => new Promise(setImmediate));
    return ALLOW;
  };
  const { workspace, text } = project({ a: '0' }, { gate, readBeforeWrite: false });
  const step = { toolCallId: 'c', messages: [] };
  const first = workspace.tools().edit.execute(edit('0', '1'), step);
  await asked[0].promise;
  await Promise.all([first, workspace.tools().edit.execute(edit('1', '2'), step)]);
  expect(text('a')).toBe('2');
});

describe('a suspended call', () => {
  test('waits for its decision and holds nothing else up', async () => {
    const events = [];
    const { workspace, ok, tree } = project({}, { gate: askForChanges, onEvent: (event) => events.push(event) });
    const runs = ['a', 'b', 'c'].map((name) => workspace.call('write', write(name)));
    const [a, b, c] = await suspended(workspace, 3);
    expect(a).toMatchObject({ toolName: 'write', input: write('a'), reason: 'a change' });
    expect((await a.preview()).data.diff).toContain('+new');
    expect((await ok('ls', {})).data.entries).toEqual([]);

    expect(() => workspace.resolve(a.id, { action: 'suspend' })).toThrow(TypeError);
    expect(workspace.resolve(c.id, { action: 'rewrite', input: write('d') })).toBe(true);
    workspace.resolve(b.id, { action: 'deny', reason: 'no' });
    workspace.resolve(a.id, ALLOW);
    expect(workspace.resolve(a.id, ALLOW)).toBe(false);
    expect((await Promise.all(runs)).map(({ code }) => code)).toEqual([undefined, 'denied', undefined]);
    expect([Object.keys(tree()), workspace.pending()]).toEqual([['a', 'd'], []]);
    expect(events.filter(({ id }) => id === b.id)).toMatchObject([
      { type: 'intent', input: write('b') },
      { type: 'suspended', reason: 'a change' },
      { type: 'settled', action: 'deny', status: 'error', code: 'denied' },
    ]);
  });

  test('ends on abort and on close, as does one whose gate never answers', async () => {
    const gate = (intent) => (intent.input.file_path === 'never' ? new Promise(() => {}) : askForChanges(intent));
    const { workspace, tree } = project({}, { gate });
    const controller = new AbortController();
    const aborted = ['a', 'never'].map((name) =>
      workspace.call('write', write(name), { abortSignal: controller.signal }),
    );
    const [{ id }] = await suspended(workspace);
    controller.abort();
    for (const run of aborted) failed(await run, 'aborted');
    expect(workspace.resolve(id, ALLOW)).toBe(false);

    const closed = ['a', 'never'].map((name) => workspace.call('write', write(name)));
    await suspended(workspace);
    await workspace.close();
    for (const run of closed) failed(await run, 'aborted');
    failed(await workspace.call('write', write('a')), 'unavailable');
    expect([tree(), workspace.pending()]).toEqual([{}, []]);
  });

  test.each([
    ['changed', { a: 'one\ntwo\n' }, { a: 'one\nTWO\n' }, 'edit', edit('one', '1')],
    ['appeared', {}, { a: 'theirs\n' }, 'write', write('a')],
    ['came to match, so that no diff was ever shown', { a: 'zero\n' }, { a: 'one\n' }, 'edit', edit('one', '1')],
  ])('is refused if its file %s after the preview', async (_, before, after, tool, input) => {
    const { workspace, put, text } = project(before, { gate: askForChanges, readBeforeWrite: false });
    const run = workspace.call(tool, input);
    const [call] = await suspended(workspace);
    expect(await call.preview()).not.toHaveProperty('basis');
    put(after);
    workspace.resolve(call.id, ALLOW);
    expect(failed(await run, 'stale')).toContain('since the preview');
    expect(text('a')).toBe(after.a);
  });

  test('is held to its latest preview', async () => {
    const { workspace, put, text } = project({ a: 'one\n' }, { gate: askForChanges, readBeforeWrite: false });
    const run = workspace.call('edit', edit('one', '1'));
    const [call] = await suspended(workspace);
    await call.preview();
    put({ a: 'one\ntwo\n' });
    await call.preview();
    workspace.resolve(call.id, ALLOW);
    succeeded(await run);
    expect(text('a')).toBe('1\ntwo\n');
  });

  test('still streams once it is allowed', async () => {
    const onEvent = ({ type, id }) => type === 'suspended' && workspace.resolve(id, ALLOW);
    const { workspace, put } = project({}, { gate: askForChanges, onEvent });
    const updates = [];
    for await (const update of workspace.call('bash', {
      command: 'echo early; until [ -e seen ]; do sleep 0.01; done',
    })) {
      updates.push(update);
      put({ seen: '' });
    }
    expect([updates[0].status, updates.at(-1).status]).toEqual(['running', 'ok']);
  });

  test('does not keep the process alive', () => {
    const source = `haft.createWorkspace({ gate: () => ({ action: 'suspend' }), onEvent: ({ type }) => type === 'suspended' && console.log(1) }).call('ls', {});`;
    expect(runNode(source, { cwd: folder() })).toBe(1);
  });

  test('is refused where nobody could resolve it', async () => {
    const result = await createWrite({ cwd: folder(), gate: askForChanges }).execute(write('a'));
    expect(failed(result, 'denied')).toContain('no workspace');
  });
});

test("the program's own previews, undo and capabilities pass no gate", async () => {
  const { workspace } = project({}, { gate: () => ({ action: 'deny' }) });
  succeeded(await workspace.preview('write', write('a')));
  expect((await workspace.changes(await workspace.checkpoint())).files).toEqual([]);
  expect(await workspace.capabilities()).toHaveProperty('tier');
});

test.each(SDKS.slice(1))(
  'a call that could not be judged does not run unapproved under AI SDK $version',
  async (sdk) => {
    const root = folder();
    let asked = 0;
    const cwd = () => (asked++ === 0 ? JSON.parse('{') : root);
    const { model, outputs } = sdk.scripted([[['write', write('a')]]]);
    const tools = { write: createWrite({ cwd, needsApproval: () => true }) };
    await sdk.ai.generateText({ model, tools, stopWhen: sdk.ai.stepCountIs(3), prompt: 'Go.' });
    expect([existsSync(`${root}/a`), outputs()[0].value]).toEqual([
      false,
      expect.stringContaining('could not be judged'),
    ]);
  },
);

describe.each(SDKS)('needsApproval under AI SDK $version', ({ version, ai, scripted }) => {
  test.each([true, ({ readOnly }) => !readOnly])('stops a change until it is approved: %#', async (needsApproval) => {
    const { workspace, path } = project({}, { needsApproval });
    const { model, outputs } = scripted([[['write', write('a')]]]);
    const settings = { model, tools: workspace.tools(), stopWhen: ai.stepCountIs(3) };
    const messages = [{ role: 'user', content: 'Go.' }];
    const first = await ai.generateText({ ...settings, messages });
    expect(existsSync(path('a'))).toBe(false);
    if (version === 5) return expect(outputs()[0].value).toMatch(/write:denied.*AI SDK 5/);

    const { approvalId } = first.content.find(({ type }) => type === 'tool-approval-request');
    const answer = { role: 'tool', content: [{ type: 'tool-approval-response', approvalId, approved: true }] };
    await ai.generateText({ ...settings, messages: [...messages, ...first.response.messages, answer] });
    expect(existsSync(path('a'))).toBe(true);
  });

  test('asks its function once, and lets the other calls run', async () => {
    const asked = [];
    const { workspace } = project(
      {},
      {
        needsApproval: ({ commands }) => {
          asked.push(commands);
          return false;
        },
      },
    );
    const { model, outputs } = scripted([[['bash', { command: 'echo hi' }]]]);
    await ai.generateText({ model, tools: workspace.tools(), stopWhen: ai.stepCountIs(3), prompt: 'Go.' });
    expect([asked, outputs()[0].value]).toEqual([[['echo hi']], 'hi']);
  });
});
