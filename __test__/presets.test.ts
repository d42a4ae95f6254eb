import { describe, expect, test } from 'bun:test';
import { existsSync, readFileSync } from 'node:fs';
import { agentDevLabTools, anthropicTools, dexTools, openaiTools } from '../dist/presets/index.mjs';
import { passesDemo, throughShell } from './support/demo.ts';
import { remote } from './support/haft.ts';
import { picture } from './support/pictures.ts';
import { folder, project } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

const EDITOR = 'str_replace_based_edit_tool';
const shell = (...commands) => ['shell', { action: { commands } }];
const patch = (type, path, diff?) => ['apply_patch', { operation: { type, path, diff } }];
const LINES = Array.from({ length: 2500 }, (_, index) => `line ${index + 1}\n`).join('');

/** For each preset, Haft's calls in its own form. */
const PRESETS = [
  [
    dexTools,
    {
      bash: (input) => ['bash', input],
      glob: (input) => ['search', { mode: 'find', ...input }],
      grep: ({ pattern }) => ['search', { mode: 'grep', pattern }],
      read: ({ file_path }) => ['read', { path: file_path }],
      edit: ({ file_path, old_string, new_string }) => [
        'edit_file',
        { path: file_path, edits: [{ oldString: old_string, newString: new_string }] },
      ],
    },
  ],
  [
    agentDevLabTools,
    {
      bash: (input) => ['bash', input],
      glob: (input) => ['glob', input],
      grep: ({ pattern }) => ['grep', { pattern }],
      read: ({ file_path }) => ['readFile', { path: file_path }],
      edit: ({ file_path, old_string, new_string }) => [
        'editFile',
        { path: file_path, find: old_string, replace: new_string },
      ],
    },
  ],
  [
    anthropicTools,
    {
      ...throughShell((command) => ['bash', { command }]),
      read: ({ file_path }) => [EDITOR, { command: 'view', path: file_path }],
      edit: ({ file_path, old_string, new_string }) => [
        EDITOR,
        { command: 'str_replace', path: file_path, old_str: old_string, new_str: new_string },
      ],
    },
  ],
  [
    openaiTools,
    {
      ...throughShell(shell),
      edit: ({ file_path, old_string, new_string }) =>
        patch('update_file', file_path, `@@\n-  ${old_string}\n+  ${new_string}\n`),
    },
  ],
].map(([preset, translate]) => ({ name: preset.name, preset, translate }));

const caller =
  (tools) =>
  ([name, input]) =>
    tools[name].execute(input, { toolCallId: 'id', messages: [] });

