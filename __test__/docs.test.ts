import { expect, test } from 'bun:test';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { output } from './support/program.ts';
import { folder, link, repository } from './support/project.ts';

const PAGES = ['README.md', ...readdirSync(`${repository}/docs`).map((name) => `docs/${name}`)];
const examples = PAGES.flatMap((page) =>
  [...readFileSync(`${repository}/${page}`, 'utf8').matchAll(/```ts\n(.*?)```/gs)].map(([, code], n) => [
    page,
    n + 1,
    code,
  ]),
);

test.each(examples)('%s: example %i runs', (page, _, code) => {
  const cwd = folder({
    'example.mts': code,
    'node_modules/@haft/tools': link(repository),
    'node_modules/ai': link(`${repository}/node_modules/ai`),
    // The demo's scripted model stands in for the hosted one.
    'node_modules/@ai-sdk/anthropic/index.js': `import { chooseModel } from '${repository}/examples/demo/model.mts';
      export const anthropic = () => chooseModel({}).model;`,
  });
  cpSync(`${repository}/examples/demo/project`, `${cwd}/my-project`, { recursive: true });
  output(process.execPath, ['example.mts'], { cwd });
  if (page === 'README.md') expect(readFileSync(`${cwd}/my-project/src/cart.js`, 'utf8')).toContain('Math.round');
});
