// `haft mcp`, through the official client and through bare pipes.

import { expect, onTestFinished, test } from 'bun:test';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import sharp from 'sharp';
import { script } from '../examples/demo/script.mts';
import { eventually, sleepers, uniqueSleepTime } from './support/commands.ts';
import { demoProject, HAFT, haft } from './support/haft.ts';
import { picture } from './support/pictures.ts';
import { folder, project, repository } from './support/project.ts';

async function connect(args) {
  const client = new Client({ name: 'test', version: '1' });
  const errors = [];
  client.onerror = (error) => errors.push(error);
  await client.connect(new StdioClientTransport({ command: HAFT, args }));
  onTestFinished(() => client.close());
  const call = (name, input, options?) => client.callTool({ name, arguments: input }, undefined, options);
  return { client, call, errors };
}

test('structured content, which some clients show alone, never hides an image and is bounded', async () => {
  const image = await picture(8, 8).png().toBuffer();
  const { call } = await connect(['mcp', '--cwd', folder({ image, lines: 'a line\n'.repeat(10_000) })]);
  const grep = (head_limit) => call('grep', { pattern: 'a', path: 'lines', output_mode: 'content', head_limit });
  const few = await grep(2);
  const all = await grep(0);
  const seen = await call('read', { file_path: 'image' });
  expect(few.structuredContent).toMatchObject({ text: few.content[0].text, data: { truncated: true } });
  expect([all.structuredContent, seen.structuredContent]).toEqual([undefined, undefined]);
  expect([all.content[0].text.slice(0, 14), seen.content[1].type]).toEqual(['lines:1:a line', 'image']);
});

test('a blank result is put into words', async () => {
  const { call } = await connect(['mcp', '--cwd', folder()]);
  expect((await call('bash', { command: "printf ' '" })).content).toEqual([
    { type: 'text', text: '[The result is blank.]' },
  ]);
});

test("the demo's task passes, under the example's configuration", async () => {
  const root = demoProject();
  const { args } = JSON.parse(readFileSync(`${repository}/examples/mcp.json`, 'utf8')).mcpServers.haft;
  const { call, errors } = await connect(args.map((argument) => argument.replace('/path/to/project', root)));
  const results = [];
  for (const { calls = [] } of script) results.push(...(await Promise.all(calls.map((made) => call(...made)))));
  expect(results.filter((result) => result.isError)).toEqual([]);
  expect([results[0], results.at(-1)].map((result) => result.structuredContent.data.exitCode)).toEqual([1, 0]);
  expect(errors).toEqual([]);
});

test('tools have titles and annotations, and results have text, structure and images', async () => {
  const create = { width: 4, height: 4, channels: 3, background: 'red' };
  const local = project({ 'a.png': await sharp({ create }).png().toBuffer() }, { network: true });
  const { client, call } = await connect(['mcp', '--cwd', local.root, '--network']);
  const { tools } = await client.listTools();
  expect(tools).toMatchObject(
    local.workspace
      .definitions()
      .map(({ name, label, description, inputSchema }) => ({ name, title: label, description, inputSchema })),
  );
  const hinted = (hint) => tools.filter((tool) => tool.annotations[hint]).map((tool) => tool.name);
  expect(hinted('readOnlyHint')).toEqual(['read', 'ls', 'glob', 'grep', 'web_fetch']);
  expect(hinted('destructiveHint')).toEqual(['write', 'edit', 'multi_edit', 'bash', 'job']);
  expect(hinted('openWorldHint')).toEqual(['bash', 'job', 'web_fetch']);

  const { media, ...result } = await local.ok('read', { file_path: 'a.png' });
  expect(await call('read', { file_path: 'a.png' })).toMatchObject({
    content: [
      { type: 'text', text: result.text },
      { type: 'image', mimeType: 'image/png', data: media[0].data },
    ],
  });
  expect(await call('read', { path_to: 1 })).toMatchObject({
    isError: true,
    structuredContent: { code: 'invalid-input' },
  });
});

