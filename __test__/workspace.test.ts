import { describe, expect, test } from 'bun:test';
import { getEventListeners } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { createEdit, createRead, createWorkspace, Workspace } from '../dist/index.mjs';
import { runNode } from './support/program.ts';
import { failed, folder, project, succeeded } from './support/project.ts';

describe('tools', () => {
  test('are the default set, less those turned off, or those that are named', () => {
    expect(Object.keys(new Workspace().tools())).toEqual([
      'read',
      'write',
      'edit',
      'multi_edit',
      'ls',
      'glob',
      'grep',
      'bash',
      'job',
    ]);
    const workspace = createWorkspace({ multiEdit: false, read: { description: 'Mine.' } });
    expect(workspace.tools()).not.toHaveProperty('multi_edit');
    expect(Object.keys(workspace.tools(['multi_edit', 'diff']))).toEqual(['multi_edit', 'diff']);
    expect(workspace.tools().read.description).toBe('Mine.');
    expect(() => workspace.tools(['reed'])).toThrow(/no tool "reed".*read/);
  });

  test('cost at most 10,000 bytes, with every optional one on', () => {
    expect(
      Buffer.byteLength(JSON.stringify(createWorkspace({ network: true, lsp: 'auto' }).definitions())),
    ).toBeLessThanOrEqual(10_000);
  });

  test('have plain definitions for any framework', async () => {
    const [read, edit, bash] = project({ f: 'x' }).workspace.definitions(['read', 'edit', 'bash']);
    expect(read).toMatchObject({
      name: 'read',
      label: 'Read file',
      inputSchema: { type: 'object', required: ['file_path'] },
    });
    const about = (tool, input) => [tool.readOnly(input), tool.concurrencySafe(input), tool.activity(input)];
    expect(about(read, { file_path: 'f' })).toEqual([true, true, 'Reading f']);
    expect(about(edit, 'nonsense')).toEqual([false, false, 'Edit file']);
    expect(bash.readOnly({ command: 'rm f' })).toBe(false);
    expect((await read.execute({ file_path: 'f' })).text).toBe('1\tx');
  });
});

test.each([
  [{ alowRead: [] }, 'alowRead'],
  [{ allowRead: 'src' }, 'allowRead'],
  [{ allowRead: null }, 'allowRead'],
  [{ denyWrite: ['{a'] }, 'denyWrite'],
  [{ denyRead: [() => 'x'] }, 'denyRead'],
  [{ cwd: 5 }, 'cwd'],
  [{ cwd: '' }, 'cwd'],
  [{ cwd: () => '.', allowWrite: ['src'] }, 'allowWrite'],
  [{ readBeforeWrite: () => false }, 'readBeforeWrite'],
  [{ limits: { readLines: 0 } }, 'limits.readLines'],
  [{ limits: { readLines: Number.NaN } }, 'limits.readLines'],
  [{ limits: { lines: 1 } }, 'limits.lines'],
  [{ read: { binary: 'yes' } }, 'read.binary'],
  [{ edit: { fuzzy: true } }, 'edit.fuzzy'],
  [{ grep: true }, 'grep'],
  [{ network: Promise.resolve(false) }, 'network'],
  [{ network: new Set(['example.com']) }, 'network'],
  [{ network: /example/ }, 'network'],
  [{ network: { allowedDomains: null } }, 'network.allowedDomains'],
  [{ limits: [500] }, 'limits'],
  [{ search: [] }, 'search'],
  [{ env: new Map([['A', 'b']]) }, 'env'],
  [{ limits: Promise.resolve({}) }, 'limits'],
  [{ grep: Promise.resolve(false) }, 'grep'],
])('the wrong option %j throws at once, by name', (options, name) => {
  expect(() => createWorkspace(options)).toThrow(TypeError);
  expect(() => createWorkspace(options)).toThrow(`\`${name}`);
});

test('options that were not awaited are not taken for none', () => {
  const options = Promise.resolve({ denyRead: ['.env'] });
  for (const make of [createWorkspace, createRead]) expect(() => make(options)).toThrow('a plain object');
});