describe.each(PRESETS)('$name', ({ preset, translate }) => {
  test("passes the demo's task", () => passesDemo((cwd) => preset({ cwd }), translate));

  test('honours the gate, and denies what nobody could resume', async () => {
    for (const action of ['deny', 'suspend']) {
      const cwd = folder();
      const result = await caller(preset({ cwd, gate: () => ({ action }) }))(translate.bash({ command: 'touch made' }));
      expect([JSON.stringify(result).includes('not allowed'), existsSync(`${cwd}/made`)]).toEqual([true, false]);
    }
    expect(() => preset({ workspace: project().workspace, cwd: '.' })).toThrow('`cwd`');
  });

  test("works in the SDK's sandbox, and not on the host", async () => {
    const cwd = folder();
    const far = project();
    const [name, input] = translate.bash({ command: 'touch made' });
    await preset({ cwd })[name].execute(input, { experimental_sandbox: far.workspace.sandboxSession() });
    expect([existsSync(far.path('made')), existsSync(`${cwd}/made`)]).toEqual([true, false]);
  });

  test.each(SDKS)('holds a call that needs approval under ai $version', async ({ ai, scripted, version }) => {
    const cwd = folder();
    const sdk = [anthropicTools, openaiTools].includes(preset) && { sdk: version };
    const tools = preset({ cwd, ...sdk, needsApproval: ({ commands }) => commands.includes('touch held') });
    const { model } = scripted([['touch held', 'touch free'].map((command) => translate.bash({ command }))]);
    await ai.generateText({ model, tools, prompt: 'Go.' });
    expect([existsSync(`${cwd}/held`), existsSync(`${cwd}/free`)]).toEqual([false, true]);
  });

  test("names nothing that the model lacks, even on a workspace that has Haft's own tools", async () => {
    const { workspace } = project({ twice: 'a a\n', long: LINES, blob: Buffer.from([0, 1, 2, 0]) }, { network: true });
    const tools = preset({ workspace });
    const edit = (file_path, old_string) => translate.edit({ file_path, old_string, new_string: 'b' });
    const calls = [
      ...[
        edit('twice', 'a'),
        translate.read({ file_path: 'twice' }),
        edit('twice', 'a'),
        edit('twice', 'zzz'),
        edit('twice', ''),
        edit('none', 'a'),
        edit('blob', 'a'),
      ],
      ...['long', 'none', 'blob'].map((file_path) => translate.read({ file_path })),
      ...['(', 'zzz', 'line'].map((pattern) => translate.grep({ pattern })),
      ...['seq 99999', 'sleep 9 &', ''].map((command) => translate.bash({ command })),
    ];
    let said = '';
    for (const call of calls)
      said += JSON.stringify(tools[call[0]].toModelOutput?.(await caller(tools)(call)) ?? (await caller(tools)(call)));
    const offered = JSON.stringify(Object.entries(tools).map(([name, tool]) => [name, tool.inputSchema.jsonSchema]));
    if (preset !== anthropicTools) said += Object.values(tools).map(({ description }) => description);
    const resultFields = ['truncated', 'next'];
    const unknown = [...`${said}${offered}`.matchAll(/`(\w+)`/g)]
      .map(([, word]) => word)
      .filter((word) => !offered.includes(`"${word}"`) && !resultFields.includes(word));
    expect(unknown).toEqual([]);
    expect(said).not.toContain('file_path');
  });
});

test('each preset works on a remote workspace, and replaces nothing that the far side has set', async () => {
  const options = JSON.stringify({ glob: { skipFolders: ['private'] } });
  const { workspace, root } = await remote({}, { flags: ['--options', options] });
  for (const { name, preset, translate } of PRESETS) {
    const use = caller(preset({ workspace }));
    await use(translate.bash({ command: `echo '  one' > ${name}` }));
    await dexTools({ workspace }).read.execute({ path: name });
    expect(JSON.stringify(await use(translate.read({ file_path: name })))).toContain('  one');
    await use(translate.edit({ file_path: name, old_string: 'one', new_string: 'two' }));
    expect(readFileSync(`${root}/${name}`, 'utf8')).toBe('  two\n');
  }
  const { read, search } = dexTools({ workspace });
  expect(await read.execute({ path: 'dexTools' })).toEqual({ type: 'text', value: '  two\n' });
  expect((await search.execute({ mode: 'grep', pattern: 'two' })).value.matches).toHaveLength(4);
  expect((await search.execute({ mode: 'find', pattern: '*' })).value).toContain(
    '`glob.skipFolders` is set on the far',
  );
  expect(agentDevLabTools({ workspace }).editFile.description).toBe(
    agentDevLabTools({ workspace: project().workspace }).editFile.description,
  );
});

test('a signature cannot stand alongside a tool that does not exist', () => {
  expect(() => project({}, { read: { signature: { alongside: { raed: {} } } } })).toThrow('`read.signature.alongside`');
});

