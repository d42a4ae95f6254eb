import { describe, expect, test } from 'bun:test';
import { z } from 'zod';
import { compactionStep } from '../dist/index.mjs';
import { combineSteps, createToolSearch, deferTools, rankTools, toolSearch } from '../dist/tools/tool-search.mjs';
import { failed, project, succeeded } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

const DESCRIPTIONS = {
  read: 'Read file contents',
  grep: 'Search file contents with a regex, to find what to read',
  read_email: 'Open one message of the inbox',
  sendEmail: 'Sends a message to a recipient',
  getHTTPStatus: 'Whether URLs answer',
  create_issue: 'Open a ticket in the tracker',
  weather: 'Forecast for a city. 查询城市天气',
  sql: 'Runs queries on the database',
};
const catalogue = (more = {}) =>
  Object.fromEntries(
    Object.entries(DESCRIPTIONS).map(([name, description]) => [
      name,
      { description, inputSchema: z.looseObject({}), execute: () => `ran ${name}`, ...more },
    ]),
  );
const search = createToolSearch({ tools: catalogue() });

test.each([
  ['read', ['read', 'read_email', 'grep']],
  ['I want to send an email', ['sendEmail', 'read_email']],
  ['read the inbox', ['read_email', 'read', 'grep']],
  ['sql, WEATHER', ['weather', 'sql']],
  ['http', ['getHTTPStatus']],
  ['url', ['getHTTPStatus']],
  ['creating tickets', ['create_issue']],
  ['query', ['sql']],
  ['datab', ['sql']],
  ['forcast', ['weather']],
  ['天气', ['weather']],
  ['(.*', []],
])('%j finds %j', async (query, names) => {
  const { data } = succeeded(await search.execute({ query }));
  expect(data.tools).toEqual(names.map((name) => ({ name, description: DESCRIPTIONS[name] })));
});

test('each result says how to go on', async () => {
  expect((await search.execute({ query: 'file', max_results: 1 })).text).toBe(
    'read: Read file contents\n\n[The best 1 of 2 matches. Narrow `query`, or raise `max_results`.]',
  );
  expect((await search.execute({ query: 'zebra' })).text).toStartWith(
    'No tools matched "zebra". Try other words, or a name: read,',
  );
  expect((await toolSearch.execute({ query: 'file' })).text).toStartWith('No tools registered.');
  failed(await search.execute({ query: ' ' }), 'invalid-input');
  const many = Object.fromEntries(
    Array.from({ length: 1_000 }, (_, at) => [`t${at}`, { description: `job ${'x'.repeat(600)}` }]),
  );
  const { text, data } = await createToolSearch({ tools: many }).execute({ query: 'job', max_results: 1e9 });
  expect([data.tools.length, data.tools[1].name]).toEqual([1_000, 't1']);
  expect(text).toEndWith('of 1000 matches. Narrow `query`.]');
});

test('any tool object can be searched, in a workspace too, and what is no tool is named', async () => {
  const cyclic = { description: () => 'Made at need' };
  cyclic.self = cyclic;
  const tools = { ...project().workspace.tools(), cyclic, bare: {} };
  const { workspace, ok } = project({}, { toolSearch: { tools } });
  for (const [query, name] of [
    ['made at need', 'cyclic'],
    ['bare', 'bare'],
    ['shell command', 'bash'],
  ])
    expect((await ok('tool_search', { query })).data.tools[0].name).toBe(name);
  expect(workspace.tools()).not.toHaveProperty('tool_search');
  expect(() => createToolSearch({ tools: { odd: 'text' } })).toThrow('`toolSearch.tools`: "odd" must be a tool');
  expect(() => deferTools({ tool_search: {} })).toThrow('two tools would be named `tool_search`');
  expect(() => deferTools({}, { alway: {} })).toThrow('`alway` is unknown');
  expect(() => deferTools({}, { native: 'no' })).toThrow('`native`');
});

const find = (query) => [['tool_search', { query }]];
const shownTo = (model) =>
  [...model.doGenerateCalls, ...model.doStreamCalls].map(({ tools }) => tools.map(({ name }) => name).join(' '));

