// Runs a test's own source code, or any command, in another process.

import { spawn, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { repository } from './project.ts';

const prelude = `import * as haft from ${JSON.stringify(join(repository, 'dist/index.mjs'))};\n`;

export const isRoot = process.getuid() === 0;

/** Arguments for Node to run an ES module in which `haft` is the package. */
export const nodeArguments = (source) => ['--input-type=module', '--eval', prelude + source];

export const startNode = (source, options = {}) => spawn('node', nodeArguments(source), options);

/** Like `startNode`, but on Bun, which starts several times sooner. */
export const startBun = (source, options = {}) => spawn(process.execPath, ['--eval', prelude + source], options);

/** The output of a command that must succeed. */
export function output(command, args, options = {}) {
  const run = spawnSync(command, args, { encoding: 'utf8', timeout: 100_000, maxBuffer: 1 << 28, ...options });
  if (run.status !== 0)
    throw new Error(
      `${command} ended with ${run.status ?? run.signal}: ${run.error ?? ''}\n${run.stdout}${run.stderr}`,
    );
  return run.stdout;
}

/** The JSON that a program prints. */
export const runNode = (source, options = {}) => JSON.parse(output('node', nodeArguments(source), options));

/** Like `runNode`, but without root's rights. The addon is loaded first, since the checkout may be closed to others. */
export function runNodeUnprivileged(source, options = {}) {
  const drop = 'haft.createWorkspace(); process.setgroups([]); process.setgid(65534); process.setuid(65534);\n';
  return runNode((isRoot ? drop : '') + source, options);
}

/** Like `runNode`, but in a private mount namespace, in which the shell script `script` runs first. */
export function runNodeWithMounts(script, source, options = {}) {
  const namespace = [...(isRoot ? [] : ['--map-root-user']), '--mount'];
  const shell = ['sh', '-ec', `${script}\nexec node "$@"`, 'sh', ...nodeArguments(source)];
  return JSON.parse(output('unshare', [...namespace, ...shell], options));
}