describe('dexTools', () => {
  test("has that suite's results, and needs no read", async () => {
    const cwd = folder({
      a: 'one\ntwo two\nthree\n',
      big: 'x\n'.repeat(5_300_000),
      blob: Buffer.from([0, 1, 2, 0]),
      empty: '',
      'sub/': '',
    });
    const use = (...call) => caller(dexTools({ cwd }))(call);
    expect(
      await use('edit_file', { path: 'a', edits: [{ oldString: 'two', newString: '2', replaceAll: true }] }),
    ).toEqual({ type: 'json', value: { appliedEdits: 1 } });
    expect(await use('read', { path: 'a', lineStart: 2, lineEnd: 3 })).toEqual({ type: 'text', value: '2 2\nthree\n' });
    expect(await use('read', { path: 'a', lineEnd: 2 })).toEqual({ type: 'text', value: 'one\n2 2' });
    const empty = await use('read', { path: 'empty' });
    expect([empty.value, dexTools().read.toModelOutput(empty).value]).toEqual(['', '[The result is blank.]']);
    expect(await use('write_file', { path: 'a', content: 'é' })).toEqual({
      type: 'json',
      value: { bytesWritten: 2, created: false },
    });
    expect((await use('read', { path: 'blob' })).value[1]).toEqual({
      type: 'file',
      data: 'AAECAA==',
      mediaType: 'application/octet-stream',
      name: 'blob',
    });
    expect((await use('bash', { command: 'echo $0; sleep 9', timeoutMs: 300 })).value).toEqual({
      stdout: '/bin/sh\n',
      stderr: '',
      exitCode: 143,
      timedOut: true,
    });
    const codes = {
      [folder()]: 'path-outside-cwd',
      none: 'file-not-found',
      sub: 'not-a-regular-file',
      big: 'too-large',
    };
    for (const [path, code] of Object.entries(codes))
      expect((await use('read', { path })).value).toStartWith(`Error [read:${code}]`);
    expect((await use('read_image', { path: 'a' })).value).toContain('unsupported-image-type');
    expect((await use('read_image', { path: 'sub' })).value).toContain('not-a-regular-file');
  });

  test('search skips three folders unless it is led into one, and gives 100 results', async () => {
    const files = {
      'a.js': 'Hit\n',
      'dist/b.js': 'hit\n',
      'src/node_modules/c.js': 'hit\n',
      '.git/d.js': 'hit\n',
      '.gitignore': 'a.js\n',
      long: LINES,
    };
    const { search } = dexTools({ cwd: folder(files) });
    const found = async (input) => (await search.execute({ mode: 'grep', pattern: 'hit', ...input })).value;
    expect(await found({ caseInsensitive: true })).toEqual({
      matches: [{ path: 'a.js', line: 1, text: 'Hit' }],
      truncated: false,
    });
    expect((await found({ mode: 'find', pattern: '**/*.js' })).matches).toEqual(['a.js']);
    for (const path of ['dist', 'src/node_modules', '.git']) expect((await found({ path })).matches).toHaveLength(1);
    const many = await found({ pattern: 'line' });
    expect([many.matches.length, many.truncated]).toEqual([100, true]);
  });

  test.each(SDKS)('an image reaches the model under ai $version, even from storage', async ({ ai, scripted }) => {
    const bytes = await picture(8, 8).png().toBuffer();
    const tools = dexTools({ cwd: folder({ f: bytes }) });
    const { model, outputs } = scripted([[['read_image', { path: 'f' }]]]);
    const { steps } = await ai.generateText({ model, tools, prompt: 'Look.', stopWhen: ai.stepCountIs(2) });
    const { output } = steps[0].toolResults[0];
    expect(output.value[1]).toEqual({ type: 'image', image: new Uint8Array(bytes), mediaType: 'image/png' });
    const replayed = tools.read.toModelOutput(JSON.parse(JSON.stringify(output)));
    for (const sent of [outputs(), replayed]) expect(JSON.stringify(sent)).toContain(bytes.toString('base64'));
  });
});

