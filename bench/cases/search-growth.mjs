// How the index's cost grows: on every tenth file of the Linux tree, and on installed npm packages.

import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { linuxTree, ripgrep } from '../corpus.mjs';
import { scratchFolder } from '../harness.mjs';
import { againstRipgrep, grep, reportTotals, SYMBOLS } from '../search/compare.mjs';

const IDENTIFIERS = [
  'createParser',
  'ERR_INVALID_ARG_TYPE',
  'toModelOutput',
  'MAX_SAFE_INTEGER',
  'noSuchSymbolAnywhere',
  'new \\w+Stream\\(',
  'AbortController',
];

const linux = linuxTree();
const tenth = scratchFolder();
for (const [at, file] of (await ripgrep(linux, ['--files'])).sort().entries()) {
  if (at % 10 === 0) cpSync(join(linux, file), join(tenth, file));
}

// Copied, since the checkout's ignore file hides nested `node_modules`.
const packages = scratchFolder();
cpSync(new URL('../node_modules', import.meta.url), join(packages, 'bench'), { recursive: true });
cpSync(new URL('../../node_modules', import.meta.url), join(packages, 'root'), { recursive: true });

for (const [name, cwd, patterns] of [
  ['A tenth of Linux', tenth, SYMBOLS],
  ['node_modules', packages, IDENTIFIERS],
]) {
  await reportTotals(
    name,
    cwd,
    await againstRipgrep(
      cwd,
      patterns.map((pattern) => grep(pattern)),
    ),
  );
}
