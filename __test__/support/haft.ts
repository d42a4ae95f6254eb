// The `haft` command, and workspaces that are reached through it.

import { onTestFinished } from 'bun:test';
import { spawnSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { connectWorkspace } from '../../dist/index.mjs';
import { processes } from './commands.ts';
import { failed, folder, repository, succeeded } from './project.ts';

export const HAFT = `${repository}/dist/haft.js`;

export const haft = (args, options = {}) => spawnSync(HAFT, args, { encoding: 'utf8', timeout: 60_000, ...options });

/** The processes that serve the folder `root`, or carry the connection to it. */
export const serversOf = (root) => processes().filter(({ commandLine }) => commandLine.includes(`mcp --cwd ${root}`));

export function demoProject() {
  const root = folder();
  cpSync(`${repository}/examples/demo/project`, root, { recursive: true });
  return root;
}

/** `via` is the command line that leads to the command. */
export async function remote(files = {}, { flags = [], via = [], root = folder(files), ...options } = {}) {
  const [command, ...args] = [...via, HAFT, 'mcp', '--cwd', root, ...flags];
  const workspace = await connectWorkspace({ command, args, ...options });
  onTestFinished(() => workspace.close());
  return {
    root,
    workspace,
    ok: async (name, input, call?) => succeeded(await workspace.call(name, input, call)),
    fails: async (code, name, input, call?) => failed(await workspace.call(name, input, call), code),
  };
}
