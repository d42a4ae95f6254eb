// A workspace on another machine: here, in another process, or behind a real sshd on loopback.

import { afterAll, beforeAll, describe, expect, test } from 'bun:test';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createGlob } from '../dist/agentool/index.mjs';
import { connectWorkspace, createEdit, createRead } from '../dist/index.mjs';
import { agentDevLabTools, dexTools } from '../dist/presets/index.mjs';
import { chooseModel } from '../examples/demo/model.mts';
import { startSshd } from '../scripts/sshd.mjs';
import { eventually, sleepers, uniqueSleepTime } from './support/commands.ts';
import { runExample } from './support/example.ts';
import { demoProject, HAFT, haft, remote, serversOf } from './support/haft.ts';
import { output, runNode } from './support/program.ts';
import { failed, folder, link, project, repository, tree } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

const { generateText, stepCountIs } = createRequire(`${repository}/`)('ai');
const { version } = JSON.parse(readFileSync(`${repository}/package.json`, 'utf8'));
const failure = (options) => connectWorkspace(options).then(() => 'It connected', String);
const plain = (definitions) => JSON.parse(JSON.stringify(definitions));

test('definitions and results are those of a local workspace, under signatures too', async () => {
  const files = { 'a.txt': 'one\ttwo\r\n'.repeat(30), 'b/c.bin': Buffer.from([0, 1, 2]), secret: 'x' };
  const looks = {
    read: { signature: { name: 'view', names: { file_path: 'path' }, range: 'lines' } },
    grep: { description: 'Mine.' },
    glob: false,
  };
  const local = project(files, { ...looks, network: true, denyRead: ['secret'], limits: { readLines: 5 } });
  const far = await remote(files, {
    ...looks,
    flags: ['--network', '--deny-read', 'secret', '--limit', 'readLines=5'],
  });
  expect(plain(far.workspace.definitions())).toEqual(plain(local.workspace.definitions()));
  const calls = [
    ['edit', { file_path: 'a.txt', old_string: 'one', new_string: '1' }],
    ['view', { path: 'a.txt' }],
    ['view', { path: 'missing' }],
    ['view', { file: 1 }],
    ['edit', { file_path: 'a.txt', old_string: 'one', new_string: '1', replace_all: 'true' }],
    ['write', { file_path: 'long', content: '🧀\n\t"'.repeat(20_000) }],
    ['write', { file_path: 'half', content: '\ud800' }],
    ['write', { file_path: 'half', content: '\ud800'.repeat(9_000) }],
    ['apply_patch', { patch: '*** Begin Patch\n*** Add File: d\n+d\n*** End Patch' }],
    ['grep', { pattern: 'two', output_mode: 'count' }],
    ['ls', {}],
    ['bash', { command: 'cat d; echo err >&2; exit 3' }],
  ];
  const results = async ({ workspace, root }) =>
    JSON.stringify(await Promise.all(calls.map((call) => workspace.call(...call)))).replaceAll(root, '');
  expect(JSON.parse(await results(far))).toEqual(JSON.parse(await results(local)));
  expect(tree(far.root)).toEqual(local.tree());
  const renamed = createRead({ workspace: far.workspace, signature: { names: { file_path: 'at' } } });
  expect((await renamed.execute({ at: 'a.txt' })).data.next).toMatchObject({ at: 'a.txt' });
});

test('preview, undo, capabilities, warm and forgetReads reach the far side', async () => {
  const { workspace, root, ok, fails } = await remote({ a: 'one\n' });
  const edit = { file_path: 'a', old_string: 'one', new_string: 'two' };
  const before = tree(root);
  await workspace.warm();
  expect(await workspace.capabilities()).toMatchObject({ available: true, tier: 'namespaces' });
  await ok('read', { file_path: 'a' });
  workspace.forgetReads();
  await fails('not-read', 'edit', edit);
  await ok('read', { file_path: 'a' });
  const mark = await workspace.checkpoint();
  expect((await workspace.preview('edit', edit)).data.diff).toContain('+two');
  expect(tree(root)).toEqual(before);
  await ok('edit', edit);
  expect((await workspace.changes(mark)).diff).toContain('+two');
  await workspace.restore(mark);
  expect(tree(root)).toEqual(before);
  expect(() => workspace.readState()).toThrow('kept on the far side');
  expect(() => workspace.sandboxSession()).toThrow('has no `sandboxSession()`');
  await fails('unsupported', 'ls', {}, { experimental_sandbox: { run() {} } });
});

