import { spawnSync } from 'node:child_process';
import { rgPath } from '@vscode/ripgrep';

/** The lines that ripgrep prints in `cwd`, set up as the tools are. */
export function ripgrep(cwd, ...args) {
  const flags = ['--no-config', '--hidden', '--no-require-git', ...args, '-g', '!.git'];
  const run = spawnSync(rgPath, flags, {
    cwd,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
    maxBuffer: 1 << 28,
  });
  if (run.status > 1) throw new Error(run.stderr);
  return run.stdout.split(/\r?\n/).filter(Boolean);
}
