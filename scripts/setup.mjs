// Installs what is missing or out of date, in the project and in the folders named as arguments, and builds,
// unless `--no-build` is among them. `--unoptimised` makes that build quicker, and its result slower.

import { spawn } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { root, run, spawnArguments } from './run.mjs';

/** @param {string} path */
const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @param {string} name */
const isCurrent = (name) =>
  modified(join(root, name, 'node_modules/.package-lock.json')) > modified(join(root, name, 'package-lock.json'));

// The project's own install script is the build, which comes below.
if (!isCurrent('.')) run('npm', ['ci', '--include=dev', '--ignore-scripts']);

// The other folders are installed while it builds.
for (const name of process.argv.slice(2).filter((word) => !word.startsWith('--') && !isCurrent(word))) {
  const install = spawn(...spawnArguments('npm', ['ci', '--include=dev'], { cwd: join(root, name), stdio: 'inherit' }));
  install.on('exit', (status) => {
    if (status !== 0) process.exitCode = 1;
  });
}
if (process.argv.includes('--unoptimised')) process.env.HAFT_PROFILE ??= 'dev';
if (!process.argv.includes('--no-build')) run(process.execPath, ['scripts/build.mjs']);
