import { expect, test } from 'bun:test';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { consumer } from './support/consumer.ts';
import { output } from './support/program.ts';
import { repository } from './support/project.ts';

const MANUAL = readdirSync(`${repository}/docs`, { recursive: true }).filter((name) => name.endsWith('.md'));
const PAGES = ['README.md', ...MANUAL.map((name) => `docs/${name}`)];
const examples = PAGES.flatMap((page) =>
  [...readFileSync(`${repository}/${page}`, 'utf8').matchAll(/```ts\n(.*?)```/gs)].map(([, code], n) => [
    page,
    n + 1,
    code,
  ]),
);

/** Most examples assert their own results. These print them. */
const PRINTED = {
  'docs/guide/commands.md': [
    /^built\ncareful\n\n\[The command exited with code 2.\]\n2 careful\n\n$/,
    /^42$.*job-1 is running/ms,
  ],
  'docs/guide/security.md': [/^namespaces .*later-paths/s],
};

test.each(examples)('%s: example %i runs', (page, number, code) => {
  const cwd = consumer({ 'example.mts': code });
  const printed = output(process.execPath, ['example.mts'], { cwd });
  if (page in PRINTED) expect(printed).toMatch(PRINTED[page][number - 1]);
  if (page === 'README.md') expect(readFileSync(`${cwd}/my-project/src/cart.js`, 'utf8')).toContain('Math.round');
});

test('every link between pages leads to a file, and to a heading that it has', () => {
  const read = (page) => readFileSync(`${repository}/${page}`, 'utf8');
  const anchorOf = ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const isBroken = (page, link) => {
    const [path, anchor] = link.split('#');
    const target = path === '' ? page : join(dirname(page), path);
    if (!existsSync(`${repository}/${target}`)) return true;
    return anchor !== undefined && ![...read(target).matchAll(/^#+ (.*)$/gm)].map(anchorOf).includes(anchor);
  };
  const links = [...PAGES, 'CHANGELOG.md', 'CONTRIBUTING.md', 'SECURITY.md'].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)].map(([, link]) => [page, link]),
  );
  expect(links.length).toBeGreaterThan(100);
  expect(links.filter(([page, link]) => isBroken(page, link))).toEqual([]);
});
