import { describe, expect, test } from 'bun:test';
import { isSummaryMessage, validateModelMessages } from 'ai7';
import { combineSteps, compactionStep, compactMessages } from '../dist/tools/context-compaction.mjs';
import { assistant, call, exchange, randomHistory, result, toolMessage, user } from './support/histories.ts';
import { picture } from './support/pictures.ts';
import { project } from './support/project.ts';
import { seeded } from './support/random.ts';
import { SDKS } from './support/sdk.ts';

const system = { role: 'system', content: 'Be brief.' };
const talk = (turns, chars = 1_000) =>
  Array.from({ length: turns }, (_, at) => [
    user(`question ${at}.`.padEnd(chars)),
    assistant('answer'.padEnd(chars)),
  ]).flat();

/** The threshold is 8,000 tokens. */
const WINDOW = { maxContextTokens: 10_000, reservedOutputTokens: 0 };

async function compacted(messages, options = {}) {
  const calls = [];
  const reports = [];
  const summarize = options.summaryModel ? undefined : (older) => `summary ${calls.push(older)}`;
  const onCompaction = (report) => reports.push(report);
  const after = await compactMessages({ ...WINDOW, messages, summarize, onCompaction, ...options });
  return { after, calls, report: reports[0] };
}

const tokensOf = async (messages) =>
  (await compacted(messages, { maxContextTokens: 1e9, autoCompactThresholdPct: 1e-12 })).report.tokensBefore;

test('up to the threshold the same array comes back, and above it a summary leads the recent messages', async () => {
  const level = talk(16);
  expect(await compacted(level)).toEqual({ after: level, calls: [], report: undefined });
  expect((await compacted(level)).after).toBe(level);
  expect((await compacted(level, { reservedOutputTokens: 1 })).after).not.toBe(level);

  const messages = [system, ...talk(8), { role: 'system', content: 'Later.' }, ...talk(8), user('Next?')];
  const { after, calls, report } = await compacted(messages, { keepRecentMessages: 3 });
  expect(after).toEqual([system, user('summary 1'), assistant('Understood.'), ...messages.slice(-3)]);
  expect(calls).toEqual([messages.slice(1, -3)]);
  expect(isSummaryMessage(after[1])).toBe(true);
  expect(report).toEqual({ action: 'summarised', tokensBefore: 8_007, tokensAfter: 511, threshold: 8_000 });
});

test("the application's estimate decides", async () => {
  const estimateTokens = (messages) => messages.length * 1_000;
  expect((await compacted(talk(5, 1), { estimateTokens })).report).toMatchObject({
    tokensBefore: 10_000,
    tokensAfter: 3_000,
  });
  const perCharacter = (messages) => JSON.stringify(messages).length;
  const { report } = await compacted([user('Go.'), ...exchange('a', 'x'.repeat(20_000))], {
    estimateTokens: perCharacter,
  });
  expect([report.action, report.error]).toEqual(['shrunk', undefined]);
});

test('the oldest results shrink before a summary is paid for, and reads are forgotten', async () => {
  const { workspace, ok, fails } = project({ f: 'a' });
  await ok('read', { file_path: 'f' });
  const messages = [user('Go.'), ...[...'abcde'].flatMap((id) => exchange(id, `start${id.repeat(7_000)}end`))];
  const { after, calls } = await compacted(messages, { workspace });
  expect(calls).toEqual([]);
  expect(after.flatMap((message, at) => (message === messages[at] ? [] : at))).toEqual([2, 4, 6]);
  expect(after[2].content[0].output.value).toMatch(/^starta+\n\[\d+ characters left out.*\]\na+end$/);
  await fails('not-read', 'edit', { file_path: 'f', old_string: 'a', new_string: 'b' });
  expect((await compacted(messages, { shrinkToolResults: false })).report.action).toBe('summarised');
});

test('one huge recent result is cut to fit, and JSON keeps its shape', async () => {
  const text = await compacted([user('Go.'), ...exchange('a', `${'x'.repeat(30e6)}end`)]);
  expect(text.report.tokensAfter).toBeWithin(4_000, 8_000);
  expect(text.after[2].content[0].output.value).toMatch(/^x+\n\[299\d{5} characters left out.*\]\nx+end$/);
  const value = { output: [{ stdout: 'x'.repeat(1e5), exitCode: 0 }] };
  const json = await compacted([
    user('Go.'),
    assistant([call('a')]),
    toolMessage(result('a', { type: 'json', value })),
  ]);
  const shape = { output: [{ stdout: expect.stringContaining('left out'), exitCode: 0 }] };
  expect(json.after[2].content[0].output).toEqual({ type: 'json', value: shape });
});

