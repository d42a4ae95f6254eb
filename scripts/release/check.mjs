import assert from 'node:assert/strict';
import { readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { binaryNames, OLDEST_GLIBC, TARGETS } from '../platforms.mjs';
import { run } from '../run.mjs';
import { isBinary, manifestIn, tarballOf } from './pack.mjs';
import { tool } from './tools.mjs';

const MAX_PACKED_BYTES = 16_000_000;
const SYSTEM_LIBRARY = /^(ld-linux|lib(c|dl|m|pthread|rt|util)\.so)/;
const PIPED = { stdio: ['ignore', 'pipe', 'inherit'] };

/**
 * @param {string} name `root`, or a platform.
 * @param {string} folder Where `pack` left it.
 */
export function check(name, folder) {
  const tarball = tarballOf(name, folder);
  const copy = join(folder, name);
  const listing = run('tar', ['-tzf', basename(tarball)], { ...PIPED, cwd: folder });
  const files = listing.split(/\r?\n/).map((path) => path.replace('package/', ''));
  run(tool('publint'), ['run', '--strict', tarball]);

  if (name === 'root') {
    assert.deepEqual(files.filter(isBinary), [], 'the root package must hold no binary');
    // attw finds the plain entries of `exports` by itself, but not those behind a `*`.
    const entries = ['tools', 'agentool'].flatMap((part) =>
      readdirSync(join(copy, 'dist', part))
        .filter((file) => file.endsWith('.mjs') && file !== 'index.mjs')
        .map((file) => `${part === 'tools' ? '' : `${part}/`}${basename(file, '.mjs')}`),
    );
    // TypeScript's old `node10` resolution knows no subpath exports.
    run(tool('attw'), [
      tarball,
      '--profile',
      'node16',
      '--format',
      'table-flipped',
      '--include-entrypoints',
      ...entries,
    ]);
    run('cargo', ['deny', '--locked', 'check', 'licenses']);
    return;
  }
  for (const file of manifestIn(copy).files) assert(files.includes(file), `${tarball} lacks ${file}`);
  if (TARGETS[name].includes('linux')) {
    const libc = name.endsWith('-gnu') ? 'glibc' : 'musl';
    for (const file of Object.values(binaryNames(name))) checkLinking(join(copy, file), libc);
  }
  const { size } = statSync(tarball);
  console.log(`${basename(tarball)}: ${(size / 1e6).toFixed(2)} MB`);
  assert(size <= MAX_PACKED_BYTES, `${tarball} is over ${MAX_PACKED_BYTES} bytes`);
}

/**
 * @param {string} path
 * @param {'glibc' | 'musl'} libc
 */
function checkLinking(path, libc) {
  const elfInfo = run('readelf', ['--dynamic', '--version-info', '--wide', path], PIPED);
  const libraries = [...elfInfo.matchAll(/\(NEEDED\).*\[(.*)\]/g)].map(([, library]) => library);
  const others = libraries.filter((library) => !SYSTEM_LIBRARY.test(library));
  assert.deepEqual(others, [], `${path} needs a library that a small system lacks`);
  const versions = [...elfInfo.matchAll(/GLIBC_([\w.]+)/g)].map(([, version]) => version);
  const newest = versions.sort(compareVersions).at(-1);
  assert.equal(newest !== undefined, libc === 'glibc', `${path} is linked to the wrong C library`);
  if (newest) assert(compareVersions(newest, OLDEST_GLIBC) <= 0, `${path} needs glibc ${newest}`);
}

const compareVersions = new Intl.Collator('en', { numeric: true }).compare;
