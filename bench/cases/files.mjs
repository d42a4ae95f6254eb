// Small calls and start-up against pi's tools, and the two ends of a huge file against reading all of it.

import { equal, match } from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { closeSync, createReadStream, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { finished } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { createEditTool, createReadTool } from '@mariozechner/pi-coding-agent';
import { createWorkspace } from '../../dist/index.mjs';
import { median, ok, race, report, scratchFolder } from '../harness.mjs';

const cwd = scratchFolder();
const workspace = createWorkspace({ cwd });
const pi = { read: createReadTool(cwd), edit: createEditTool(cwd) };

/** @param {number} lines */
const source = (lines) =>
  Array.from({ length: lines }, (_, n) => `export const value${n} = compute(${n}, 'x');\n`).join('');

for (const [size, lines, rounds] of [
  ['4 KB', 100, 1000],
  ['45 KB', 1000, 300],
]) {
  for (const name of ['ours', 'theirs']) writeFileSync(`${cwd}/${name}.ts`, `${source(lines)}// round 0.\n`);
  const [haft, peer] = await race(
    rounds,
    async () => ok(await workspace.call('read', { file_path: 'ours.ts' })),
    () => pi.read.execute('call', { path: 'theirs.ts' }),
  );
  report({ work: `read ${size}`, haft, peerName: 'pi', peer, goal: 1 });
  const [edit, piEdit] = await race(
    rounds,
    async (n) =>
      ok(
        await workspace.call('edit', {
          file_path: 'ours.ts',
          old_string: `round ${n}.`,
          new_string: `round ${n + 1}.`,
        }),
      ),
    (n) =>
      pi.edit.execute('call', { path: 'theirs.ts', edits: [{ oldText: `round ${n}.`, newText: `round ${n + 1}.` }] }),
  );
  equal(readFileSync(`${cwd}/ours.ts`, 'utf8'), readFileSync(`${cwd}/theirs.ts`, 'utf8'));
  report({ work: `edit ${size}`, haft: edit, peerName: 'pi', peer: piEdit, goal: 1 });
}

const log = openSync(`${cwd}/huge.log`, 'w');
const block = Buffer.from(source(25_000));
for (let size = 0; size < 1e9; size += block.length) writeSync(log, block);
closeSync(log);
const [head, tail, peer] = await race(
  5,
  async () =>
    match(ok(await workspace.call('read', { file_path: 'huge.log', limit: 10 })).text, /^1\texport const value0 /),
  async () =>
    match(
      ok(await workspace.call('read', { file_path: 'huge.log', offset: -10 })).text,
      /^-10\texport const value24990 /,
    ),
  () => finished(createReadStream(`${cwd}/huge.log`, { highWaterMark: 1 << 20 }).resume()),
);
report({ work: 'first ten lines of 1 GB', haft: head, peerName: 'reading it', peer, goal: 100 });
report({ work: 'last ten lines of 1 GB', haft: tail, peerName: 'reading it', peer, goal: 100 });
await workspace.close();

/**
 * The median time that a new process takes for `code`.
 * @param {string} code
 */
function startUp(code) {
  const args = [
    '--input-type=module',
    '--eval',
    `const start = performance.now(); ${code}; console.log(performance.now() - start)`,
  ];
  const options = { cwd: fileURLToPath(new URL('..', import.meta.url)) };
  return median(Array.from({ length: 7 }, () => Number(execFileSync(process.execPath, args, options))));
}

const piImport = startUp("await import('@mariozechner/pi-coding-agent')");
// Importing alone loads no native code, so the tools are made too.
const ours = startUp("(await import('../dist/index.mjs')).createWorkspace().tools()");
report({ work: 'import, and make the tools', haft: ours, peerName: "pi's import", peer: piImport, goal: 10 });