test('an image costs by its pixels, however it is given', async () => {
  for (const format of ['png', 'jpeg', 'webp']) {
    const bytes = await picture(750, 400)[format]().toBuffer();
    const base64 = bytes.toString('base64');
    const forms = [bytes, new Uint8Array(bytes).buffer, base64, `data:image/${format};base64,${base64}`];
    expect(await tokensOf([user(forms.map((image) => ({ type: 'image', image })))]), format).toBe(4 * 400);
  }
  const unknown = [new URL('https://example.com/a.png'), 'A'.repeat(8e6)];
  expect(await tokensOf([user(unknown.map((image) => ({ type: 'image', image })))])).toBe(2 * 1_600);
});

test("a history larger than the summariser's window goes in chunks, each with the summary so far", async () => {
  const messages = [...talk(40), user(`${'long '.repeat(5_000)}tail`), assistant('Yes.'), user('Next?')];
  const { after, calls } = await compacted(messages, { summaryContextTokens: 4_000 });
  expect(after[0].content).toBe(`summary ${calls.length}`);
  for (const [index, chunk] of calls.entries()) {
    expect(await tokensOf(chunk)).toBeLessThan(4_000 - 500);
    if (index > 0) expect(chunk[0].content).toBe(`summary ${index}`);
  }
  const sent = calls.flatMap((chunk, index) => chunk.slice(index > 0 ? 2 : 0));
  expect(sent.slice(0, 80)).toEqual(messages.slice(0, 80));
  expect(sent.map(({ content }) => content).join('')).toContain(messages[80].content);
});

describe('what cannot be compacted is left whole, with the reason', () => {
  const long = [...talk(17), user('Next?')];
  const failingSummariser = () => Promise.reject(new Error('down'));
  test.each([
    ['summariser-failed', /^down$/, long, { summarize: failingSummariser }],
    ['empty-summary', /empty/, long, { summarize: () => ' \n' }],
    ['empty-summary', /empty/, long, { summarize: () => undefined }],
    ['oversize-summary', /oversize/, long, { summarize: () => 'x'.repeat(50_000) }],
    ['cannot-fit', /cannot fit/, [...talk(1), user('x'.repeat(50_000))], { summarize: failingSummariser }],
    ['cannot-fit', /cannot fit/, [system, user('x'.repeat(35_000))], { summarize: failingSummariser }],
    ['cannot-fit', /100 times/, talk(600), { summarize: failingSummariser, summaryContextTokens: 2_000 }],
  ])('%s %p', async (code, message, messages, options) => {
    const workspace = { forgetReads: () => expect.unreachable() };
    const { after, report } = await compacted(messages, { ...options, workspace });
    expect(after).toBe(messages);
    expect([report.action, report.error.code]).toEqual(['unchanged', code]);
    await expect(compacted(messages, { ...options, workspace, onCompactionFailure: 'throw' })).rejects.toThrow(message);
  });

  test('a summary is not summarised again for nothing', async () => {
    const first = await compacted([...talk(9), user('x'.repeat(34_000))]);
    expect([first.report.action, first.report.error.code]).toEqual(['summarised', 'cannot-fit']);
    expect((await compacted(first.after)).calls).toEqual([]);
  });

  test('an abort rejects, even if the summariser never answers', async () => {
    const options = { summarize: () => new Promise(() => {}), abortSignal: AbortSignal.timeout(30) };
    await expect(compacted(long, options)).rejects.toMatchObject({ name: 'TimeoutError' });
  });
});

test.each([
  [{ maxContextTokens: Number.NaN }, 'maxContextTokens'],
  [{ reservedOutputTokens: undefined }, 'reservedOutputTokens'],
  [{ autoCompactThresholdPct: 80 }, 'autoCompactThresholdPct'],
  [{ keepRecentMessages: -1 }, 'keepRecentMessages'],
  [{ keepRecent: 5 }, 'keepRecent'],
  [{ summarize: undefined }, 'summaryModel'],
  [{ summaryModel: {} }, 'summaryModel'],
  [{ messages: [null] }, 'messages'],
  [{ estimateTokens: () => {} }, 'estimateTokens'],
])('the wrong option %p is named', async (options, name) => {
  await expect(compacted([], options)).rejects.toThrow(`\`${name}\``);
});

test('an id that is used again does not tie the turns together, and a call that waits is kept', async () => {
  const again = talk(17).flatMap((message) => (message.role === 'user' ? [message, ...exchange('0', 'ok')] : message));
  expect((await compacted(again.slice(0, -1))).after.slice(2)).toEqual(exchange('0', 'ok'));
  const waiting = [assistant([call('h', { providerExecuted: true }), call('a')]), exchange('a', 'ok')[1]];
  const { after } = await compacted([...talk(17), user('Go.'), ...waiting, ...exchange('b', 'ok')]);
  expect(after.slice(2, 4)).toEqual(waiting);
});

