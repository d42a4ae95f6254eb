// `haft call` and `haft doctor`, and the flags of every subcommand.

import { expect, test } from 'bun:test';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { eventually, sleepers, uniqueSleepTime } from './support/commands.ts';
import { demoProject, HAFT, haft } from './support/haft.ts';
import { output } from './support/program.ts';
import { folder, link, repository, tree } from './support/project.ts';

test('help names the flags and the exit codes, and the version is the package’s', () => {
  for (const subcommand of ['mcp', 'call', 'doctor']) {
    const { status, stdout } = haft([subcommand, '--help']);
    expect([status, stdout]).toEqual([0, expect.stringMatching(/--allow-domain.*Exit codes/s)]);
  }
  const { version } = JSON.parse(readFileSync(`${repository}/package.json`, 'utf8'));
  expect(haft(['--version']).stdout).toBe(`haft ${version}\n`);
});

test('a call says that it has stopped the job that it started', () => {
  const { stderr } = haft(['call', 'bash', '{"command":"sleep 60","run_in_background":true}'], { cwd: folder() });
  expect(stderr).toContain('job-1 has been stopped');
});

test('a call needs no earlier read, takes its input from stdin, and can be previewed', () => {
  const cwd = folder({ 'a.txt': 'one\r\n' });
  const input = JSON.stringify({ file_path: 'a.txt', old_string: 'one', new_string: 'twö' });
  const before = tree(cwd);
  expect(JSON.parse(haft(['call', 'edit', input, '--preview', '--json'], { cwd }).stdout).data.diff).toContain('+twö');
  expect(haft(['call', 'edit', input, '--preview'], { cwd }).stdout).toMatch(/^-one\r?\n\+twö/m);
  expect(tree(cwd)).toEqual(before);
  expect(haft(['call', 'edit', '--cwd', cwd], { input }).status).toBe(0);
  expect(readFileSync(`${cwd}/a.txt`, 'utf8')).toBe('twö\r\n');
});

test('exit codes tell an error from a failed command, and errors go to stderr unless they are JSON', () => {
  const cwd = folder({ 'a.txt': 'one\n' });
  const write = ['call', 'write', '{"file_path":"b","content":""}', '--read-only'];
  expect(haft(write, { cwd })).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining('write:denied'),
  });
  expect(haft([...write, '--json'], { cwd })).toMatchObject({ status: 1, stdout: expect.stringContaining('"denied"') });
  expect(haft(['call', 'bash', '{"command":"cat a.txt; exit 9"}'], { cwd })).toMatchObject({
    status: 3,
    stdout: expect.stringContaining('one'),
  });
});

test.each([
  [[], 'Usage: haft'],
  [['call', 'reed', '{}'], 'the tools are read, '],
  [['call', 'read', '{file'], 'not JSON'],
  [['call', 'bash', '{}', '--tools', 'read,grep'], 'leave `bash` out'],
  [['mcp', '--tools', 'ask_user'], 'cannot run it'],
  [['mcp', '--cwd', 'missing'], 'no folder missing'],
  [['mcp', '--deny-domain', 'example.com'], 'needs --network'],
  [['mcp', '--limit', 'speed=1'], 'limits.speed'],
  [['mcp', '--options', '{"denyRead":"x"}', '--deny-read', 'y'], '--options: `denyRead`'],
])('%j is refused', (args, complaint) => {
  expect(haft(args, { cwd: folder() })).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining(complaint),
  });
});

test('flags set the policy, and add to the lists in --options', () => {
  const cwd = folder({ 'haft.json': '{"denyRead":["a"],"limits":{"readLines":7}}', 'out/': '' });
  const flags = `--options @haft.json --deny-read b --allow-write out --allow-domain example.com --allow-private-network
    --env A=b=c --allow-env HAFT_* --limit maxJobs=3 --json`;
  const run = haft(['call', 'describe_env', ...flags.split(/\s+/)], { cwd, env: { ...process.env, HAFT_X: '1' } });
  expect(JSON.parse(run.stdout).data).toMatchObject({
    denyRead: [`${cwd}/a`, `${cwd}/b`],
    allowWrite: [`${cwd}/out`],
    network: { enabled: true, allowedDomains: ['example.com'], allowPrivateNetwork: true },
    env: expect.arrayContaining(['A', 'HAFT_X']),
    limits: { readLines: 7, maxJobs: 3 },
  });
});

test('a signal ends the command that a call has started', async () => {
  const mark = uniqueSleepTime();
  const child = spawn(HAFT, ['call', 'bash', `{"command":"sleep ${mark}"}`], { cwd: folder() });
  await eventually(() => sleepers(mark).length > 0);
  child.kill('SIGINT');
  expect((await once(child, 'exit'))[0]).toBe(130);
  expect(sleepers(mark)).toEqual([]);
});

test('the doctor names the cure for what does not work', () => {
  const options = { bash: { shell: 'no-such-shell' }, lsp: { servers: { '.x': { command: 'no-such-server' } } } };
  const { status, stdout } = haft(['doctor', '--json', '--options', JSON.stringify(options)], { cwd: folder() });
  const failing = JSON.parse(stdout).checks.filter((check) => check.status === 'fail');
  expect(status).toBe(1);
  expect(failing).toMatchObject([
    { name: 'commands', text: 'The shell no-such-shell was not found', cure: expect.stringContaining('Install bash') },
    { name: 'lsp .x', text: expect.stringContaining('no-such-server'), cure: expect.stringContaining('Install it') },
  ]);
});

test("the manual's commands run", () => {
  const [, script] = readFileSync(`${repository}/docs/reference/cli.md`, 'utf8').match(/```sh\n(.*?)```/s);
  const env = { ...process.env, PATH: `${folder({ haft: link(HAFT) })}:${process.env.PATH}` };
  expect(output('sh', ['-ec', script], { cwd: demoProject(), env })).toMatch(
    /ok +sandbox +The namespaces tier.*ok +commands.*src\/cart\.js.*"status":"ok"/s,
  );
});
