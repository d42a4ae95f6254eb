// Every tool, given seeded random and malformed input. HAFT_SEEDS sets how much.

import { expect, test } from 'bun:test';
import { ALL_TOOLS } from './support/catalogue.ts';
import { patchOf } from './support/editing.ts';
import { pdf, prose } from './support/pdf.ts';
import { picture } from './support/pictures.ts';
import { link, project, tree } from './support/project.ts';
import { seeded } from './support/random.ts';
import { responding } from './support/sub-agents.ts';
import { site, withoutProxies } from './support/web.ts';

const CAP = 2000;
const nested = (depth) => JSON.parse(`${'['.repeat(depth)}${']'.repeat(depth)}`);
const circular = {};
circular.self = circular;

const ODD_TEXT = [
  '',
  ' ',
  '\n',
  '\0',
  '\r\n',
  '\ud83d',
  '😀',
  'é'.repeat(3000),
  'a'.repeat(20_000),
  '../outside',
  '.',
  '**',
  '[',
  '(',
  '\\',
  '{a,',
  '-1',
  '1-',
  '`read`',
  '%s',
  '$&',
];
const ODD_VALUES = [
  null,
  undefined,
  true,
  0,
  -1,
  0.5,
  2 ** 31,
  2 ** 53,
  -(2 ** 63),
  1e308,
  Number.NaN,
  [],
  [null],
  [[]],
  {},
  { a: 1 },
  'null',
  '[]',
  '"10"',
  10n,
  nested(200),
  circular,
  () => {},
];

const FILES = {
  'project/a.ts': 'const one = 1;\r\nconst two = 2;\r\n'.repeat(200),
  'project/dir/é.txt': Buffer.from('\uFEFFone\n', 'utf16le'),
  'project/long': 'one '.repeat(50_000),
  'project/empty': '',
  'project/binary': Buffer.from([0, 159, 146, 150, 0]),
  'project/n.ipynb': '{"cells":[{"cell_type":"code","source":["one"],"outputs":[{}]}],"nbformat":4}',
  'project/p.png': await picture(8, 8).png().toBuffer(),
  'project/d.pdf': await pdf(2, prose),
  'project/loop': link('loop'),
  'project/out': link('../outside'),
  outside: 'untouched',
};
const PATHS = [...Object.keys(FILES).map((name) => name.replace('project/', '')), 'dir', 'new/file'];

/** Text with which a call gets past its first checks. */
const plausibleValues = (url) => ({
  path: PATHS,
  file_path: PATHS,
  other_file_path: PATHS,
  pattern: ['one', '\\w+', '*', '^', '(?s).*', '*.ts'],
  old_string: ['one', 'one', 'one = 1'],
  edits: [[{ old_string: 'one', new_string: '1', replace_all: true }]],
  patch: ['*** Update File: a.ts\n@@\n-const one = 1;\n+x', '*** Add File: b\n+x', '*** Delete File: dir'].map(
    (body) => patchOf(body).patch,
  ),
  command: ['true', 'seq 5000', 'cat binary', 'exit 3', 'cat long'],
  id: ['job-1'],
  url: PATHS.map((path) => `${url}/${encodeURIComponent(path)}`),
  content: ['{}', '{"n":"x"}', 'one'],
  taskId: ['t1'],
  pages: ['1', '2-9'],
});

test.each(ALL_TOOLS)('%s gives a valid, bounded result for any input', async (name) => {
  withoutProxies();
  const { url } = await site((response, request) => {
    const body = FILES[`project/${decodeURIComponent(request.url.slice(1))}`];
    response.end(typeof body === 'string' || Buffer.isBuffer(body) ? body : '<p>one');
  });
  const files = { ...FILES, 'project/.haft/tasks.json': '[{"id":"t1","subject":"s","status":"pending"}]' };
  const { workspace, root } = project(files, (root) => ({
    cwd: `${root}/project`,
    readBeforeWrite: false,
    network: { allowedDomains: ['127.0.0.1'], allowedUrls: [`${url}/**`] },
    limits: { maxTextBytes: CAP, maxCommandTimeout: 2 ** 31 },
    webSearch: { onSearch: (query) => query },
    askUser: { onQuestion: (question) => question },
    sleep: { maxDuration: 1 },
    agent: { model: responding((task) => task) },
    toolSearch: { tools: { one: { description: 'é'.repeat(3000) } } },
    outputValidator: { schema: { type: 'object', properties: { n: { type: 'number' } } } },
  }));
  if (name === 'job') await workspace.call('bash', { command: 'seq 5000', run_in_background: true });
  const [tool] = workspace.definitions([name]);
  const known = plausibleValues(url);
  const outcomes = new Set();

  for (let seed = 0; seed < Number(process.env.HAFT_SEEDS ?? (name === 'bash' ? 60 : 120)); seed++) {
    const { pick, chance, times } = seeded(seed);
    const make = ({ type, enum: choices, items, properties, required = [] }, field) => {
      if (chance(6)) return pick(ODD_VALUES);
      if (choices) return pick(choices);
      if (items && known[field] && chance(30)) return pick(known[field]);
      if (items) return times(3, () => make(items, field));
      if (type === 'string') return chance(75) ? pick(known[field] ?? ['one', 'two words']) : pick(ODD_TEXT);
      if (type === 'boolean') return chance(50);
      if (type !== 'object') return pick([0, 1, 2, 50, 1000, -3, 2 ** 32, '7']);
      if (properties === undefined) return { [pick(['one', ...ODD_TEXT])]: pick(ODD_TEXT) };
      const fields = Object.entries(properties).filter(([key]) => chance(required.includes(key) ? 97 : 40));
      return Object.fromEntries(fields.map(([key, schema]) => [key, make(schema, key)]));
    };
    const input = make(tool.inputSchema);
    const where = `seed ${seed}: ${Bun.inspect(input).slice(0, 400)}`;
    expect([typeof tool.readOnly(input), tool.activity(input).isWellFormed()], where).toEqual(['boolean', true]);

    const result = await tool.execute(input, { abortSignal: AbortSignal.timeout(5000) });
    const { status, code, text } = result;
    expect(JSON.parse(JSON.stringify(result)), where).toEqual(result);
    expect([text.isWellFormed(), text !== '', Buffer.byteLength(text) <= CAP], where).toEqual([true, true, true]);
    if (status === 'ok') expect(result, where).toHaveProperty('data');
    else expect(text, where).toMatch(new RegExp(`^Error \\[${name}:(?!internal|aborted)${code}\\]: .+\\. .+`, 's'));
    outcomes.add(code ?? status);
  }
  expect([...outcomes]).toEqual(expect.arrayContaining([name === 'lsp' ? 'unavailable' : 'ok', 'invalid-input']));
  const outside = Object.entries(tree(root)).filter(([path]) => !path.startsWith('project/'));
  expect(outside).toEqual([['outside', '644 untouched']]);
});
