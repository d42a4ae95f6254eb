import { describe, expect, test } from 'bun:test';
import { existsSync, mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { createBash, createRead, createWorkspace } from '../dist/index.mjs';
import { GIT_IDENTITY, SANDBOX_MODES, setHostEnv, shell, withShortTimeout } from './support/commands.ts';
import { runNode } from './support/program.ts';
import { failed, folder, succeeded } from './support/project.ts';

describe.each(Object.entries(SANDBOX_MODES))('%s', (_, sandbox) => {
  test('a failing command is a result, with its code and both outputs', async () => {
    const { run, root } = shell({}, { sandbox });
    const { text, data } = await run('pwd; echo oops >&2; exit 3');
    expect(text).toBe(`${root}\noops\n\n[The command exited with code 3.]`);
    const streams = { stdout: `${root}\n`, stderr: 'oops\n' };
    expect(data).toEqual({ exitCode: 3, signal: null, ...streams, timedOut: false, truncated: false });
    expect((await run('kill -KILL $$')).data).toMatchObject({ exitCode: null, signal: 'SIGKILL' });
    expect((await run('true')).text).toBe('(no output)');
  });

  test('an escape that never ends costs only its line, and NUL is shown', async () => {
    const { run } = shell({}, { sandbox });
    expect((await run(String.raw`printf 'one\n\033]0;title\n'; echo two; printf '\033Px\na\0b'`)).text).toBe(
      'one\n\ntwo\n\na␀b',
    );
  });

  test('lines written in turn to both outputs keep their order', async () => {
    const { run } = shell({}, { sandbox });
    const { text } = await run('echo 1; echo 2 >&2; echo 3; echo 4 >/dev/stderr; echo 5 >&2; echo 6 >/dev/stdout');
    expect(text).toBe('1\n2\n3\n4\n5\n6');
  });

  test('nothing waits for a person: no input, terminal, pager or editor', async () => {
    const { run, out } = shell({ file: 'x' }, { sandbox });
    expect(await out('cat; test -t 0 || test -t 1 || echo none')).toBe('none\n');
    expect((await run('read -r -p Password: secret </dev/tty')).text).toContain('No such device or address');
    expect((await run(`git init -q && git add . && git ${GIT_IDENTITY} commit`)).text).toContain('empty commit');
    expect(await out(`git ${GIT_IDENTITY} commit -qm first && git --paginate log --format=%s`)).toBe('first\n');
  });

  test('a deleted folder is named, and works again once it is back', async () => {
    const { out, fails, root, text } = shell({}, { sandbox });
    await out('true');
    rmSync(root, { recursive: true });
    expect(await fails('not-found', 'bash', { command: 'true' })).toContain(`${root} does not exist`);
    mkdirSync(root);
    await out('echo back > file');
    expect(text('file')).toBe('back\n');
  });

  test('scripts run exactly as they are given', async () => {
    const { out, run } = shell({}, { sandbox });
    expect(await out("cat <<'END'\n$HOME `a` \\n !! 'é'\nEND")).toBe("$HOME `a` \\n !! 'é'\n");
    expect(await out('! false && echo "hi!" $# # a comment')).toBe('hi! 0\n');
    expect((await run('echo late > file &')).data.exitCode).toBe(0);
    expect((await run('--version')).data.exitCode).toBe(127);
    const long = 'x'.repeat(200_000);
    expect(await out(`cat\nwc -c <<'END'\n${long}\nEND\necho $#`)).toBe('200001\n0\n');
  });

  test('long output keeps both ends, and the file tools can open all of it', async () => {
    const { run, ok, fails } = shell({}, { sandbox });
    const { text, data } = await run('seq 50000');
    expect(text.split('\n').length).toBeLessThanOrEqual(2000);
    expect(text).toMatch(/^1\n2\n.*\n\[… 48\d{3} lines \(.*\) left out …\]\n.*\n50000\n\n\[All of the output is in/s);
    expect(data.truncated).toBe(true);
    expect((await ok('read', { file_path: data.outputFile, offset: 25000, limit: 1 })).text).toContain('25000\t25000');
    const found = await ok('grep', { pattern: '^31337$', path: data.outputFile, output_mode: 'content' });
    expect(found.data.matches).toMatchObject([{ line: 31337 }]);
    await fails('denied', 'write', { file_path: data.outputFile, content: '' });
  });

  test('commands and file tools share one temporary folder', async () => {
    const { out, ok } = shell({}, { sandbox });
    const temporary = (await out('echo from-shell > $TMPDIR/a; echo $TMPDIR')).trim();
    expect((await ok('read', { file_path: `${temporary}/a` })).text).toContain('from-shell');
    await ok('write', { file_path: `${temporary}/b`, content: 'from-tool' });
    expect(await out('cat $TMPDIR/b')).toBe('from-tool');
  });

  test('a command starts with no stray descriptor and no signal blocked or ignored', async () => {
    const { out } = shell({}, { sandbox });
    const open = 'for n in $(seq 3 64); do test -e /proc/$$/fd/$n && echo $n; done';
    expect(await out(`${open}; grep -E '^Sig(Blk|Ign)' /proc/self/status | cut -f2 | tr -d 0`)).toBe('\n\n');
  });
});

test('endless output is bounded in the result and on disk', async () => {
  const { run } = shell({}, { limits: { maxSavedOutputBytes: 100_000 } });
  const { text, data, timeout } = await withShortTimeout(
    (timeout) => run(`yes ${'é'.repeat(100)}`, { timeout }),
    ({ text }) => text.includes('The first'),
  );
  expect(data.timedOut).toBe(true);
  expect(Buffer.byteLength(text)).toBeWithin(25_000, 30_001);
  expect(Buffer.byteLength(data.stdout)).toBeLessThanOrEqual(30_000);
  expect(text).toMatch(timeout === 250 ? /timed out after 250 ms/ : /timed out after \d/);
  expect(text).toContain('The first 100.0 KB are in');
  expect(statSync(data.outputFile).size).toBeWithin(99_990, 100_001);
});

test('300 MB of output pass in little memory, and keep both ends', () => {
  const command = `echo first; yes ${'x'.repeat(999)} | head -c 300000000; echo last`;
  const { text, memory } = runNode(
    `const workspace = haft.createWorkspace({ limits: { maxSavedOutputBytes: 1000000 } });
    const { text } = await workspace.call('bash', { command: '${command}' });
    const status = (await import('node:fs')).readFileSync('/proc/self/status', 'utf8');
    console.log(JSON.stringify({ text, memory: status.match(/VmHWM:\\s*(\\d+)/)[1] * 1024 }));`,
    { cwd: folder() },
  );
  expect(text).toMatch(/^first\n.*left out.*\nlast\n/s);
  expect(memory).toBeLessThan(200e6);
});

test('output that fits the limits exactly is whole, and one line more is cut', async () => {
  const { run } = shell();
  expect((await run('seq 2000')).data).toMatchObject({ truncated: false });
  const { data } = await run('seq 2001');
  expect(readFileSync(data.outputFile, 'utf8').split('\n')).toHaveLength(2002);
});

test('colours, progress bars, split characters and binary output come out clean', async () => {
  const { run } = shell();
  const bar = String.raw`printf '\033[32mok\033[0m\n1%%\r50%%\r100%%\n\342\202'; sleep 0.05; printf '\254\n'`;
  expect((await run(bar)).text).toBe('ok\n100%\n€');
  const { text } = await run('head -c 4000 /bin/sh');
  expect(text).toContain('The output is binary');
  expect(text).not.toMatch(/[^\P{Cc}\n\t]/u);
});

test('progress is throttled, and the result comes last', async () => {
  const { workspace } = shell();
  const values = [];
  const start = performance.now();
  const command = 'for n in $(seq 60); do echo line $n; sleep 0.01; done';
  for await (const value of workspace.call('bash', { command })) values.push(value);
  expect(values.pop().data.stdout).toEndWith('line 60\n');
  expect(values.length).toBeWithin(1, (performance.now() - start) / 100 + 1);
  for (const value of values) expect(value).toEqual({ status: 'running', text: expect.stringMatching(/^line 1\n/) });
});

test('the timeout has a default, and SIGTERM comes before SIGKILL', async () => {
  const command = 'trap "echo tidied; exit 9" TERM; (echo begun; exec sleep 60) & wait';
  const { text, data } = await withShortTimeout(
    (commandTimeout) => shell({}, { limits: { commandTimeout, killGrace: 20_000 } }).run(command),
    ({ data }) => data.stdout.includes('begun'),
  );
  expect(data).toMatchObject({ timedOut: true, exitCode: 9, stdout: 'begun\ntidied\n' });
  expect(text).toContain('Raise `timeout`, or set `run_in_background`');
});

test('an empty command, or one with a NUL, is refused', async () => {
  const { fails } = shell();
  for (const command of [' \n', 'echo \0']) await fails('invalid-input', 'bash', { command });
});

test('the shell option chooses the shell, and a missing one is named', async () => {
  expect(await shell().out('basename $0')).toBe('bash\n');
  expect(await shell({}, { bash: { shell: 'sh' } }).out('basename $0')).toBe('sh\n');
  const missing = shell({}, { bash: { shell: 'no-such-shell' } });
  expect(await missing.fails('unavailable', 'bash', { command: 'true' })).toContain('no-such-shell');
});

test('commands inherit a safe set, what allowEnv names, and env', async () => {
  setHostEnv({ HAFT_A: 'a', HAFT_B1: 'b', HAFT_C: 'c', HAFT_D: 'd', HAFT_SECRET: 's' });
  const command = 'env | grep ^HAFT_ | sort | xargs';
  expect(await shell().out(command)).toBe('\n');
  const chosen = shell({}, { allowEnv: ['HAFT_A', 'HAFT_B*', /^haft_[cd]$/gi], env: { HAFT_A: 'set', PAGER: 'mine' } });
  expect(await chosen.out(command)).toBe('HAFT_A=set HAFT_B1=b HAFT_C=c HAFT_D=d\n');
  expect(await chosen.out('echo $PAGER')).toBe('mine\n');
  expect(await shell({}, { allowEnv: true }).out(command)).toContain('HAFT_SECRET=s');
});

test('a named temporary folder is made, shared with the file tools, and kept', async () => {
  const tmpDir = `${folder()}/kept`;
  const { out, ok, workspace } = shell({}, { sandbox: { tmpDir } });
  expect(await out('echo here > $TMPDIR/file; echo $TMPDIR')).toBe(`${tmpDir}\n`);
  await ok('read', { file_path: `${tmpDir}/file` });
  await workspace.close();
  expect(existsSync(`${tmpDir}/file`)).toBe(true);
});

test('a standalone read opens the output of a standalone bash with the same folder and policy', async () => {
  const cwd = folder();
  const bash = createBash({ cwd });
  const input = { file_path: succeeded(await bash.execute({ command: 'seq 9000' })).data.outputFile };
  succeeded(await createRead({ cwd }).execute(input));
  failed(await createRead({ cwd: folder() }).execute(input), 'denied');
  succeeded(await bash.execute({ command: 'true' }));
});

test('each folder of a moving cwd has its own sandbox', async () => {
  const one = folder({ name: 'one' });
  const two = folder({ name: 'two' });
  const { ok } = shell({}, { cwd: (context) => context });
  const { text } = await ok('bash', { command: `cat name ${two}/name` }, { context: one });
  expect(text).toMatch(/^onecat: .* No such file/);
  expect((await ok('bash', { command: 'cat name' }, { context: two })).text).toBe('two');
});

test.each([
  [{ sandbox: 'no' }, 'sandbox'],
  [{ sandbox: { exposePorts: [0] } }, 'sandbox.exposePorts[0]'],
  [{ sandbox: { tier: 'best' } }, 'sandbox.tier'],
  [{ network: { allowedDomain: [] } }, 'network.allowedDomain'],
  [{ network: { allowedDomains: ['https://example.com'] } }, 'network.allowedDomains'],
  [{ allowEnv: 'PATH' }, 'allowEnv'],
  [{ allowEnv: ['A['] }, 'allowEnv'],
  [{ env: { 'A=B': 'c' } }, 'env'],
  [{ env: { A: 1 } }, 'env.A'],
  [{ onEvent: true }, 'onEvent'],
  [{ bash: { shel: 'sh' } }, 'bash.shel'],
])('the wrong option %j throws, and is named', (options, name) => {
  expect(() => createWorkspace(options)).toThrow(`\`${name}\``);
});
