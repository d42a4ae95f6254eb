// Installs what is missing or out of date, in the project and in the folders named as arguments, and builds,
// unless `--no-build` is among them.

import { statSync } from 'node:fs';
import { join } from 'node:path';
import { root, run } from './run.mjs';

/** @param {string} path */
const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

for (const name of ['.', ...process.argv.slice(2).filter((word) => word !== '--no-build')]) {
  const cwd = join(root, name);
  if (modified(join(cwd, 'node_modules/.package-lock.json')) > modified(join(cwd, 'package-lock.json'))) continue;
  // The project's own install script is the build, which comes below.
  run('npm', ['ci', '--include=dev', ...(name === '.' ? ['--ignore-scripts'] : [])], { cwd });
}
if (!process.argv.includes('--no-build')) run(process.execPath, ['scripts/build.mjs']);
