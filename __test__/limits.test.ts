import { expect, test } from 'bun:test';
import { readdirSync, readFileSync, truncateSync } from 'node:fs';
import { crc32, gzipSync } from 'node:zlib';
import { scripted } from './support/language.ts';
import { pdf, prose } from './support/pdf.ts';
import { picture } from './support/pictures.ts';
import { folder, project, repository } from './support/project.ts';
import { browser, sending, site } from './support/web.ts';

const GB = 1e9;
/** Far below what taking the input would need. */
const MEMORY_CAP = 1.2 * GB;

/** By limit: the call, as source text, and the code that it must get. */
const REFUSED = {
  maxInputBytes: [`'write', { file_path: 'new', content: 'x'.repeat(100_000_001) }`],
  maxEditBytes: [`'edit', { file_path: 'huge.txt', old_string: 'a', new_string: 'b' }`],
  maxChangeBytes: [`'apply_patch', patch(100, (n) => '*** Delete File: parts/' + n)`],
  maxEdits: [`'multi_edit', { file_path: 'many', edits: Array(1001).fill({ old_string: 'a', new_string: 'b' }) }`],
  maxReplacements: [`'edit', { file_path: 'many', old_string: 'a', new_string: 'b'.repeat(9000), replace_all: true }`],
  maxPatchFiles: [`'apply_patch', patch(1001, (n) => '*** Add File: new/' + n)`],
  maxImageBytes: [`'read', { file_path: 'huge.png' }`],
  maxImagePixels: [`'read', { file_path: 'vast.png' }`],
  maxPdfBytes: [`'read', { file_path: 'huge.pdf' }`],
  maxAttachmentBytes: [`'read', { file_path: 'huge.bin' }`],
  maxMemoryBytes: [`'memory', { action: 'read', key: 'huge' }`],
  maxTasksBytes: [`'task_create', { subject: 'a', description: '' }`],
  maxValidatedBytes: [`'output_validator', { content: '[' + '1,'.repeat(5_000_000) + '1]' }`],
  maxDownloadBytes: [`'web_fetch', { url }`],
};

test('input past a limit is refused, within a memory cap', async () => {
  const png = await picture(8, 8).png().toBuffer();
  const vast = Buffer.from(png);
  for (const at of [16, 20]) vast.writeUInt32BE(60_000, at);
  vast.writeUInt32BE(crc32(vast.subarray(12, 29)), 29);
  const text = 'a line\n'.repeat(20_000);
  const huge = {
    'huge.txt': text,
    'huge.png': png,
    'huge.pdf': '%PDF-1.7\n',
    'huge.bin': '\0\x01',
    '.haft/memory/huge.md': text,
    '.haft/tasks.json': '[',
  };
  const parts = Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`parts/${n}`, '']));
  const cwd = folder({ ...huge, ...parts, 'vast.png': vast, many: 'a\n'.repeat(1_000_001) });
  for (const name of Object.keys(huge)) truncateSync(`${cwd}/${name}`, 8 * GB);
  for (const name of Object.keys(parts)) truncateSync(`${cwd}/${name}`, 30e6);
  const bomb = Buffer.concat(Array(100).fill(gzipSync(Buffer.alloc(30e6, 'a'))));
  const { url } = await site((response) => sending(bomb, 'text/plain')(response.setHeader('content-encoding', 'gzip')));

  const calls = Object.entries(REFUSED).map(([limit, [call]]) => `${limit}: (await workspace.call(${call})).code`);
  const source = `import { createWorkspace } from '${repository}/dist/index.mjs';
    const url = '${url}';
    const patch = (length, line) => ({ patch: ['*** Begin Patch', ...Array.from({ length }, (_, n) => line(n)), '*** End Patch'].join('\\n') });
    const workspace = createWorkspace({
      readBeforeWrite: false, network: { allowedUrls: [url + '/**'] }, read: { binary: 'attach' }, outputValidator: { schema: {} },
    });
    console.log(JSON.stringify({ ${calls.join(',\n')} }));`;
  const command = ['prlimit', `--data=${MEMORY_CAP}`, 'node', '--input-type=module', '--eval', source];
  const child = Bun.spawn(command, { cwd, env: { PATH: process.env.PATH }, stderr: 'inherit' });
  const expected = Object.entries(REFUSED).map(([limit, [, code = 'too-large']]) => [limit, code]);
  expect(await new Response(child.stdout).json()).toEqual(Object.fromEntries(expected));
  expect([readdirSync(`${cwd}/parts`).length, readdirSync(cwd).includes('new')]).toEqual([100, false]);
});