test("a model's id goes through the installed SDK", async () => {
  const { model } = SDKS[1].scripted([]);
  const generate = model.doGenerate;
  model.doGenerate = async (options) => ({ ...(await generate(options)), content: [{ type: 'text', text: 'Named.' }] });
  globalThis.AI_SDK_DEFAULT_PROVIDER = { specificationVersion: 'v3', languageModel: () => model };
  const { after } = await compacted(talk(17), { summaryModel: 'small' }).finally(
    () => delete globalThis.AI_SDK_DEFAULT_PROVIDER,
  );
  expect(after[0].content).toBe('Named.');
});

describe.each(SDKS)('ai $version', ({ version, ai, scripted }) => {
  test("a real provider's model writes the summary from a transcript that fits it", async () => {
    const bodies = [];
    const fetch = async (_, { body }) => {
      const content = [{ type: 'text', text: `summary ${bodies.push(JSON.parse(body))}` }];
      return Response.json({ type: 'message', content, usage: { input_tokens: 1, output_tokens: 1 } });
    };
    const summaryModel = (await import(`anthropic${version}`)).createAnthropic({ apiKey: 'none', fetch })(
      'claude-haiku-4-5',
    );
    const image = user([{ type: 'image', image: 'QUJD'.repeat(1_000), mediaType: 'image/png' }]);
    const { after } = await compacted([image, ...exchange('a', 'found'), ...talk(30), user('Next?')], { summaryModel });
    expect(after[0].content).toBe('summary 2');
    const [first, second] = bodies.map(({ messages }) => messages[0].content[0].text);
    expect(first).toStartWith(
      '<transcript>\n[user]\n[image (image/png) left out]\n\n[call to probe]\n{}\n\n[result of probe]\nfound\n\n[user]\nquestion 0.',
    );
    expect(second).toStartWith('<transcript>\n[summary of all before]\nsummary 1\n');
    expect((first + second).match(/question \d+/g)).toHaveLength(30);
    for (const body of bodies) expect(JSON.stringify(body).length / 4 + body.max_tokens).toBeLessThan(10_000);
  });

  test('random histories end under the threshold or say why not, and the SDK accepts them', async () => {
    const image = await picture(300, 300).png().toBuffer();
    const probe = { inputSchema: ai.jsonSchema({ type: 'object' }), needsApproval: true, execute: () => 'ran' };
    const actions = { shrunk: 0, summarised: 0, unchanged: 0 };
    for (let seed = 0; seed < 40; seed++) {
      const random = seeded(seed * 10 + version);
      const messages = randomHistory(random, version, image);
      const before = structuredClone(messages);
      const keepRecentMessages = 1 + random.below(5);
      const maxContextTokens = random.pick([4_000, 10_000, 30_000]);
      const { after, report } = await compacted(messages, { keepRecentMessages, maxContextTokens });
      expect(messages).toEqual(before);
      if (report === undefined) continue;
      actions[report.action]++;
      expect(report.tokensAfter, `seed ${seed}`).toBe(await tokensOf(after));
      expect(report.tokensAfter > report.threshold).toBe(report.error !== undefined);
      // Shrinking and a summary make room for anything but the recent messages' own text.
      if (report.error) expect([maxContextTokens, report.error.code], `seed ${seed}`).toEqual([4_000, 'cannot-fit']);
      for (let back = 1; back <= Math.min(keepRecentMessages, messages.length); back++)
        if (messages.at(-back).role !== 'tool') expect(after.at(-back)).toBe(messages.at(-back));
      const allowed = { allowSystemMessages: true, allowTrailingPendingToolCalls: true };
      if (version > 5)
        expect((await validateModelMessages({ messages: after, ...allowed })).issues, `seed ${seed}`).toEqual([]);
      await ai.generateText({
        model: scripted([]).model,
        tools: { probe },
        messages: after,
        allowSystemInMessages: true,
      });
    }
    expect(Math.min(actions.shrunk, actions.summarised)).toBeGreaterThan(4);
  });

  /** Each step adds some 300 tokens that cannot be shrunk, and 500 that can. */
  async function loop(run, prepareStep, steps, start = { prompt: 'Work.' }) {
    const { model } = scripted(Array.from({ length: steps }, (_, at) => [['probe', { at, note: 'n'.repeat(1_200) }]]));
    const probe = { inputSchema: ai.jsonSchema({ type: 'object' }), execute: () => 'r'.repeat(2_000) };
    const outcome = await ai[run]({
      model,
      tools: { probe },
      prepareStep,
      stopWhen: ai.stepCountIs(steps + 1),
      ...start,
    });
    await outcome.consumeStream?.();
    const added = (await outcome.responseMessages) ?? (await outcome.response).messages;
    return { added, prompts: [...model.doGenerateCalls, ...model.doStreamCalls].map(({ prompt }) => prompt) };
  }

  test.each(['generateText', 'streamText'])(
    'a long %s stays in its window, and pays for each summary once',
    async (run) => {
      const seen = [];
      const reports = [];
      let forgotten = 0;
      const step = compactionStep({
        ...WINDOW,
        summarize: (older) => `summary ${seen.push(older)}`,
        onCompaction: ({ action }) => reports.push(action),
        workspace: { forgetReads: () => forgotten++ },
      });
      const { added, prompts } = await loop(
        run,
        combineSteps(step, () => undefined),
        45,
      );
      expect(prompts).toHaveLength(46);
      for (const [at, prompt] of prompts.entries()) {
        expect(await tokensOf(prompt)).toBeLessThanOrEqual(8_000);
        expect(prompt.map(({ role }) => role).join()).toMatch(/^user(,assistant,tool)*$/);
        if (at > 0) expect(prompt.at(-2).content[0].input.at).toBe(at - 1);
      }
      const summarised = seen.flat().flatMap(({ role, content }) => (role === 'assistant' ? content[0].input.at : []));
      expect(summarised).toEqual([...summarised.keys()]);
      expect([seen.length, forgotten]).toEqual([2, reports.length]);
      expect(reports.length).toBeWithin(3, 10);

      // The next turn brings the whole history again, and another conversation is not confused with it.
      expect((await loop(run, step, 0)).prompts[0]).toHaveLength(1);
      const next = await loop(run, step, 0, { messages: [user('Work.'), ...added, user('More.')] });
      expect([next.prompts[0][0].content[0].text, seen.length]).toEqual(['summary 2', 2]);
    },
  );

  test('a loop goes on with shrunk results when the summariser is down, and does not ask at every step', async () => {
    let asked = 0;
    const step = compactionStep({
      ...WINDOW,
      maxContextTokens: 40_000,
      autoCompactThresholdPct: 0.1,
      summarize: () => {
        asked++;
      },
    });
    const { prompts } = await loop('generateText', step, 20);
    expect(prompts.at(-1)).toHaveLength(41);
    expect(await tokensOf(prompts.at(-1))).toBeLessThan(11_000);
    expect(asked).toBeWithin(1, 7);
  });
});

