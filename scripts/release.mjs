// Makes and checks the packages that are published. docs/internals/releasing.md describes the steps.
// Usage: node scripts/release.mjs [step…] [package…]

import { join } from 'node:path';
import { PLATFORMS } from './platforms.mjs';
import { build } from './release/build.mjs';
import { check } from './release/check.mjs';
import { pack } from './release/pack.mjs';
import { publish } from './release/publish.mjs';
import { tryPackages } from './release/trial.mjs';
import { root, run } from './run.mjs';

const STEPS = ['build', 'pack', 'check', 'try', 'publish'];
const PACKAGES = ['root', ...PLATFORMS];
const folder = join(root, 'target/packages');

const words = process.argv.slice(2);
const unknown = words.find((word) => !STEPS.includes(word) && !PACKAGES.includes(word));
if (unknown !== undefined) {
  console.error(`${unknown} is neither a step (${STEPS.join(', ')}) nor a package (${PACKAGES.join(', ')}).`);
  process.exit(2);
}

/**
 * Those of `all` that the arguments name, or the default ones if the arguments name none.
 * @param {string[]} all
 * @param {(word: string) => boolean} isDefault
 */
function chosen(all, isDefault) {
  const named = all.filter((word) => words.includes(word));
  return named.length > 0 ? named : all.filter(isDefault);
}

const steps = chosen(STEPS, (step) => step !== 'publish');
const packages = chosen(PACKAGES, (name) => name === 'root' || name.startsWith(process.platform));

if (steps.includes('check') || steps.includes('try'))
  run(process.execPath, ['scripts/setup.mjs', '--no-build', 'scripts/release']);
for (const name of packages) {
  if (steps.includes('build')) build(name, join(folder, 'built', name));
  if (steps.includes('pack')) pack(name, join(folder, 'built', name), folder);
  if (steps.includes('check')) check(name, folder);
}
if (steps.includes('try')) await tryPackages(folder);
if (steps.includes('publish')) publish(folder);
