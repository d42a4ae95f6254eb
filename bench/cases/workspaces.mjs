// What one more workspace costs, with the sandbox that it has to itself.
// Set HAFT_BASELINE to the `dist` folder of another build to compare with that too.

import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { figure, report } from '../harness.mjs';

const AT_MOST_TWICE = 0.5;
const COSTS = [
  ['time', 'time to the first result of a command', 'ms'],
  ['hostMemory', 'memory in the host', 'MB'],
  ['helperMemory', "memory in its sandbox's processes", 'MB'],
  ['processes', 'processes', ''],
  ['descriptors', "the host's descriptors", ''],
];

/** @param {...string} args */
function measure(...args) {
  const program = fileURLToPath(new URL('../commands/workspace-cost.mjs', import.meta.url));
  return JSON.parse(execFileSync(process.execPath, ['--expose-gc', program, ...args], { encoding: 'utf8' }));
}

function compare(work, haft, peerName, peer, goal) {
  for (const [cost, name, unit] of COSTS) {
    report({ work: `${work}: ${name}`, haft: haft[cost], peerName, peer: peer[cost], unit, goal });
  }
}

const shared = measure('same');
const alone = measure('own');
compare('A workspace on a shared folder', shared, 'on its own folder', alone, AT_MOST_TWICE);
console.log(`| A workspace on a shared folder: the host's threads | ${figure(shared.threads)} | | | |`);

const baseline = process.env.HAFT_BASELINE;
if (baseline !== undefined) {
  compare('A workspace on its own folder', alone, 'baseline', measure('own', baseline), AT_MOST_TWICE);
  // A build whose workspaces share one sandbox pays for it only once, so no goal can hold against it.
  compare('A workspace on a shared folder', shared, 'baseline', measure('same', baseline), undefined);
}
