import { existsSync } from 'node:fs';
import { PLATFORMS } from '../platforms.mjs';
import { run } from '../run.mjs';
import { tarballOf } from './pack.mjs';

/**
 * The root goes last, so that nobody can install it before its binaries are there.
 * @param {string} folder
 */
export function publish(folder) {
  const tarballs = [...PLATFORMS, 'root'].map((name) => tarballOf(name, folder));
  const missing = tarballs.filter((tarball) => !existsSync(tarball));
  if (missing.length > 0) throw new Error(`Nothing was published, because these are missing: ${missing.join(', ')}`);
  for (const tarball of tarballs) run('npm', ['publish', '--provenance', '--access', 'public', tarball]);
}
