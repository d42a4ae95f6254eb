// The wording, defaults and files of agentool that its manual leaves out, and that programs rely on.

import { describe, expect, onTestFinished, test } from 'bun:test';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import agentool from '../dist/agentool/index.js';
import { folder, project } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

const CALL = { toolCallId: 'id', messages: [] };
const run = (factory, config, input) => agentool[`create${factory}`](config).execute(input, CALL);
const numbered = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join('');

function serve(fetch) {
  const server = Bun.serve({ hostname: '127.0.0.1', port: 0, fetch });
  onTestFinished(() => server.stop(true));
  return server.url.href;
}

describe('config', () => {
  test.each([
    ['denyread', 'denyRead'],
    ['deny_write', 'denyWrite'],
    ['allowedRead', 'allowRead'],
    ['allowWrites', 'allowWrite'],
    ['netwrok', 'network'],
    ['sandboxed', 'sandbox'],
    ['allowedDomains', 'network'],
    ['Gate', 'gate'],
    ['needApproval', 'needsApproval'],
  ])('%s throws, since the tool would not be confined', (key, meant) => {
    for (const create of [agentool.createRead, agentool.createBash, agentool.createWebFetch])
      expect(() => create({ [key]: ['x'] })).toThrow(new RegExp(`\`${key}\`.*\`${meant}\``));
  });

  test('other unknown keys are ignored', async () => {
    const others = { date: 1, sandboxId: 1, networkId: 1, workspaceId: 1, allowList: 1, denyread: undefined };
    expect(await run('Read', { cwd: folder({ a: 'one' }), ...others }, { file_path: 'a' })).toBe('1\tone');
  });

  test("a failed lookup never confines a tool to the process's own folder", () => {
    for (const cwd of [undefined, null, '']) expect(() => agentool.createRead({ cwd, sandbox: true })).toThrow('`cwd`');
    expect(() => agentool.createBash({ workspace: undefined })).toThrow('`workspace`');
  });

  test("with no policy, an undefined `cwd` is the process's folder, as in agentool", async () => {
    expect(await run('Bash', { cwd: undefined }, { command: 'pwd' })).toBe(`${process.cwd()}\n`);
  });
});

