// Prints the median time of one job at one scale, and how far it raised the peak memory.

import { readFileSync, writeFileSync } from 'node:fs';
import { createWorkspace } from '../../dist/index.mjs';
import { race } from '../harness.mjs';
import { JOBS } from './jobs.mjs';

const peakMegabytes = () => Number(readFileSync('/proc/self/status', 'latin1').match(/VmHWM:\s+(\d+)/)[1]) / 1e3;

const job = JOBS[process.argv[2]](Number(process.argv[3]));
const workspace = createWorkspace({ readBeforeWrite: false, search: { index: false }, ...job.options });
await workspace.call('ls', {});
// Resets the peak that making the input caused.
writeFileSync('/proc/self/clear_refs', '5');
const before = peakMegabytes();
const [time] = await race(5, () => job.run(workspace));
console.log(JSON.stringify({ time, memory: peakMegabytes() - before }));
await workspace.close();