test.each(['content-filter', { unified: 'error' }, { unified: 'length' }])(
  'a summary that broke off replaces nothing: %j',
  async (finishReason) => {
    const summaryModel = { doGenerate: async () => ({ content: [{ type: 'text', text: 'The' }], finishReason }) };
    const messages = [user('A story. '.repeat(9000)), assistant('Yes.'), user('More.')];
    const reports = [];
    const options = {
      messages,
      summaryModel,
      maxContextTokens: 30_000,
      onCompaction: (report) => reports.push(report),
    };
    expect(await compactMessages(options)).toBe(messages);
    expect(reports[0].error.code).toBe('summariser-failed');
  },
);

test('a window that the reserve fills is a wrong option', () => {
  expect(() => compactionStep({ maxContextTokens: 20_000, summarize: () => '' })).toThrow('`reservedOutputTokens`');
});

describe('text in Chinese or Japanese, which takes far more tokens for each character,', () => {
  const sentence = '这个函数返回购物车里所有商品的总价。';

  test('is compacted before it fills the window', async () => {
    const messages = [user(sentence.repeat(700)), assistant('好。'), user('继续')];
    expect(await tokensOf([user(sentence.repeat(100))])).toBe(1_350);
    const { after, calls } = await compacted(messages);
    expect(after).toEqual([user(`summary ${calls.length}`), assistant('Understood.'), user('继续')]);
  });

  test('shrinks to fit, and the note counts its characters', async () => {
    const text = sentence.repeat(2_000);
    const messages = [
      user('Go.'),
      assistant([call('a')]),
      toolMessage(result('a', { type: 'text', value: text })),
      assistant('Done.'),
      user('Next?'),
    ];
    const { after, report } = await compacted(messages);
    expect([report.action, report.tokensAfter <= 4_000]).toEqual(['shrunk', true]);
    const [, start, left, end] = /^(.*)\n\[(\d+) characters left out.*\]\n(.*)$/.exec(after[2].content[0].output.value);
    expect(start.length + Number(left) + end.length).toBe(text.length);
  });
});