describe('files', () => {
  test('write says whether it made the file, and counts bytes', async () => {
    const cwd = folder();
    const write = (content) => run('Write', { cwd }, { file_path: 'a', content });
    expect([await write('é'), await write('abc')]).toEqual([
      `Created file: ${cwd}/a (2 bytes)`,
      `Updated file: ${cwd}/a (3 bytes)`,
    ]);
  });

  test('read gives 2,000 lines by default, however long they are', async () => {
    const cwd = folder({ long: numbered(2500), wide: 'x'.repeat(200_000) });
    expect((await run('Read', { cwd }, { file_path: 'long' })).split('\n').at(-1)).toBe('2000\tline 2000');
    expect(await run('Read', { cwd }, { file_path: 'wide' })).toHaveLength(200_002);
  });

  test('edit names a deletion', async () => {
    const result = await run('Edit', { cwd: folder({ a: 'ab' }) }, { file_path: 'a', old_string: 'a', new_string: '' });
    expect(result).toMatch(/^Successfully edited ".*\(deletion\)$/s);
  });

  test('an edit with no match shows the start of the file, unless the gate refuses a read', async () => {
    const cwd = folder({ a: `first\nsecond\n${numbered(500)}` });
    const edit = (config) => run('Edit', { cwd, ...config }, { file_path: 'a', old_string: '###', new_string: '' });
    const result = await edit({});
    expect(result).toMatch(/^Error \[edit\]: .*not found.*\nfirst\nsecond\n/s);
    expect(result).not.toContain('line 500');
    const gated = await edit({ gate: ({ tool }) => ({ action: tool === 'read' ? 'deny' : 'allow' }) });
    expect([gated.includes('not found'), /first|not allowed/.test(gated)]).toEqual([true, false]);
  });

  test.each(SDKS)('nor is the start shown if a read needs approval, under ai $version', async ({ ai, scripted }) => {
    const config = { cwd: folder({ a: 'private' }), needsApproval: ({ tool }) => tool === 'read' };
    const { model, outputs } = scripted([[['edit', { file_path: 'a', old_string: '###', new_string: '' }]]]);
    const tools = { edit: agentool.createEdit(config) };
    await ai.generateText({ model, tools, prompt: 'Edit.', stopWhen: ai.stepCountIs(2) });
    expect(outputs()[0].value).toContain('not found');
    expect(outputs()[0].value).not.toContain('private');
  });
});

describe('search', () => {
  test('glob gives relative paths by default, and says when there are over 100', async () => {
    const cwd = folder(Object.fromEntries(Array.from({ length: 101 }, (_, index) => [`sub/${index}.ts`, ''])));
    expect(await run('Glob', { cwd }, { pattern: '7.ts', path: `${cwd}/sub` })).toBe('Found 1 files\nsub/7.ts');
    expect(await run('Glob', { cwd }, { pattern: '*.ts' })).toMatch(/^Found 100 files \(results truncated/);
    expect(agentool.globPrompt()).toContain('relative');
  });

  test('grep marks every cut', async () => {
    const cwd = folder({ a: numbered(300), wide: `hit ${'x'.repeat(400)}\n`.repeat(3000) });
    const grep = (input) => run('Grep', { cwd }, { pattern: 'line', output_mode: 'content', ...input });
    expect(await grep({})).toMatch(/\na:250:line 250\n\n\[Results truncated.*`offset` 250/);
    expect(await grep({ head_limit: 2, offset: 1 })).toMatch(
      /^a:2:line 2\na:3:line 3\n\n\[Results truncated.*`offset` 3/,
    );
    expect(await grep({ head_limit: 0 })).toEndWith('\na:300:line 300');
    const rows = (await grep({ pattern: 'hit', head_limit: 0 })).split('\n');
    expect(rows.at(-1)).toMatch(new RegExp(`^\\[Results truncated.*\`offset\` ${rows.length - 2}\\b`));
    expect(rows.at(-3)).toBe(`wide:${rows.length - 2}:hit ${'x'.repeat(400)}`);
  });

  test('grep names a file that it could not search', async () => {
    const config = {
      cwd: folder({ wide: `${'x'.repeat(3_000_000)}hit` }),
      limits: { maxSearchBufferBytes: 1_000_000 },
    };
    expect(await run('Grep', config, { pattern: 'hit' })).toMatch(/^No matches found\n\n\[Not searched.*wide/);
  });

  test('grep with no mode lists files, even for one file, or lines if context is asked for', async () => {
    const cwd = folder({ a: 'hit\nnext\nhit\n' });
    expect(await run('Grep', { cwd }, { pattern: 'hit', path: 'a', head_limit: 1 })).toBe('a');
    expect(await run('Grep', { cwd }, { pattern: 'next', '-A': 1 })).toBe('a:2:next\na-3-hit');
  });
});

describe('cuts and timeouts', () => {
  test("bash marks a cut, also under a workspace's own limits", async () => {
    for (const config of [{ cwd: folder() }, { workspace: project().workspace }]) {
      const result = await run('Bash', config, { command: 'seq 20000' });
      expect(result).toMatch(/^1\n.*\n\.\.\. \[output truncated - .*\n20000\n$/s);
      expect(result.length).toBeLessThan(30_100);
    }
    expect(await run('Bash', { cwd: folder() }, { command: 'seq 5000' })).not.toContain('truncated');
  });

  test('a timeout gives its time as 100ms', async () => {
    const url = serve(() => new Promise(() => {}));
    const results = await Promise.all([
      run('Bash', { cwd: folder(), timeout: 100 }, { command: 'sleep 9' }),
      run('Bash', { cwd: folder(), limits: { commandTimeout: 100 } }, { command: 'sleep 9' }),
      run('WebFetch', { timeout: 100 }, { url }),
      run('HttpRequest', {}, { method: 'GET', url, timeout: 100 }),
    ]);
    for (const result of results) expect(result).toMatch(/timed out.* 100ms/);
  });

  test('bash gives 137 for a command that outlasts SIGTERM', async () => {
    const config = { cwd: folder(), timeout: 1000, limits: { killGrace: 20 } };
    expect(await run('Bash', config, { command: 'trap "" TERM; sleep 9' })).toEndWith('Exit code: 137');
  });
});

test('web-fetch says when a page needs scripts', async () => {
  const page = '<nav><a href="/">Home</a></nav><main></main><script src="/app.js"></script>';
  const url = serve(() => new Response(page, { headers: { 'content-type': 'text/html' } }));
  expect(await run('WebFetch', {}, { url })).toContain('Scripts draw this page');
});

describe('http-request', () => {
  const get = async (config, input) => JSON.parse(await run('HttpRequest', config, { method: 'GET', ...input }));

  test('sends `defaultHeaders` to any host, unless the call sets the same header', async () => {
    const url = serve((request) => new Response(request.headers.get('authorization')));
    const config = { defaultHeaders: { Authorization: 'Bearer default' } };
    const answer = await get(config, { url });
    expect([Object.keys(answer), answer.body]).toEqual([['status', 'statusText', 'headers', 'body'], 'Bearer default']);
    expect((await get(config, { url, headers: { authorization: 'Bearer own' } })).body).toBe('Bearer own');
  });

  test('`body` holds nothing but the body', async () => {
    const url = serve(({ url }) => new Response(url.endsWith('long') ? 'x'.repeat(1_100_000) : new Uint8Array(64)));
    const long = await get({}, { url: `${url}long` });
    expect([long.body === 'x'.repeat(1_000_000), long.truncated]).toEqual([true, true]);
    expect(await get({}, { url })).toMatchObject({ body: '', note: expect.stringMatching(/binary/i) });
  });
});

describe('memory and tasks', () => {
  test('leading dots are dropped from a key, and dots alone are an error', async () => {
    const cwd = folder();
    const memory = (action, key) => run('Memory', { cwd }, { action, key, content: 'kept' });
    expect(await memory('write', '..notes')).toBe('Saved memory "notes".');
    expect([await memory('read', '.notes'), readdirSync(`${cwd}/.agentool/memory`)]).toEqual(['kept', ['notes.md']]);
    for (const key of ['.', '..', '...']) expect(await memory('write', key)).toMatch(/^Error \[memory\]: .*empty/);
    expect(await memory('read', 'none')).toMatch(/^Error \[memory\]: .*not found/);
  });

  test('every key that is listed can be read and deleted, also one with a dot in front', async () => {
    const cwd = folder({ '.agentool/memory/.draft.md': 'old', '.agentool/memory/b.md': '' });
    const memory = (action, key?) => run('Memory', { cwd }, { action, key });
    expect([await memory('list'), await memory('read', '.draft')]).toEqual(['.draft\nb', 'old']);
    expect(await memory('delete', '.draft')).toBe('Deleted memory ".draft".');
  });

  test("a task has its lines in order, and agentool's file keeps fields that Haft does not know", async () => {
    const time = '2025-01-02T03:04:05.000Z';
    const task = { subject: 'S', description: 'D', status: 'pending', createdAt: time, updatedAt: time };
    const stored = [{ id: '0000000a', ...task, blocks: [], blockedBy: [], own: { kept: true } }];
    const cwd = folder({ '.agentool/tasks.json': JSON.stringify(stored) });
    const more = { owner: 'x', activeForm: 'Doing', addBlocks: ['b'], addBlockedBy: ['c'], metadata: { k: 1 } };
    const lines = (await run('TaskUpdate', { cwd }, { taskId: '0000000a', ...more })).split('\n');
    expect(lines).toEqual([
      'Updated task 0000000a.',
      'ID: 0000000a',
      'Subject: S',
      'Description: D',
      'Status: pending',
      'Owner: x',
      'Active: Doing',
      'Blocks: b',
      'Blocked by: c',
      'Metadata: {"k":1}',
      `Created: ${time}`,
      expect.stringMatching(/^Updated: \d{4}-.*Z$/),
    ]);
    await run('TaskCreate', { cwd }, { subject: 'S', description: 'D' });
    const [first, second] = JSON.parse(readFileSync(`${cwd}/.agentool/tasks.json`, 'utf8'));
    expect(first.own).toEqual({ kept: true });
    const iso = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
    const id = expect.stringMatching(/^[0-9a-f]{8}$/);
    expect(second).toEqual({ ...task, id, blocks: [], blockedBy: [], createdAt: iso, updatedAt: iso });
  });
});

test('tool-search says when it has no tools', async () => {
  expect(await run('ToolSearch', {}, { query: 'any' })).toStartWith('No tools registered. ');
});

describe('output-validator', () => {
  const verdict = async (config, content) => JSON.parse(await run('OutputValidator', config, { content }));

  test.each([
    { formats: { even: (text) => text.length % 2 === 0 } },
    { formats: { even: /^(..)*$/ }, validateFormats: true },
    { keywords: [{ keyword: 'even', validate: () => false }] },
    { coerceTypes: true },
    { useDefaults: true },
    { removeAdditional: 'all' },
  ])('an Ajv option that would change a verdict is an error: %p', async (ajvOptions) => {
    const result = await run('OutputValidator', { schema: { format: 'even' }, ajvOptions }, { content: '"a"' });
    expect(result).toStartWith('Error [output-validator]: ');
    expect(result).toContain(Object.keys(ajvOptions)[0]);
  });

  test('one that is off, or changes no verdict, is taken', async () => {
    const ajvOptions = { coerceTypes: false, formats: {}, keywords: [], strict: false, verbose: true };
    expect((await verdict({ schema: { type: 'string' }, ajvOptions }, '"a"')).valid).toBe(true);
  });

  test('a schema that is circular or $async is an error', async () => {
    const circular = {};
    circular.not = circular;
    for (const [schema, word] of [
      [circular, /circular|cyclic/],
      [{ $ref: '#' }, /circle/],
      [{ $async: true }, /\$async/],
    ]) {
      const result = await run('OutputValidator', { schema }, { content: '1' });
      expect(result).toStartWith('Error [output-validator]: ');
      expect(result).toMatch(word);
    }
  });

  test("the result has agentool's fields, and a discriminator's branch alone", async () => {
    const branch = (kind) => ({ properties: { kind: { const: kind } }, required: [kind] });
    const schema = {
      id: 'shape',
      discriminator: { propertyName: 'kind' },
      required: ['kind'],
      oneOf: ['a', 'b'].map(branch),
    };
    expect(await verdict({ schema }, '{"kind":"b"}')).toEqual({
      valid: false,
      schemaId: 'shape',
      schemaHash: createHash('sha256').update(JSON.stringify(schema)).digest('hex').slice(0, 12),
      message: expect.any(String),
      errors: [
        {
          path: '/b',
          message: "must have required property 'b'",
          keyword: 'required',
          schemaPath: '#/oneOf/1/required',
          params: { missingProperty: 'b' },
          instanceValue: '{"kind":"b"}',
        },
      ],
    });
  });
});

describe('compactMessages', () => {
  const message = (role, tokens) => ({ role, content: 'word'.repeat(tokens) });
  const options = { maxContextTokens: 5000, reservedOutputTokens: 0, summaryTargetTokens: 500 };

  test('rejects if no recent message is to be kept', async () => {
    for (const keepRecentMessages of [0, -1]) {
      const compacted = agentool.compactMessages({ ...options, messages: [], summarize: () => '', keepRecentMessages });
      await expect(compacted).rejects.toThrow('keepRecentMessages');
    }
  });

  test('rejects, before it pays for a summary, if what it keeps cannot fit the window', async () => {
    let summaries = 0;
    const summarize = () => `Summary ${++summaries}.`;
    const compact = (recent) => {
      const older = [message('user', 3000), message('assistant', 10)];
      const messages = [message('system', 2000), ...older, message('user', recent)];
      return agentool.compactMessages({ ...options, messages, summarize });
    };
    await expect(compact(2700)).rejects.toThrow('cannot fit');
    expect((await compact(2300))[1].content).toBe('Summary 1.');
  });
});

describe('agent', () => {
  const answeringModel = (text) => {
    const { model } = SDKS[1].scripted([]);
    const respond = model.doGenerate;
    model.doGenerate = async (call) => ({
      ...(await respond(call)),
      content: [{ type: 'text', text: await text(call) }],
    });
    return model;
  };
  const never = ({ abortSignal }) => new Promise((_, reject) => abortSignal.addEventListener('abort', reject));
  const start = async (agent, input?) =>
    (await agent.execute({ action: 'start', prompt: 'Look.', ...input })).match(/^Started subagent task (\S+)\./)[1];

  test('a kind overrides the model and the settings, and a result is cut at 30,000 characters', async () => {
    const model = answeringModel(({ prompt, temperature }) => `${prompt[0].content} ${temperature}`);
    const agents = { scout: { systemPrompt: 'Scout.', model, settings: { temperature: 0.5 } }, talker: {} };
    const agent = agentool.createAgent({
      model: answeringModel(() => 'x'.repeat(31_000)),
      agents,
      defaultAgent: 'scout',
    });
    const taskId = await start(agent);
    const talker = await start(agent, { agent: 'talker' });
    expect(taskId).toMatch(/^agent_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);
    expect(await agent.execute({ action: 'wait' })).toStartWith('Wait complete (all). 2/2 ');
    expect(await agent.execute({ action: 'result', taskId })).toMatch(
      /^Task \S+ \(Look\.\)\nAgent: scout\nStatus: completed\nElapsed: \d+ms\nUsage: .*\nResult:\nScout\. 0\.5$/,
    );
    expect(await agent.execute({ action: 'result', taskId: talker })).toMatch(/\nx{30000}\n\[Result truncated/);
    expect((await agent.execute({ action: 'list' })).match(/^Task /gm)).toHaveLength(2);
  });

  test('four run at once, and one that fails or times out says why', async () => {
    const broken = { model: answeringModel(() => Promise.reject(new Error('No credit'))) };
    const agent = agentool.createAgent({
      model: answeringModel(never),
      agents: { broken, slow: {} },
      defaultAgent: 'slow',
    });
    const ended = [await start(agent, { agent: 'broken' }), await start(agent, { timeoutMs: 100 })];
    const report = await agent.execute({ action: 'wait', taskIds: ended });
    expect(report).toMatch(/Status: failed\n.*Error: No credit.*Status: timed_out\n.*Error: .*timed out.* 100ms/s);
    const running = [await start(agent), await start(agent), await start(agent), await start(agent)];
    expect(await agent.execute({ action: 'start', prompt: 'More.' })).toMatch(/^Error \[agent\]: .*maxConcurrent/);
    const taskIds = [ended[0], running[0]];
    expect(await agent.execute({ action: 'wait', taskIds, mode: 'any' })).toStartWith('Wait complete (any). 1/2 ');
    for (const taskId of running) await agent.execute({ action: 'stop', taskId });
  });
});

describe('lsp', () => {
  /** `answer` is the source of the `result` or `error` that every question gets. */
  const server = (answer) => {
    const script = `process.stdin.on('data', (chunk) => {
      for (const text of String(chunk).split(/Content-Length: \\d+\\s+/).filter(Boolean)) {
        const { id, method } = JSON.parse(text);
        const answer = method.startsWith('textDocument/') ? ${answer} : { result: { capabilities: {} } };
        const body = JSON.stringify({ jsonrpc: '2.0', id, ...answer });
        if (method === 'exit') process.exit();
        if (id !== undefined && answer) process.stdout.write('Content-Length: ' + body.length + '\\r\\n\\r\\n' + body);
      }
    });`;
    return { command: 'node', args: ['--eval', script] };
  };
  const question = { operation: 'hover', filePath: 'a.x', line: 1, character: 1 };
  const ask = (answer, input, limits?) => {
    const { workspace } = project({ 'a.x': 'a', Makefile: 'a' }, { sandbox: false, limits });
    const servers = { '.x': server(answer), '.Makefile': server(answer) };
    return run('Lsp', { workspace, servers }, { ...question, ...input });
  };

  test.each([-32603, -32601])(
    'executeLspOperation resolves to an error when the server refuses with %d',
    async (code) => {
      const refusing = server(`{ error: { code: ${code}, message: 'Not today' } }`);
      const answer = await agentool.executeLspOperation(
        refusing,
        { ...question, cwd: folder({ 'a.x': 'a\nbc' }) },
        60_000,
      );
      expect(answer).toStartWith('Error [lsp]: Server error');
    },
  );

  test('a file with no extension is looked up by its name', async () => {
    expect(await ask('{ result: 1 }', { filePath: 'Makefile' })).toBe('1');
    expect(await ask('{ result: 1 }', { filePath: 'Dockerfile' })).toContain('configured for .Dockerfile files');
    const place = { ...question, filePath: 'Makefile', cwd: folder({ Makefile: 'a\nbc' }) };
    expect(await agentool.executeLspOperation(server('{ result: 1 }'), place, 60_000)).toBe('1');
  });

  test('an operation may be spelled in another case, and a long answer stays JSON', async () => {
    const answer = await ask(`{ result: [method, 'x'.repeat(60000)] }`, { operation: 'go_to_definition' });
    expect(JSON.parse(answer)).toEqual(['textDocument/definition', 'x'.repeat(60_000)]);
  });

  test('a timeout gives its time as 100ms', async () => {
    expect(await ask('undefined', {}, { lspTimeout: 100 })).toMatch(/^Error \[lsp\]: .*timed out.* 100ms/);
  });
});
