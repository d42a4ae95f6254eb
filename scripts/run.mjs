import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/**
 * Arguments for `spawn`. On Windows, npm and the programs that it installs are scripts, which need a shell.
 * @template Options
 * @param {string} command
 * @param {string[]} args
 * @param {Options} options
 * @returns {[string, string[], Options]}
 */
export function spawnArguments(command, args, options) {
  if (process.platform !== 'win32' || !/^npm$|\\\.bin\\/.test(command)) return [command, args, options];
  // A quoted name that is found on PATH would look for its own files in the working folder.
  const words = [command, ...args].map((word) => (word === 'npm' ? word : `"${word}"`));
  return [words.join(' '), [], { ...options, shell: true }];
}

/**
 * Runs a command in the project's folder, and ends this process if it fails.
 * @param {string} command
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 * @returns {string} Its output, if `options` asks for a pipe.
 */
export function run(command, args, options = {}) {
  const { status, error, stdout } = spawnSync(
    ...spawnArguments(command, args, { cwd: root, stdio: 'inherit', ...options }),
  );
  if (error)
    console.error(`Cannot run ${command}: ${error.message}. Building needs Node 20+ and Rust (https://rustup.rs).`);
  if (status !== 0) process.exit(status ?? 1);
  return String(stdout);
}
