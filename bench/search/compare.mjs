// Puts the same queries to Haft's index, to ripgrep and to fff, and checks the answers.

import { ok as assert, deepStrictEqual } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ripgrep, withoutLinks } from '../corpus.mjs';
import { race, report } from '../harness.mjs';

/** @typedef {import('./contender.mjs').Query} Query */
/** @typedef {{ label: string, haft: number, ripgrep: number }} Row */

export const SYMBOLS = [
  'ext4_journal_start',
  'tcp_v4_connect',
  'kmem_cache_alloc_node',
  'PM_RESUME',
  'no_such_symbol_anywhere',
  'usb_\\w+_urb\\(',
  'EXPORT_SYMBOL_GPL',
];

/** @type {(pattern: string, more?: object) => Query} */
export const grep = (pattern, more) => ({ tool: 'grep', input: { pattern, ...more } });
/** @type {(pattern: string, more?: object) => Query} */
export const glob = (pattern, more) => ({ tool: 'glob', input: { pattern, ...more } });

/** @param {number[]} values */
export const geometricMean = (values) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

/**
 * @param {'haft' | 'haftByStat' | 'fff'} name
 * @param {string} cwd
 * @param {Query[]} queries
 * @param {number} rounds
 * @returns {import('./contender.mjs').Measured}
 */
export function measure(name, cwd, queries, rounds) {
  const args = [
    fileURLToPath(new URL('contender.mjs', import.meta.url)),
    JSON.stringify({ name, cwd, queries, rounds }),
  ];
  return JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8', maxBuffer: 1 << 30 }));
}

/**
 * Haft's and ripgrep's times for each query. Their answers must be equal. With a `head_limit`, Haft's must be a subset.
 * @param {string} cwd
 * @param {Query[]} queries
 * @param {number} [rounds]
 */
export async function againstRipgrep(cwd, queries, rounds = 21) {
  // ripgrep goes first, which also brings the files into the system's cache.
  const scans = [];
  for (const { tool, input } of queries) {
    const flags = tool === 'glob' ? ['--files', '-g'] : ['-l', input.ignore_case ? '-i' : '-s', '-e'];
    let expected;
    const [ms] = await race(3, async () => {
      expected = await ripgrep(cwd, [...flags, input.pattern]);
    });
    scans.push({ ms, expected });
  }
  const { answers, ...built } = measure('haft', cwd, queries, rounds);
  /** @type {(Row & { files: string[] })[]} */
  const rows = [];
  for (const [index, { tool, input }] of queries.entries()) {
    const { ms, expected } = scans[index];
    const files = withoutLinks(cwd, answers[index].files).sort();
    if (input.head_limit < expected.length) {
      const expectedFiles = new Set(expected);
      const isSubset = files.every((file) => expectedFiles.has(file));
      assert(answers[index].files.length === input.head_limit && isSubset, input.pattern);
    } else {
      deepStrictEqual(files, expected.sort());
    }
    const count = `${files.length < expected.length ? `newest ${files.length} of ` : ''}${expected.length} files`;
    const label = `${tool}${input.ignore_case ? ' -i' : ''} \`${input.pattern.replaceAll('|', '\\|')}\` (${count})`;
    rows.push({ label, haft: answers[index].ms, ripgrep: ms, files });
  }
  return { rows, ...built };
}

/** @type {(row: Row, goal?: number) => void} */
export const reportRow = (row, goal) =>
  report({ work: row.label, haft: row.haft, peerName: 'ripgrep', peer: row.ripgrep, goal });

/**
 * Reports the mean of the rows, and what the index cost.
 * @param {string} name
 * @param {string} cwd
 * @param {{ rows: Row[], buildMs: number, bytes: number }} measured
 * @param {{ speed?: number, build?: number, memory?: number }} [goals]
 */
export async function reportTotals(name, cwd, { rows, buildMs, bytes }, goals = {}) {
  const haft = geometricMean(rows.map((row) => row.haft));
  const scan = geometricMean(rows.map((row) => row.ripgrep));
  const files = await ripgrep(cwd, ['--files']);
  const size = files.reduce((sum, file) => sum + statSync(join(cwd, file)).size, 0);
  reportRow({ label: `${name} (${files.length} files): geometric mean`, haft, ripgrep: scan }, goals.speed);
  report({ work: `${name}: build`, haft: buildMs, peerName: '6 ripgrep scans', peer: 6 * scan, goal: goals.build });
  report({
    work: `${name}: memory`,
    haft: bytes / 1e6,
    peerName: 'the files',
    peer: size / 1e6,
    unit: 'MB',
    goal: goals.memory,
  });
}
