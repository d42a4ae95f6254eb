// Turns the differences between two releases of a package into patches, one for each file, and replays them through
// `apply_patch` and through the codex binary. Run it with `npm run replay`.

import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createWorkspace } from '../dist/index.mjs';
import { scratchFolder } from './harness.mjs';

const PAIRS = [
  ['webpack@5.70.0', 'webpack@5.99.0'],
  ['eslint@8.57.0', 'eslint@9.25.0'],
];
const NO_NEWLINE = '\\ No newline at end of file';

const vendor = fileURLToPath(
  new URL(`../__test__/node_modules/@openai/codex-${process.platform}-${process.arch}/vendor`, import.meta.url),
);
const codex = join(vendor, readdirSync(vendor)[0], 'bin/codex');

/** @param {string} release */
function download(release) {
  const cwd = scratchFolder();
  execFileSync('tar', ['xf', execFileSync('npm', ['pack', '--silent', release], { cwd, encoding: 'utf8' }).trim()], {
    cwd,
  });
  return join(cwd, 'package');
}

/** @param {string} root */
const filesOf = (root) =>
  readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(root, join(entry.parentPath, entry.name)));

/** @param {string} path */
const content = (path) => (existsSync(path) ? readFileSync(path, 'latin1') : undefined);

/**
 * The patch format has no line numbers. So the context is widened until each chunk's first match is the right one.
 * @param {string} from
 * @param {string} to
 */
function chunks(from, to) {
  const lines = readFileSync(from, 'utf8').split('\n');
  for (let context = 3; ; context *= 2) {
    const { stdout } = spawnSync('diff', [`-U${context}`, from, to], { encoding: 'utf8', maxBuffer: 1 << 28 });
    let cursor = 0;
    const isFoundFirst = (hunk) => {
      const old = hunk
        .split('\n')
        .filter((line) => /^[ -]/.test(line))
        .map((line) => line.slice(1));
      const found = lines.findIndex(
        (_, at) => at >= cursor && old.every((line, offset) => lines[at + offset] === line),
      );
      cursor = found + old.length;
      return old.length === 0 || found === Number(hunk.match(/^\d+/)) - 1;
    };
    const hunks = stdout.split(/^@@ -/m).slice(1);
    if (hunks.every(isFoundFirst) || context > lines.length)
      return hunks.map((hunk) => hunk.replace(/^.*/, '@@')).join('');
  }
}

/**
 * @param {string} name
 * @param {string} from
 * @param {string} to
 */
function patchFor(name, from, to) {
  const added = () =>
    readFileSync(to, 'utf8')
      .split(/(?<=\n)/)
      .filter(Boolean)
      .map((line) => (line.endsWith('\n') ? `+${line}` : `+${line}\n${NO_NEWLINE}\n`))
      .join('');
  if (!existsSync(to)) return `*** Delete File: ${name}\n`;
  return existsSync(from) ? `*** Update File: ${name}\n${chunks(from, to)}` : `*** Add File: ${name}\n${added()}`;
}

console.log(
  '| Releases | Added | Updated | Deleted | Haft reaches the target | codex does | codex differs only in the last line break |',
);
console.log(`|${' --- |'.repeat(7)}`);
for (const releases of PAIRS) {
  const [from, to] = releases.map(download);
  const ours = scratchFolder();
  const theirs = scratchFolder();
  for (const copy of [ours, theirs]) cpSync(from, copy, { recursive: true });
  const workspace = createWorkspace({ cwd: ours, readBeforeWrite: false });
  const names = [...new Set([from, to].flatMap(filesOf))].filter(
    (name) => content(join(from, name)) !== content(join(to, name)),
  );
  const counts = { Add: 0, Update: 0, Delete: 0 };
  for (const name of names) {
    const patch = `*** Begin Patch\n${patchFor(name, join(from, name), join(to, name))}*** End Patch\n`;
    counts[patch.match(/(\w+) File/)[1]]++;
    const result = await workspace.call('apply_patch', { patch });
    if (result.status === 'error') console.error(result.text);
    // Named `apply_patch`, codex reads the patch from stdin, which has no size limit. It lacks the "no newline" marker.
    spawnSync(codex, [], { argv0: 'apply_patch', cwd: theirs, input: patch.replaceAll(`\n${NO_NEWLINE}\n`, '\n') });
  }
  /** How many files in `root` equal the target, with `suffix` added to the target. */
  const countMatching = (root, suffix = '') =>
    names.filter((name) => {
      const target = content(join(to, name));
      return content(join(root, name)) === (suffix ? target + suffix : target);
    }).length;
  const cells = [
    releases.join(' → '),
    ...Object.values(counts),
    `${countMatching(ours)} of ${names.length}`,
    countMatching(theirs),
    countMatching(theirs, '\n'),
  ];
  console.log(`| ${cells.join(' | ')} |`);
  if (countMatching(ours) !== names.length) process.exitCode = 1;
  await workspace.close();
}
