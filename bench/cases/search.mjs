// Searches of the Linux tree with a warm index, against ripgrep and fff. It draws docs/reference/search-speed.svg.

import { deepStrictEqual } from 'node:assert';
import { writeFileSync } from 'node:fs';
import { createWorkspace } from '../../dist/index.mjs';
import { linuxTree, ripgrep } from '../corpus.mjs';
import { ok, race, report } from '../harness.mjs';
import { chart } from '../search/chart.mjs';
import {
  againstRipgrep,
  geometricMean,
  glob,
  grep,
  measure,
  reportRow,
  reportTotals,
  SYMBOLS,
} from '../search/compare.mjs';

const cwd = linuxTree();

// Closing the workspace drops the index that the search started, so every round's search is a first search.
const [cold, scan] = await race(
  7,
  async () => {
    const workspace = createWorkspace({ cwd });
    ok(await workspace.call('grep', { pattern: SYMBOLS[0], head_limit: 0 }));
    await workspace.close();
  },
  () => ripgrep(cwd, ['-l', SYMBOLS[0]]),
);
reportRow({ label: 'the first search, with no index yet', haft: cold, ripgrep: scan }, 1);

const symbols = SYMBOLS.map((pattern) => grep(pattern));
const ours = await againstRipgrep(cwd, symbols);
for (const row of ours.rows) reportRow(row, 1);
await reportTotals('Linux', cwd, ours, { speed: 50, build: 1, memory: 10 });

const fff = measure('fff', cwd, symbols, 7);
for (const [at, { label, haft, files }] of ours.rows.entries()) {
  deepStrictEqual(fff.answers[at].files.sort(), files);
  report({ work: label, haft, peerName: 'fff', peer: fff.answers[at].ms, goal: 1 });
}
const haft = geometricMean(ours.rows.map((row) => row.haft));
const peer = geometricMean(fff.answers.map(({ ms }) => ms));
report({ work: 'Linux: geometric mean', haft, peerName: 'fff', peer, goal: 3 });
report({ work: 'Linux: build', haft: ours.buildMs, peerName: 'fff', peer: fff.buildMs });
report({ work: 'Linux: memory', haft: ours.bytes / 1e6, peerName: 'fff', peer: fff.bytes / 1e6, unit: 'MB' });

const [byStat] = measure('haftByStat', cwd, symbols.slice(0, 1), 7).answers;
deepStrictEqual(byStat.files.sort(), ours.rows[0].files);
reportRow({ ...ours.rows[0], label: `${ours.rows[0].label}, with \`verify: 'stat'\``, haft: byStat.ms });

/** More queries, each with its goal against ripgrep. */
const others = [
  [grep('pm_resume', { ignore_case: true }), 1],
  [grep('ERR_SYS|PME_TURN_OFF|LINK_REQ_RST'), 1],
  [grep('björn', { ignore_case: true }), 1],
  [grep('EXPORT_SYMBOL_GPL', { head_limit: 250 }), 1],
  [grep('\\p{Greek}'), 1],
  [grep('[;:]{4}'), 1],
  [glob('*.rs'), 10],
  [glob('drivers/**/Kconfig'), 10],
  [glob('*.{dts,dtsi}'), 10],
  [glob('*.c', { head_limit: 100 }), 10],
  [glob('*.c'), undefined],
];
const { rows } = await againstRipgrep(
  cwd,
  others.map(([query]) => query),
  5,
);
for (const [at, row] of rows.entries()) reportRow(row, others[at][1]);

const groups = ours.rows.map((row, at) => ({ label: SYMBOLS[at], times: [row.haft, fff.answers[at].ms, row.ripgrep] }));
const title = 'Time to list the files that match, in the Linux 6.1 tree (logarithmic; shorter is faster)';
writeFileSync(
  new URL('../../docs/reference/search-speed.svg', import.meta.url),
  chart(title, ['Haft', 'fff', 'ripgrep'], groups),
);
