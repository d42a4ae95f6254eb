// Runs every file in cases/, or those named as arguments: `npm run bench -- search files`.

import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { availableParallelism, cpus, release } from 'node:os';
import { fileURLToPath } from 'node:url';

const all = readdirSync(new URL('cases', import.meta.url)).map((file) => file.replace('.mjs', ''));
const names = process.argv.length > 2 ? process.argv.slice(2) : all;

console.log(
  `${cpus()[0].model}, ${availableParallelism()} cores, ${process.platform} ${release()}, Node ${process.version}`,
);
const failed = [];
for (const name of names) {
  if (!all.includes(name)) throw new Error(`There is no case "${name}"; the cases are ${all.join(', ')}`);
  console.log(`\n### ${name}\n\n| Work | Haft | Peer | Peer ÷ Haft | Goal |\n| --- | --- | --- | --- | --- |`);
  // In a process of its own, since one case's heap or its links to the corpus would change the next one's figures.
  const file = fileURLToPath(new URL(`cases/${name}.mjs`, import.meta.url));
  if (spawnSync(process.execPath, [file], { stdio: 'inherit' }).status !== 0) failed.push(name);
}
if (failed.length > 0) {
  console.error(`\nThese cases failed or missed a goal: ${failed.join(', ')}`);
  process.exitCode = 1;
}
