// Runs every file in cases/, or those named as arguments: `npm run bench -- search files`.

import { readdirSync } from 'node:fs';
import { availableParallelism, cpus, release } from 'node:os';
import { missed } from './harness.mjs';

const all = readdirSync(new URL('cases', import.meta.url)).map((file) => file.replace('.mjs', ''));
const names = process.argv.length > 2 ? process.argv.slice(2) : all;

console.log(
  `${cpus()[0].model}, ${availableParallelism()} cores, ${process.platform} ${release()}, Node ${process.version}`,
);
for (const name of names) {
  if (!all.includes(name)) throw new Error(`There is no case "${name}"; the cases are ${all.join(', ')}`);
  console.log(`\n### ${name}\n\n| Work | Haft | Peer | Peer ÷ Haft | Goal |\n| --- | --- | --- | --- | --- |`);
  await import(`./cases/${name}.mjs`);
}
if (missed.length > 0) {
  console.error(`\nGoals missed: ${missed.join('; ')}`);
  process.exitCode = 1;
}
