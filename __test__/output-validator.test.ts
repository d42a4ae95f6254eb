import { describe, expect, test } from 'bun:test';
import { createHash } from 'node:crypto';
import { jsonSchema } from 'ai6';
import Ajv7 from 'ajv';
import Ajv2019 from 'ajv/dist/2019';
import Ajv2020 from 'ajv/dist/2020';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { checkOutputValidatorUsage, createOutputValidator, outputValidator } from '../dist/tools/output-validator.mjs';
import { failed, project, succeeded } from './support/project.ts';
import { seeded } from './support/random.ts';
import { randomSchema, randomValue } from './support/schemas.ts';
import { SDKS } from './support/sdk.ts';

const run = (options, content) => createOutputValidator(options).execute({ content });
const check = async (schema, value, options = {}) =>
  succeeded(await run({ schema, ...options }, JSON.stringify(value))).data;
const brief = ({ errors = [] }) => errors.map(({ path, keyword }) => `${path} ${keyword}`);
const nested = (depth, wrap, core) => Array.from({ length: depth }).reduce(wrap, core);

const DRAFTS = [
  { draft: 7, Ajv: Ajv7, $schema: 'http://json-schema.org/draft-07/schema#' },
  { draft: 2019, Ajv: Ajv2019, $schema: 'https://json-schema.org/draft/2019-09/schema' },
  { draft: 2020, Ajv: Ajv2020, $schema: 'https://json-schema.org/draft/2020-12/schema' },
];

/** One of Ajv's errors, as results have it. */
function asHaftError({ instancePath, message, keyword, schemaPath, params }, value) {
  const keys = instancePath.split('/').slice(1);
  const json = JSON.stringify(keys.reduce((at, key) => at[key.replaceAll('~1', '/').replaceAll('~0', '~')], value));
  const missing =
    keyword === 'required' ? `/${params.missingProperty.replaceAll('~', '~0').replaceAll('/', '~1')}` : '';
  const instanceValue = [...json].length > 200 ? `${[...json].slice(0, 200).join('')}...` : json;
  return JSON.stringify({ path: instancePath + missing || '/', message, keyword, instanceValue, schemaPath, params });
}

test.each(DRAFTS)('draft $draft: random schemas give the errors that Ajv gives', async ({ draft, Ajv, $schema }) => {
  const ajv = new Ajv({ allErrors: true, strict: false, validateSchema: false, code: { optimize: false } });
  const keywords = new Set();
  for (let seed = 0; seed < 150; seed++) {
    const random = seeded(seed);
    const schema = { $schema, ...randomSchema(random, draft, seed % 3 === 0) };
    const theirs = ajv.compile(schema);
    const ours = createOutputValidator({ schema, errorMode: 'all' });
    for (const value of Array.from({ length: 6 }, () => randomValue(random))) {
      const { data } = succeeded(await ours.execute({ content: JSON.stringify(value) }));
      const context = JSON.stringify({ seed, schema, value });
      expect(data.valid, context).toBe(theirs(value));
      const expected = (theirs.errors ?? []).map((error) => asHaftError(error, value));
      const got = (data.errors ?? []).map((error) => JSON.stringify(error));
      // Of a union, Ajv lists every branch's errors, and Haft one branch's.
      if (/"keyword":"(any|one)Of"/.test(expected.join()))
        expect(expected, context).toEqual(expect.arrayContaining(got));
      else if (expected.length <= 100) expect(got, context).toEqual(expected);
      for (const { keyword } of data.errors ?? []) keywords.add(keyword);
    }
  }
  expect(keywords.size).toBeGreaterThanOrEqual(25);
});

