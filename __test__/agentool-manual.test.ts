// A program for each example in agentool's manual, run by Node with the drop-in's import.

import { expect, test } from 'bun:test';
import { cpSync } from 'node:fs';
import { output } from './support/program.ts';
import { folder, link, repository } from './support/project.ts';

test.each(['files', 'state', 'models', 'services'])('the examples on %s run', (name) => {
  const cwd = folder({
    'node_modules/@haft/tools': link(repository),
    'node_modules/ai': link(`${repository}/node_modules/ai`),
    'node_modules/typescript': link(`${repository}/__test__/node_modules/typescript`),
  });
  cpSync(`${import.meta.dir}/agentool-programs`, cwd, { recursive: true });
  const env = { ...process.env, PATH: `${repository}/__test__/node_modules/.bin:${process.env.PATH}` };
  expect(output('node', [`${name}.mjs`], { cwd, env })).toBe('done\n');
});
