import { expect, test } from 'bun:test';
import { createBash, createRead, createWorkspace, PATCH_GRAMMAR } from '../dist/index.mjs';
import { ALL_TOOLS } from './support/catalogue.ts';
import { patchOf } from './support/editing.ts';
import { scripted } from './support/language.ts';
import { larkAccepts } from './support/lark.ts';
import { PATCH_BODIES } from './support/patches.ts';
import { pdf, prose } from './support/pdf.ts';
import { project } from './support/project.ts';
import { seeded } from './support/random.ts';
import { SDKS } from './support/sdk.ts';
import { browser, sending, site } from './support/web.ts';

const lines = (count) => Array.from({ length: count }, (_, n) => `line ${n + 1}\n`).join('');

test('a tool and its fields take new names, also in errors, advice and continuations', async () => {
  const read = {
    name: 'view',
    names: { file_path: 'path', offset: 'start', limit: 'max' },
    describe: { path: 'In `read`.' },
  };
  const multiEdit = {
    name: 'change',
    names: { edits: 'hunks', 'edits.old_string': 'oldText', 'edits.new_string': 'newText' },
  };
  const options = { read: { signature: read }, multiEdit: { signature: multiEdit } };
  const { workspace, ok, fails, text } = project({ a: 'Call `read` with `offset`\ntwo\n' }, options);
  const { view, change, ...rest } = workspace.tools();
  expect(rest).not.toHaveProperty('read');
  expect(view.inputSchema.jsonSchema).toMatchObject({
    required: ['path'],
    properties: { path: { description: 'In `read`.' } },
  });
  expect(change.inputSchema.jsonSchema.properties.hunks.items.required).toEqual(['oldText', 'newText']);

  expect(await fails('not-read', 'write', { file_path: 'a', content: '' })).toContain('Call `view` on it first');
  const page = await view.execute({ path: 'a', max: '1' });
  expect(page.text).toBe(
    '1\tCall `read` with `offset`\n\n[Lines 1 to 1 of 2. Continue with {"path":"a","start":2,"max":1}]',
  );
  expect((await ok('view', page.data.next)).text).toBe('2\ttwo');
  expect(await fails('invalid-input', 'read', { file_path: 'a' })).toBe(
    'Error [view:invalid-input]: "file_path" is not a field of this tool. The fields are `path`, `start`, `max`, `column`, `pages`.',
  );
  const hunks = (oldText) => ({ file_path: 'a', hunks: [{ oldText, newText: '2' }] });
  expect(await fails('no-match', 'change', hunks('three'))).toContain('`oldText` was not found');
  await ok('change', hunks('two'));
  expect(text('a')).toEndWith('\n2\n');
});

test('two fields may swap their names', async () => {
  const signature = { names: { old_string: 'new_string', new_string: 'old_string' } };
  const { ok, fails, text } = project({ a: 'x' }, { edit: { signature }, readBeforeWrite: false });
  await ok('edit', { file_path: 'a', new_string: 'x', old_string: 'y' });
  expect(text('a')).toBe('y');
  expect(await fails('invalid-input', 'edit', { file_path: 'a', old_string: 'y' })).toContain(
    '`new_string` is missing',
  );
});

test('read takes a range of lines', async () => {
  const { ok, fails } = project(
    { a: lines(10) },
    { read: { signature: { range: 'lines', names: { end_line: 'to' } } } },
  );
  const numbers = async (range) => (await ok('read', { file_path: 'a', ...range })).text.match(/^\d+/gm).join();
  expect(await numbers({ start_line: 3, to: 4 })).toBe('3,4');
  expect(await numbers({ to: 2 })).toBe('1,2');
  expect(await numbers({ start_line: 9, to: -1 })).toBe('9,10');
  expect(await numbers({ start_line: -3, to: -2 })).toBe('8,9');
  expect((await ok('read', { file_path: 'a', to: 2 })).data.next).toEqual({ file_path: 'a', start_line: 3, to: 4 });
  expect(await fails('invalid-input', 'read', { file_path: 'a', start_line: 5, to: 4 })).toContain(
    '`to` 4 does not come after `start_line` 5',
  );
});

