// A search must not hold up or exhaust its host. What could do so runs in a child process, under a cap on CPU time.

import { describe, expect, test } from 'bun:test';
import { nodeArguments, output } from './support/program.ts';
import { folder, project } from './support/project.ts';
import { SEARCH_SETUPS } from './support/searching.ts';

const PROBES = `
  import * as fs from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  const peakMegabytes = () => Number(fs.readFileSync('/proc/self/status', 'latin1').match(/VmHWM:\\s+(\\d+)/)[1]) / 1e3;
  const cpuMillis = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e3;
  const print = (value) => console.log(JSON.stringify(value));
`;
const runWithCpuCap = (cwd, source) =>
  JSON.parse(output('prlimit', ['--cpu=15', '--data=1500000000', 'node', ...nodeArguments(PROBES + source)], { cwd }));

/** Words of uneven length, so that the pattern's automaton never settles into a few states. */
function longLine(bytes, letter) {
  let seed = 1;
  const word = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return `${letter.repeat(1 + (seed % 7))} `;
  };
  const block = Array.from({ length: 50_000 }, word).join('');
  return block.repeat(Math.ceil(bytes / Buffer.byteLength(block)));
}

describe.each([true, false])('with index: %p', (index) => {
  const SLOW = String.raw`\b\w+\b.{300}\s\s`;
  test.each([
    ['one long line', () => ({ a: longLine(9e6, 'a') }), { pattern: SLOW }],
    ['one long line that is not ASCII', () => ({ a: longLine(9e6, 'é') }), { pattern: SLOW, output_mode: 'content' }],
    ['a file under multiline', () => ({ a: longLine(9e6, 'é') }), { pattern: SLOW, multiline: true }],
    [
      'short lines under a wide pattern',
      () => ({ a: longLine(2e6, 'é').replace(/(.{20000})/g, '$1\n') }),
      { pattern: SLOW.replace(300, 9000) },
    ],
  ])('an abort ends the matching of %s, and a write goes on', (_, files, input) => {
    const result = runWithCpuCap(
      folder(files()),
      `const workspace = haft.createWorkspace({ search: { index: ${index} }, limits: { indexMinFiles: 1 }, sandbox: false });
      await workspace.warm();
      const controller = new AbortController();
      const began = cpuMillis();
      let isOver = false;
      const search = workspace.call('grep', ${JSON.stringify(input)}, { abortSignal: controller.signal });
      search.then(() => { isOver = true; });
      while (!isOver && cpuMillis() - began < 400) await sleep(10);
      const aborted = cpuMillis();
      controller.abort();
      const written = await workspace.call('write', { file_path: 'new', content: 'x' });
      const { code } = await search;
      await workspace.close();
      print({ code, written: written.status, workAfterAbort: cpuMillis() - aborted, peak: peakMegabytes() });`,
    );
    expect(result).toMatchObject({ code: 'aborted', written: 'ok' });
    expect(result.workAfterAbort).toBeLessThan(500);
    expect(result.peak).toBeLessThan(300);
  });
});

test('a pattern that is costly to compile is made cheap or refused, within bounded work and memory', () => {
  const patterns = {
    anything: [String.raw`[\s\S]`.repeat(1000), 'ok'],
    captures: ['(.)'.repeat(1000) + '(a)?'.repeat(6000), 'ok'],
    wideClasses: [String.raw`[\Sa]`.repeat(1000), 'too-large'],
    nestedClasses: [`[${'[^a]'.repeat(5000)}]`, 'too-large'],
    manyClasses: [String.raw`\w`.repeat(45_000), 'too-large'],
    nestedCounts: [String.raw`(\w{1000}){1000}`, 'too-large'],
  };
  const { outcomes, peak } = runWithCpuCap(
    folder({ a: `${'a'.repeat(1200)}\n`, 'patterns.json': JSON.stringify(patterns) }),
    `const workspace = haft.createWorkspace();
    const outcomes = {};
    for (const [name, [pattern]] of Object.entries(JSON.parse(fs.readFileSync('patterns.json')))) {
      const { code, data } = await workspace.call('grep', { pattern, ignore_case: true, path: 'a', output_mode: 'count' });
      outcomes[name] = code ?? (data.counts.length === 1 ? 'ok' : 'no match');
    }
    print({ outcomes, peak: peakMegabytes() });`,
  );
  expect(outcomes).toEqual(Object.fromEntries(Object.entries(patterns).map(([name, [, outcome]]) => [name, outcome])));
  expect(peak).toBeLessThan(300);
});

test('two million matching lines are too-large with no limit, and can still be counted and paged', () => {
  const result = runWithCpuCap(
    folder({ a: 'x\n'.repeat(2_000_000) }),
    `const workspace = haft.createWorkspace();
    const grep = (more) => workspace.call('grep', { pattern: 'x', output_mode: 'content', ...more });
    const texts = [(await grep({ head_limit: 0 })).text, (await grep({ head_limit: 5e6 })).text];
    const peak = peakMegabytes();
    const { counts } = (await grep({ output_mode: 'count' })).data;
    print({ texts, peak, counts, later: (await grep({ offset: 150_000, head_limit: 1 })).data.matches });`,
  );
  for (const text of result.texts)
    expect(text).toStartWith('Error [grep:too-large]: The result comes to more than 100000 lines.');
  expect(result.peak).toBeLessThan(150);
  expect(result.counts).toEqual([{ path: 'a', count: 2_000_000 }]);
  expect(result.later).toEqual([{ path: 'a', line: 150_001, text: 'x' }]);
});

test.each(Object.entries(SEARCH_SETUPS))(
  'every kind of result is held to maxSearchResults, with %s',
  async (_, open) => {
    const files = Object.fromEntries(Array.from({ length: 11 }, (_, n) => [`f${n}`, 'x\ny\n']));
    const { ok, fails } = await open(files, { limits: { maxSearchResults: 10 } });
    const modes = ['files_with_matches', 'content', 'count'].map((output_mode) => [
      'grep',
      { pattern: 'x', output_mode },
    ]);
    for (const [tool, input] of [...modes, ['glob', { pattern: '*' }]]) {
      await fails('too-large', tool, { ...input, head_limit: 0 });
      expect((await ok(tool, { ...input, head_limit: 10 })).data.truncated).toBe(true);
    }
    await fails('too-large', 'grep', { pattern: 'x', after: 1, head_limit: 6 });
    expect((await ok('grep', { pattern: 'x', glob: 'f?', head_limit: 0 })).data.truncated).toBe(false);
  },
);

test('a result is held to maxSearchDataBytes, escapes and paths included', async () => {
  const name = 'n'.repeat(200);
  const files = {
    plain: `${'x'.repeat(100)}\n`.repeat(20),
    escaped: `x${'\x1b'.repeat(99)}\n`.repeat(20),
    [name]: 'x\n'.repeat(30),
  };
  const { ok, fails } = project(files, { limits: { maxSearchDataBytes: 5000 } });
  expect((await ok('grep', { pattern: 'x', path: 'plain' })).data.matches.length).toBe(20);
  for (const path of ['escaped', name])
    expect(await fails('too-large', 'grep', { pattern: 'x', path })).toContain('5.0 KB');
});

test('ls stops at its limit however deep it is told to go', async () => {
  const files = Object.fromEntries(Array.from({ length: 1100 }, (_, n) => [`d${n % 10}/f${n}`, '']));
  const { data } = await project(files).ok('ls', { depth: 1e9 });
  expect([data.entries.length, data.truncated]).toEqual([1000, true]);
});
