import { expect, test } from 'bun:test';
import { cpSync } from 'node:fs';
import { output } from './support/program.ts';
import { folder, link, repository } from './support/project.ts';

const NODE = '--module nodenext';
const STRICTEST = '--module esnext --moduleResolution bundler --exactOptionalPropertyTypes';

test.each([
  [5, NODE],
  [6, NODE],
  [7, NODE],
  [7, STRICTEST],
])('results are precisely typed under ai %i, in strict TypeScript with %s', async (version, settings) => {
  const cwd = folder({
    'node_modules/ai': link(`${repository}/__test__/node_modules/ai${version}`),
    'node_modules/@types': link(`${repository}/node_modules/@types`),
  });
  // A copy, so that the typings find this version of `ai` and not the checkout's own.
  for (const name of ['package.json', 'index.d.ts', 'dist']) {
    cpSync(`${repository}/${name}`, `${cwd}/node_modules/@haft/tools/${name}`, {
      recursive: true,
      filter: (path) => !/\/haft[.-][^/]*$/.test(path),
    });
  }
  cpSync(`${import.meta.dir}/types`, cwd, { recursive: true });
  const files = [
    'usage.mts',
    'annotations.mts',
    'declarations.mts',
    'long-runs.mts',
    'remote.mts',
    'mappings.mts',
    ...(settings === NODE ? ['common.cts'] : []),
    ...(version === 7 ? ['context-7.mts', 'back-ends-7.mts'] : []),
  ];
  const flags = `--noEmit --declaration --strict --skipLibCheck --target es2022 ${settings}`.split(' ');
  expect(output(`${repository}/node_modules/.bin/tsc`, [...flags, ...files], { cwd })).toBe('');
});