test('the data has its fields in order, and the hash is that of JSON.stringify', async () => {
  const numbers = [1e21, 1e20, 1e-7, 0.000001, -1.5e300, 2 ** 53 + 2, 0.1 + 0.2, 5e-324, -0];
  const schema = { title: 'é\u2028\u007f\b"', properties: { b: { enum: numbers }, 2: { type: 'string' } } };
  const schemaHash = createHash('sha256').update(JSON.stringify(schema)).digest('hex').slice(0, 12);
  const message = 'Output matches the configured schema.';
  expect(JSON.stringify(await check(schema, {}))).toBe(
    JSON.stringify({ valid: true, schemaId: schema.title, schemaHash, message }),
  );
  expect((await check({ ...schema, $id: 'answer', id: 'old' }, {})).schemaId).toBe('answer');
  expect((await check(schema, {}, { schemaId: 'v1' })).schemaId).toBe('v1');
  const { data } = await run({ schema: false }, '{"b": 1.0, "1": 1E3}');
  expect(data.errors[0].instanceValue).toBe('{"1":1000,"b":1}');
});

test('each mode keeps its errors, and the model reads what Ajv leaves unsaid', async () => {
  const properties = { a: { minLength: 3, pattern: '^x' }, b: { enum: [1, 2] } };
  const schema = { properties, required: ['c'], additionalProperties: false };
  const value = { a: 'y', b: 3, d: 0 };
  const all = ['/c required', '/ additionalProperties', '/a minLength', '/a pattern', '/b enum'];
  expect(brief(await check(schema, value, { errorMode: 'all' }))).toEqual(all);
  expect(brief(await check(schema, value))).toEqual(all.toSpliced(3, 1));
  expect(brief(await check(schema, value, { errorMode: 'first' }))).toEqual([all[0]]);
  expect(brief(await check(schema, value, { ajvOptions: { allErrors: false, strict: true } }))).toEqual([all[0]]);
  expect((await run({ schema }, JSON.stringify(value))).text.split('\n').slice(1)).toEqual([
    "/c: must have required property 'c'",
    '/: must NOT have additional properties: "d"',
    '/a: must NOT have fewer than 3 characters (found "y")',
    '/b: must be equal to one of the allowed values: [1,2] (found 3)',
  ]);
});

test('a union reports the branch that was meant, and a discriminator that branch alone', async () => {
  const branch = (kind, ...more) => ({ properties: { kind: { const: kind } }, required: ['kind', ...more] });
  const union = { oneOf: [branch('dot'), { $ref: '#/$defs/box' }], $defs: { box: branch('box', 'w', 'h') } };
  const schema = { ...union, type: 'object', discriminator: { propertyName: 'kind' } };
  const untagged = ['/w required', '/h required', '/ oneOf'];
  expect(brief(await check(union, { kind: 'box' }))).toEqual(untagged);
  expect(brief(await check(union, { kind: 'box' }, { errorMode: 'first' }))).toEqual(['/ oneOf']);
  expect(brief(await check(schema, { kind: 'box' }, { ajvOptions: { discriminator: false } }))).toEqual(untagged);
  const theirs = new Ajv7({ allErrors: true, strict: false, discriminator: true }).compile(schema);
  for (const value of [{ kind: 'box' }, { kind: 'star' }, { kind: 1 }, {}]) {
    theirs(value);
    const expected = theirs.errors.map((error) => asHaftError(error, value));
    expect((await check(schema, value)).errors.map((error) => JSON.stringify(error))).toEqual(expected);
  }
});

test('a pattern means what it means to JavaScript', async () => {
  const patterns = String.raw`^[^]$ ^[]$ ^[]?a$ ^[^][a]$ ^[a[]$ ^\[\]?$ \bé a\b a\B ^[\b]$ ^\\b$ ^\uD83D\uDE00$ ^\uD800?a
    ^[\ud83d\ude00-\ud83d\ude4f]$ ^[^\uD800-\uDFFF]$ ^[a-\uD800]$ ^[\u{DC00}-\uFFFF]$ ^[\uD800-]$ ^\\uD800$`;
  const texts = ['', 'a', 'aa', 'é', 'aé', '[', '-', '\n', '\b', '\\b', '😀', '\ufeff', '\\uD800'];
  const failing = async (schema, value) => brief(await check(schema, value));
  for (const pattern of patterns.split(/\s+/)) {
    const misses = texts.flatMap((text, at) => (new RegExp(pattern, 'u').test(text) ? [] : [`/${at} pattern`]));
    expect(await failing({ items: { pattern } }, texts), pattern).toEqual(misses);
  }
  expect(await failing({ items: { pattern: '^\\<a\\>$' } }, ['<a>', 'a'])).toEqual(['/1 pattern']);
  expect(await failing({ patternProperties: { '^[^]$': false } }, { a: 1, bb: 1 })).toEqual(['/a false schema']);
  expect((await check({ pattern: '^[^]$' }, '')).errors[0].params).toEqual({ pattern: '^[^]$' });
});

