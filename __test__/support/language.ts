// Real language servers, from the tests' own packages, and a scripted one for what those will not do on demand.

import { join } from 'node:path';
import { processes } from './commands.ts';
import { project, repository } from './project.ts';

export const packages = join(repository, '__test__/node_modules');
export const programs = join(packages, '.bin');
export const typescript = { command: join(programs, 'typescript-language-server'), args: ['--stdio'] };
export const typescript7 = { command: join(packages, 'typescript7/bin/tsc'), args: ['--lsp', '--stdio'] };
export const pyright = { command: join(programs, 'pyright-langserver'), args: ['--stdio'] };

/** A project whose edits wait for the server however slow the machine is. */
export function lspProject(files, servers, options = {}) {
  const limits = { diagnosticsWait: 60_000, ...options.limits };
  const base = project(files, { readBeforeWrite: false, ...options, lsp: { servers, ...options.lsp }, limits });
  const ask = (operation, file_path, more = {}) => base.ok('lsp', { operation, file_path, ...more });
  return {
    ...base,
    ask,
    /** The answer's locations, as `path:line:character`. */
    places: async (...question) =>
      (await ask(...question)).data.locations.map(({ path, line, character }) => `${path}:${line}:${character}`),
    edit: async (file_path, old_string, new_string) =>
      (await base.ok('edit', { file_path, old_string, new_string })).text,
  };
}

let scriptCount = 0;

/**
 * A project whose `.x` files are served by scripted-server.mjs. `script` is run inside it, to fill in `on` and
 * `capabilities`.
 */
export function scripted(script, files = {}, options = {}) {
  const mark = `scripted-${process.pid}-${scriptCount++}.`;
  const server = {
    command: 'node',
    args: [join(import.meta.dir, 'scripted-server.mjs'), mark, script],
    ...options.server,
  };
  const { server: _, ...rest } = options;
  const base = lspProject({ 'a.x': 'one two\n', ...files }, { '.x': server }, rest);
  const question = { operation: 'hover', file_path: 'a.x', line: 1, character: 1 };
  return {
    ...base,
    server,
    question,
    hover: async () => (await base.ok('lsp', question)).data.hover,
    running: () => processes().filter(({ commandLine }) => commandLine.includes(mark)),
  };
}