test('calls sent together act in the order sent, and only the tools that are named are there', async () => {
  const root = folder();
  const { call } = await connect(['mcp', '--cwd', root, '--tools', 'write,edit']);
  const results = await Promise.all([
    call('write', { file_path: 'n', content: '<0>' }),
    ...Array.from({ length: 60 }, (_, n) =>
      call('edit', { file_path: 'n', old_string: `<${n}>`, new_string: `<${n + 1}>` }),
    ),
  ]);
  expect(results.filter((result) => result.isError)).toEqual([]);
  expect(readFileSync(`${root}/n`, 'utf8')).toBe('<60>');
  const refusal = await call('bash', { command: 'true' }).catch((error) => error.message);
  expect(refusal).toContain('the tools are write, edit');
});

test('a request that is not Unicode, or is too large, is answered all the same', async () => {
  const { call } = await connect(['mcp', '--cwd', folder(), '--limit', 'maxInputBytes=100']);
  const write = (content) => call('write', { file_path: 'a', content }, { timeout: 20_000 }).catch(String);
  expect(await write('\ud800')).toContain('half of a surrogate pair');
  expect(await write('x'.repeat(200))).toMatchObject({ structuredContent: { code: 'too-large' } });
  expect(await write('x'.repeat(1_100_000))).toContain('Send less at a time');
  expect(await write('x')).toMatchObject({ isError: false });
});

test('a last request with no line break is answered', () => {
  const params = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 't', version: '1' } };
  const requests = [
    { jsonrpc: '2.0', id: 1, method: 'initialize', params },
    { jsonrpc: '2.0', id: 2, method: 'ping' },
  ];
  const { stdout } = haft(['mcp'], { cwd: folder(), input: requests.map((made) => JSON.stringify(made)).join('\n') });
  expect(stdout.match(/"id":\d,"result"/g)).toEqual(['"id":1,"result"', '"id":2,"result"']);
});

test('a command reports its progress, and ends when its call is cancelled', async () => {
  const { call } = await connect(['mcp', '--cwd', folder()]);
  const mark = uniqueSleepTime();
  const abort = new AbortController();
  const messages = [];
  const options = { signal: abort.signal, onprogress: ({ message }) => messages.push(message) };
  const running = call('bash', { command: `echo begun; sleep ${mark}` }, options).catch(() => 'cancelled');
  await eventually(() => messages.some((text) => text.includes('begun')) && sleepers(mark).length > 0);
  abort.abort();
  expect(await running).toBe('cancelled');
  await eventually(() => sleepers(mark).length === 0);
  expect((await call('ls', {})).isError).toBe(false);
});

test.each([
  ['the end of its input', 0, (child) => child.stdin.end()],
  ['SIGTERM', 143, (child) => child.kill('SIGTERM')],
])('%s ends the jobs, and then the server', async (_, code, end) => {
  const { child, mark } = await serveJob(spawn(HAFT, ['mcp'], { cwd: folder() }));
  end(child);
  expect((await once(child, 'exit'))[0]).toBe(code);
  expect(sleepers(mark)).toEqual([]);
});

test('so does a broken pipe, while the input is still open', async () => {
  const pipeline = 'for line in 1 2; do read -r line; printf "%s\\n" "$line"; done';
  const { child, mark, send } = await serveJob(spawn('sh', ['-c', `"$0" mcp | ${pipeline}`, HAFT], { cwd: folder() }));
  child.stdin.on('error', () => {});
  const pings = setInterval(() => send({ id: performance.now().toString(), method: 'ping' }), 20);
  await once(child, 'exit');
  clearInterval(pings);
  expect(sleepers(mark)).toEqual([]);
});

/** Starts a job by hand. Each line of the output must be the answer that is due. */
async function serveJob(child) {
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const ask = async (id, method, params) => {
    send({ id, method, params });
    expect(JSON.parse((await lines.next()).value)).toMatchObject({ jsonrpc: '2.0', id, result: {} });
  };
  const mark = uniqueSleepTime();
  await ask(1, 'initialize', {
    protocolVersion: '2025-06-18',
    capabilities: {},
    clientInfo: { name: 't', version: '1' },
  });
  send({ method: 'notifications/initialized' });
  await ask(2, 'tools/call', { name: 'bash', arguments: { command: `sleep ${mark}`, run_in_background: true } });
  await eventually(() => sleepers(mark).length > 0);
  return { child, mark, send };
}