describe.each(SDKS)('ai $version', ({ version, ai, scripted }) => {
  const stopWhen = ai.stepCountIs(20);

  test.each(['generateText', 'streamText'])(
    '%s shows only what was found, and a resumed conversation keeps it',
    async (run) => {
      const always = project().workspace.tools(['ls']);
      const { tools, prepareStep, activated } = deferTools(catalogue({ deferLoading: true }), { always });
      const { model, outputs } = scripted([find('forecast'), [['weather', {}]], find('database')]);
      await (await ai[run]({ model, tools, prepareStep, stopWhen, prompt: 'Go.' })).consumeStream?.();
      expect(shownTo(model)).toEqual(
        ['', ' weather', ' weather', ' weather sql'].map((more) => `ls tool_search${more}`),
      );
      expect(outputs()[1].value).toBe('ran weather');

      const resumed = deferTools(catalogue());
      const next = scripted([]).model;
      resumed.activate([...activated(), 'gone']);
      await ai.generateText({ model: next, tools: resumed.tools, prepareStep: resumed.prepareStep, prompt: 'Go on.' });
      expect(shownTo(next)).toEqual(['tool_search weather sql']);
    },
  );

  /** The requests to a real provider, which answers each with the next of `replies`. */
  async function requests(provider, modelId, replies, { tools, prepareStep }) {
    const bodies = [];
    const fetch = async (_, { body }) => {
      const parts = replies[bodies.push(JSON.parse(body)) - 1] ?? [];
      const usage = { input_tokens: 1, output_tokens: 1 };
      const stop_reason = parts.length > 0 ? 'tool_use' : 'end_turn';
      return Response.json({
        id: 'r',
        created_at: 0,
        model: modelId,
        type: 'message',
        content: parts,
        output: parts,
        stop_reason,
        usage,
      });
    };
    const { createAnthropic, createOpenAI } = await import(`${provider}${version}`);
    const model = (createAnthropic ?? createOpenAI)({ apiKey: 'none', fetch })(modelId);
    await ai.generateText({ model, tools, prepareStep, stopWhen, prompt: 'Go.' });
    const loaded = bodies.map((body) =>
      body.tools.flatMap(({ name, type, defer_loading }) => (defer_loading ? [] : (name ?? `<${type}>`))),
    );
    return { bodies, loaded };
  }
  const use = (id, name, input) => [{ type: 'tool_use', id, name, input }];
  const searchThenCall = [use('a', 'tool_search', { query: 'forecast' }), use('b', 'weather', {})];
  const portable = [['tool_search'], ['tool_search', 'weather'], ['tool_search', 'weather']];

  test('Anthropic loads what was found by reference, where the SDK and the model can', async () => {
    const { bodies, loaded } = await requests(
      'anthropic',
      'claude-sonnet-4-5',
      searchThenCall,
      deferTools(catalogue()),
    );
    expect(bodies[2].messages.at(-1).content[0].content).toBe('ran weather');
    if (version === 5) expect(loaded).toEqual(portable);
    else {
      expect([loaded[0], bodies[0].tools.length]).toEqual([['tool_search'], 9]);
      expect(bodies[2].tools).toEqual(bodies[0].tools);
      expect(bodies[1].messages.at(-1).content[0].content).toEqual([{ type: 'tool_reference', tool_name: 'weather' }]);
    }
    for (const [id, native] of [
      ['claude-opus-4-1', true],
      ['claude-sonnet-4-5', false],
    ]) {
      const { bodies, loaded } = await requests('anthropic', id, searchThenCall, deferTools(catalogue(), { native }));
      expect(loaded).toEqual(portable);
      expect(JSON.stringify(bodies)).not.toMatch(/defer_loading|tool_reference/);
    }
  });

  test('a tool stays in sight when compaction takes its search away', async () => {
    const { tools, prepareStep } = deferTools(catalogue());
    const compaction = compactionStep({
      maxContextTokens: 1_000,
      reservedOutputTokens: 0,
      summarize: () => 'Searched.',
    });
    const replies = [searchThenCall[0], ...['b', 'c'].map((id) => use(id, 'read', { note: 'n'.repeat(2_000) }))];
    const { bodies, loaded } = await requests('anthropic', 'claude-sonnet-4-5', replies, {
      tools,
      prepareStep: combineSteps(prepareStep, compaction),
    });
    expect(bodies[3].messages[0].content[0].text).toBe('Searched.');
    expect([loaded[2].includes('weather'), loaded[3].includes('weather')]).toEqual([version === 5, true]);
  });

  test('OpenAI searches the deferred tools itself, where the SDK and the model can', async () => {
    const hosted = { execution: 'server', call_id: null, status: 'completed' };
    const reply = [
      { type: 'tool_search_call', id: 's', ...hosted, arguments: { paths: ['weather'] } },
      { type: 'tool_search_output', id: 'o', ...hosted, tools: [{ type: 'function', name: 'weather' }] },
      { type: 'function_call', id: 'f', call_id: 'c', name: 'weather', arguments: '{}' },
    ];
    const deferred = deferTools(catalogue());
    deferred.activate(['sql']);
    const { bodies, loaded } = await requests('openai', 'gpt-5.4', version === 5 ? [] : [reply], deferred);
    if (version === 5) expect(loaded).toEqual([['tool_search', 'sql']]);
    else {
      expect([loaded[0], bodies[0].tools.length]).toEqual([['<tool_search>', 'sql'], 9]);
      expect(bodies[1].tools).toEqual(bodies[0].tools);
      expect(bodies[1].input.filter(({ type }) => type === 'function_call_output')).toEqual([
        { type: 'function_call_output', call_id: 'c', output: 'ran weather' },
      ]);
    }
    expect((await requests('openai', 'gpt-5', [], deferred)).bodies[0].tools.map(({ name }) => name)).toEqual([
      'tool_search',
      'sql',
    ]);
  });
});

test("AI SDK 7's own search can rank with Haft's, and keeps its tools beside deferred ones", async () => {
  const { ai, scripted } = SDKS[2];
  const { weather, sql } = catalogue();
  const own = { find: ai.toolSearch({ search: rankTools }), sql: { ...sql, deferLoading: true } };
  const { tools, prepareStep } = deferTools({ ...own, weather });
  const { model } = scripted([[['find', { query: 'querying' }]], find('forecast')]);
  await ai.generateText({ model, tools, prepareStep, stopWhen: ai.stepCountIs(5), prompt: 'Go.' });
  expect(shownTo(model)).toEqual(['find tool_search', 'find sql tool_search', 'find sql tool_search weather']);
});
