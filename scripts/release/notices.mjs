// The licences of the crates that a platform's binaries are made from.

import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { TARGETS } from '../platforms.mjs';
import { run } from '../run.mjs';

const OPENING = `Third-party notices for @haft/tools

This software is based in part on the work of the Independent JPEG Group.

The binaries hold Rust's standard library (MIT OR Apache-2.0, https://github.com/rust-lang/rust) and the crates below,
unmodified. The source of each is at https://crates.io/crates/<name>/<version>.`;
const RULE = '='.repeat(100);
const LICENCE_FILE = /^(licen[cs]e|unlicense|copying|copyright|notice)(?!.*\.(rs|toml|py)$)/i;
const NOT_COMPILED = /^(\..*|benches|examples|fuzz|tests?)$/;

/** @param {string} platform */
export function notices(platform) {
  const crates = linkedCrates(TARGETS[platform]).sort((a, b) => (a.id < b.id ? -1 : 1));
  const list = crates.map(({ name, version, license, authors }) => {
    return `${name} ${version}: ${license}${authors.length > 0 ? `; by ${authors.join(', ')}` : ''}`;
  });
  /** @type {Map<string, Set<string>>} */
  const cratesByLicence = new Map();
  for (const { name, manifest_path } of crates) {
    for (const text of licenceTexts(dirname(manifest_path))) {
      if (!cratesByLicence.has(text)) cratesByLicence.set(text, new Set());
      cratesByLicence.get(text).add(name);
    }
  }
  const texts = [...cratesByLicence].map(([text, names]) => `${RULE}\n${[...names].join(', ')}\n${RULE}\n\n${text}`);
  return `${[OPENING, list.join('\n'), ...texts].join('\n\n')}\n`;
}

/**
 * Leaves out what serves only tests and the build.
 * @param {string} target
 */
function linkedCrates(target) {
  const args = ['metadata', '--locked', '--format-version=1', '--filter-platform', target];
  const metadata = JSON.parse(run('cargo', args, { stdio: ['ignore', 'pipe', 'inherit'], maxBuffer: 1 << 28 }));
  const isMacro = ({ targets }) => targets.some(({ kind }) => kind.includes('proc-macro'));
  const macros = new Set(metadata.packages.filter(isMacro).map(({ id }) => id));
  const dependencies = new Map(metadata.resolve.nodes.map(({ id, deps }) => [id, deps]));
  const linked = new Set(metadata.workspace_members);
  // The loop also visits the crates that it adds.
  for (const id of linked) {
    for (const { pkg, dep_kinds } of dependencies.get(id)) {
      const isNormalDependency = dep_kinds.some(({ kind }) => kind === null);
      if (isNormalDependency && !macros.has(pkg)) linked.add(pkg);
    }
  }
  return metadata.packages.filter(({ id, source }) => linked.has(id) && source !== null);
}

/**
 * Looks in subfolders too, where crates keep the licences of code and data that they took in.
 * @param {string} folder
 * @returns {string[]}
 */
function licenceTexts(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return NOT_COMPILED.test(entry.name) ? [] : licenceTexts(path);
    return LICENCE_FILE.test(entry.name) ? [readFileSync(path, 'utf8').replaceAll('\r\n', '\n').trim()] : [];
  });
}
