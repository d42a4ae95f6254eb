// What a remote call adds, and one process that drives 200 local workspaces and 20 remote ones at once. It needs Linux.

import { equal } from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { connectWorkspace, createWorkspace } from '../../dist/index.mjs';
import { startSshd } from '../../scripts/sshd.mjs';
import { figure, ok, race, report, scratchFolder } from '../harness.mjs';

const LOCAL = 200;
const REMOTE = 20;
const ROUNDS = 5;
const haft = fileURLToPath(new URL('../../dist/haft.js', import.meta.url));
const scratch = scratchFolder();
const sshd = await startSshd();
process.on('exit', sshd.stop);

/** @param {string} name */
function project(name) {
  const cwd = `${scratch}/${name}`;
  mkdirSync(cwd);
  for (let n = 0; n < 20; n++) writeFileSync(`${cwd}/${n}.js`, `export const value${n} = compute(${n});\n`.repeat(100));
  writeFileSync(`${cwd}/count.txt`, '<0>\n');
  return cwd;
}

const local = (name) => createWorkspace({ cwd: project(name) });
const piped = (name) => connectWorkspace({ command: haft, args: ['mcp', '--cwd', project(name)] });
const overSsh = (name) =>
  connectWorkspace({ command: 'ssh', args: ['-F', sshd.config, 'far', haft, 'mcp', '--cwd', project(name)] });
const row = (work, value) => console.log(`| ${work} | ${value} | | | |`);

/** @type {Record<string, (round: number) => [string, object]>} */
const CALLS = {
  'read of 100 lines': () => ['read', { file_path: '0.js' }],
  'grep in 20 files': () => ['grep', { pattern: 'value7\\b' }],
  edit: (round) => ['edit', { file_path: 'count.txt', old_string: `<${round}>`, new_string: `<${round + 1}>` }],
  'bash true': () => ['bash', { command: 'true' }],
};

const compared = [local('local'), await piped('piped'), await overSsh('ssh')];
for (const workspace of compared) ok(await workspace.call('read', { file_path: 'count.txt' }));
for (const [work, call] of Object.entries(CALLS)) {
  const texts = [];
  const contender = (workspace, n) => async (round) => {
    texts[n] = ok(await workspace.call(...call(round))).text;
  };
  const [here, pipe, ssh] = await race(200, ...compared.map(contender));
  equal(new Set(texts).size, 1);
  report({ work: `${work}, over pipes (adds ${figure(pipe - here)} ms)`, haft: pipe, peerName: 'local', peer: here });
  report({ work: `${work}, over ssh (adds ${figure(ssh - here)} ms)`, haft: ssh, peerName: 'local', peer: here });
}
await Promise.all(compared.map((workspace) => workspace.close()));

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

/** Proportional set sizes in MB, which count a page that processes share only once. */
function memory() {
  collectGarbage();
  const all = readdirSync('/proc').flatMap((pid) => {
    try {
      const field = (file, name) => Number.parseInt(readFileSync(`/proc/${pid}/${file}`, 'latin1').split(name)[1], 10);
      const parent = field('status', '\nPPid:');
      const megabytes = field('smaps_rollup', '\nPss:') / 1000;
      return [{ pid: Number(pid), parent, megabytes, line: readFileSync(`/proc/${pid}/cmdline`, 'latin1') }];
    } catch {
      return [];
    }
  });
  const childrenOf = (pid) => all.filter(({ parent }) => parent === pid);
  const treeMegabytes = (roots) =>
    roots.reduce((sum, { pid, megabytes }) => sum + megabytes + treeMegabytes(childrenOf(pid)), 0);
  const megabytesOf = (part) => treeMegabytes(childrenOf(process.pid).filter(({ line }) => line.includes(part)));
  // The host's share of Node's own code falls with each server that maps it too, so that is left out.
  const host = Number.parseInt(readFileSync('/proc/self/smaps_rollup', 'latin1').split('\nAnonymous:')[1], 10) / 1000;
  return { host, sandboxes: megabytesOf('haft-supervisor'), ssh: megabytesOf('\0far\0'), far: megabytesOf('sshd') };
}

/** Each workspace reads, searches, edits and runs a command, and must see its own change. */
async function drive(workspaces, from) {
  const converse = async (workspace) => {
    for (let round = from; round < from + ROUNDS; round++) {
      ok(await workspace.call('read', { file_path: 'count.txt' }));
      equal(ok(await workspace.call(...CALLS['grep in 20 files']())).text, '7.js');
      ok(await workspace.call(...CALLS.edit(round)));
      equal(ok(await workspace.call('bash', { command: 'cat count.txt' })).data.stdout.trim(), `<${round + 1}>`);
    }
  };
  await Promise.all(workspaces.map(converse));
}

const openMany = (count, make) => Promise.all(Array.from({ length: count }, (_, n) => make(`${make.name}-${n}`)));
const idle = memory();
const remotes = await openMany(REMOTE, overSsh);
await drive(remotes, 0);
const withRemotes = memory();
const locals = await openMany(LOCAL, local);
await drive(locals, 0);
const start = performance.now();
await drive([...locals, ...remotes], ROUNDS);
const seconds = (performance.now() - start) / 1000;
const withAll = memory();

const calls = (LOCAL + REMOTE) * ROUNDS * 4;
const perWorkspace = (part, before, after, count) => `${figure((after[part] - before[part]) / count)} MB`;
row(`${LOCAL} local and ${REMOTE} remote workspaces at once, ${calls} calls`, `${figure(calls / seconds)} calls/s`);
row('Each local workspace, in the host', perWorkspace('host', withRemotes, withAll, LOCAL));
row("Each local workspace, in its sandbox's processes", perWorkspace('sandboxes', withRemotes, withAll, LOCAL));
row('Each remote workspace, in the host', perWorkspace('host', idle, withRemotes, REMOTE));
row('Each remote workspace, in its ssh', perWorkspace('ssh', idle, withRemotes, REMOTE));
row(
  'Each remote workspace, on the far side, with sshd and its sandbox',
  perWorkspace('far', idle, withRemotes, REMOTE),
);
await Promise.all([...locals, ...remotes].map((workspace) => workspace.close()));
sshd.stop();
