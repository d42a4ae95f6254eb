// Prints the time and the peak memory that a command's output of the given size takes.

import { ok as assert } from 'node:assert';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createWorkspace } from '../../dist/index.mjs';
import { ok } from '../harness.mjs';
import { peakBytes } from './usage.mjs';

const command = `yes 'a line of output, about as long as those in the log of a build' | head -c ${process.argv[2]}; echo end`;
const workspace = createWorkspace();

const start = performance.now();
assert(ok(await workspace.call('bash', { command })).data.stdout.endsWith('end\n'));
const measured = { time: performance.now() - start, peakBytes: peakBytes() };
await workspace.close();

const peerStart = performance.now();
const peer = spawn('bash', ['-c', command]);
peer.stdout.resume();
await once(peer, 'close');
console.log(JSON.stringify({ ...measured, peerTime: performance.now() - peerStart }));