describe('agentDevLabTools', () => {
  test('has fetchUrl only when the network is on, and the tool is wanted', async () => {
    const server = Bun.serve({ hostname: '127.0.0.1', port: 0, fetch: () => new Response('gone', { status: 404 }) });
    const has = (options) => 'fetchUrl' in agentDevLabTools(options);
    expect([has({}), has({ network: true }), has({ network: true, webFetch: false })]).toEqual([false, true, false]);
    const { fetchUrl } = agentDevLabTools({ network: { allowedUrls: [`${server.url}**`] } });
    expect(await fetchUrl.execute({ url: server.url.href }).finally(() => server.stop())).toMatchObject({
      status: 404,
      content: 'gone',
    });
  });

  test("follows the context's folder, and reads a file as it is", async () => {
    const cwd = folder({ a: '\tone\r\n', long: LINES });
    const tools = agentDevLabTools({ cwd: (context) => context.cwd });
    const use = (name, input) => tools[name].execute(input, { context: { cwd } });
    expect(await use('readFile', { path: 'a' })).toEqual({ path: 'a', content: '\tone\r\n', truncated: false });
    expect((await use('readFile', { path: '.' })).code).toBe('not-a-file');
    expect((await use('readFile', { path: 'long' })).content).toBe(LINES);
    expect(await use('writeFile', { path: 'a', content: 'b' })).toEqual({ path: 'a', bytesWritten: 1, created: false });
    expect((await use('describeWorkspaceEnv', {})).fileAccess.root).toBe(cwd);
  });

  test('bash streams, and its last value is the result', async () => {
    const { bash } = agentDevLabTools({ cwd: folder() });
    const updates = await Array.fromAsync(bash.execute({ command: 'echo a; sleep 0.4; echo b >&2; exit 3' }));
    expect(updates[0]).toMatchObject({ done: false, stdout: 'a\n' });
    expect(updates.at(-1)).toMatchObject({ done: true, stdout: 'a\n', stderr: 'b\n', exitCode: 3 });
  });
});

describe('anthropicTools', () => {
  test('views ranges, and inserts lines after a read, in the style of the file', async () => {
    const cwd = folder({ a: 'one\r\ntwo', long: LINES });
    const tools = anthropicTools({ cwd });
    const use = async (command, input) => (await tools[EDITOR].execute({ command, path: 'a', ...input })).text;
    expect(await use('insert', { insert_line: 0, insert_text: 'x' })).toContain('Call `view` on it first');
    expect(await use('view', { view_range: [2, -1] })).toBe('2\ttwo');
    expect(await use('view', { path: 'long' })).toEndWith('Continue with {"path":"long","view_range":[2001,-1]}]');
    for (const [insert_line, insert_text] of [
      [2, 'end\n'],
      [1, 'a\nb'],
      [0, 'start'],
    ])
      await use('insert', { insert_line, insert_text });
    await use('str_replace', { old_str: 'a\nb\n' });
    expect(readFileSync(`${cwd}/a`, 'utf8')).toBe('start\r\none\r\ntwo\r\nend');
    expect(await use('insert', { insert_line: 5, insert_text: 'x' })).toContain('`insert_line` 5 is past the end');
    expect(await use('undo_edit', {})).toContain('must be one of view, create, str_replace, insert');
  });

  test('tells a model that expects a lasting shell that there is none', async () => {
    const { bash } = anthropicTools({ cwd: folder() });
    for (const input of [{ command: 'cd .' }, { restart: true }])
      expect((await bash.execute(input)).text).toContain('new shell');
    expect((await bash.execute({ command: 'echo a' })).text).toBe('a');
  });
});

test('openaiTools changes one file for each operation, and stops its commands at one that is refused', async () => {
  const cwd = folder({ a: 'one\n', b: '' });
  const gate = ({ commands }) => ({ action: commands?.includes('false') ? 'deny' : 'allow' });
  const use = caller(openaiTools({ cwd, gate }));
  expect((await use(patch('update_file', 'a', '@@\n-one\n+two\n*** Delete File: b'))).status).toBe('failed');
  expect(await use(patch('create_file', 'sub/c', '+new\n'))).toEqual({ status: 'completed', output: 'Added sub/c' });
  expect((await use(patch('delete_file', 'b '))).status).toBe('failed');
  expect((await use(patch('delete_file', 'a'))).status).toBe('completed');
  const { output } = await use(shell('ls; exit 2', 'cat sub/c', 'false', 'echo late'));
  expect(output.map(({ stdout, outcome }) => [stdout, outcome.exitCode])).toEqual([
    ['b\nsub\n', 2],
    ['new\n', 0],
    ['', 1],
    ['', 1],
  ]);
  const slow = await use([
    'shell',
    { action: { commands: ['seq 1000; sleep 9'], timeoutMs: 300, maxOutputLength: 20 } },
  ]);
  expect([slow.output[0].outcome, slow.output[0].stdout.length < 80]).toEqual([{ type: 'timeout' }, true]);
});
