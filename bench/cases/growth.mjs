// Each tool at a usual size and at ten times that: time and peak memory must grow no faster than the job.
// Each size runs in a process of its own. The peer is ten times the smaller run.

import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { JOBS } from '../growth/jobs.mjs';
import { report, scratchFolder } from '../harness.mjs';

const program = fileURLToPath(new URL('../growth/measure.mjs', import.meta.url));
/** Sorting and caches make ten times the work cost a little more; quadratic growth would cost ten times more. */
const GOAL = 0.5;
/** In MB. A smaller rise in peak memory is noise from the allocator. */
const MEMORY_FLOOR = 5;

for (const work of Object.keys(JOBS)) {
  const [usual, tenfold] = [1, 10].map((scale) =>
    JSON.parse(
      execFileSync(process.execPath, [program, work, String(scale)], { cwd: scratchFolder(), encoding: 'utf8' }),
    ),
  );
  const peerName = 'ten times the usual,';
  report({ work: `${work}, ×10`, haft: tenfold.time, peerName, peer: usual.time * 10, goal: GOAL });
  const peer = Math.max(usual.memory, MEMORY_FLOOR);
  const haft = Math.max(tenfold.memory, MEMORY_FLOOR);
  report({ work: 'Its memory', haft, peerName, peer: peer * 10, goal: GOAL, unit: 'MB' });
}