test("the gate and the tools that call back run on the caller's side, and an approval holds to its preview", async () => {
  const commands = [];
  const gate = async (intent) => {
    if (intent.toolName === 'bash') {
      commands.push(intent.commands);
      return { action: 'deny', reason: 'no' };
    }
    if (intent.toolName !== 'write') return { action: 'allow' };
    return { action: 'suspend', reason: (await intent.preview()).data.diff };
  };
  const options = { gate, askUser: { onQuestion: () => 'yes' }, flags: ['--no-read-before-write'] };
  const { workspace, root, ok, fails } = await remote({ a: 'one\n' }, options);
  await fails('denied', 'bash', { command: 'touch b && ls' });
  expect([commands, existsSync(`${root}/b`)]).toEqual([[['touch b', 'ls']], false]);
  expect((await ok('ask_user', { question: 'Well?' })).text).toContain('yes');

  const writing = workspace.call('write', { file_path: 'a', content: 'two\n' });
  await eventually(() => workspace.pending().length > 0);
  expect(workspace.pending()[0].reason).toContain('-one');
  writeFileSync(`${root}/a`, 'other\n');
  workspace.resolve(workspace.pending()[0].id, { action: 'allow' });
  failed(await writing, 'stale');
});

test('needsApproval previews on the far side, and holds a change until it is approved', async () => {
  const { ai, scripted } = SDKS.at(-1);
  const needsApproval = async ({ preview }) => (await preview()).data.diff.includes('-precious');
  const { workspace, root } = await remote({ a: 'precious\n' }, { needsApproval, flags: ['--no-read-before-write'] });
  const { model } = scripted([['b', 'a'].map((file_path) => ['write', { file_path, content: 'new' }])]);
  const settings = { model, tools: workspace.tools() };
  const messages = [{ role: 'user', content: 'Go.' }];
  const texts = () => ['a', 'b'].map((name) => readFileSync(`${root}/${name}`, 'utf8'));
  const first = await ai.generateText({ ...settings, messages });
  expect(texts()).toEqual(['precious\n', 'new']);
  const { approvalId } = first.content.find(({ type }) => type === 'tool-approval-request');
  const answer = { role: 'tool', content: [{ type: 'tool-approval-response', approvalId, approved: true }] };
  await ai.generateText({ ...settings, messages: [...messages, ...first.response.messages, answer] });
  expect(texts()).toEqual(['new', 'new']);
});

test("presets and factories shape the far side's results, but replace nothing that it has set", async () => {
  const files = { a: 'one\n', 'node_modules/b': 'one\n' };
  const outcomes = async ({ workspace }) => [
    await dexTools({ workspace }).search.execute({ pattern: 'one' }),
    await dexTools({ workspace }).bash.execute({ command: 'cat a' }),
    await agentDevLabTools({ workspace }).readFile.execute({ path: 'a' }),
    createEdit({ workspace, matchers: ['exact'] }).description,
  ];
  expect(await outcomes(await remote(files, { flags: ['--no-read-before-write'] }))).toEqual(
    await outcomes(project(files, { readBeforeWrite: false })),
  );
  const { workspace } = await remote(files, { flags: ['--options', '{"read":{"maxFileBytes":2}}'] });
  failed(await createRead({ workspace, maxFileBytes: 9 }).execute({ file_path: 'a' }), 'denied');
  expect(await createGlob({ workspace }).execute({ pattern: 'a' })).toEndWith('\na');
});

test("a sub-agent works on the far side's files, with reads of its own", async () => {
  const flags = ['--tools', 'read,edit,glob,grep'];
  const { root, ok, fails } = await remote({}, { root: demoProject(), agent: { model: chooseModel({}).model }, flags });
  await ok('agent', { action: 'start', prompt: 'Fix it.' });
  await ok('agent', { action: 'wait' });
  expect(readFileSync(`${root}/src/cart.js`, 'utf8')).toContain('Math.round');
  await fails('not-read', 'edit', { file_path: 'src/cart.js', old_string: 'Math.round', new_string: 'Math.floor' });
});

test('progress, aborts and events cross, and closing ends the calls, the jobs and the far side', async () => {
  const events = [];
  const mark = uniqueSleepTime();
  const abort = new AbortController();
  const { workspace, root, ok, fails } = await remote({}, { onEvent: (event) => events.push(event) });
  const seen = [];
  for await (const value of workspace.call(
    'bash',
    { command: `echo begun; sleep ${mark}` },
    { abortSignal: abort.signal },
  )) {
    seen.push(value);
    if (value.status === 'running' && value.text.includes('begun')) abort.abort();
  }
  expect(failed(seen.at(-1), 'aborted')).toContain('begun');
  expect(sleepers(mark)).toEqual([]);

  const { jobId } = (await ok('bash', { command: `echo job; sleep ${mark}`, run_in_background: true })).data;
  const running = workspace.call('bash', { command: `sleep ${mark}` });
  await eventually(() => sleepers(mark).length === 2 && events.some((event) => event.type === 'job-output'));
  await workspace.close();
  failed(await running, 'aborted');
  expect([sleepers(mark), serversOf(root)]).toEqual([[], []]);
  await eventually(() => events.some((event) => event.type === 'job-exit' && event.jobId === jobId));
  expect(await fails('unavailable', 'ls', {})).toContain('closed');
});

