import { expect, test } from 'bun:test';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { jsonSchema } from 'ai';
import { compactionStep, createAgent, createWorkspace, createWrite } from '../dist/index.mjs';
import { eventually, sleepers, uniqueSleepTime } from './support/commands.ts';
import { output } from './support/program.ts';
import { folder, link, project, repository } from './support/project.ts';
import { responding } from './support/sub-agents.ts';

function agents(agent, files = {}, options = {}) {
  const made = project(files, { agent, ...options });
  const start = async (prompt, more = {}, call?) =>
    (await made.ok('agent', { action: 'start', prompt, ...more }, call)).data.task.id;
  const wait = async (more = {}) => (await made.ok('agent', { action: 'wait', ...more })).data;
  const finish = async (...given) => (await wait({ taskIds: [await start(...given)] })).tasks[0];
  return { ...made, start, wait, finish };
}

const never = () => new Promise(() => {});
/** Makes the calls in turn, and then reports their results. */
const modelThatCalls = (...calls) =>
  responding((_, results) => (results.length < calls.length ? [calls[results.length]] : results.join('\n')));

test('sub-agents run in parallel, and are waited for, listed and read', async () => {
  const gates = { a: Promise.withResolvers(), b: Promise.withResolvers() };
  const { start, wait, ok, fails } = agents({ model: responding((task) => gates[task].promise) });
  const a = await start('a', { description: 'first' });
  const b = await start('b');
  expect(a).toMatch(/^agent_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);
  expect(await wait({ timeoutMs: 10, pollIntervalMs: 5 })).toMatchObject({ timedOut: true });
  gates.b.resolve('B is done');
  expect((await wait({ mode: 'any' })).tasks).toMatchObject([
    { id: a, status: 'running', description: 'first' },
    { id: b, status: 'completed', result: 'B is done', usage: { steps: 1, inputTokens: 3, outputTokens: 2 } },
  ]);
  gates.a.reject(new Error('overloaded'));
  expect((await wait({ mode: 'any' })).tasks).toMatchObject([{ id: a, status: 'failed', error: 'overloaded' }]);
  expect((await ok('agent', { action: 'result', taskId: b })).text).toEndWith('\nB is done');
  expect((await ok('agent', { action: 'status', taskId: a })).text).toContain('overloaded');
  expect((await ok('agent', { action: 'list' })).data.tasks).toHaveLength(2);
  expect(await fails('not-found', 'agent', { action: 'stop', taskId: 'x' })).toContain(a);
  await fails('invalid-input', 'agent', { action: 'start' });
});

test('each kind has its own model, prompt, tools and settings', async () => {
  const reportingModel = (name) =>
    responding((_, __, { prompt, tools, temperature }) =>
      [name, prompt[0].role, tools.map(({ name }) => name), temperature].join(' '),
    );
  const tools = createWorkspace({ cwd: folder() }).tools(['read', 'agent']);
  const explorer = {
    description: 'Looks',
    systemPrompt: 'Look.',
    model: reportingModel('small'),
    tools,
    settings: { temperature: 1 },
  };
  const { finish, fails, workspace } = agents({
    model: reportingModel('big'),
    settings: { temperature: 0 },
    agents: { explorer, coder: {} },
  });
  expect((await finish('x', { agent: 'explorer' })).result).toBe('small system read 1');
  expect((await finish('x', { agent: 'coder' })).result).toBe(
    'big user read,write,edit,multi_edit,ls,glob,grep,bash,job 0',
  );
  expect(await fails('invalid-input', 'agent', { action: 'start', prompt: 'x', agent: 'y' })).toContain('"explorer"');
  expect(workspace.tools(['agent']).agent.description).toContain('- explorer: Looks');
  await project().fails('unavailable', 'agent', { action: 'start', prompt: 'x' });
});

