// What the real provider packages send of a tool's image, caught by their `fetch` option.

import { describe, expect, test } from 'bun:test';
import * as haft from '../dist/index.mjs';
import { picture } from './support/pictures.ts';
import { project } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

const TEXT_ONLY = {
  'openai.chat': ['openai', (provider, settings) => provider.createOpenAI(settings).chat('gpt-5')],
  'openai-compatible': [
    'compatible',
    (provider, settings) =>
      provider.createOpenAICompatible({ ...settings, name: 'local', baseURL: 'http://127.0.0.1' })('m'),
  ],
  groq: ['groq', (provider, settings) => provider.createGroq(settings)('meta-llama/llama-4-scout-17b-16e-instruct')],
  mistral: ['mistral', (provider, settings) => provider.createMistral(settings)('mistral-medium-latest')],
  deepseek: ['deepseek', (provider, settings) => provider.createDeepSeek(settings)('deepseek-chat')],
};
const WITH_IMAGES = {
  anthropic: ['anthropic', (provider, settings) => provider.createAnthropic(settings)('claude-sonnet-4-5')],
  google: ['google', (provider, settings) => provider.createGoogleGenerativeAI(settings)('gemini-2.5-pro')],
  'openai.responses': ['openai', (provider, settings) => provider.createOpenAI(settings).responses('gpt-5')],
  gateway: ['ai', (provider, settings) => provider.createGateway(settings)('anthropic/claude-sonnet-4.5')],
};

const image = await picture(64, 48).png().toBuffer();
const base64 = image.toString('base64');
const READ = ['read', { file_path: 'a.png' }];

describe.each(SDKS)('ai $version', ({ version, ai, scripted }) => {
  /** A real provider's model, whose requests go nowhere. */
  async function recordingModel([name, make]) {
    const bodies = [];
    const fetch = async (_, { body }) => {
      bodies.push(body);
      throw new Error('caught');
    };
    return { model: make(await import(`${name}${version}`), { apiKey: 'none', fetch }), bodies };
  }

  async function run(method, settings) {
    const all = { maxRetries: 0, stopWhen: ai.stepCountIs(2), onError: () => {}, ...settings };
    if (method === 'streamText') await ai.streamText(all).consumeStream({ onError: () => {} });
    else await ai.generateText(all).catch(() => {});
  }

  /** The request that follows `calls` within one run. */
  async function requestAfter(calls, provider, { method = 'generateText', wrap = (model) => model } = {}) {
    const { model, bodies } = await recordingModel(provider);
    const first = scripted([calls]).model;
    const prepareStep = ({ stepNumber }) => ({ model: stepNumber === 0 ? first : wrap(model) });
    const tools = project({ 'a.png': image, 'a.txt': 'plain' }).workspace.tools();
    await run(method, { model: first, prepareStep, tools, prompt: 'Look.' });
    expect(bodies).toHaveLength(1);
    return bodies[0];
  }

  async function storedHistory() {
    const tools = project({ 'a.png': image }).workspace.tools();
    const result = await ai.generateText({ model: scripted([[READ]]).model, tools, prompt: 'Look.' });
    return JSON.stringify([
      { role: 'user', content: 'Look.' },
      ...(result.responseMessages ?? result.response.messages),
    ]);
  }

  const withMiddleware = (model) => ai.wrapLanguageModel({ model, middleware: haft.toolMediaMiddleware() });
  const toolMessages = (body) => JSON.parse(body).messages.filter(({ role }) => role === 'tool');

  describe.each(['generateText', 'streamText'])('%s', (method) => {
    test.each(Object.keys(TEXT_ONLY))('gives %s a short description in place of base64', async (name) => {
      const body = await requestAfter([READ], TEXT_ONLY[name], { method });
      if (name === 'deepseek' && version === 7) {
        // This version of the provider has real image parts in a tool message.
        const image_url = { url: `data:image/png;base64,${base64}` };
        expect(toolMessages(body)[0].content).toEqual([expect.anything(), { type: 'image_url', image_url }]);
        return;
      }
      expect(body.includes(base64)).toBe(false);
      const [{ content }] = toolMessages(body);
      expect(content).toMatch(/64.48.*image\/png content is left out/s);
      expect(content.length).toBeLessThan(300);
    });

    test.each(Object.keys(WITH_IMAGES))('gives %s the image', async (name) => {
      const body = await requestAfter([READ], WITH_IMAGES[name], { method });
      expect([body.split(base64).length - 1, body.includes('content is left out')]).toEqual([1, false]);
    });
  });

  test('a stored history keeps the image', async () => {
    expect((await storedHistory()).includes(base64)).toBe(true);
  });

  describe('toolMediaMiddleware', () => {
    // Before AI SDK 7, DeepSeek's provider drops the images of user messages too.
    test.each(['openai.chat', 'openai-compatible', 'groq', 'mistral'])(
      'shows %s the image after all results of the step',
      async (name) => {
        const body = await requestAfter([READ, ['read', { file_path: 'a.txt' }]], TEXT_ONLY[name], {
          wrap: withMiddleware,
        });
        const { messages } = JSON.parse(body);
        const roles = ['user', 'assistant', 'tool', 'tool', ...(name === 'mistral' ? ['assistant'] : []), 'user'];
        expect(messages.map(({ role }) => role)).toEqual(roles);
        expect(toolMessages(body).map(({ content }) => content)).toEqual([
          expect.stringMatching(/64.48.*follows/s),
          '1\tplain',
        ]);
        expect(JSON.stringify(messages.at(-1).content.at(-1))).toMatch(
          /^{"type":"image_url".*"data:image\/png;base64,/,
        );
        expect(body.split(base64)).toHaveLength(2);
      },
    );

    test.each(Object.keys(TEXT_ONLY))(
      'keeps base64 out of the text for %s in a history that was stored',
      async (name) => {
        const stored = await storedHistory();
        const messages = JSON.parse(stored);
        const { model, bodies } = await recordingModel(TEXT_ONLY[name]);
        await run('generateText', { model: withMiddleware(model), messages });
        expect(toolMessages(bodies[0])[0].content.length).toBeLessThan(300);
        expect(bodies[0].replace(`"data:image/png;base64,${base64}"`, '').includes(base64)).toBe(false);
        expect(JSON.stringify(messages)).toBe(stored);
      },
    );

    test('describes a file that is no image', async () => {
      const { model, bodies } = await recordingModel(TEXT_ONLY['openai.chat']);
      const zip = Buffer.from('PK\x03\x04 and so on').toString('base64');
      const stored = (await storedHistory()).replace(base64, zip).replace('image-data', 'file-data');
      const messages = JSON.parse(stored.replaceAll('image/png', 'application/zip'));
      await run('generateText', { model: withMiddleware(model), messages });
      expect(JSON.parse(bodies[0]).messages.at(-1)).toMatchObject({
        role: 'tool',
        content: expect.stringContaining('application/zip content is left out'),
      });
      expect(bodies[0].includes(zip)).toBe(false);
    });
  });
});
