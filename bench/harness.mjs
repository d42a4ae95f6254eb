// Timing and reporting. Every figure is a ratio to a peer that was measured in the same run.

import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** @typedef {{ work: string, haft: number, peerName: string, peer: number, goal?: number, unit?: string }} Comparison */

/** @param {number[]} values */
export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/**
 * The median milliseconds of each contender. They take turns, so that a busy moment slows all of them alike.
 * @param {number} rounds
 * @param {...((round: number) => unknown)} contenders
 */
export async function race(rounds, ...contenders) {
  const times = contenders.map(() => []);
  const warmUp = Math.ceil(rounds / 10);
  for (let round = 0; round < warmUp + rounds; round++) {
    for (const [index, contender] of contenders.entries()) {
      const start = performance.now();
      await contender(round);
      if (round >= warmUp) times[index].push(performance.now() - start);
    }
  }
  return times.map(median);
}

/**
 * A number for a table, to three significant digits.
 * @param {number} value
 */
export const figure = (value) => Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 4 });

/**
 * Prints a row of the table. `goal` is the least that `peer / haft` may be; below it, the case fails.
 * @param {Comparison} comparison
 */
export function report({ work, haft, peerName, peer, goal, unit = 'ms' }) {
  const ratio = peer / haft;
  const verdict = goal === undefined ? '' : `${goal}× ${ratio >= goal ? 'met' : 'MISSED'}`;
  if (ratio < goal) process.exitCode = 1;
  console.log(
    `| ${work} | ${figure(haft)} ${unit} | ${peerName} ${figure(peer)} ${unit} | ${figure(ratio)}× | ${verdict} |`,
  );
}

/**
 * Returns the result, or throws if it is an error, so that a failed call cannot count as a fast one.
 * @template {{ status: string, text: string }} Result
 * @param {Result} result
 */
export function ok(result) {
  if (result.status !== 'ok') throw new Error(result.text);
  return result;
}

/** @type {string[]} */
const scratchFolders = [];
process.on('exit', () => {
  for (const folder of scratchFolders) rmSync(folder, { recursive: true, force: true });
});

/** A folder that is removed when the case ends. */
export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'haft-bench-')));
  scratchFolders.push(folder);
  return folder;
}
