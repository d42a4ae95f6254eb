// What programs written for agentool rely on.

import { describe, expect, onTestFinished, test } from 'bun:test';
import { existsSync, readFileSync, statSync } from 'node:fs';
import agentool from '../dist/agentool/index.js';
import { createWorkspace, memoryFileSystem } from '../dist/index.mjs';
import { passesDemo } from './support/demo.ts';
import { remote } from './support/haft.ts';
import { output } from './support/program.ts';
import { folder, link, project, repository } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

const CALL = { toolCallId: 'id', messages: [] };
const run = (factory, config, input) => agentool[`create${factory}`](config).execute(input, CALL);
const TOOLS = Object.keys(agentool).filter((name) => agentool[name].execute);
const dashed = (name) => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
const capitalise = (name) => name[0].toUpperCase() + name.slice(1);

describe('the package', () => {
  test('has each tool at its subpath in ESM and CommonJS, on one core that loads none of them', () => {
    expect(TOOLS).toHaveLength(22);
    const cwd = folder({ 'node_modules/@haft/tools': link(repository) });
    const source = `const assert = require('node:assert');
      const haft = require('@haft/tools');
      const loaded = (part) => Object.keys(require.cache).filter((path) => path.includes(part));
      assert.deepEqual([...loaded('dist/agentool'), ...loaded('dist/presets')], []);
      const all = require('@haft/tools/agentool');
      assert.deepEqual(loaded('.node'), []);
      (async () => {
        let count = 0;
        for (const path of ${JSON.stringify([...TOOLS.map(dashed), 'context-compaction'])}) {
          for (const part of [require('@haft/tools/agentool/' + path), await import('@haft/tools/agentool/' + path)]) {
            for (const name of Object.keys(part)) assert.ok(++count && part[name] && part[name] === all[name], name);
          }
        }
        const { dexTools } = await import('@haft/tools/presets');
        dexTools({ workspace: haft.createWorkspace() });
        console.log(count);
      })();`;
    expect(output('node', ['--eval', source], { cwd }).trim()).toBe(String(2 * (22 * 3 + 3)));
  });

  test.each(TOOLS)('%s has a prompt, ignores unknown keys, and answers wrong input with a string', async (name) => {
    const create = agentool[`create${capitalise(name)}`];
    expect(agentool[name].description).toBe(agentool[`${name}Prompt`]());
    const tool = create({ cwd: folder(), description: 'Mine.', unheardOf: 1, timeout: 5000 });
    expect(tool.description).toBe('Mine.');
    expect(tool.inputSchema.safeParse(7).success).toBe(false);
    const wrong = Object.fromEntries(Object.keys(tool.inputSchema.jsonSchema.properties).map((key) => [key, [[]]]));
    for (const input of [null, wrong]) {
      const result = await tool.execute(input, CALL);
      expect(result).toStartWith(name === 'taskList' ? 'No tasks found.' : `Error [${dashed(name)}]: `);
      expect(result).not.toContain('@haft/tools');
    }
  });

  test('prompts follow the configuration', () => {
    expect(agentool.bashPrompt({ timeout: 60000, shell: '/bin/zsh' })).toMatch(/\/bin\/zsh.*60000ms/);
    expect(agentool.readPrompt({ maxLines: 77 })).toContain('77');
    expect(agentool.agentPrompt({ agents: { scout: { description: 'Looks' } } })).toContain('scout: Looks');
  });

  test('safeParse is strict about types, and drops unknown keys', () => {
    const fits = (tool, value) => agentool[tool].inputSchema.safeParse(value).success;
    expect(agentool.read.inputSchema.safeParse({ file_path: 'a', more: 1 })).toEqual({
      success: true,
      data: { file_path: 'a' },
    });
    expect(
      agentool.multiEdit.inputSchema.safeParse({ file_path: 'a', edits: [{ old_string: '' }] }).error.issues,
    ).toEqual([{ path: ['edits', 0, 'new_string'], message: 'Required' }]);
    expect([
      fits('bash', { command: 1 }),
      fits('agent', { action: 'start' }),
      fits('webFetch', { url: 'no url' }),
      fits('webSearch', { query: 'a' }),
      fits('httpRequest', { method: 'TRACE', url: 'x' }),
      fits('httpRequest', { method: 'GET', url: 'x', headers: { a: 1 } }),
      fits('lsp', { operation: 'hover', filePath: 'a', line: 0, character: 1 }),
    ]).not.toContain(true);
    expect(fits('taskUpdate', { taskId: 'a', metadata: { gone: null } })).toBe(true);
  });

  test("passes the demo's task", () => {
    const same = (tool) => [tool, (input) => [tool, input]];
    const names = ['bash', 'glob', 'grep', 'read', 'edit'];
    const tools = (cwd) =>
      Object.fromEntries(names.map((name) => [name, agentool[`create${capitalise(name)}`]({ cwd })]));
    return passesDemo(tools, Object.fromEntries(names.map(same)));
  });
});

