import { expect, test } from 'bun:test';
import { readdirSync, readFileSync } from 'node:fs';
import { consumer } from './support/consumer.ts';
import { output } from './support/program.ts';
import { repository } from './support/project.ts';

const PAGES = ['README.md', ...readdirSync(`${repository}/docs`).map((name) => `docs/${name}`)];
const examples = PAGES.flatMap((page) =>
  [...readFileSync(`${repository}/${page}`, 'utf8').matchAll(/```ts\n(.*?)```/gs)].map(([, code], n) => [
    page,
    n + 1,
    code,
  ]),
);

test.each(examples)('%s: example %i runs', (page, _, code) => {
  const cwd = consumer({ 'example.mts': code });
  output(process.execPath, ['example.mts'], { cwd });
  if (page === 'README.md') expect(readFileSync(`${cwd}/my-project/src/cart.js`, 'utf8')).toContain('Math.round');
});
