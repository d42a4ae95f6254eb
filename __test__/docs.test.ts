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

/** Most examples assert their own results. These print them. */
const PRINTED = {
  'docs/commands.md': [
    /^built\ncareful\n\n\[The command exited with code 2.\]\n2 careful\n\n$/,
    /^42$.*job-1 is running/ms,
  ],
  'docs/security.md': [/^namespaces .*later-paths/s],
};

test.each(examples)('%s: example %i runs', (page, number, code) => {
  const cwd = consumer({ 'example.mts': code });
  const printed = output(process.execPath, ['example.mts'], { cwd });
  if (page in PRINTED) expect(printed).toMatch(PRINTED[page][number - 1]);
  if (page === 'README.md') expect(readFileSync(`${cwd}/my-project/src/cart.js`, 'utf8')).toContain('Math.round');
});
