import { expect, test } from 'bun:test';
import { readdirSync, readFileSync } from 'node:fs';
import { repository } from './support/project.ts';

test('imports point down the list in docs/architecture.md, which has every module', () => {
  const [, drawing] = readFileSync(`${repository}/docs/architecture.md`, 'utf8').match(/```\n(.*?)```/s);
  const rows = drawing.split('\n').filter((row) => row.startsWith('src/'));
  const order = rows.flatMap((row) => row.slice('src/'.length).match(/\w+(?=\/ |\.rs )/g));
  const files = readdirSync(`${repository}/src`, { recursive: true }).filter((name) =>
    /^(?!lib|testing).*\.rs$/.test(name),
  );
  const upward = files.flatMap((name) => {
    const rank = order.indexOf(name.match(/^\w+/)[0]);
    const used = [...readFileSync(`${repository}/src/${name}`, 'utf8').matchAll(/crate::(?!testing)(\w+)/g)];
    return rank < 0
      ? [name]
      : used.filter(([, module]) => order.indexOf(module) < rank).map(([path]) => `${name}: ${path}`);
  });
  expect([files.length > 100, upward]).toEqual([true, []]);
});