test('bash takes its timeout in seconds', async () => {
  const signature = { timeoutUnit: 's', names: { timeout: 'seconds' } };
  const bash = createBash({ workspace: project().workspace, signature });
  expect(bash.description).toContain('`seconds` (default 120 s, at most 600 s)');
  expect((await bash.execute({ command: 'sleep 0.2; echo up', seconds: 30 })).text).toBe('up');
  expect((await bash.execute({ command: 'sleep 30', seconds: 0.05 })).text).toContain(
    'after 0.05 s and was stopped. Raise `seconds`',
  );
  expect((await bash.execute({ command: 'true', seconds: 601 })).text).toContain('lowered to the maximum of 600 s');
});

test('advice leaves out the tools and fields that the model lacks', async () => {
  const read = { signature: { names: { column: false } } };
  const { fails, ok, workspace } = project(
    { long: `${'x'.repeat(2000)}\nend` },
    { ls: false, edit: false, read, limits: { maxTextBytes: 500 } },
  );
  expect(await fails('not-found', 'read', { file_path: 'missing' })).toEndWith('Find it with `glob`.');
  expect(workspace.tools().write.description).not.toContain('edit');
  expect((await ok('read', { file_path: 'long' })).data.next).toEqual({ file_path: 'long', offset: 2 });
  await fails('invalid-input', 'read', { file_path: 'long', column: 5 });
});

test('a model that lacks `column` is not sent past a long last line', async () => {
  const read = { signature: { names: { column: false } } };
  for (const maxEditBytes of [100, 10_000]) {
    const { ok } = project({ f: `a\n${'x'.repeat(2000)}\n` }, { read, limits: { maxTextBytes: 500, maxEditBytes } });
    for (const offset of [2, -1]) {
      const { text, data } = await ok('read', { file_path: 'f', offset });
      expect(text).toMatch(/is cut after character \d+\.\]$/);
      expect(data.next).toBeUndefined();
    }
  }
});

test.each([
  ['skip', { limit: 2 }, 'offset'],
  ['pair', { line_range: [1, 2] }, 'line_range'],
  ['lines', { end_line: 2 }, 'start_line'],
])('advice on where to read on can be followed under the range %s', async (range, firstTwo, field) => {
  const options = { read: { signature: { range } }, limits: { listEntries: 1 } };
  const { ok, fails } = project({ a: lines(4), b: '' }, options);
  const advised = (text) => ({ [field]: JSON.parse(text.match(new RegExp(`\`${field}\` (\\S+) for the rest`))[1]) });
  await ok('read', { file_path: 'a', ...firstTwo });
  const write = { file_path: 'a', content: '' };
  await ok('read', { file_path: 'a', ...advised(await fails('not-read', 'write', write)) });
  await ok('write', write);
  expect((await ok('read', { file_path: '.', ...advised((await ok('ls', {})).text) })).text).toStartWith('b ');
});

test('a PDF can be read on when a range of lines was given', async () => {
  const options = { read: { signature: { range: 'pair' } }, limits: { maxTextBytes: 2000 } };
  const { ok } = project({ 'a.pdf': await pdf(3, prose) }, options);
  const { next } = (await ok('read', { file_path: 'a.pdf', line_range: [1, 50] })).data;
  expect((await ok('read', next)).text).toStartWith('[Page 2 of 3]');
});

test('a model that lacks `offset` is not sent to the same part of a page again', async () => {
  const { url } = await site(sending('A line.\n'.repeat(100), 'text/plain'));
  const { ok } = browser({ webFetch: { maxContentLength: 100, signature: { names: { offset: false } } } });
  const { text, data } = await ok('web_fetch', { url });
  expect([data.truncated, data.next]).toEqual([true, undefined]);
  expect(text).toContain('of 800. The rest is left out.]');
});

