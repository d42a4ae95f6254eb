// The Linux 6.1 tree, from Debian's `linux-source-6.1`. HAFT_BENCH_LINUX names a copy that is already unpacked.

import { execFile, execFileSync } from 'node:child_process';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { rgPath } from '@vscode/ripgrep';

// Outside the checkout, whose own ignore files would apply to it.
export const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'haft-bench');

export function linuxTree() {
  const tree = process.env.HAFT_BENCH_LINUX ?? join(cache, 'linux-source-6.1');
  if (!existsSync(tree)) download(tree);
  return realpathSync(tree);
}

/** @param {string} tree */
function download(tree) {
  const cwd = join(cache, 'download');
  mkdirSync(cwd, { recursive: true });
  const run = (command, ...args) => execFileSync(command, args, { cwd, stdio: ['ignore', 2, 2] });
  try {
    run('apt-get', 'download', 'linux-source-6.1');
  } catch (cause) {
    throw new Error('Run `apt-get update` on Debian 12, or set HAFT_BENCH_LINUX to a Linux 6.1 tree', { cause });
  }
  run(
    'dpkg-deb',
    '-x',
    readdirSync(cwd).find((name) => name.endsWith('.deb')),
    '.',
  );
  run('tar', 'xf', 'usr/src/linux-source-6.1.tar.xz');
  // Debian's copy ends its ignore file with a rule that hides everything.
  const ignoreFile = join(cwd, 'linux-source-6.1/.gitignore');
  writeFileSync(ignoreFile, readFileSync(ignoreFile, 'utf8').replace(/^\/\*$/m, ''));
  renameSync(join(cwd, 'linux-source-6.1'), tree);
  rmSync(cwd, { recursive: true });
}

/**
 * The tools list links to files, and ripgrep does not. The answers are compared without them.
 * @type {(cwd: string, files: string[]) => string[]}
 */
export const withoutLinks = (cwd, files) => files.filter((file) => !lstatSync(join(cwd, file)).isSymbolicLink());

/**
 * The lines that a spawned ripgrep prints, set up as the tools are.
 * @param {string} cwd
 * @param {string[]} args
 */
export async function ripgrep(cwd, args) {
  const flags = ['--no-config', '--hidden', '--no-require-git', ...args, '-g', '!.git', '.'];
  const { stdout } = await promisify(execFile)(rgPath, flags, { cwd, maxBuffer: 1 << 30 }).catch((error) => {
    if (error.code === 1) return error;
    throw error;
  });
  return stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => line.slice('./'.length));
}
