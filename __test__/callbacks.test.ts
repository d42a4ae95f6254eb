// The tools that wait on something outside: web_search, ask_user and sleep.

import { expect, test } from 'bun:test';
import { askUser, createAskUser, createSleep, createWebSearch, webSearch } from '../dist/index.mjs';
import { runNode } from './support/program.ts';
import { failed, folder, project, succeeded } from './support/project.ts';

test('web_search passes the query and the filters on, and marks what comes back', async () => {
  const calls = [];
  const onSearch = (query, filters, { context }) => {
    calls.push([query, filters, context]);
    return [{ title: 'half \ud83d' }];
  };
  const { ok, fails } = project({}, { webSearch: { onSearch } });
  const { text } = await ok('web_search', { query: 'a "b"', allowed_domains: '["x.test"]' }, { context: 1 });
  await ok('web_search', { query: 'cd', blocked_domains: ['y.test'] });
  await fails('invalid-input', 'web_search', { query: 'a' });
  expect(calls).toEqual([
    ['a "b"', { allowed_domains: ['x.test'] }, 1],
    ['cd', { blocked_domains: ['y.test'] }, undefined],
  ]);
  expect(text).toMatch(/^\[All that follows is third-party.*\n\[{"title":"half �"}\]$/);
});

test('ask_user gives the answer', async () => {
  const tool = createAskUser({ onQuestion: async (question, options = ['none']) => `${question} ${options.at(-1)}` });
  expect((await tool.execute({ question: 'Which?', options: ['a', 'b'] })).data.answer).toBe('Which? b');
  expect((await tool.execute({ question: 'Why?' })).text).toBe('Why? none');
});

const CALLBACKS = [
  ['web_search', { query: 'ab' }, (onSearch) => ({ webSearch: { onSearch } })],
  ['ask_user', { question: 'Why?' }, (onQuestion) => ({ askUser: { onQuestion } })],
];

test.each(CALLBACKS)(
  'a callback of %s that fails is an error result, and a flood is cut',
  async (name, input, options) => {
    const circular = {};
    circular.self = circular;
    expect(
      await project(
        {},
        options(() => Promise.reject(new Error('No quota.'))),
      ).fails('io', name, input),
    ).toContain('No quota. Try');
    for (const broken of [() => null.x, () => Promise.reject(), () => circular]) {
      await project({}, options(broken)).fails('io', name, input);
    }
    const { text } = await project(
      {},
      options(() => 'é'.repeat(1e6)),
    ).ok(name, input);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50_000);
  },
);

test.each(CALLBACKS)('%s ends on abort and on close, and tells its callback', async (name, input, options) => {
  const controller = new AbortController();
  const told = [];
  const ends = [() => controller.abort(), () => workspace.close()];
  const never = (_, __, { abortSignal }) => {
    told.push(new Promise((resolve) => abortSignal.addEventListener('abort', resolve)));
    ends.shift()();
    return new Promise(() => {});
  };
  const { workspace, fails } = project({}, options(never));
  await fails('aborted', name, input, { abortSignal: controller.signal });
  await fails('aborted', name, input);
  expect(await Promise.all(told)).toHaveLength(2);
});

test('a search that hangs times out, and the program can exit', () => {
  const source = `const tool = haft.createWebSearch({ onSearch: () => new Promise(() => {}), limits: { webSearchTimeout: 20 } });
    console.log(JSON.stringify((await tool.execute({ query: 'ab' })).code));`;
  expect(runNode(source, { cwd: folder() })).toBe('timeout');
});

test('with no callback they are unavailable, and a wrong one throws', async () => {
  failed(await webSearch.execute({ query: 'ab' }), 'unavailable');
  failed(await askUser.execute({ question: 'Why?' }), 'unavailable');
  expect(() => createWebSearch({ onSearch: 'bing' })).toThrow('`webSearch.onSearch`: expected a function');
});

test('sleep waits, within its maximum, until it is aborted', async () => {
  const slept = succeeded(await createSleep().execute({ durationMs: 30 })).data;
  expect([slept.sleptMs >= 30, slept.clamped]).toEqual([true, false]);
  expect(succeeded(await createSleep({ maxDuration: 5 }).execute({ durationMs: 1e12 })).data.clamped).toBe(true);
  failed(await createSleep().execute({ durationMs: 300_000 }, { abortSignal: AbortSignal.timeout(10) }), 'aborted');
  failed(await createSleep().execute({ durationMs: -1 }), 'invalid-input');
});
