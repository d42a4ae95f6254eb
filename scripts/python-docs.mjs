// Debian's `python3.11-doc`: real pages for the tests and the benchmarks. HAFT_PYTHON_DOCS names an unpacked copy.

import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'haft-bench');

/** The folder, and the paths of the pages in it. */
export function pythonDocs() {
  const root = process.env.HAFT_PYTHON_DOCS ?? join(cache, 'python3.11-doc');
  if (!existsSync(root)) download(root);
  const pages = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.html'));
  return { root, pages: pages.sort() };
}

/** @param {string} root */
function download(root) {
  mkdirSync(cache, { recursive: true });
  const cwd = mkdtempSync(join(cache, 'download-'));
  /** @type {(command: string, ...args: string[]) => unknown} */
  const run = (command, ...args) => execFileSync(command, args, { cwd, stdio: 'pipe' });
  // Package lists of its own need no root, and leave the system's as they are.
  const apartFromSystem = ['-o', `Dir::State::Lists=${cwd}/lists`, '-o', `Dir::Cache=${cwd}`];
  try {
    mkdirSync(join(cwd, 'lists/partial'), { recursive: true });
    run('apt-get', ...apartFromSystem, 'update');
    run('apt-get', ...apartFromSystem, 'download', 'python3.11-doc');
    run('dpkg-deb', '-x', ...readdirSync(cwd).filter((name) => name.endsWith('.deb')), '.');
    renameSync(join(cwd, 'usr/share/doc/python3.11/html'), root);
  } catch (cause) {
    throw new Error("This needs Debian 12's apt, or HAFT_PYTHON_DOCS set to Python 3.11's HTML manual", { cause });
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
