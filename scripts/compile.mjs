import { copyFileSync, mkdirSync, renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import { binaryNames } from './platforms.mjs';
import { run } from './run.mjs';

/**
 * Compiles a platform's binaries, and puts them in `folder`. HAFT_PROFILE names another profile than `release`.
 * @param {string} platform
 * @param {string} folder
 * @param {{ command?: string[], env?: Record<string, string> }} [cargo]
 */
export function compile(platform, folder, { command = ['build'], env } = {}) {
  const profile = process.env.HAFT_PROFILE ?? 'release';
  const args = [...command, '--workspace', '--profile', profile, '--message-format=json-render-diagnostics'];
  const options = { env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'inherit'], maxBuffer: 1 << 28 };
  const artifacts = run('cargo', args, options)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .filter(({ reason }) => reason === 'compiler-artifact');
  mkdirSync(folder, { recursive: true });
  for (const [part, name] of Object.entries(binaryNames(platform))) {
    const kind = part === 'addon' ? 'cdylib' : 'bin';
    const crate = part === 'addon' ? 'haft_node' : basename(name, '.exe');
    const artifact = artifacts.find(({ target }) => target.kind.includes(kind) && target.name === crate);
    const path = join(folder, name);
    // The file is replaced by a rename, since a running process may have the old one mapped into memory.
    copyFileSync(artifact.filenames[0], `${path}.new`);
    renameSync(`${path}.new`, path);
  }
}
