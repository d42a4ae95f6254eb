// Prints what one more workspace costs once it has run a command. It needs Linux and `--expose-gc`.
// Arguments: `same` or `own`, for the folder that each works in; and the build to measure, by default this one.

import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { median, ok, scratchFolder } from '../harness.mjs';

const COUNT = 100;

const [folders, dist] = process.argv.slice(2);
const { createWorkspace } = await import(dist ? pathToFileURL(`${dist}/index.mjs`).href : '../../dist/index.mjs');

/** @param {number | string} pid @param {string} file @param {string} name */
function field(pid, file, name) {
  try {
    return Number.parseInt(readFileSync(`/proc/${pid}/${file}`, 'latin1').split(`\n${name}:`)[1], 10);
  } catch {
    return 0;
  }
}

/** Memory is in MB. That of the helpers is their proportional set size, which counts a shared page once. */
async function usage() {
  await setTimeout(300);
  globalThis.gc();
  const all = readdirSync('/proc').filter((pid) => /^\d+$/.test(pid));
  const parents = new Map(all.map((pid) => [Number(pid), field(pid, 'status', 'PPid')]));
  const isHelper = (pid) => parents.has(pid) && (parents.get(pid) === process.pid || isHelper(parents.get(pid)));
  const helpers = [...parents.keys()].filter(isHelper);
  return {
    hostMemory: field('self', 'smaps_rollup', 'Anonymous') / 1000,
    helperMemory: helpers.reduce((sum, pid) => sum + field(pid, 'smaps_rollup', 'Pss'), 0) / 1000,
    processes: helpers.length,
    descriptors: readdirSync('/proc/self/fd').length,
    threads: field('self', 'status', 'Threads'),
  };
}

const shared = scratchFolder();
const workspaces = [];

/** The milliseconds from making a workspace to the result of its first command. */
async function add() {
  const cwd = folders === 'same' ? shared : scratchFolder();
  const start = performance.now();
  const workspace = createWorkspace({ cwd });
  ok(await workspace.call('bash', { command: 'true' }));
  workspaces.push(workspace);
  return performance.now() - start;
}

// The first few also load the addon and start its threads.
for (let count = 0; count < 5; count++) await add();
const before = await usage();
const times = [];
for (let count = 0; count < COUNT; count++) times.push(await add());
const after = await usage();
await Promise.all(workspaces.map((workspace) => workspace.close()));
const perWorkspace = Object.keys(after).map((name) => [name, (after[name] - before[name]) / COUNT]);
console.log(JSON.stringify({ time: median(times), ...Object.fromEntries(perWorkspace) }));
