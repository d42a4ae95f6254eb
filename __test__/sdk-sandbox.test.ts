import { describe, expect, test } from 'bun:test';
import { existsSync } from 'node:fs';
import { read } from '../dist/index.mjs';
import { justBash, opened } from './support/back-ends.ts';
import { folder, link, project, tree } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

const { ai, scripted } = SDKS.at(-1);

async function converse(tools, experimental_sandbox, turns) {
  const { model, outputs } = scripted(turns);
  await ai.generateText({ model, tools, experimental_sandbox, prompt: 'Go', stopWhen: ai.stepCountIs(20) });
  return outputs().map(({ value }) => value);
}

const inside = async (files, options = {}) => {
  const bash = await justBash(files);
  return { ...bash, ...opened({ cwd: folder(), ...options }, { experimental_sandbox: bash.sandbox }) };
};

describe('given experimental_sandbox', () => {
  test("generateText's tools work inside it, and leave the host alone", async () => {
    const host = project({ 'a.txt': 'host\n' });
    const before = host.tree();
    const { sandbox, tree } = await justBash({ 'a.txt': 'guest\n' });
    const texts = await converse(host.workspace.tools(['read', 'edit', 'grep', 'bash', 'sleep']), sandbox, [
      [['read', { file_path: 'a.txt' }]],
      [
        ['edit', { file_path: 'a.txt', old_string: 'guest', new_string: 'edited' }],
        ['bash', { command: 'pwd; cp a.txt b.txt; exit 2' }],
      ],
      [['grep', { pattern: 'edited|host', output_mode: 'count' }]],
      [['read', { file_path: host.path('a.txt') }]],
      [['bash', { command: `cat ${host.path('a.txt')}; echo x > ${host.path('made')}` }]],
    ]);
    expect(texts[0]).toBe('1\tguest');
    expect(texts[2]).toBe('/work\n\n[The command exited with code 2.]');
    expect(texts[3]).toMatch(/a\.txt.*b\.txt/s);
    expect(texts[4]).toContain('[read:denied]');
    expect(texts[5]).toContain('No such file');
    expect(await tree()).toEqual({ 'a.txt': 'edited\n', 'b.txt': 'edited\n' });
    expect(host.tree()).toEqual(before);
  });

  test("the working folder is `cwd` if the sandbox has it, and else the sandbox's own, with the rules moved along", async () => {
    const files = { a: 'top', 'app/a': 'app', secret: 's' };
    expect((await (await inside(files, { cwd: '/work/app' })).ok('bash', { command: 'cat a' })).text).toBe('app');
    const cwd = folder();
    const { ok, fails, call } = await inside(files, { cwd, allowWrite: [`${cwd}/app`], denyRead: [`${cwd}/secret`] });
    await ok('write', { file_path: 'app/new', content: '' });
    await fails('denied', 'write', { file_path: 'new', content: '' });
    await fails('denied', 'read', { file_path: 'secret' });
    expect((await ok('describe_env', {})).data).toMatchObject({ cwd: '/work', runner: 'sandbox', env: [] });
    await fails('unavailable', 'lsp', { operation: 'document_symbol', file_path: 'a' });
    expect((await read.execute({ file_path: 'a' }, call)).text).toBe('1\ttop');
  });

  test('reads, journals and jobs count only in their own place', async () => {
    const host = project({ a: 'same\n' });
    const places = [await justBash({ a: 'same\n' }), await justBash({ a: 'same\n' })];
    const [first, second] = places.map(({ sandbox }) => ({ experimental_sandbox: sandbox }));
    const edit = { file_path: 'a', old_string: 'same', new_string: 'other' };
    const marks = [await host.workspace.checkpoint(), await host.workspace.checkpoint(first)];
    await host.ok('read', { file_path: 'a' }, first);
    await host.fails('not-read', 'edit', edit, second);
    await host.fails('not-read', 'edit', edit);
    await host.ok('edit', edit, first);
    expect((await host.workspace.changes(marks[0])).files).toEqual([]);
    await host.workspace.restore(marks[1], first);
    expect(await places[0].tree()).toEqual({ a: 'same\n' });
    host.workspace.forgetReads();
    await host.fails('not-read', 'edit', edit, first);
    await host.ok('bash', { command: 'sleep 30', run_in_background: true }, first);
    expect((await host.ok('job', { action: 'list' }, second)).data.jobs).toEqual([]);
    expect((await host.ok('job', { action: 'stop', id: 'job-1' }, first)).data.running).toBe(false);
  });

  test("the gate's preview shows the sandbox's file", async () => {
    const diffs = [];
    const gate = async ({ preview }) => diffs.push((await preview()).data.diff) && { action: 'allow' };
    const { ok } = await inside({ a: 'guest\n' }, { cwd: folder({ a: 'host\n' }), readBeforeWrite: false, gate });
    await ok('write', { file_path: 'a', content: 'new\n' });
    expect(diffs).toEqual([expect.stringContaining('-guest\n+new')]);
  });

  test.each([
    ['is given the sandbox asks for approval', true, []],
    ["saw the host's files clears nothing", false, ['denied']],
  ])('a needsApproval whose preview %s', async (_, isGiven, codes) => {
    const { sandbox: experimental_sandbox, tree } = await justBash({ a: 'precious\n' });
    const needsApproval = async ({ preview }) =>
      (await preview(isGiven ? { experimental_sandbox } : {})).data.diff.includes('-precious');
    const tools = project({}, { needsApproval, readBeforeWrite: false }).workspace.tools();
    const { model } = scripted([[['write', { file_path: 'a', content: 'new' }]]]);
    const { content, toolResults } = await ai.generateText({ model, tools, experimental_sandbox, prompt: 'Go' });
    expect(content.some(({ type }) => type === 'tool-approval-request')).toBe(isGiven);
    expect(toolResults.map(({ output }) => output.code)).toEqual(codes);
    expect(await tree()).toEqual({ a: 'precious\n' });
  });

  test("commands have the $TMPDIR that bash's description promises", async () => {
    const command = 'echo x > $TMPDIR/a && echo $TMPDIR';
    expect((await (await inside({})).ok('bash', { command })).text).toBe('/tmp');
    expect((await (await inside({}, { env: { TMPDIR: '/work' } })).ok('bash', { command })).text).toBe('/work');
  });

  test('links are seen through, and modes are kept', async () => {
    const { sandbox, ok, fails } = await inside({ 'run.sh': 'old\n', '/etc/secret': 's' }, { readBeforeWrite: false });
    await sandbox.run({ command: 'chmod 750 run.sh; ln -s run.sh alias; ln -s /etc out' });
    await fails('denied', 'read', { file_path: 'out/secret' });
    expect((await ok('glob', { pattern: '**' })).data.files.sort()).toEqual(['alias', 'run.sh']);
    await ok('edit', { file_path: 'alias', old_string: 'old', new_string: 'new' });
    expect((await ok('bash', { command: 'stat -c %a run.sh; readlink alias; cat run.sh' })).text).toBe(
      '750\nrun.sh\nnew',
    );
  });

  test('the requests of a search grow with the depth, not with the files', async () => {
    const names = Array.from({ length: 200 }, (_, n) => `top${n % 5}/sub${n % 20}/${n}.txt`);
    const { sandbox, ok } = await inside(Object.fromEntries(names.map((name) => [name, `in ${name}\n`])));
    let requests = 0;
    for (const name of ['run', 'readBinaryFile']) {
      const original = sandbox[name].bind(sandbox);
      sandbox[name] = (options) => ++requests && original(options);
    }
    expect((await ok('grep', { pattern: 'in top' })).data.files.sort()).toEqual(names.sort());
    expect(requests).toBeLessThanOrEqual(10);
  });

  test('a sandbox that hangs gives an error, and holds up no tool that has no use for it', async () => {
    const call = { experimental_sandbox: { run: () => new Promise(() => {}) } };
    const { ok, fails } = opened(
      { cwd: folder({ a: '' }), limits: { backEndTimeout: 50 }, askUser: { onQuestion: () => 'yes' } },
      call,
    );
    await fails('timeout', 'read', { file_path: 'a' });
    expect((await ok('ask_user', { question: 'Well?' })).text).toContain('yes');
    await fails('invalid-input', 'read', { file_path: 'a' }, { experimental_sandbox: 'wrong' });
  });
});