describe("the far side's flags are the boundary", () => {
  test.each([
    [{ cwd: () => '/' }, '--cwd'],
    [{ allowWrite: ['**'] }, '--allow-write'],
    [{ sandbox: false }, '--no-sandbox'],
    [{ limits: {} }, '--limit'],
    [{ bash: { shell: 'sh' } }, '`bash.shell` is for the far side'],
    [{ read: { signature: { names: { nothing: 'x' } } } }, 'read.signature.names'],
    [{ runner: { run() {} } }, '`runner` is not an option'],
    [{ args: 'mcp' }, '`args`'],
    [{ command: undefined }, '`command`'],
  ])('a wrong option throws before anything is started: %#', async (options, complaint) => {
    expect(await failure({ command: 'no-such-program', ...options })).toMatch(new RegExp(`^TypeError: .*${complaint}`));
  });

  test('a tool that they leave out is neither offered nor spoken of', async () => {
    const { workspace, fails } = await remote({}, { flags: ['--tools', 'read,grep'] });
    expect(Object.keys(workspace.tools())).toEqual(['read', 'grep']);
    expect(() => workspace.tools(['bash'])).toThrow('does not offer `bash`');
    expect(await fails('not-found', 'read', { file_path: 'x' })).not.toMatch(/`ls`|`glob`/);
  });

  test('a caller that sends more all the same is refused', () => {
    const root = folder();
    const params = { version, protocol: 1, silenceTimeout: 9000, wantsEvents: false, looks: {}, unwanted: [] };
    const order = (call, input) => `${JSON.stringify({ call })}\t${JSON.stringify(input)}`;
    const lines = [
      JSON.stringify({ method: 'haft/connect', params }),
      order({ id: 1, tool: 'write' }, { file_path: 'a', content: '' }),
      order({ id: 2, tool: 'bash', looks: { shell: 'sh' } }, { command: 'touch b' }),
      order({ id: 3, tool: 'bash', cwd: folder() }, { command: 'touch c' }),
    ];
    const { status, stdout } = haft(['mcp', '--cwd', root, '--tools', 'bash'], { input: `${lines.join('\n')}\n` });
    expect([status, stdout.match(/"code":"denied"/g).length, tree(root)]).toEqual([1, 2, {}]);
  });
});

describe('a start', () => {
  const sh = (script, more = {}) => ({ command: 'sh', args: ['-c', script], ...more });
  test.each([
    ['no program', { command: 'no-such-program' }, /`no-such-program` could not be started/],
    ['a refusal', sh('seq 9000 >&2; echo Permission denied >&2; exit 255'), /255.*\n9000\nPermission denied$/s],
    ['a wrong flag', { command: HAFT, args: ['mcp', '--cwd', 'no-such-folder'] }, /no folder no-such-folder/],
    ['silence', sh('exec sleep 60', { connectTimeout: 100 }), /no answer within 100 ms/],
    ['an echo', { command: 'cat' }, /without -t/],
    [
      'another protocol',
      sh(`echo '{"haft":"9.9.9","protocol":0}'; cat >/dev/null`),
      /reached Haft 9\.9\.9, and this is \d/,
    ],
    ['another server', sh(`echo '{"jsonrpc":"2.0","id":0,"error":{}}'`), /not `haft mcp`/],
  ])('that meets %s says so', async (_, options, complaint) => {
    const message = await failure(options);
    expect(message).toMatch(complaint);
    expect(message.length).toBeLessThan(2_200);
  });

  test('accepts another release that speaks the same protocol, with tools and limits of its own', async () => {
    const later = 's/"haft":"[^"]*"/"haft":"9.9.9"/; s/"limits":{/&"novel":1,/; s/"defaultNames":./&"novel",/';
    const script = `sed -u 's/"version":"[^"]*"/"version":"0.0.1"/' | "$@" | sed -u '${later}'`;
    const { workspace, ok } = await remote({ a: 'one' }, { via: ['sh', '-c', script, 'sh'] });
    expect(Object.keys(workspace.tools())).toEqual(Object.keys(project().workspace.tools()));
    expect((await ok('read', { file_path: 'a' })).text).toBe('1\tone');
  });

  test('skips a banner, and an idle connection outlasts the longest silence', async () => {
    const via = ['sh', '-c', 'printf "Welcome\\n{\\377 no line break"; exec "$@"', 'sh'];
    const { ok } = await remote({}, { via, silenceTimeout: 1000 });
    await ok('bash', { command: 'sleep 1.5' });
  });
});

