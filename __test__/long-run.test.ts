import { expect, test } from 'bun:test';
import { output } from './support/program.ts';
import { folder } from './support/project.ts';

test('500 steps with sub-agents, compaction and a suspending gate stay within context and memory, and exit', () => {
  const cwd = folder({ 'big.txt': 'A line of a file that is read again and again.\n'.repeat(150), counter: '0\n' });
  // Left to itself, the collector takes more room the longer a program runs.
  const flags = ['--expose-gc', '--max-semi-space-size=2', '--max-old-space-size=80'];
  const run = JSON.parse(output('node', [...flags, `${import.meta.dir}/support/long-run.mjs`], { cwd }));
  expect(run).toMatchObject({ steps: 500, counter: '100\n', suspended: 200, reports: 100, errors: [], pending: 0 });
  expect(run.summaries).toBeGreaterThan(2);
  expect(run.largestPromptTokens).toBeLessThan(run.contextTokens);
  // From step 100 to the end. The results alone add up to 3 MB.
  expect(run.growth.heap).toBeLessThan(6e6);
  expect(run.growth.threads).toBeLessThanOrEqual(4);
  expect(run.growth.descriptors).toBeLessThanOrEqual(0);
  expect(run.growth.rss).toBeLessThan(30e6);
});