describe('policy', () => {
  test('is unconfined, and takes the environment when a command starts', async () => {
    const cwd = folder({ '.git/config': '' });
    const other = folder({ a: 'one\n' });
    expect(await run('Edit', { cwd }, { file_path: `${other}/a`, old_string: 'one', new_string: 'two' })).toStartWith(
      'Successfully',
    );
    expect(await run('Write', { cwd }, { file_path: '.git/hooks/pre-commit', content: 'x' })).toStartWith('Created');
    const bash = agentool.createBash({ cwd });
    expect(await bash.execute({ command: `cat ${other}/a` })).toBe('two\n');
    process.env.SET_LATER = 'seen';
    onTestFinished(() => {
      delete process.env.SET_LATER;
    });
    expect(await bash.execute({ command: 'printf $SET_LATER' })).toBe('seen');
  });

  test('a policy option confines it, and a wrong one throws', async () => {
    const cwd = folder();
    const other = folder({ a: 'private' });
    const config = { cwd, denyWrite: ['*.lock'] };
    expect(await run('Read', config, { file_path: `${other}/a` })).toContain('Permission denied');
    expect(await run('Bash', config, { command: `cat ${other}/a` })).toEndWith('Exit code: 1');
    expect(() => agentool.createRead({ allowRead: null })).toThrow('allowRead');
  });

  test('a workspace brings its folder, its gate and its read state', async () => {
    const cwd = folder({ a: 'one\n' });
    const workspace = createWorkspace({ cwd, gate: ({ tool }) => ({ action: tool === 'bash' ? 'deny' : 'allow' }) });
    const edit = () => run('Edit', { workspace }, { file_path: 'a', old_string: 'one', new_string: 'two' });
    expect(await edit()).toContain('has not been read');
    await run('Read', { workspace }, { file_path: 'a' });
    expect(await edit()).toStartWith(`Successfully edited "${cwd}/a". `);
    expect(await run('Bash', { workspace }, { command: 'true' })).toContain('not allowed');
  });

  test("works in another file system, and in the SDK's sandbox", async () => {
    const fs = memoryFileSystem({ files: {} });
    const input = { file_path: 'a', content: 'x' };
    expect(await run('Write', { fs }, input)).toBe('Created file: /a (1 bytes)');
    expect(await run('Glob', { workspace: createWorkspace({ fs }), pathStyle: 'absolute' }, { pattern: '*' })).toBe(
      'Found 1 files\n/a',
    );
    const cwd = folder();
    const far = project();
    const options = { ...CALL, experimental_sandbox: far.workspace.sandboxSession() };
    expect(await agentool.createWrite({ cwd }).execute(input, options)).toBe('Created file: a (1 bytes)');
    expect([far.text('a'), existsSync(`${cwd}/a`)]).toEqual(['x', false]);
  });

  test('works on a remote workspace, whose paths it leaves relative', async () => {
    const { workspace, root } = await remote({ a: 'one\n' }, { flags: ['--network'] });
    const use = (factory, input) => run(factory, { workspace }, input);
    expect(await use('Read', { file_path: 'a' })).toBe('1\tone');
    const edits = [
      { old_string: 'one', new_string: 'two' },
      { old_string: 'two', new_string: 'three' },
    ];
    expect(await use('MultiEdit', { file_path: 'a', edits })).toBe('Successfully applied 2 edits to a');
    expect(await use('Grep', { pattern: 'three', glob: 'b,a' })).toBe('a');
    expect(await use('Glob', { pattern: 'a' })).toBe('Found 1 files\na');
    await use('Memory', { action: 'write', key: 'k', content: 'kept' });
    expect(readFileSync(`${root}/.haft/memory/k.md`, 'utf8')).toBe('kept');
    for (const name of TOOLS.filter((name) => name !== 'lsp')) agentool[`create${capitalise(name)}`]({ workspace });
    expect(() => agentool.createLsp({ workspace })).toThrow("tools(['lsp'])");
    expect(() => agentool.createMemory({ workspace, memoryDir: 'm' })).toThrow('is for the far side to set');
  });

  test('a missing `cwd` is made like any parent folder, but never past a gate', async () => {
    const root = folder();
    const input = { file_path: 'a', content: '' };
    expect(await run('Write', { cwd: `${root}/one` }, input)).toBe(`Created file: ${root}/one/a (0 bytes)`);
    expect(await run('Memory', { cwd: `${root}/two` }, { action: 'list' })).toBe('No memory entries found.');
    expect(await run('TaskCreate', { cwd: `${root}/three` }, { subject: 's', description: '' })).toStartWith('Created');
    await run('Write', { cwd: `${root}/gated`, gate: () => ({ action: 'deny' }) }, input);
    expect(existsSync(`${root}/gated`)).toBe(false);
  });

  test.each(SDKS)('under ai $version, the model gets a string as it is, but no blank one', async ({ ai, scripted }) => {
    const tools = { read: agentool.createRead({ cwd: folder({ a: 'one', empty: '' }) }) };
    const { model, outputs } = scripted([['a', 'empty'].map((file_path) => ['read', { file_path }])]);
    await ai.generateText({ model, tools, prompt: 'Read.', stopWhen: ai.stepCountIs(2) });
    expect(outputs()).toEqual(['1\tone', '[The result is blank.]'].map((value) => ({ type: 'text', value })));
  });

  test.each(SDKS)('under ai $version, a call that needs approval does not run', async ({ ai, scripted }) => {
    const cwd = folder();
    const tools = { write: agentool.createWrite({ cwd, needsApproval: ({ input }) => input.file_path === 'held' }) };
    const { model } = scripted([['held', 'free'].map((file_path) => ['write', { file_path, content: '' }])]);
    await ai.generateText({ model, tools, prompt: 'Write.' });
    expect([existsSync(`${cwd}/held`), existsSync(`${cwd}/free`)]).toEqual([false, true]);
  });
});

