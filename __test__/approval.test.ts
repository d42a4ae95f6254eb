// What must not run unasked, and what the program's own failures may tell the model.

import { describe, expect, onTestFinished, test } from 'bun:test';
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createBash, createRead, createWorkspace, memoryFileSystem } from '../dist/index.mjs';
import { remote } from './support/haft.ts';
import { nodeArguments } from './support/program.ts';
import { failed, folder, project, succeeded } from './support/project.ts';
import { seeded } from './support/random.ts';

const definitionsOf = (workspace) => Object.fromEntries(workspace.definitions().map((tool) => [tool.name, tool]));
const changesNeedApproval = ({ readOnly }) => !readOnly;

function nextWarning() {
  const { promise, resolve } = Promise.withResolvers();
  process.once('warning', resolve);
  onTestFinished(() => process.off('warning', resolve));
  return promise;
}

describe('a plain definition', () => {
  test.each([true, changesNeedApproval])('runs a call that needs approval only with it: %#', async (needsApproval) => {
    const { workspace, tree } = project({ a: '' }, { needsApproval });
    const { bash } = definitionsOf(workspace);
    const input = { command: 'rm a' };
    expect(await bash.needsApproval(input)).toBe(true);
    for (const options of [undefined, { approved: false }, { approved: 'no' }]) {
      expect(failed(await bash.execute(input, options), 'denied')).toContain('an approval that nobody gave');
    }
    expect(Object.keys(tree())).toEqual(['a']);
    succeeded(await bash.execute(input, { approved: true }));
    expect(tree()).toEqual({});
  });

  test('runs the other calls unasked, and tells the rule of the context', async () => {
    const contexts = [];
    const needsApproval = ({ context }) => {
      contexts.push(context);
      return false;
    };
    const { ls } = definitionsOf(project({}, { needsApproval }).workspace);
    expect(await ls.needsApproval({}, { context: 1 })).toBe(false);
    succeeded(await ls.execute({}, { context: 2 }));
    expect(contexts).toEqual([1, 2]);
    expect(await definitionsOf(project().workspace).bash.needsApproval({ command: 'rm a' })).toBe(false);
  });

  test('passes the gate after its approval', async () => {
    const { workspace } = project({}, { needsApproval: true, gate: () => ({ action: 'deny', reason: 'not today' }) });
    expect(failed(await definitionsOf(workspace).ls.execute({}, { approved: true }), 'denied')).toContain('not today');
  });

  test('does not run a call that could not be judged', async () => {
    const root = folder({ a: '' });
    let asked = 0;
    const cwd = () => (asked++ === 0 ? undefined : root);
    await using workspace = createWorkspace({ cwd, needsApproval: () => true });
    failed(await definitionsOf(workspace).bash.execute({ command: 'rm a' }), 'invalid-input');
    expect(existsSync(`${root}/a`)).toBe(true);
  });

  test('keeps calls in order, whether they are approved or still being judged', async () => {
    const { below } = seeded(1);
    const needsApproval = () => Bun.sleep(below(10)).then(() => false);
    const { workspace, text } = project({ a: '0\n' }, { needsApproval, readBeforeWrite: false });
    const { edit } = definitionsOf(workspace);
    const step = (n) =>
      edit.execute({ file_path: 'a', old_string: `${n}\n`, new_string: `${n + 1}\n` }, { approved: n % 2 === 1 });
    (await Promise.all(Array.from({ length: 20 }, (_, n) => step(n)))).forEach(succeeded);
    expect(text('a')).toBe('20\n');
  });

  test('of a remote workspace asks too', async () => {
    const { workspace, root } = await remote({ a: '' }, { needsApproval: changesNeedApproval });
    failed(await definitionsOf(workspace).bash.execute({ command: 'rm a' }), 'denied');
    expect(existsSync(`${root}/a`)).toBe(true);
  });
});