test('formats are checked only when asked', async () => {
  expect((await check({ format: 'email' }, 'nobody')).valid).toBe(true);
  const ajvOptions = { validateFormats: true };
  expect((await check({ format: 'email' }, 'nobody', { ajvOptions })).errors).toMatchObject([
    { message: 'must match format "email"', params: { format: 'email' } },
  ]);
  expect((await check({ format: 'shoe-size' }, 'nobody', { ajvOptions })).valid).toBe(true);
});

test('anchors, embedded resources and dynamic references resolve', async () => {
  const tree = { $id: 'tree', $dynamicAnchor: 'node', properties: { kids: { items: { $dynamicRef: '#node' } } } };
  const strict = { $id: 'https://example.com/strict', $dynamicAnchor: 'node', $ref: 'tree', $defs: { tree } };
  const schema = { ...strict, unevaluatedProperties: false };
  expect(brief(await check(schema, { kids: [{ kids: [{ kid: 1 }] }] }))).toEqual([
    '/kids/0/kids/0 unevaluatedProperties',
  ]);
  expect(brief(await check({ items: { $ref: '#n' }, $defs: { n: { $anchor: 'n', minimum: 1 } } }, [0]))).toEqual([
    '/0 minimum',
  ]);
  const list = { prefixItems: [true], contains: { const: 'x' }, unevaluatedItems: false };
  expect([brief(await check(list, [1, 'x'])), brief(await check(list, [1, 'x', 2]))]).toEqual([
    [],
    ['/ unevaluatedItems'],
  ]);
  expect(brief(await check({ items: [{ type: 'string' }] }, [1]))).toEqual(['/0 type']);
});

test.each([
  ['```json\n{}\n```', '/ parse'],
  [undefined, '/content required'],
  [' \n', '/content minLength'],
])('%j is an invalid result', async (content, error) => {
  const { data } = succeeded(await run({ schema: true }, content));
  expect([data.valid, ...brief(data)]).toEqual([false, error]);
});

test('with no schema a call says so, and the tool is not in the default set', async () => {
  expect(failed(await outputValidator.execute({ content: '1' }), 'unavailable')).toContain('`schema`');
  expect(project({}, { outputValidator: { schema: true } }).workspace.tools()).not.toHaveProperty('output_validator');
  const { description } = createOutputValidator({ schema: { type: 'array' }, example: [1] });
  expect(description).toEndWith('Schema: {"type":"array"}\nExample: [1]');
});

test('a wrong schema throws, and a reference is never fetched', () => {
  let requests = 0;
  using server = Bun.serve({ hostname: '127.0.0.1', port: 0, fetch: () => Response.json({ minimum: requests++ }) });
  const file = `file://${project({ 's.json': '{}' }).path('s.json')}`;
  for (const $ref of [server.url.href, file, '#/none'])
    expect(() => createOutputValidator({ schema: { $ref } })).toThrow('none is ever fetched');
  expect(requests).toBe(0);
  for (const schema of [{ type: 'text' }, { pattern: '(' }, { $schema: server.url.href }, 'object'])
    expect(() => createOutputValidator({ schema })).toThrow('`outputValidator.schema`: ');
  const cyclic = {};
  cyclic.not = cyclic;
  for (const schema of [cyclic, nested(1_000, (not) => ({ not }), {}), { title: 'x'.repeat(1e6) }])
    expect(() => createOutputValidator({ schema })).toThrow(TypeError);
});

