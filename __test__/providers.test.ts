// The requests that the real provider packages build, caught by their `fetch` option.

import { describe, expect, test } from 'bun:test';
import * as haft from '../dist/index.mjs';
import { picture } from './support/pictures.ts';
import { project } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

const PROVIDERS = {
  anthropic: {
    model: (provider, settings) => provider.createAnthropic(settings)('claude-sonnet-4-5'),
    declared: (body) => body.tools.map(({ name, input_schema, strict }) => ({ name, schema: input_schema, strict })),
    image: (data) => `"type":"base64","media_type":"image/png","data":"${data}"`,
  },
  openai: {
    model: (provider, settings) => provider.createOpenAI(settings)('gpt-5'),
    declared: (body) => body.tools.map(({ name, parameters, strict }) => ({ name, schema: parameters, strict })),
    image: (data) => `"type":"input_image","image_url":"data:image/png;base64,${data}"`,
  },
  google: {
    model: (provider, settings) => provider.createGoogleGenerativeAI(settings)('gemini-2.5-pro'),
    declared: (body) =>
      body.tools[0].functionDeclarations.map((tool) => ({
        name: tool.name,
        schema: tool.parameters ?? tool.parametersJsonSchema,
      })),
    image: (data) => `"inlineData":{"mimeType":"image/png","data":"${data}"`,
  },
};

const KEYWORDS = [
  'type',
  'description',
  'properties',
  'required',
  'additionalProperties',
  'items',
  'enum',
  'minimum',
  'maximum',
];
const ALL_TOOLS = Object.entries(haft)
  .filter(([, value]) => value.execute)
  .map(([name]) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));

function expectPortable(schema) {
  expect(KEYWORDS).toEqual(expect.arrayContaining(Object.keys(schema)));
  expect(schema.type).toBeString();
  const parts = [...Object.values(schema.properties ?? {}), schema.items, schema.additionalProperties];
  for (const part of parts) if (typeof part === 'object') expectPortable(part);
}

test('null for each optional field of each tool, as in strict mode, is the same as leaving it out', () => {
  const sample = (schema, isStrict) => {
    if (schema.type === 'array') return [sample(schema.items, isStrict)];
    if (schema.type !== 'object') return schema.enum?.[0] ?? { string: 'a', boolean: true }[schema.type] ?? 1;
    const fields = Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
      if (schema.required?.includes(name)) return [[name, sample(field, isStrict)]];
      return isStrict ? [[name, null]] : [];
    });
    return Object.fromEntries(fields);
  };
  for (const [name, { inputSchema }] of Object.entries(project().workspace.tools(ALL_TOOLS))) {
    const [strict, plain] = [true, false].map((isStrict) => sample(inputSchema.jsonSchema, isStrict));
    expect(inputSchema.validate(strict).value, name).toEqual(plain);
  }
});

test("each description is within Azure OpenAI's 1,024 characters", () => {
  for (const { name, description } of project().workspace.definitions(ALL_TOOLS)) {
    expect(description.length, name).toBeWithin(1, 1025);
  }
});

test('a model is never sent a blank result, which some providers refuse', async () => {
  const { ok, workspace } = project();
  const output = await ok('bash', { command: "printf ' \\n\\t'" });
  expect(workspace.tools().bash.toModelOutput({ toolCallId: 'c', output }).value).toBe('[The result is blank.]');
});

describe.each(SDKS)('ai $version', ({ version, ai, scripted }) => {
  test.each(Object.keys(PROVIDERS))('sends %s portable schemas, and an image as an image', async (name) => {
    const bytes = await picture(8, 8).png().toBuffer();
    const tools = project({ f: bytes }).workspace.tools(ALL_TOOLS);
    const first = await ai.generateText({
      model: scripted([[['read', { file_path: 'f' }]]]).model,
      tools,
      prompt: 'Look.',
    });
    const messages = [{ role: 'user', content: 'Look.' }, ...(first.responseMessages ?? first.response.messages)];

    let body = '';
    const fetch = async (_, request) => {
      body = request.body;
      throw new Error('caught');
    };
    const model = PROVIDERS[name].model(await import(`${name}${version}`), { apiKey: 'none', fetch });
    await expect(ai.generateText({ model, tools, messages, maxRetries: 0 })).rejects.toThrow('caught');

    const declared = PROVIDERS[name].declared(JSON.parse(body));
    expect(declared.map(({ name }) => name).sort()).toEqual(ALL_TOOLS.toSorted());
    for (const { schema, strict } of declared.filter(({ name }) => name !== 'describe_env')) {
      expect([schema.type, strict ?? false]).toEqual(['object', false]);
      expectPortable(schema);
    }
    expect(declared.find(({ name }) => name === 'multi_edit').schema.properties.edits.items.required).toEqual([
      'old_string',
      'new_string',
    ]);
    expect(body).toContain(PROVIDERS[name].image(bytes.toString('base64')));
    expect(body.split(bytes.toString('base64'))).toHaveLength(2);
  });
});