describe('files', () => {
  test('read skips `offset` lines, and gives lines alone', async () => {
    const cwd = folder({ a: 'a\nb\nc\nd\n', empty: '', 'sub/': '', wide: `${'x'.repeat(900)}\n`.repeat(2) });
    const read = (input, config?) => run('Read', { cwd, ...config }, { file_path: 'a', ...input });
    expect(await read({ offset: 1, limit: 2 })).toBe('2\tb\n3\tc');
    expect(await read({ offset: 0 }, { maxLines: 2 })).toBe('1\ta\n2\tb');
    expect([await read({ offset: 9 }), await read({ file_path: 'empty' })]).toEqual(['', '']);
    expect(await read({ file_path: 'sub' })).toContain('EISDIR');
    expect(await read({ file_path: 'wide' }, { limits: { maxTextBytes: 1300 } })).toEndWith(
      'Continue with {"file_path":"wide","offset":1}]',
    );
  });

  test('edit says why it cannot, in the usual words', async () => {
    const cwd = folder({ a: 'x x x “q”\n' });
    const edit = (old_string, new_string, file_path = 'a') =>
      run('Edit', { cwd }, { file_path, old_string, new_string });
    expect(await edit('x', 'y')).toMatch(/not unique.*appears 3 times/);
    expect(await edit('z', 'y')).toContain('not found');
    expect(await edit('x', 'x')).toContain('identical');
    expect(await edit('x', 'y', 'b')).toContain('ENOENT');
    expect(await edit('"q"', '"r"')).toEndWith('"r"');
  });

  test('multi-edit applies in turn, as one change or none', async () => {
    const cwd = folder({ a: Buffer.from('\ufeffone\r\ntwo\r\n', 'utf16le') });
    const edit = (...pairs) =>
      run(
        'MultiEdit',
        { cwd },
        { file_path: 'a', edits: pairs.map(([old_string, new_string]) => ({ old_string, new_string })) },
      );
    const before = statSync(`${cwd}/a`).ino;
    expect(await edit(['one', '1'], ['one', '2'], ['two', '3'])).toMatch(
      /^Error \[multi-edit\]: Edit 2\/3: .*not found/,
    );
    expect(await edit()).toStartWith('No edits');
    expect(statSync(`${cwd}/a`).ino).toBe(before);
    expect(await edit(['one', 'a\nb'], ['b\ntwo', 'c'])).toBe(`Successfully applied 2 edits to ${cwd}/a`);
    expect(readFileSync(`${cwd}/a`, 'utf16le')).toBe('\ufeffa\r\nc\r\n');
  });

  test('a change names the path as it was given, and a failure its errno', async () => {
    const cwd = folder({ here: link(folder()), a: '' });
    const write = (file_path) => run('Write', { cwd }, { file_path, content: 'x' });
    expect(await write('here/b')).toBe(`Created file: ${cwd}/here/b (1 bytes)`);
    const edits = [{ old_string: 'x', new_string: 'y', replace_all: false }];
    expect(await run('MultiEdit', { cwd }, { file_path: 'here/b', edits })).toEndWith(` to ${cwd}/here/b`);
    expect(await write('here')).toContain('EISDIR');
    expect(await write('a/b')).toContain('ENOTDIR');
  });

  test('diff labels the side that was provided', async () => {
    const diff = (input) => run('Diff', { cwd: folder({ a: 'one\n' }) }, { file_path: 'a', ...input });
    expect(await diff({ old_content: 'two\n' })).toStartWith('--- provided\n+++ a\n@@');
    expect(await diff({ new_content: 'two\n' })).toStartWith('--- a\n+++ provided\n@@');
    expect(await diff({ new_content: 'one\n' })).toBe('No differences found.');
  });
});

