// Input past each default limit, in a process whose memory is capped far below what taking that input would need.

import { expect, test } from 'bun:test';
import { readdirSync, readFileSync, truncateSync } from 'node:fs';
import { crc32, gzipSync } from 'node:zlib';
import { picture } from './support/pictures.ts';
import { folder, repository } from './support/project.ts';
import { sending, site } from './support/web.ts';

const GB = 1e9;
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
  maxCommandTimeout: [`'bash', { command: 'true', timeout: 600_001 }`, 'invalid-input'],
  maxWebTimeout: [`'http_request', { method: 'GET', url, timeout: 600_001 }`, 'invalid-input'],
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

test('every limit in the manual is tried by some test', () => {
  const limits = [...readFileSync(`${repository}/docs/limits.md`, 'utf8').matchAll(/^\| `(\w+)`/gm)].map(
    ([, name]) => name,
  );
  const sources = readdirSync(import.meta.dir).filter((name) => name.endsWith('.test.ts'));
  const tests = sources.map((name) => readFileSync(`${import.meta.dir}/${name}`, 'utf8')).join();
  expect(limits.length).toBeGreaterThan(50);
  expect(limits.filter((limit) => !new RegExp(`\\b${limit}\\b`).test(tests))).toEqual([]);
});