test("a validator's verdict and a language server's notes use the new names", async () => {
  const outputValidator = { schema: { type: 'object' }, signature: { name: 'check', names: { content: 'json' } } };
  const { text } = await project({}, { outputValidator }).ok('check', {});
  expect(text.match(/`\w+`/g)).toEqual(['`check`', '`json`', '`json`']);
  const options = { lsp: { signature: { name: 'code' } }, limits: { diagnosticsWait: 1 } };
  expect(await scripted('on.initialize = never;', {}, options).edit('a.x', 'one', '1')).toEndWith(
    '`code` diagnostics waits for it.]',
  );
});

test('with everything renamed, no description or result holds an old name', async () => {
  const paths = ({ properties = {} }, prefix = '') =>
    Object.entries(properties).flatMap(([name, field]) => [
      prefix + name,
      ...paths(field.items ?? {}, `${prefix}${name}.`),
    ]);
  const old = new Set(ALL_TOOLS);
  const options = createWorkspace()
    .definitions(ALL_TOOLS)
    .map(({ name, inputSchema }) => {
      const names = paths(inputSchema).map((path) => [path, path.split('.').at(-1).toUpperCase()]);
      for (const [, field] of names) old.add(field.toLowerCase());
      for (const field of Object.keys(inputSchema.properties)) old.add(field);
      const key = name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
      return [key, { signature: { name: name.toUpperCase(), names: Object.fromEntries(names) } }];
    });
  const files = { a: lines(400), 'd/b': 'line 1\n', bin: Buffer.from([0, 1, 2, 255, 0, 0]), '.gitignore': 'd' };
  const limits = { maxTextBytes: 1000, maxCommandTimeout: 1000 };
  const { workspace, put } = project(files, { ...Object.fromEntries(options), limits });
  const texts = ['a', 'a', 'd', 'bin', 'nope', '', 'line', 'line 1', '(', '*', 'seq 900', 'job-1', '../x', 'a\nb'];
  const values = { string: texts, integer: [1, 2, 5000, -1], number: [1], boolean: [true, false], object: [{}] };
  const said = new Set();
  for (const [index, tool] of workspace.definitions(ALL_TOOLS).entries()) {
    said.add(`${tool.description} ${JSON.stringify(tool.inputSchema).replace(/"enum":\[.*?\]/g, '')}`);
    const { pick, chance } = seeded(index);
    const make = ({ type, enum: choices, items, properties, required = [] }) => {
      if (properties === undefined) return items ? [make(items)] : pick(choices ?? values[type]);
      const fields = Object.entries(properties).filter(([name]) => required.includes(name) || chance(35));
      return Object.fromEntries(fields.map(([name, field]) => [name, make(field)]));
    };
    for (let round = 0; round < (/BASH|JOB/.test(tool.name) ? 12 : 60); round++) {
      said.add((await tool.execute(make(tool.inputSchema), { abortSignal: AbortSignal.timeout(300) })).text);
      if (tool.name.match(/WRITE|EDIT/)) put(files);
    }
  }
  const oldNames = (text) =>
    [...text.matchAll(/`(\w+)`|"(\w+)":|^Error \[(\w+)/g)].map((found) => found[1] ?? found[2] ?? found[3]);
  const isKeyword = (name) => ['type', 'description'].includes(name);
  expect([...said].filter((text) => oldNames(text).some((name) => old.has(name) && !isKeyword(name)))).toEqual([]);
  expect(said.size).toBeGreaterThan(200);
});

test.each([
  [{ names: { path: 'x' } }, '`read.signature.names`: there is no field "path"'],
  [{ names: { offset: 'limit' } }, 'two fields'],
  [{ names: { file_path: false } }, 'cannot be hidden'],
  [{ describe: { nope: '' } }, '`read.signature.describe`'],
  [{ name: 'read file' }, '`read.signature.name`'],
  [{ name: '1st' }, 'must start with a letter'],
  [{ timeoutUnit: 's' }, '`read.signature.timeoutUnit`'],
  [{ freeform: true }, 'only for `apply_patch`'],
  [{ nmae: 'x' }, '`read.signature.nmae`'],
])('a wrong signature throws: %j', (signature, words) => expect(() => createRead({ signature })).toThrow(words));

test('two tools cannot share a name', () => {
  expect(() => createWorkspace({ read: { signature: { name: 'grep' } } }).tools()).toThrow('two tools');
});

test.each(SDKS.slice(1))(
  "a free-form patch goes through OpenAI's provider under AI SDK $version",
  async ({ version, ai }) => {
    const { workspace, text } = project({}, { applyPatch: { signature: { freeform: true } } });
    const { patch } = patchOf('*** Add File: a\n+{"hi"}');
    const bodies = [];
    const fetch = async (_, { body }) => {
      const call = {
        type: 'custom_tool_call',
        id: 'i',
        call_id: 'c',
        name: 'apply_patch',
        input: patch,
        status: 'completed',
      };
      const output = bodies.push(JSON.parse(body)) === 1 ? [call] : [];
      return Response.json({
        id: 'r',
        created_at: 0,
        model: 'm',
        output,
        usage: { input_tokens: 0, output_tokens: 0 },
      });
    };
    const model = (await import(`openai${version}`)).createOpenAI({ apiKey: 'none', fetch })('gpt-5');
    const providerOptions = { openai: { store: false } };
    await ai.generateText({
      model,
      tools: workspace.tools(['apply_patch']),
      stopWhen: ai.stepCountIs(2),
      prompt: 'Go.',
      providerOptions,
    });
    expect(bodies[0].tools).toMatchObject([
      { type: 'custom', name: 'apply_patch', format: { syntax: 'lark', definition: PATCH_GRAMMAR } },
    ]);
    expect(bodies[1].input.slice(-2)).toMatchObject([
      { type: 'custom_tool_call', input: patch },
      { type: 'custom_tool_call_output', output: 'Added a' },
    ]);
    expect(text('a')).toBe('{"hi"}\n');
    expect(workspace.definitions(['apply_patch'])[0].grammar).toEqual({ lark: PATCH_GRAMMAR });
  },
);

test("Lark takes the grammar and the tests' patches, and the tool parses all that Lark takes", async () => {
  const whole = (body) => (body.startsWith('***') ? body : `*** Update File: f\n${body}`);
  const written = PATCH_BODIES.map((body) => patchOf(whole(body)).patch);
  const rows = [
    '*** Update File: f',
    '*** Add File: g',
    '*** Delete File: h',
    '*** Move to: m',
    '*** End of File',
    '@@',
    '@@ a',
    '+b',
    '+',
    '-a',
    ' a',
    '',
    'a',
  ];
  const random = Array.from({ length: 800 }, (_, seed) => {
    const { pick, times } = seeded(seed);
    return patchOf([pick(rows.slice(0, 3)), ...times(4, () => pick(rows.slice(seed % 2 ? 0 : 5)))].join('\n')).patch;
  });
  const patches = [...new Set([...written, ...random])];
  const accepted = larkAccepts(PATCH_GRAMMAR, patches);
  const { workspace } = project({ f: 'a\n', h: '' }, { readBeforeWrite: false });
  const wrong = [];
  for (const [n, patch] of patches.entries()) {
    const isParsed = (await workspace.preview('apply_patch', { patch })).code !== 'invalid-input';
    if (accepted[n] ? !isParsed : isParsed && written.includes(patch)) wrong.push(JSON.stringify([accepted[n], patch]));
  }
  expect(wrong.slice(0, 12)).toEqual([]);
  expect(written.length).toBeGreaterThan(20);
  expect(accepted.filter(Boolean).length).toBeGreaterThan(50);
  expect(accepted).toContain(false);
});
