// Packs from copies, so that the checkout's own manifest still works for an install from git.

import { chmodSync, cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { embedding } from '../generate/binaries.mjs';
import { binaryNames, PLATFORMS } from '../platforms.mjs';
import { root, run } from '../run.mjs';
import { notices } from './notices.mjs';

/** @param {string} folder */
export const manifestIn = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

const { version } = manifestIn(root);

/**
 * @param {string} name `root`, or a platform.
 * @param {string} folder
 */
export const tarballOf = (name, folder) =>
  join(folder, `haft-tools-${name === 'root' ? '' : `${name}-`}${version}.tgz`);

/** @param {string} path */
export const isBinary = (path) => /\.node$|^haft-(supervisor|document-parser)(\.exe)?$/.test(basename(path));

/**
 * Leaves the package's files in `folder/name`, and its tarball in `folder`.
 * @param {string} name `root`, or a platform.
 * @param {string} binaries The folder that holds the platform's binaries.
 * @param {string} folder
 */
export function pack(name, binaries, folder) {
  const copy = join(folder, name);
  rmSync(copy, { recursive: true, force: true });
  mkdirSync(copy, { recursive: true });
  const manifest = name === 'root' ? copyRoot(copy) : copyPlatform(name, binaries, copy);
  if (manifest.version !== version) throw new Error(`npm/${name} has version ${manifest.version}, not ${version}`);
  // The registry accepts provenance only from the repository that the manifest names.
  const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: repository } = process.env;
  if (repository) manifest.repository = { type: 'git', url: `git+${server}/${repository}.git` };
  writeFileSync(join(copy, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  cpSync(join(root, 'LICENSE'), join(copy, 'LICENSE'));
  run('npm', ['pack', '--loglevel=error', '--pack-destination', '..'], {
    cwd: copy,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
}

/** @param {string} copy */
function copyRoot(copy) {
  const { scripts, devDependencies, private: _, ...manifest } = manifestIn(root);
  const filter = (path) => !isBinary(path) && basename(path) !== 'embedded.mjs';
  for (const name of [...manifest.files, 'README.md'])
    cpSync(join(root, name), join(copy, name), { recursive: true, filter });
  // The checkout does not list these, since there `npm ci` would fail on versions that are not published yet.
  const optionalDependencies = Object.fromEntries(PLATFORMS.map((platform) => [`@haft/tools-${platform}`, version]));
  return { ...manifest, optionalDependencies };
}

/**
 * @param {string} platform
 * @param {string} binaries
 * @param {string} copy
 */
function copyPlatform(platform, binaries, copy) {
  for (const name of Object.values(binaryNames(platform))) {
    cpSync(join(binaries, name), join(copy, name));
    chmodSync(join(copy, name), 0o755);
  }
  writeFileSync(join(copy, 'embedded.mjs'), embedding(platform));
  writeFileSync(join(copy, 'THIRD-PARTY-NOTICES.txt'), notices(platform));
  return manifestIn(join(root, 'npm', platform));
}
