// Debian's packages for the tests and the benchmarks, unpacked into the user's cache. It needs no root.

import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'haft-bench');

/**
 * Downloads and unpacks the packages, and moves the folder `part` of their files to `target`.
 * @param {string[]} packages
 * @param {string} part
 * @param {string} target
 */
export function unpack(packages, part, target) {
  mkdirSync(cache, { recursive: true });
  const cwd = mkdtempSync(join(cache, 'download-'));
  /** @type {(command: string, ...args: string[]) => unknown} */
  const run = (command, ...args) => execFileSync(command, args, { cwd, stdio: 'pipe' });
  // Private package lists need no root, and leave the system's as they are.
  const privateState = ['-o', `Dir::State::Lists=${cwd}/lists`, '-o', `Dir::Cache=${cwd}`];
  try {
    mkdirSync(join(cwd, 'lists/partial'), { recursive: true });
    run('apt-get', ...privateState, 'update');
    run('apt-get', ...privateState, 'download', ...packages);
    for (const file of readdirSync(cwd).filter((name) => name.endsWith('.deb'))) run('dpkg-deb', '-x', file, 'files');
    renameSync(join(cwd, 'files', part), target);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
