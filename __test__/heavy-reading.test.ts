// Files and pages that are costly to parse. The host is a child process, under a cap on its memory.

import { describe, expect, test } from 'bun:test';
import { deflateSync, gzipSync } from 'node:zlib';
import { eventually, processes } from './support/commands.ts';
import { handmadePdf, inflatingTo, label, scatteredLabels, stream, strokes } from './support/handmade-pdf.mjs';
import { pdf } from './support/pdf.ts';
import { picture } from './support/pictures.ts';
import { nodeArguments, startBun } from './support/program.ts';
import { folder, project } from './support/project.ts';
import { browser, sending, site } from './support/web.ts';

const MB = 1e6;

/**
 * Runs `body` with a `workspace` on `files`, on one core, which gives the smallest budget. Gives what it returns, and
 * the peak memory of the host and of its largest child.
 */
async function runInHost(files, body) {
  const source = `import { readFileSync } from 'node:fs';
    const workspace = haft.createWorkspace({ network: { allowPrivateNetwork: true } });
    const outcome = async (...call) => (await workspace.call(...call)).code ?? 'ok';
    const many = (length, ...call) => Array.from({ length }, () => outcome(...call));
    const result = await (async () => { ${body} })();
    const [, peak] = readFileSync('/proc/self/status', 'latin1').match(/VmHWM:\\s+(\\d+)/);
    console.log(JSON.stringify({ result, hostBytes: peak * 1024 }));`;
  const core = (await Bun.file('/proc/self/status').text()).match(/Cpus_allowed_list:\s+(\d+)/)[1];
  const command = ['taskset', '-c', core, 'prlimit', '--data=2500000000', 'node', ...nodeArguments(source)];
  const host = Bun.spawn(command, { cwd: folder(files), env: { PATH: process.env.PATH }, stderr: 'inherit' });
  const report = await new Response(host.stdout).json();
  await host.exited;
  return report;
}

const parsersOf = (host) =>
  processes().filter(({ parent, commandLine }) => parent === host && commandLine.includes('haft-document-parser'));

describe('a PDF', () => {
  const bomb = inflatingTo(1000);
  const form = '/Type /XObject /Subtype /Form /BBox [0 0 612 792]';

  test('with a stream that inflates to a gigabyte is too large, and the host stays small', async () => {
    const files = {
      content: handmadePdf([stream(bomb)]),
      form: handmadePdf(['/X Do'], { extra: stream(bomb, form) }),
      characterMap: handmadePdf([label('Title')], { extra: stream(bomb), font: '/ToUnicode 4 0 R' }),
    };
    const { url } = await site(sending(files.characterMap, 'application/pdf'));
    const { result, hostBytes } = await runInHost(
      files,
      `const reads = ${JSON.stringify(Object.keys(files))}.map((file_path) => outcome('read', { file_path }));
      return Promise.all([...reads, outcome('web_fetch', { url: '${url}' })]);`,
    );
    expect(result).toEqual(Array(4).fill('too-large'));
    expect(hostBytes).toBeLessThan(120 * MB);
  });

  test('gives the text beside a large drawing, also inside a form', async () => {
    const drawn = strokes(340_000) + label('Title');
    const { ok } = project({
      page: handmadePdf([drawn]),
      areas: handmadePdf(['0.5 g 1 1 2 2 re f\n'.repeat(340_000) + label('Title')]),
      form: handmadePdf(['/X Do'], { extra: stream(deflateSync(drawn), form) }),
      restricted: await pdf(1, (page) => page.text('Title').addContent(strokes(340_000)), { ownerPassword: 'secret' }),
    });
    for (const file_path of ['page', 'areas', 'form', 'restricted'])
      expect((await ok('read', { file_path })).text).toBe('[Page 1 of 1]\nTitle');
  });

  test('names a page that is too large, and gives the others', async () => {
    const bytes = handmadePdf([label('One'), stream(inflatingTo(70)), `${label('Three')}${'/X Do\n'.repeat(10_001)}`], {
      extra: stream(deflateSync(strokes(1)), form),
    });
    const expected =
      '[Page 1 of 3]\nOne\n\n[Page 2 of 3: too large to read]\n\n' +
      '[Page 3 of 3: a part is too large to read, so text may be missing]\nThree';
    const { ok, put } = browser();
    put({ f: bytes });
    expect((await ok('read', { file_path: 'f' })).text).toBe(expected);
    expect((await ok('web_fetch', { url: (await site(sending(bytes))).url })).data.content).toBe(expected);
  });

  const slow = { f: handmadePdf([scatteredLabels(30_000)]) };

  test('is parsed no further after an abort, a timeout or close()', async () => {
    const { workspace, fails } = project(slow);
    for (const way of ['abort', 'close']) {
      const controller = new AbortController();
      const read = fails('aborted', 'read', { file_path: 'f' }, { abortSignal: controller.signal });
      await eventually(() => parsersOf(process.pid).length === 1);
      if (way === 'abort') controller.abort();
      else await workspace.close();
      await read;
      expect(parsersOf(process.pid)).toEqual([]);
    }
    await project(slow, { limits: { pdfTimeout: 100 } }).fails('timeout', 'read', { file_path: 'f' });
    expect(parsersOf(process.pid)).toEqual([]);
  });

  test('is parsed no further once the host is killed', async () => {
    const source = `await haft.createWorkspace().call('read', { file_path: 'f' });`;
    const host = startBun(source, { cwd: folder(slow) });
    await eventually(() => parsersOf(host.pid).length === 1);
    const [{ pid }] = parsersOf(host.pid);
    host.kill('SIGKILL');
    await eventually(() => processes().every((other) => other.pid !== pid));
  });
});

