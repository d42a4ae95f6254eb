import { expect, test } from 'bun:test';
import { cpSync } from 'node:fs';
import { output } from './support/program.ts';
import { folder, link, repository } from './support/project.ts';

test.each([5, 6, 7])('results are precisely typed under ai %i, in strict TypeScript', async (version) => {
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
    'long-runs.mts',
    'remote.mts',
    'mappings.mts',
    'common.cts',
    ...(version === 7 ? ['context-7.mts', 'back-ends-7.mts'] : []),
  ];
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2022'];
  expect(output(`${repository}/node_modules/.bin/tsc`, [...flags, ...files], { cwd })).toBe('');
});