test('grep takes flags and several globs, and glob has two styles', async () => {
  const cwd = folder({ 'a.ts': 'x\nHit\ny\nz\nhit\n', 'b.js': 'hit\n', 'c.md': 'hit\n', 'sub/d.tsx': 'hit\n' });
  const grep = (input) => run('Grep', { cwd }, { pattern: 'hit', ...input });
  expect(await grep({ output_mode: 'content', '-i': true, '-B': 1, glob: '*.ts' })).toBe(
    'a.ts-1-x\na.ts:2:Hit\n--\na.ts-4-z\na.ts:5:hit',
  );
  expect(await grep({ output_mode: 'content', '-n': false, head_limit: 1, offset: 1 })).toStartWith(
    'b.js:hit\n\n[Results truncated',
  );
  expect(await grep({ output_mode: 'count', '-i': true, glob: '*.js,*.{ts,tsx} !sub/**' })).toBe(
    'a.ts:2\nb.js:1\n\nTotal: 3 matches in 2 files',
  );
  expect(await grep({ pattern: 'absent' })).toBe('No matches found');
  const glob = (pattern, pathStyle?) => run('Glob', { cwd, pathStyle }, { pattern });
  expect([await glob('*.tsx', 'absolute'), await glob('*.tsx'), await glob('*.c')]).toEqual([
    `Found 1 files\n${cwd}/sub/d.tsx`,
    'Found 1 files\nsub/d.tsx',
    'No files found',
  ]);
});

