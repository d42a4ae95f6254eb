import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/**
 * Runs a command in the project's folder, and ends this process if it fails.
 * @param {string} command
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 * @returns {string} Its output, if `options` asks for a pipe.
 */
export function run(command, args, options = {}) {
  const { status, error, stdout } = spawnSync(command, args, { cwd: root, stdio: 'inherit', ...options });
  if (error)
    console.error(`Cannot run ${command}: ${error.message}. Building needs Node 20+ and Rust (https://rustup.rs).`);
  if (status !== 0) process.exit(status ?? 1);
  return String(stdout);
}