describe('many large reads at once share one budget, and an abort ends those that wait', () => {
  /** Aborts once `finished` of the calls have ended. */
  const concurrentCallsSource = (count, finished, tool, input) => `
    const controller = new AbortController();
    (await import('node:events')).setMaxListeners(0, controller.signal);
    let left = ${finished};
    const calls = many(${count}, '${tool}', ${JSON.stringify(input)}, { abortSignal: controller.signal });
    for (const call of calls) call.then(() => --left === 0 && controller.abort());
    return [...new Set(await Promise.all(calls))].sort();`;

  test('images', async () => {
    const f = await picture(6000, 4000).png({ compressionLevel: 1 }).toBuffer();
    const { result, hostBytes } = await runInHost({ f }, concurrentCallsSource(30, 2, 'read', { file_path: 'f' }));
    expect(result).toEqual(['aborted', 'ok']);
    expect(hostBytes).toBeLessThan(450 * MB);
  });

  test('texts', async () => {
    const f = `${'x'.repeat(69)}\n`.repeat(400_000);
    const { result, hostBytes } = await runInHost({ f }, concurrentCallsSource(100, 40, 'read', { file_path: 'f' }));
    expect(result).toEqual(['aborted', 'ok']);
    expect(hostBytes).toBeLessThan(450 * MB);
  });

  test('downloads', async () => {
    const body = gzipSync(Buffer.alloc(19 * MB, 'A line.\n'));
    const { url } = await site((response) => response.setHeader('content-encoding', 'gzip').end(body));
    const { result, hostBytes } = await runInHost({}, concurrentCallsSource(60, 10, 'web_fetch', { url }));
    expect(result).toEqual(['aborted', 'ok']);
    expect(hostBytes).toBeLessThan(600 * MB);
  });
});

test('downloads that stall keep no large read waiting', async () => {
  const { result } = await runInHost(
    { f: 'A line.\n'.repeat(3_900_000) },
    `const body = Buffer.alloc(19e6, 'A line.\\n');
    let sent = 0;
    const server = (await import('node:http')).createServer((_, response) => response.write(body, () => server.emit('sent', ++sent)));
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    const controller = new AbortController();
    (await import('node:events')).setMaxListeners(0, controller.signal);
    const url = 'http://127.0.0.1:' + server.address().port;
    const downloads = many(13, 'web_fetch', { url }, { abortSignal: controller.signal });
    while (sent < 4) await new Promise((resolve) => server.once('sent', resolve));
    const read = await outcome('read', { file_path: 'f', limit: 1 });
    controller.abort();
    server.close().closeAllConnections();
    return [read, ...new Set(await Promise.all(downloads))];`,
  );
  expect(result).toEqual(['ok', 'aborted']);
});

test('a TIFF whose JPEG is far larger than its header says is refused', async () => {
  const f = await picture(64, 64).removeAlpha().tiff({ compression: 'jpeg' }).toBuffer();
  const frame = f.indexOf(Buffer.from([0xff, 0xc0, 0, 17, 8]));
  for (const at of [5, 7]) f.writeUInt16BE(16_000, frame + at);
  // The header then says RGB, which the decoder takes, in place of YCbCr.
  f[f.indexOf(Buffer.from([6, 1, 3, 0, 1, 0, 0, 0])) + 8] = 2;
  const { result, hostBytes } = await runInHost({ f }, `return outcome('read', { file_path: 'f' });`);
  expect(result).toBe('too-large');
  expect(hostBytes).toBeLessThan(120 * MB);
});

test('a page of millions of tags, or a notebook of millions of values, is refused', async () => {
  const { url } = await site(sending('<p>a'.repeat(4_900_000), 'text/html'));
  const notebook = `{"cells":[{"cell_type":"code","source":"","outputs":[{"data":[${'0,'.repeat(15e6)}0]}]}]}`;
  const { result, hostBytes } = await runInHost(
    { 'a.ipynb': notebook },
    `return [await outcome('web_fetch', { url: '${url}' }), await outcome('read', { file_path: 'a.ipynb' })];`,
  );
  expect(result).toEqual(['too-large', 'too-large']);
  expect(hostBytes).toBeLessThan(450 * MB);
});