describe('sandboxSession()', () => {
  const EVERY_BYTE = Uint8Array.from({ length: 256 }, (_, byte) => byte);
  const bytesOf = async (stream) => new Uint8Array(await new Response(stream).arrayBuffer());
  const rejection = (promise) =>
    promise.then(
      () => 'resolved',
      ({ code, name }) => (typeof code === 'string' ? code : name),
    );

  test("serves other people's tools and Haft's own under generateText", async () => {
    const { workspace, text } = project();
    const shell = ai.tool({
      inputSchema: ai.jsonSchema({ type: 'object' }),
      execute: async ({ command }, { experimental_sandbox }) => (await experimental_sandbox.run({ command })).stdout,
    });
    const texts = await converse({ ...workspace.tools(), shell }, workspace.sandboxSession(), [
      [['shell', { command: 'echo one | tee a' }]],
      [['read', { file_path: 'a' }]],
    ]);
    expect(texts).toEqual(['one\n', '1\tone']);
    await workspace.call('write', { file_path: 'a', content: 'two' });
    expect(text('a')).toBe('two');
  });

  test('reads and writes bytes, streams and text', async () => {
    const { workspace, root } = project({ lines: 'a\r\nb\r\nc\r\n', alias: link('lines') });
    const session = workspace.sandboxSession();
    expect(session.description).toContain(root);
    const large = Buffer.alloc(4.5 * 2 ** 20, EVERY_BYTE);
    await session.writeFile({ path: 'new/large', content: new Blob([large]).stream() });
    expect(large.equals(await bytesOf(await session.readFile({ path: `${root}/new/large` })))).toBe(true);
    await session.writeTextFile({ path: 'latin', content: 'é', encoding: 'latin1' });
    expect(await session.readBinaryFile({ path: 'latin' })).toEqual(new Uint8Array([0xe9]));
    const lines = (range) => session.readTextFile({ path: 'alias', ...range });
    expect([await lines({ endLine: 2 }), await lines({ startLine: 3, endLine: 9 })]).toEqual(['a\r\nb', 'c\r\n']);
    expect(await session.stat({ path: 'alias' })).toEqual({ type: 'file', size: 9 });
    expect(await session.listDirectory({ path: '.' })).toContainEqual({ name: 'alias', type: 'symlink' });
    expect([await session.deleteFile({ path: 'alias' }), await session.deleteFile({ path: 'alias' })]).toEqual([
      true,
      false,
    ]);
    expect(existsSync(`${root}/lines`)).toBe(true);
    for (const name of ['readFile', 'readBinaryFile', 'readTextFile', 'stat', 'listDirectory']) {
      expect(await session[name]({ path: 'absent' })).toBeNull();
    }
    expect(await rejection(session.deleteFile({ path: 'new' }))).toBe('not-a-file');
    expect(await rejection(session.listDirectory({ path: 'lines' }))).toBe('invalid-input');
  });

  test('keeps files and commands to the policy', async () => {
    const outside = folder({ secret: 'hidden' });
    const { workspace, ok, fails } = project({ '.env': 'hidden', a: 'x' }, { denyRead: ['.env'] });
    const session = workspace.sandboxSession();
    for (const path of ['.env', `${outside}/secret`]) {
      expect(await rejection(session.readTextFile({ path }))).toBe('denied');
      expect(await rejection(session.writeTextFile({ path, content: '' }))).toBe('denied');
      expect((await session.run({ command: `cat ${path}; echo > ${outside}/made` })).stdout).not.toContain('hidden');
    }
    expect(Object.keys(tree(outside))).toEqual(['secret']);
    expect(await session.listDirectory({ path: '.' })).toEqual([{ name: 'a', type: 'file' }]);
    await ok('read', { file_path: 'a' });
    await session.writeTextFile({ path: 'a', content: 'y' });
    await fails('stale', 'write', { file_path: 'a', content: 'z' });
  });

  test('runs a command as it was given, with its folder and variables', async () => {
    const { workspace, root } = project({ "it's/": '' });
    const session = workspace.sandboxSession();
    const env = { A: "'$(x)\\n\n" };
    const command = `printf '%s\\033[0m\\n' "$A"\npwd >&2; cat; exit 7`;
    const expected = { exitCode: 7, stdout: `${env.A}\x1b[0m\n`, stderr: `${root}/it's\n` };
    expect(await session.run({ command, env, workingDirectory: "it's" })).toEqual(expected);
    const cut = await session.run({ command: 'printf abcdef', maxOutputLength: 2 });
    expect(cut).toEqual({ exitCode: 0, stdout: 'ab', stderr: '', stdoutLength: 6, stderrLength: 0 });
    expect(await rejection(session.run({ command: 'true', env: { 'a;b': '' } }))).toBe('invalid-input');
  });

  test('spawns a process that streams bytes both ways', async () => {
    const child = await project().workspace.sandboxSession().spawn({ command: 'cat; printf "\\377" >&2', stdin: true });
    const [writer, reader] = [child.stdin.getWriter(), child.stdout.getReader()];
    await writer.write(EVERY_BYTE);
    expect((await reader.read()).value).toEqual(EVERY_BYTE);
    await writer.close();
    expect(await child.wait()).toEqual({ exitCode: 0 });
    expect(await bytesOf(child.stderr)).toEqual(new Uint8Array([255]));
  });

  test('kill(), an abort and close() end processes', async () => {
    const { workspace, root } = project();
    const session = workspace.sandboxSession();
    const controller = new AbortController();
    const start = (more?) => session.spawn({ command: 'sleep 60', ...more });
    const [killed, aborted, closed] = await Promise.all([start(), start({ abortSignal: controller.signal }), start()]);
    expect('stdin' in killed).toBe(false);
    await killed.kill();
    expect(await killed.wait()).toEqual({ exitCode: 143 });
    controller.abort();
    expect(await rejection(aborted.wait())).toBe('AbortError');
    const server = '(trap "echo > ended; exit" TERM; echo > up; while :; do sleep 0.02; done) &';
    await session.run({ command: `${server}\nuntil [ -e up ]; do sleep 0.01; done` });
    expect(existsSync(`${root}/ended`)).toBe(false);
    await workspace.close();
    expect(await closed.wait()).toEqual({ exitCode: 143 });
    expect(existsSync(`${root}/ended`)).toBe(true);
    expect(await rejection(start())).toBe('unavailable');
  });
});