describe('hard schemas and documents', () => {
  const chain = (length, link) => ({
    $ref: '#/$defs/0',
    $defs: Array.from({ length: length + 1 }).reduce(
      (defs, _, at) =>
        Object.assign(defs, { [at]: at < length ? link({ $ref: `#/$defs/${at + 1}` }) : { type: 'string' } }),
      {},
    ),
  });

  test('circles, long chains and deep documents are refused', async () => {
    for (const schema of [{ $ref: '#' }, { anyOf: [{ not: { $ref: '#' } }] }, chain(3_000, (next) => next)])
      expect(failed(await run({ schema }, '1'), 'too-large')).toContain('circle');
    failed(await run({ schema: true }, '['.repeat(100_000)), 'too-large');
    failed(await run({ schema: true, limits: { maxValidatedBytes: 3 } }, '1234'), 'too-large');
  });

  test('a recursive union over the deepest document is not exponential', async () => {
    const branch = (name) => ({ type: 'object', required: [name], properties: { next: { $ref: '#' } } });
    const value = nested(126, (next) => ({ c: 1, next }), 0);
    const data = await check({ anyOf: ['a', 'b', 'c'].map(branch) }, value);
    expect(brief(data)[0]).toBe(`${'/next'.repeat(126)} type`);
  });

  test('work that has no end stops at the limit, or on abort', async () => {
    const schema = {
      propertyNames: { $ref: '#/$defs/0' },
      $defs: chain(60, (next) => ({ allOf: [next, next] })).$defs,
    };
    failed(await run({ schema, limits: { validationTimeout: 50 } }, '{"a":1}'), 'timeout');
    const abortSignal = AbortSignal.timeout(30);
    failed(await createOutputValidator({ schema }).execute({ content: '{"a":1}' }, { abortSignal }), 'aborted');
  });

  test('a pattern that backtracks gets a verdict or a refusal', async () => {
    const text = `${'a'.repeat(60)}!`;
    expect(brief(await check({ pattern: '^(a+)+$' }, text))).toEqual(['/ pattern']);
    failed(await run({ schema: { pattern: '^(a|aa)+\\1$' } }, JSON.stringify(text)), 'too-large');
  });

  test('errors are bounded, and the result says that there are more', async () => {
    const data = await check({ items: { type: 'string' } }, Array(200_000).fill(0));
    expect(data.errors).toHaveLength(100);
    expect(data.message).toContain('Only the first');
  });
});

test.each(SDKS)('ai $version: a turn with no check gets a corrective prompt', async ({ ai, scripted }) => {
  const tools = { output_validator: createOutputValidator({ schema: { type: 'array' } }) };
  const turn = (turns) =>
    ai.generateText({ model: scripted(turns).model, tools, prompt: 'Go.', stopWhen: ai.stepCountIs(3) });
  const checked = await turn([[['output_validator', { content: '[]' }]]]);
  expect(checkOutputValidatorUsage(checked)).toEqual({ toolName: 'output_validator', wasCalled: true });
  expect(checkOutputValidatorUsage(checked, { toolName: 'lint' }).correctivePrompt).toContain('lint(');
  expect(checkOutputValidatorUsage(await turn([])).wasCalled).toBe(false);
});

test("a library's schema is converted or refused, and never taken for one that allows anything", async () => {
  for (const schema of [z.object({ a: z.string() }), jsonSchema({ required: ['a'] })]) {
    const verdicts = ['{}', '{"a":""}'].map((content) => createOutputValidator({ schema }).execute({ content }));
    expect((await Promise.all(verdicts)).map(({ data }) => data.valid)).toEqual([false, true]);
  }
  expect(() => createOutputValidator({ schema: z3.object({}) })).toThrow('must be JSON Schema');
});

test('an Ajv option or a schema whose verdicts would be wrong throws', () => {
  for (const ajvOptions of [{ formats: { even: /^(..)*$/ } }, { coerceTypes: 'array' }, { unicodeRegExp: false }])
    expect(() => createOutputValidator({ schema: true, ajvOptions })).toThrow(Object.keys(ajvOptions)[0]);
  expect(() => createOutputValidator({ schema: true, ajvOptions: { allErrors: 1 } })).toThrow('ajvOptions');
  expect(() => createOutputValidator({ schema: { $async: true } })).toThrow('$async');
  expect(createOutputValidator({ schema: { properties: { $async: true } } }).description).toContain('$async');
});
