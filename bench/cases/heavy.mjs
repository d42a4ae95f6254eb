// The file tools' heaviest work, and how long it blocks the event loop.

import { deepEqual, equal } from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { applyPatch, createTwoFilesPatch } from 'diff';
import { createTwoFilesPatch as createTwoFilesPatch8 } from 'diff8';
import sharp from 'sharp';
import { createWorkspace } from '../../dist/index.mjs';
import { linuxTree } from '../corpus.mjs';
import { median, ok, race, report, scratchFolder } from '../harness.mjs';

const cwd = scratchFolder();
const workspace = createWorkspace({ cwd, readBeforeWrite: false });

// Soft shapes under a fine grain compress as a photo does, to about two bits a pixel.
const grain = (width, height, sigma) =>
  sharp({ create: { width, height, channels: 3, noise: { type: 'gaussian', mean: 128, sigma } } })
    .png({ compressionLevel: 0 })
    .toBuffer();
await sharp(await grain(120, 90, 60))
  .resize(4000, 3000)
  .composite([{ input: await grain(4000, 3000, 7), blend: 'overlay' }])
  .jpeg({ quality: 90 })
  .toFile(`${cwd}/photo.jpg`);
sharp.cache(false);
const readPhoto = async () => ok(await workspace.call('read', { file_path: 'photo.jpg' })).media[0].data;
const sharpPhoto = async () =>
  (
    await sharp(`${cwd}/photo.jpg`).rotate().resize(1920, 1080, { fit: 'inside' }).jpeg({ quality: 80 }).toBuffer()
  ).toString('base64');
for (const make of [readPhoto, sharpPhoto]) {
  const { width, height } = await sharp(Buffer.from(await make(), 'base64')).metadata();
  deepEqual([width, height], [1440, 1080]);
}
const [photo, bySharp] = await race(21, readPhoto, sharpPhoto);
const megabytes = (readFileSync(`${cwd}/photo.jpg`).length / 1e6).toFixed(1);
report({ work: `12 MP JPEG (${megabytes} MB) to 1080p`, haft: photo, peerName: 'sharp', peer: bySharp, goal: 1 });

/**
 * @param {number} count
 * @param {(n: number) => string} name
 */
const lines = (count, name) =>
  Array.from({ length: count }, (_, n) => `  const ${name(n)}${n} = compute(${n}, 'x');\n`).join('');
// Real code, since its many similar lines are what makes a diff hard.
const code = readFileSync(`${linuxTree()}/kernel/sched/fair.c`, 'utf8').split('\n').slice(0, 10_000);
const old_content = `${code.join('\n')}\n`;
const new_content = `${code.map((line, n) => (n % 2 ? line : `${line} /**/`)).join('\n')}\n`;
const diff = async () => ok(await workspace.call('diff', { old_content, new_content })).data.diff;
equal(applyPatch(old_content, await diff()), new_content);
equal((await diff()).match(/^\+/gm).length, 1 + 5000);
for (const [peerName, peerDiff, rounds, goal] of [
  ['diff 10', createTwoFilesPatch, 9, undefined],
  ['diff 8', createTwoFilesPatch8, 1, 50],
]) {
  const [haft, peer] = await race(rounds, diff, () => peerDiff('a', 'b', old_content, new_content));
  report({ work: 'diff of 5,000 changed lines', haft, peerName, peer, goal });
}

/** @param {string} file_path */
const failingEdit = (file_path) => async () => {
  const old_string = "const value7 = compute(8, 'y');\nconst value8 = compute(9, 'y');";
  equal((await workspace.call('edit', { file_path, old_string, new_string: '' })).code, 'no-match');
};
const large = lines(250_000, () => 'value').slice(0, 10_000_000);
writeFileSync(`${cwd}/large.ts`, large);
writeFileSync(`${cwd}/small.ts`, large.slice(0, 1_000_000));
const [inLarge, inSmall] = await race(11, failingEdit('large.ts'), failingEdit('small.ts'));
// Linear growth gives 1, and quadratic 0.1. Caches account for a little.
report({
  work: 'failed match in 10 MB',
  haft: inLarge,
  peerName: 'ten times that in 1 MB',
  peer: inSmall * 10,
  goal: 0.6,
});

/**
 * The longest wait between two turns of the event loop during `work`, as the median of several runs.
 * @param {(round: number) => Promise<unknown>} work
 */
async function longestStall(work) {
  const stalls = [];
  for (let round = 0; round < 9; round++) {
    let longest = 0;
    let last = performance.now();
    const tick = () => {
      longest = Math.max(longest, performance.now() - last);
      last = performance.now();
    };
    const timer = setInterval(tick, 1);
    await work(round);
    tick();
    clearInterval(timer);
    stalls.push(longest);
  }
  return median(stalls);
}

const editLarge = async (n) =>
  ok(await workspace.call('edit', { file_path: 'large.ts', old_string: `value${n} =`, new_string: `edited${n} =` }));
const oneMegabyte = large.slice(0, 1_000_000);
const write = async (n) => ok(await workspace.call('write', { file_path: `new${n}.ts`, content: oneMegabyte }));
for (const [work, run] of [
  ['a write of 1 MB', write],
  ['the JPEG', readPhoto],
  ['the diff', diff],
  ['the failed match', failingEdit('large.ts')],
  ['an edit in 10 MB', editLarge],
]) {
  report({
    work: `event loop held by ${work}`,
    haft: await longestStall(run),
    peerName: 'the limit',
    peer: 5,
    goal: 1,
  });
}
await workspace.close();
