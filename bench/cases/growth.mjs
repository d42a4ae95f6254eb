// Each tool at a usual size and at ten times that: time and peak memory must grow no faster than the job.
// Each size runs in a process of its own. The peer is ten times the smaller run.

import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { JOBS } from '../growth/jobs.mjs';
import { report, scratchFolder } from '../harness.mjs';

const program = fileURLToPath(new URL('../growth/measure.mjs', import.meta.url));
/** Sorting and caches make ten times the work cost a little more; a square would cost ten times more. */
const GOAL = 0.5;
/** Below this, a rise in peak memory is the allocator's own. */
const MEMORY_FLOOR = 5;

for (const work of Object.keys(JOBS)) {
  const [usual, tenfold] = [1, 10].map((scale) =>
    JSON.parse(
      execFileSync(process.execPath, [program, work, String(scale)], { cwd: scratchFolder(), encoding: 'utf8' }),
    ),
  );
  const peerName = 'ten times the usual,';
  report({ work: `${work}, ×10`, haft: tenfold.time, peerName, peer: usual.time * 10, goal: GOAL });
  const [peer, haft] = [usual, tenfold].map(({ memory }) => Math.max(memory, MEMORY_FLOOR));
  report({ work: 'Its memory', haft, peerName, peer: peer * 10, goal: GOAL, unit: 'MB' });
}