describe('a call', () => {
  test('can be awaited or iterated, and gives plain JSON', async () => {
    const run = project({ f: 'x' }).workspace.call('read', { file_path: 'f' });
    const result = await run;
    expect(await Array.fromAsync(run)).toEqual([result]);
    expect(JSON.parse(JSON.stringify(result))).toStrictEqual(result);
  });

  test('of an unknown tool is an error result', async () => {
    expect(await createWorkspace().call('reed', {})).toMatchObject({ status: 'error', code: 'invalid-input' });
    expect((await createWorkspace().call(undefined, {})).text).toContain('the tools are read');
  });

  test('that is aborted changes nothing, and one that is not leaves no listener', async () => {
    const { fails, ok, tree } = project();
    await fails('aborted', 'write', { file_path: 'f', content: '' }, { abortSignal: AbortSignal.abort() });
    expect(tree()).toEqual({});
    const { signal } = new AbortController();
    await ok('ls', {}, { abortSignal: signal });
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test('is aborted by close, after which calls are unavailable', async () => {
    const { workspace, fails } = project();
    const running = workspace.call('bash', { command: 'sleep 100' });
    await workspace[Symbol.asyncDispose]();
    failed(await running, 'aborted');
    await fails('unavailable', 'ls', {});
  });

  test('in a folder that was deleted says so, and works once it is back', async () => {
    const { root, fails, ok, put } = project({ f: '' });
    rmSync(root, { recursive: true });
    expect(await fails('not-found', 'write', { file_path: 'f', content: '' })).toContain('working folder');
    put({ f: '' });
    await ok('read', { file_path: 'f' });
  });
});

describe('settings from the context', () => {
  test('move relative paths and omitted allow lists, never explicit ones', async () => {
    const one = folder({ f: '1', '.env': '' });
    const two = folder({ f: '2' });
    const workspace = createWorkspace({ cwd: (context) => context, allowWrite: [one], denyRead: ['.env'] });
    const read = (context, file_path) => workspace.call('read', { file_path }, { context });
    expect([(await read(one, 'f')).text, (await read(two, 'f')).text]).toEqual(['1\t1', '1\t2']);
    failed(await read(two, `${one}/f`), 'denied');
    failed(await read(one, '.env'), 'denied');
    succeeded(await workspace.call('write', { file_path: `${one}/g`, content: '' }, { context: two }));
    failed(await workspace.call('write', { file_path: 'g', content: '' }, { context: two }), 'denied');
  });

  test('include the limits', async () => {
    const { ok } = project({ f: 'a\nb\nc\n' }, { limits: (readLines) => ({ readLines }) });
    expect((await ok('read', { file_path: 'f' }, { context: 2 })).data.next.offset).toBe(3);
  });

  const circular = {};
  circular.readLines = circular;
  test.each([
    [{ cwd: (context) => context.folder }],
    [{ cwd: () => undefined }],
    [{ limits: async () => ({}) }],
    [{ limits: () => circular }],
    [{ limits: () => ({ readLines: -1 }) }],
  ])('that are wrong give an error result (%#)', async (options) => {
    const { ls } = createWorkspace(options).tools();
    expect(failed(await ls.execute({}), 'invalid-input')).toContain('settings for this call');
  });
});

describe('a factory', () => {
  const edit = { file_path: 'f', old_string: 'a', new_string: 'b' };

  test('with no workspace keeps the policy and tracks no reads', async () => {
    const cwd = folder({ f: 'a' });
    succeeded(await createEdit({ cwd }).execute(edit, {}));
    expect(readFileSync(`${cwd}/f`, 'utf8')).toBe('b');
    failed(await createRead({ cwd, denyRead: ['f'] }).execute({ file_path: 'f' }), 'denied');
  });

  test('with a workspace shares its reads, and takes only its own options', async () => {
    const { workspace } = project({ f: 'a' });
    const tool = createEdit({ workspace, description: 'Mine.', matchers: ['exact'] });
    expect(tool.description).toBe('Mine.');
    failed(await tool.execute(edit), 'not-read');
    await createRead({ workspace }).execute({ file_path: 'f' });
    succeeded(await tool.execute(edit));
    expect(() => createEdit({ workspace, cwd: '.' })).toThrow('`cwd`');
    expect(() => createEdit({ workspace: {} })).toThrow('`workspace`');
  });
});

test('importing loads nothing; a ready tool follows the current folder; the program ends by itself', () => {
  const cwd = folder({ 'd/f': 'inner' });
  const [before, text, after] = runNode(
    `const { readFileSync } = await import('node:fs');
     const isLoaded = () => /haft\\.[\\w-]+\\.node/.test(readFileSync('/proc/self/maps', 'utf8'));
     const before = isLoaded();
     await haft.ls.execute({});
     process.chdir('d');
     console.log(JSON.stringify([before, (await haft.read.execute({ file_path: 'f' })).text, isLoaded()]));`,
    { cwd },
  );
  expect([before, text, after]).toEqual([false, '1\tinner', true]);
});