test('limits on what is shown cut the result, and say how to go on', async () => {
  const plot = {
    output_type: 'display_data',
    data: { 'image/png': (await picture(8, 8).png().toBuffer()).toString('base64') },
  };
  const notebook = { nbformat: 4, cells: Array(3).fill({ cell_type: 'code', source: ['plot()'], outputs: [plot] }) };
  const files = {
    'n.ipynb': JSON.stringify(notebook),
    'a.txt': `${'x'.repeat(99)}needle${'y'.repeat(99)}\n`.repeat(3),
    'b.txt': '',
    wide: 'z'.repeat(300_000),
  };
  const limits = {
    ...{ imagesPerResult: 2, globResults: 1, grepResults: 2, matchLineChars: 20, maxSearchBufferBytes: 100_000 },
    ...{ maxOutputBytes: 1000, maxOutputLines: 10, validationErrors: 2 },
  };
  const { ok } = project(files, { limits, outputValidator: { schema: { items: { type: 'string' } } } });
  expect(await ok('read', { file_path: 'n.ipynb' })).toMatchObject({ media: { length: 2 }, data: { next: {} } });
  expect((await ok('glob', { pattern: '*.txt' })).data).toMatchObject({ files: { length: 1 }, truncated: true });
  const found = await ok('grep', { pattern: 'needle', output_mode: 'content' });
  expect(found.data.matches.map(({ text }) => text)).toEqual(Array(2).fill('…xxxxxxxneedleyyyyyyy…'));
  expect(found.text).toContain('Continue with `offset` 2');
  expect((await ok('grep', { pattern: 'z' })).text).toMatch(/Could not read.*wide/);
  expect((await ok('bash', { command: 'seq 50' })).text).toMatch(/^1\n(.*\n){1,10}\[All of the output is in/);
  expect(Buffer.byteLength((await ok('bash', { command: 'cat wide' })).text)).toBeLessThanOrEqual(1000);
  expect((await ok('output_validator', { content: '[1,2,3,4]' })).data.errors).toHaveLength(2);
});

test('the limits of the web and of PDFs hold', async () => {
  const { url, requests } = await site((response, { url }) => {
    if (url === '/long') response.end('A line.\n'.repeat(10_000));
    if (url === '/loop') response.writeHead(302, { location: '/loop' }).end();
  });
  const { ok, fails, put, workspace } = browser({ limits: (limits) => limits });
  await fails('timeout', 'web_fetch', { url }, { context: { webTimeout: 20 } });
  await fails('timeout', 'http_request', { method: 'GET', url, timeout: 1e9 }, { context: { maxWebTimeout: 20 } });
  const seen = (path) => requests.filter(({ url }) => url === path).length;
  expect((await workspace.call('web_fetch', { url: `${url}/loop` }, { context: { maxRedirects: 2 } })).text).toContain(
    'redirect',
  );
  const small = { context: { webCacheBytes: 1000 } };
  await ok('web_fetch', (await ok('web_fetch', { url: `${url}/long` }, small)).data.next, small);
  expect([seen('/loop'), seen('/long')]).toEqual([3, 2]);
  put({ 'a.pdf': await pdf(200, prose) });
  await fails('timeout', 'read', { file_path: 'a.pdf' }, { context: { pdfTimeout: 1 } });
});

test('the limits of language servers hold', async () => {
  const longAnswers = scripted("hover(() => 'x'.repeat(5000));", {}, { limits: { maxLspMessageBytes: 2000 } });
  await longAnswers.fails('unavailable', 'lsp', longAnswers.question);
  const script = `let told = 0; hover(() => told); on['workspace/didChangeWatchedFiles'] = ({ changes }) => (told += changes.length);
    on.initialized = () => request('client/registerCapability', { registrations: [{ id: '1', method: 'workspace/didChangeWatchedFiles', registerOptions: { watchers: [{ globPattern: '**' }] } }] });`;
  const files = (text) => Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`d${n}/f.x`, text]));
  const told = [];
  for (const lspFollowedFiles of [1000, 10]) {
    const { hover, put } = scripted(script, files('a'), { limits: { lspFollowedFiles } });
    await hover();
    put(files('changed'));
    told.push(Number(await hover()));
  }
  expect([told[0], told[1] <= 10]).toEqual([30, true]);
});

test('every limit in the manual is tried by some test', () => {
  const limits = [...readFileSync(`${repository}/docs/reference/limits.md`, 'utf8').matchAll(/^\| `(\w+)`/gm)].map(
    ([, name]) => name,
  );
  const sources = readdirSync(import.meta.dir).filter((name) => name.endsWith('.test.ts'));
  const tests = sources.map((name) => readFileSync(`${import.meta.dir}/${name}`, 'utf8')).join();
  expect(limits.length).toBeGreaterThan(50);
  expect(limits.filter((limit) => !new RegExp(`\\b${limit}\\b`).test(tests))).toEqual([]);
});