test.each([
  { model: 5 },
  { tools: [] },
  { maxTurns: 0 },
  { agents: { a: { modle: 'x' } } },
  { agents: {}, defaultAgent: 'a' },
])('a wrong option throws: %j', (options) => expect(() => createAgent(options)).toThrow(/`agent\./));

test('a sub-agent cannot start another, even through a wrapper', async () => {
  const inner = createAgent({ model: modelThatCalls(), cwd: folder() });
  const execute = async (input, options) => (await inner.execute(input, options)).text;
  const wrapped = { inputSchema: inner.inputSchema, execute };
  const { finish } = agents({
    model: modelThatCalls(['wrapped', { action: 'start', prompt: 'x' }]),
    tools: { wrapped },
  });
  expect((await finish('x')).result).toContain('cannot start others');
});

test("one agent's read never licenses another's write", async () => {
  const change = { file_path: 'a', old_string: 'one', new_string: 'two' };
  const read = ['read', { file_path: 'a' }];
  const kinds = {
    reader: { model: modelThatCalls(read) },
    blind: { model: modelThatCalls(['edit', change]) },
    both: { model: modelThatCalls(read, ['edit', change]) },
  };
  const { finish, ok, fails, text } = agents({ agents: kinds }, { a: 'one' });
  await finish('x', { agent: 'reader' });
  await fails('not-read', 'edit', change);
  await ok(...read);
  expect((await finish('x', { agent: 'blind' })).result).toContain('edit:not-read');
  await finish('x', { agent: 'both' });
  expect(text('a')).toBe('two');
  await fails('stale', 'edit', { ...change, old_string: 'two', new_string: 'three' });
});

test("a sub-agent shares the gate, the policy and the parent's context", async () => {
  const cwd = folder({ secret: 's' });
  const model = modelThatCalls(['read', { file_path: 'secret' }], ['write', { file_path: 'a', content: '' }]);
  const gate = ({ toolName }) => ({ action: toolName === 'write' ? 'suspend' : 'allow' });
  const { workspace, start, path } = agents(
    { model },
    {},
    { gate, cwd: (context) => context.cwd, denyRead: ['secret'] },
  );
  const call = { context: { cwd } };
  const agentId = await start('x', {}, call);
  await eventually(() => workspace.pending().length === 1);
  expect(workspace.pending()).toMatchObject([{ agentId }]);
  workspace.resolve(workspace.pending()[0].id, { action: 'allow' });
  expect((await workspace.call('agent', { action: 'wait' }, call)).text).toMatch(/read:denied.*Created a/s);
  expect([existsSync(`${cwd}/a`), existsSync(path('a'))]).toEqual([true, false]);
});

test("it passes its parent's gate even with tools from elsewhere, and then their own", async () => {
  const cwd = folder();
  const asked = [];
  const gate =
    (name) =>
    ({ toolName, input }) => {
      asked.push(`${name} ${toolName}`);
      return { action: input.file_path === name ? 'deny' : 'allow' };
    };
  const model = modelThatCalls(...['outer', 'inner', 'fine'].map((file_path) => ['write', { file_path, content: '' }]));
  await agents(
    { model, tools: { write: createWrite({ cwd, gate: gate('inner') }) } },
    {},
    { gate: gate('outer') },
  ).finish('x');
  expect(asked.filter((entry) => entry.endsWith('write')).join()).toBe(
    'outer write,outer write,inner write,outer write,inner write',
  );
  expect(readdirSync(cwd)).toEqual(['fine']);
});

test("compaction in a sub-agent forgets its reads, and not its parent's", async () => {
  const { workspace, ok } = project({ a: 'A long line.\n'.repeat(1000) });
  await ok('read', { file_path: 'a' });
  const prepareStep = compactionStep({
    maxContextTokens: 2000,
    reservedOutputTokens: 0,
    summarize: () => 'Read.',
    workspace,
  });
  const model = modelThatCalls(['read', { file_path: 'a' }], ['write', { file_path: 'a', content: '' }]);
  const agent = createAgent({ workspace, model, settings: { prepareStep } });
  await agent.execute({ action: 'start', prompt: 'x' });
  expect((await agent.execute({ action: 'wait' })).text).toContain('write:not-read');
  expect(workspace.readState().files).toHaveLength(1);
});

test('a call that needs approval is refused, and the sub-agent goes on', async () => {
  const model = modelThatCalls(['write', { file_path: 'a', content: '' }], ['ls', {}]);
  const { finish } = agents({ model }, {}, { needsApproval: ({ readOnly }) => !readOnly });
  expect((await finish('x')).result).toMatch(/needs an approval.*The folder is empty/s);
});

test('a sub-agent that never stops is bounded in steps, time and number', async () => {
  const model = responding((task) => (task === 'loop' ? [['ls', {}]] : never()));
  const { finish, start, fails, ok } = agents(
    { model, maxTurns: 3, maxConcurrent: 2 },
    {},
    { limits: { maxEndedAgents: 1 } },
  );
  expect(await finish('loop')).toMatchObject({ usage: { steps: 3 }, error: expect.stringContaining('after 3 steps') });
  expect((await finish('hang', { timeoutMs: 20 })).status).toBe('timed_out');
  const [taskId] = [await start('hang'), await start('hang')];
  await fails('too-large', 'agent', { action: 'start', prompt: 'hang' });
  expect((await ok('agent', { action: 'list' })).data.tasks).toHaveLength(3);
  expect((await ok('agent', { action: 'stop', taskId })).data.task.status).toBe('stopped');
  await start('hang');
});

test.each(['abort', 'stop', 'close'])('on %s a sub-agent ends, with its command', async (way) => {
  const mark = uniqueSleepTime();
  const controller = new AbortController();
  const model = modelThatCalls(['bash', { command: `sleep ${mark}` }], ['ls', {}]);
  const { start, wait, workspace, ok } = agents({ model });
  const taskId = await start('x', {}, { abortSignal: controller.signal });
  await eventually(() => sleepers(mark).length === 1);
  if (way === 'abort') controller.abort();
  else await (way === 'stop' ? ok('agent', { action: 'stop', taskId }) : workspace.close());
  await eventually(() => sleepers(mark).length === 0);
  if (way !== 'close') expect((await wait()).tasks[0].status).toBe('stopped');
  // Nothing signals that a call was not made, so this leaves time for one that should not happen.
  await Bun.sleep(50);
  expect(model.doGenerateCalls).toHaveLength(1);
});

test.each([
  ['abort', 'model'],
  ['abort', 'tool'],
  ['close', 'model'],
  ['close', 'tool'],
])('on %s during a call of its %s, a sub-agent starts no other', async (way, during) => {
  const controller = new AbortController();
  const calls = [];
  const called = (what) => {
    calls.push(what);
    if (what === during && way === 'abort') controller.abort();
    if (what === during && way === 'close') workspace.close();
    return [['note', {}]];
  };
  const note = { inputSchema: jsonSchema({ type: 'object' }), execute: () => called('tool') };
  const { workspace } = agents({ model: responding(() => called('model')), tools: { note } });
  await workspace.call('agent', { action: 'start', prompt: 'x' }, { abortSignal: controller.signal });
  await eventually(() => calls.length > 0);
  await workspace.close();
  expect(calls).toEqual(during === 'model' ? ['model'] : ['model', 'tool']);
});

test('long results share the room, and each can be read to its end', async () => {
  const whole = '😀 é\n'.repeat(1000).trim();
  const { start, ok } = agents(
    { model: responding(() => whole), maxResultChars: 3999 },
    {},
    { limits: { maxTextBytes: 2000 } },
  );
  const ids = [await start('a'), await start('b')];
  const { text, data } = await ok('agent', { action: 'wait' });
  expect(text.match(/Continue with the result action/g)).toHaveLength(2);
  expect(data.tasks[0]).toMatchObject({ result: whole, truncated: false });
  let read = '';
  for (let offset = 0; offset !== undefined; ) {
    const page = (await ok('agent', { action: 'result', taskId: ids[1], offset })).text;
    read += page.replace(/^.*\n/, '').replace(/\n\[There is more.*$/, '');
    offset = page.match(/`offset` (\d+)/)?.[1];
  }
  expect(read).toBe(whole);
  expect(await agents({ model: responding(() => whole), maxResultChars: 1 }).finish('x')).toMatchObject({
    result: '😀',
    truncated: true,
  });
});

test.each([5, 7, undefined])('it uses whichever `ai` is installed, or says that none is: %p', (version) => {
  const cwd = folder(
    version ? { 'node_modules/ai': link(`${repository}/__test__/node_modules/ai${version}`) } : { 'node_modules/': '' },
  );
  cpSync(`${repository}/dist`, `${cwd}/dist`, { recursive: true, filter: (path) => !/\.d\.m?ts$/.test(path) });
  const source = `import { createAgent } from './dist/index.mjs';
    import { SDKS } from '${repository}/__test__/support/sdk.ts';
    const { model, outputs } = SDKS.find((sdk) => sdk.version === ${version ?? 6}).scripted([[['glob', { pattern: 'dist/index.mjs' }]]]);
    const agent = createAgent({ model });
    await agent.execute({ action: 'start', prompt: 'x' });
    const [task] = (await agent.execute({ action: 'wait' })).data.tasks;
    console.log(task.error ?? outputs()[0].value);`;
  expect(output(process.execPath, ['--no-install', '--eval', source], { cwd })).toMatch(
    version ? /^dist\/index.mjs/ : /'ai'/,
  );
});