test('bash gives both streams and the exit code, within its limits', async () => {
  const bash = (command, config?) => run('Bash', { cwd: folder(), ...config }, { command });
  expect(await bash('printf out; printf err >&2; exit 3')).toBe('out\nSTDERR:\nerr\nExit code: 3');
  expect(await bash('true', { timeout: 5000.5 })).toBe('Command completed with exit code 0');
  expect(await bash('sleep 9', { timeout: 50 })).toMatch(/timed out.*\nExit code: 143$/);
  expect(await bash('seq 100000; exit 2', { maxOutputChars: 14 })).toBe(
    '1\n2\n3\n4\n... [output truncated - the middle left out]\n100000\n\nExit code: 2',
  );
});

test('tasks lie in .agentool, and a list shows only what still blocks', async () => {
  const cwd = folder();
  const create = async (subject) =>
    (await run('TaskCreate', { cwd }, { subject, description: 'd' })).match(/^Created task (\w{8})\.\nID: /)[1];
  const a = await create('A');
  const b = await create('B');
  const c = await create('C');
  expect(await run('TaskUpdate', { cwd }, { taskId: a, owner: 'x', addBlockedBy: [b, c, 'ticket'] })).toContain(
    `Owner: x\nBlocked by: ${b}, ${c}, ticket\nCreated: `,
  );
  await run('TaskUpdate', { cwd }, { taskId: b, status: 'completed' });
  await run('TaskUpdate', { cwd }, { taskId: c, status: 'deleted' });
  expect(await run('TaskList', { cwd }, {})).toBe(
    `#${a} [pending] A (owner: x) [blocked by ticket]\n#${b} [completed] B`,
  );
  expect(JSON.parse(readFileSync(`${cwd}/.agentool/tasks.json`, 'utf8'))).toHaveLength(3);
  expect(await run('Memory', { cwd }, { action: 'write', key: '../k', content: '' })).toContain('traversal');
  expect(await run('Memory', { cwd }, { action: 'forget' })).toStartWith('Error [memory]: Invalid input. `action`');
});

test('the web tools take any number as a limit, and send a body and fail as `fetch` does', async () => {
  const fetch = (request) => new Response(request.headers.get('content-type') ?? 'none');
  const server = Bun.serve({ hostname: '127.0.0.1', port: 0, fetch });
  onTestFinished(() => server.stop(true));
  const url = server.url.href;
  const timeout = Number.POSITIVE_INFINITY;
  expect(await run('WebFetch', { timeout, maxContentLength: timeout }, { url })).toEndWith('\n\nnone');
  const sent = async (config) =>
    JSON.parse(await run('HttpRequest', config, { method: 'POST', url, body: 'x', timeout: 5000.5 })).body;
  expect(await sent({ timeout })).toBe('text/plain;charset=UTF-8');
  expect(await sent({ defaultHeaders: { 'Content-Type': 'text/csv' } })).toBe('text/csv');
  await server.stop(true);
  expect(await run('WebFetch', {}, { url })).toContain('ECONNREFUSED');
});

test('an error of output-validator has all of its fields, even for text that is not JSON', async () => {
  const { errors } = JSON.parse(await run('OutputValidator', { schema: {} }, { content: '{' }));
  expect(errors).toMatchObject([{ keyword: 'parse', schemaPath: '#', params: {} }]);
});

