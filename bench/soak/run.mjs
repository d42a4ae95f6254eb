// The soak, on whichever runtime runs this file.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as pause } from 'node:timers/promises';
import { scratchFolder } from '../harness.mjs';
import { Agent } from './agent.mjs';

const AGENTS = 50;
const FOLDERS = 10;
const ROUNDS = 10;
const HANG_TIMEOUT = 120_000;
const stepsInRound = Math.ceil(Number(process.argv[2]) / AGENTS / ROUNDS);

/** @param {string[]} names */
function project(names) {
  const cwd = scratchFolder();
  mkdirSync(`${cwd}/.haft`);
  for (let n = 0; n < 30; n++) writeFileSync(`${cwd}/m${n}.ts`, `export const value${n} = ${n};\n`.repeat(50));
  writeFileSync(`${cwd}/counts`, names.map((name) => `${name}=0;\n`).join(''));
  writeFileSync(
    `${cwd}/.haft/tasks.json`,
    JSON.stringify(names.map((id) => ({ id, subject: 'new', status: 'pending' }))),
  );
  return cwd;
}

function countDescendants() {
  const parentOf = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/stat`, 'latin1').split(') ').pop().split(' ')[1];
    } catch {
      // The process has exited.
      return undefined;
    }
  };
  const parents = new Map(readdirSync('/proc').map((pid) => [pid, /^\d/.test(pid) ? parentOf(pid) : undefined]));
  const isOurs = (pid) => pid !== undefined && (parents.get(pid) === String(process.pid) || isOurs(parents.get(pid)));
  return [...parents.keys()].filter(isOurs).length;
}

async function usage() {
  await pause(300);
  if (globalThis.Bun) Bun.gc(true);
  else globalThis.gc();
  await pause(50);
  const megabytes = Math.round(process.memoryUsage().rss / 1e6);
  return { megabytes, descriptors: readdirSync('/proc/self/fd').length, processes: countDescendants() };
}

const server = createServer(({ url }, response) => response.setHeader('content-type', 'text/html').end(`<p>${url}`));
await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}`;
const agents = Array.from({ length: FOLDERS }, (_, folder) => {
  const seeds = Array.from({ length: AGENTS / FOLDERS }, (_, n) => folder + n * FOLDERS);
  const cwd = project(seeds.map((seed) => `agent${seed}`));
  return seeds.map((seed) => new Agent({ name: `agent${seed}`, cwd, url, seed }));
}).flat();

/** @param {Agent} agent */
async function work(agent) {
  for (let step = 0; step < stepsInRound; step++) {
    const watchdog = setTimeout(() => assert.fail(`A call of ${agent.name} hangs`), HANG_TIMEOUT);
    await agent.step();
    clearTimeout(watchdog);
  }
}

console.log(`\n${globalThis.Bun ? `Bun ${Bun.version}` : `Node ${process.version}`}`);
const before = await usage();
const samples = [];
for (let round = 1; round <= ROUNDS; round++) {
  await Promise.all(agents.map(work));
  samples.push(await usage());
  console.log(round * stepsInRound * AGENTS, 'calls:', JSON.stringify(samples.at(-1)));
}
await Promise.all(agents.map(({ workspace }) => workspace.close()));
server.close().closeAllConnections();
const after = await usage();

for (const { name, cwd, count, subject } of agents) {
  assert(readFileSync(`${cwd}/counts`, 'utf8').includes(`${name}=${count};`), `An edit of ${name} was lost`);
  const tasks = JSON.parse(readFileSync(`${cwd}/.haft/tasks.json`, 'utf8'));
  assert.equal(tasks.find(({ id }) => id === name).subject, subject);
}
const total = (field) => agents.reduce((sum, agent) => sum + agent[field], 0);
console.log(
  `${total('count')} edits are all there; ${total('aborted')} calls were aborted. Closed:`,
  JSON.stringify(after),
);
for (const measure of Object.keys(after)) {
  const peakOf = (range) => Math.max(...range.map((sample) => sample[measure]));
  const early = peakOf(samples.slice(2, 5));
  const late = peakOf(samples.slice(-3));
  assert(late <= early * 1.15 + 5, `${measure} went from ${early} to ${late}`);
}
assert.equal(after.processes, 0);
// The runtime and the addon each keep a few descriptors open for good once they have been used.
assert(
  after.descriptors <= before.descriptors + 12,
  `descriptors went from ${before.descriptors} to ${after.descriptors}`,
);