describe('a tool that is set to false', () => {
  test('cannot be called or previewed', async () => {
    const { workspace, fails, ok, tree } = project({ a: '' }, { bash: false, multiEdit: false, write: false });
    expect(await fails('denied', 'bash', { command: 'rm a' })).toContain('turned this tool off');
    await fails('denied', 'multi_edit', { file_path: 'a', edits: [] });
    failed(await workspace.preview('write', { file_path: 'b', content: '' }), 'denied');
    await ok('ls', {});
    expect(Object.keys(tree())).toEqual(['a']);
  });

  test('cannot be called on a remote workspace', async () => {
    const { fails } = await remote({}, { bash: false });
    await fails('denied', 'bash', { command: 'true' });
  });
});

describe('an option that a failed lookup left undefined', () => {
  test.each([
    ['cwd', { cwd: undefined }],
    ['fs', { fs: undefined }],
    ['network.allowedDomains', { cwd: '.', network: { allowedDomains: undefined } }],
    ['network.allowedUrls', { cwd: '.', network: { allowedUrls: undefined } }],
  ])('throws where its default would open more: %s', (name, options) => {
    for (const make of [createWorkspace, createRead, createBash]) {
      expect(() => make(options)).toThrow(`\`${name}\` is undefined`);
    }
  });

  test("throws as a factory's workspace, and as the folder of other files", () => {
    expect(() => createRead({ workspace: undefined })).toThrow('`workspace` is undefined');
    expect(() => createWorkspace({ fs: memoryFileSystem(), cwd: undefined })).toThrow('`cwd` is undefined');
  });

  test('is the default elsewhere', async () => {
    const cwd = folder({ a: 'one' });
    const read = createRead({ cwd, workspace: undefined, fs: undefined, allowRead: undefined, network: undefined });
    expect(succeeded(await read.execute({ file_path: 'a' })).text).toBe('1\tone');
  });
});

test.each([
  ['gate', 'denied'],
  ['needsApproval', 'denied'],
  ['cwd', 'invalid-input'],
  ['limits', 'invalid-input'],
])('what `%s` throws goes to the program, and not to the model', async (option, code) => {
  const thrown = new Error('cannot reach postgres://admin:hunter2@db');
  const warning = nextWarning();
  const fail = () => {
    throw thrown;
  };
  const result = await definitionsOf(project({}, { [option]: fail }).workspace).ls.execute({});
  failed(result, code);
  expect(JSON.stringify(result)).not.toContain('hunter2');
  expect(await warning).toMatchObject({
    message: `@haft/tools: \`${option}\` threw: ${thrown.message}`,
    cause: thrown,
  });
});

describe.each([
  ['Node', 'node', nodeArguments],
  ['Bun', process.execPath, (source) => nodeArguments(source).slice(1)],
])('on %s, a suspended call', (_, runtime, argumentsFor) => {
  const run = (source) =>
    spawnSync(runtime, argumentsFor(source), { cwd: folder(), encoding: 'utf8', timeout: 30_000 });
  const calls = `for (const file_path of ['a', 'b']) console.log((await workspace.call('write', { file_path, content: '' })).code ?? 'ran');`;

  const programShapes = [['in a function', `(async () => { ${calls} })();`]];
  // While a top-level await is open, Bun never finds its event loop empty.
  if (runtime === 'node') programShapes.push(['at the top level', calls]);

  test.each(programShapes)(
    'that nothing can resolve is denied with a warning, and the program goes on: %s',
    (_, main) => {
      const { status, stdout, stderr } = run(
        `const workspace = haft.createWorkspace({ gate: haft.rules({}) }); ${main}`,
      );
      expect([status, stdout]).toEqual([0, 'denied\ndenied\n']);
      expect(stderr).toContain('a call of `write` that nothing could resolve');
    },
  );

  test('that the program will resolve later waits for that', () => {
    const { stdout, stderr } = run(`
      const onEvent = ({ type, id }) => type === 'suspended' && setTimeout(() => workspace.resolve(id, { action: 'allow' }), 50);
      const workspace = haft.createWorkspace({ gate: haft.rules({}), onEvent }); ${calls}`);
    expect([stdout, stderr]).toEqual(['ran\nran\n', '']);
  });
});