describe('compactMessages', () => {
  const call = { toolCallId: 'c', toolName: 'read' };
  const messages = [
    { role: 'user', content: 'Read it.' },
    { role: 'assistant', content: [{ type: 'tool-call', ...call, input: {} }] },
    { role: 'tool', content: [{ type: 'tool-result', ...call, output: { type: 'text', value: 'x'.repeat(40_000) } }] },
    { role: 'user', content: 'And now?' },
  ];
  const small = { messages, maxContextTokens: 5000, reservedOutputTokens: 0, onCompactionFailure: 'throw' };

  test.each([
    ['where shrinking a result would do', {}],
    ['when the rest stays over the threshold', { estimateTokens: () => 4500 }],
    [
      'in a window that the default reserve nearly fills',
      { maxContextTokens: 20_000, reservedOutputTokens: undefined },
    ],
  ])('summarises all of the older messages at once, %s', async (_, options) => {
    const asked = [];
    const summarize = (older) => {
      asked.push(older);
      return 'In short.';
    };
    const compacted = await agentool.compactMessages({ ...small, summarize, ...options });
    expect(compacted.map(({ content }) => content)).toEqual(['In short.', 'Understood.', 'And now?']);
    expect(asked).toEqual([messages.slice(0, 3)]);
  });

  test('fails on an oversize summary, and not for want of older messages', async () => {
    const options = { ...small, summarize: () => 'x'.repeat(18_000) };
    await expect(agentool.compactMessages(options)).rejects.toThrow('oversize');
    expect(await agentool.compactMessages({ ...options, onCompactionFailure: 'passthrough' })).toBe(messages);
    expect(await agentool.compactMessages({ ...options, keepRecentMessages: 9 })).toBe(messages);
  });
});

test('sleep says when it was clamped, and stops with its signal', async () => {
  expect(await run('Sleep', { maxDuration: 5 }, { durationMs: 9000 })).toMatch(/^Slept for \d+ms \(clamped/);
  expect(await agentool.sleep.execute({ durationMs: 9000 }, { abortSignal: AbortSignal.timeout(5) })).toContain(
    'aborted',
  );
});

test('a subagent can be waited for and stopped, and is given no agent tool under any name', async () => {
  const offered = Promise.withResolvers();
  const { model } = SDKS[1].scripted([]);
  model.doGenerate = ({ tools, abortSignal }) => {
    offered.resolve(tools.map(({ name }) => name));
    return new Promise((_, reject) => abortSignal.addEventListener('abort', () => reject(abortSignal.reason)));
  };
  const agent = agentool.createAgent({ model, tools: { read: agentool.read, helper: agentool.agent } });
  const [, taskId] = (await agent.execute({ action: 'start', prompt: 'Look.' })).match(
    /^Started subagent task (agent_[\w-]+)\./,
  );
  expect(await offered.promise).toEqual(['read']);
  expect(await agent.execute({ action: 'wait', timeoutMs: 1, pollIntervalMs: 1 })).toStartWith('Wait timed out. 0/1');
  expect(await agent.execute({ action: 'stop', taskId })).toStartWith(`Stopped subagent task ${taskId}.`);
  expect(await agent.execute({ action: 'status', taskId })).toStartWith(
    `Task ${taskId} (Look.)\nAgent: general\nStatus: stopped`,
  );
});

test("lsp gives a plain server's answer as it came, but for files that are denied", async () => {
  const cwd = folder({ 'a.x': 'one\n', 'secret.x': '' });
  const found = ['a.x', 'secret.x'].map((name) => ({ uri: `file://${cwd}/${name}`, own: 1 }));
  const script = `process.stdin.on('data', (chunk) => {
    for (const text of String(chunk).split(/Content-Length: \\d+\\s+/).filter(Boolean)) {
      const { id, method, params } = JSON.parse(text);
      const result = { initialize: { capabilities: {} }, 'textDocument/references': ${JSON.stringify(found)} }[method];
      const body = JSON.stringify({ jsonrpc: '2.0', id, result: result ?? params?.position ?? null });
      if (method === 'exit') process.exit();
      if (id !== undefined) process.stdout.write('Content-Length: ' + body.length + '\\r\\n\\r\\n' + body);
    }
  });`;
  const server = { command: 'node', args: ['--eval', script] };
  const position = { filePath: 'a.x', line: 7, character: 3 };
  const echoed = agentool.executeLspOperation(server, { operation: 'hover', ...position, cwd }, 5000);
  const { workspace } = project({}, { cwd, denyRead: ['secret.x'], sandbox: false });
  const answer = await run(
    'Lsp',
    { workspace, servers: { '.x': server } },
    { operation: 'findReferences', ...position },
  );
  expect(JSON.parse(answer)).toEqual([found[0]]);
  expect(JSON.parse(await echoed)).toEqual({ line: 7, character: 3 });
});
