// Debian's `python3.11-doc`: real pages for the tests and the benchmarks. HAFT_PYTHON_DOCS names an unpacked copy.

import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { cache, unpack } from './debian.mjs';

/** The folder, and the paths of the pages in it. */
export function pythonDocs() {
  const root = process.env.HAFT_PYTHON_DOCS ?? join(cache, 'python3.11-doc');
  if (!existsSync(root)) download(root);
  const pages = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.html'));
  return { root, pages: pages.sort() };
}

/** @param {string} root */
function download(root) {
  try {
    unpack(['python3.11-doc'], 'usr/share/doc/python3.11/html', root);
  } catch (cause) {
    throw new Error("This needs Debian 12's apt, or HAFT_PYTHON_DOCS set to Python 3.11's HTML manual", { cause });
  }
}