test('a program that never closes exits, and leaves nothing', async () => {
  const root = folder();
  const mark = uniqueSleepTime();
  const caught = runNode(`
    import { readFileSync } from 'node:fs';
    const caught = () => readFileSync('/proc/self/status', 'utf8').match(/SigCgt:\\s*(\\w+)/)[1];
    const before = caught();
    const workspace = await haft.connectWorkspace({ command: '${HAFT}', args: ['mcp', '--cwd', '${root}'], onEvent() {} });
    const { status } = await workspace.call('bash', { command: 'sleep ${mark}', run_in_background: true });
    const childSignal = (mask) => (BigInt('0x' + mask) >> 16n) & 1n;
    console.log(JSON.stringify({ status, hasNewHandler: childSignal(caught()) !== childSignal(before) }));`);
  expect(caught).toEqual({ status: 'ok', hasNewHandler: false });
  await eventually(() => sleepers(mark).length + serversOf(root).length === 0);
});

describe('through sshd', () => {
  let sshd: Awaited<ReturnType<typeof startSshd>>;
  beforeAll(async () => {
    sshd = await startSshd();
  });
  afterAll(() => sshd?.stop());
  const overSsh = (options) => remote({}, { via: ['ssh', '-F', sshd.config, 'far'], ...options });
  const ssh = (root) => serversOf(root).find(({ commandLine }) => commandLine.startsWith('ssh '));

  test("the demo's task passes", async () => {
    const { workspace, root } = await overSsh({ root: demoProject() });
    const { model } = chooseModel({});
    const { steps } = await generateText({
      model,
      tools: workspace.tools(),
      stopWhen: stepCountIs(30),
      prompt: 'Fix.',
    });
    const results = steps.flatMap((step) => step.toolResults.map(({ output }) => output));
    expect(results.filter((result) => result.status !== 'ok')).toEqual([]);
    expect([results[0].data.exitCode, results.at(-1).data.exitCode]).toEqual([1, 0]);
    expect(readFileSync(`${root}/src/cart.js`, 'utf8')).toContain('Math.round');
  });

  test('a lost connection says which calls may have run, and the far side cleans up', async () => {
    const { workspace, root, fails } = await overSsh();
    const mark = uniqueSleepTime();
    const running = workspace.call('bash', { command: `sleep ${mark}` });
    await eventually(() => sleepers(mark).length > 0);
    process.kill(ssh(root).pid, 'SIGKILL');
    expect(failed(await running, 'unavailable')).toContain('may have run');
    expect(await fails('unavailable', 'ls', {})).toContain('did not run');
    await eventually(() => sleepers(mark).length + serversOf(root).length === 0);
  });

  test('each end gives up a silent connection by itself', async () => {
    // The caller ends only the shell, so the stopped ssh keeps the far side's pipes open.
    const via = ['sh', '-c', '"$@"; true', 'sh', 'ssh', '-F', sshd.config, 'far'];
    const { workspace, root } = await overSsh({ via, silenceTimeout: 1000 });
    const mark = uniqueSleepTime();
    const running = workspace.call('bash', { command: `sleep ${mark}` });
    await eventually(() => sleepers(mark).length > 0);
    const { pid } = ssh(root);
    process.kill(pid, 'SIGSTOP');
    try {
      // The first fills the pipe, so the second never leaves.
      const [, unsent] = ['x'.repeat(2e6), ''].map((content) => workspace.call('write', { file_path: 'a', content }));
      expect(failed(await running, 'unavailable')).toMatch(/silent for 1000 ms.*may have run/);
      expect(failed(await unsent, 'unavailable')).toContain('did not run');
      await eventually(() => sleepers(mark).length === 0 && serversOf(root).length === 1);
    } finally {
      process.kill(pid, 'SIGKILL');
    }
  });

  test("the manual's example runs", async () => {
    const real = output('sh', ['-c', 'command -v ssh']).trim();
    const bin = folder({ haft: link(HAFT) });
    const wrapper = `#!/bin/sh\nhost=$1; shift; exec ${real} -F ${sshd.config} "$host" "PATH=${bin}:$PATH" "$@"`;
    writeFileSync(`${bin}/ssh`, wrapper, { mode: 0o755 });
    const env = { ...process.env, PATH: `${bin}:${process.env.PATH}` };
    expect(await runExample('docs/guide/remote-workspaces.md', { args: ['far', demoProject()], env })).toContain(
      'src/cart.js',
    );
  });
});
