import { describe, expect, test } from 'bun:test';
import { createServer } from 'node:net';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { eventually, listen } from './support/commands.ts';
import { browser, sending, site } from './support/web.ts';

const get = (url, more = {}) => ({ method: 'GET', url, ...more });

test.each(['GET', 'POST', 'PUT', 'PATCH', 'DELETE', 'HEAD'])(
  '%s goes out with its headers and body',
  async (method) => {
    const { url, requests } = await site((response) =>
      response.writeHead(201, { 'set-cookie': ['a=1', 'b=2'], 'content-type': 'text/html' }).end('<b>é</b>'),
    );
    const { ok, workspace } = browser({ httpRequest: { defaultHeaders: { 'X-Team': 'red', Accept: 'default' } } });
    const isSafe = method === 'GET' || method === 'HEAD';
    const body = isSafe ? '' : '{"name":"é"}';
    const headers = { accept: 'own', 'X-Count': 3, 'Content-Length': '1' };
    const { data, text } = await ok('http_request', { method, url: `${url}/a b?q=é`, headers, body });
    const sent = { accept: 'own', 'x-team': 'red', 'x-count': '3' };
    expect(requests).toMatchObject([{ method, url: '/a%20b?q=%C3%A9', body, headers: sent }]);
    expect(data).toMatchObject({ status: 201, statusText: 'Created', headers: { 'set-cookie': 'a=1, b=2' } });
    expect(data.body).toBe(method === 'HEAD' ? '' : '<b>é</b>');
    expect(text).toMatch(/^201 Created from .*\n\[All that follows is third-party/);
    expect(workspace.definitions(['http_request'])[0].readOnly({ method, url })).toBe(isSafe);
  },
);

test('a header that would split the request or change its host is refused, and nothing is sent', async () => {
  const { url, requests } = await site(sending(''));
  const { fails } = browser();
  for (const headers of [{ a: 'b\r\nc: d' }, { a: 'b\n' }, { 'a\r\nb': 'c' }, { a: '\0' }, { Host: 'localhost' }]) {
    await fails('invalid-input', 'http_request', get(url, { headers }));
  }
  expect(requests).toEqual([]);
});

test('a binary body is described, and a long one is cut in the text alone', async () => {
  const { ok } = browser();
  const archive = await site(sending(gzipSync('x'), 'text/plain'));
  expect((await ok('http_request', get(archive.url))).data).toMatchObject({
    binary: true,
    body: '[Binary data: application/gzip, 21 bytes]',
  });
  const { text, data } = await ok('http_request', get((await site(sending('😀'.repeat(50_000)))).url));
  expect(data.body).toBe('😀'.repeat(50_000));
  expect(text).toMatch(/The body of 200.0 KB is cut off.*😀$/su);
});

test('calls share a connection', async () => {
  const { url, requests } = await site(sending('again'));
  const { ok } = browser();
  for (let call = 0; call < 10; call++) await ok('http_request', get(url));
  expect(new Set(requests.map(({ from }) => from)).size).toBeLessThan(5);
});

describe('a body', () => {
  const encoded = (encoding, body) =>
    site((response) => response.writeHead(200, { 'content-encoding': encoding }).end(body));

  test.each([
    ['gzip', gzipSync],
    ['br', brotliCompressSync],
    ['deflate', deflateSync],
  ])('in %s is decoded', async (encoding, compress) => {
    const { url, requests } = await encoded(encoding, compress('plain words'));
    expect((await browser().ok('http_request', get(url))).data.body).toBe('plain words');
    expect(requests[0].headers['accept-encoding']).toContain(encoding);
  });

  test('is held to the size limit after decoding', async () => {
    const { url } = await encoded('gzip', gzipSync(Buffer.alloc(100_000_000), { level: 1 }));
    expect(await browser().fails('too-large', 'web_fetch', { url })).toContain('20.0 MB');
  });

  test('that drips for ever meets the deadline or the abort, and its connection ends', async () => {
    let open = 0;
    const server = createServer((socket) => {
      open++;
      socket.once('data', () => {
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        const timer = setInterval(() => socket.write('.'), 10);
        socket.on('close', () => clearInterval(timer));
      });
      socket.on('error', () => {}).on('close', () => open--);
    });
    const url = `http://127.0.0.1:${await listen(server)}`;
    const { fails } = browser({ webFetch: { timeout: 100 } });
    await fails('timeout', 'web_fetch', { url });
    expect(await fails('timeout', 'http_request', { method: 'POST', url, timeout: 100 })).toContain('may have acted');
    await fails('aborted', 'http_request', get(url), { abortSignal: AbortSignal.timeout(100) });
    await eventually(() => open === 0);
  });
});

test.each([
  ['nothing', ''],
  ['no HTTP', 'SSH-2.0\r\n'],
  ['a short body', 'HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nshort'],
  ['a broken chunk', 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n'],
  ['broken gzip', 'HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nplain text'],
  ['endless headers', `HTTP/1.1 200 OK\r\n${'a: b\r\n'.repeat(100_000)}`],
])('a server that sends %s gives an error, never a part', async (_, answer) => {
  const server = createServer((socket) => socket.on('error', () => {}).once('data', () => socket.end(answer)));
  await browser().fails('io', 'http_request', get(`http://127.0.0.1:${await listen(server)}`));
});

describe('redirects', () => {
  const redirecting = (status, location) =>
    site((response, { url }) => (url === '/end' ? response : response.writeHead(status, { location })).end());

  test.each([
    [301, 'GET', ''],
    [302, 'GET', ''],
    [303, 'GET', ''],
    [307, 'POST', 'form'],
    [308, 'POST', 'form'],
  ])('%d turns a POST into %s', async (status, method, body) => {
    const { url, requests } = await redirecting(status, '../end');
    const input = { method: 'POST', url: `${url}/a/b`, body: 'form', headers: { authorization: 'secret' } };
    expect((await browser().ok('http_request', input)).data.url).toBe(`${url}/end`);
    expect(requests[1]).toMatchObject({ method, body, headers: { authorization: 'secret' } });
  });

  test('credentials stay with their origin, and out of the result', async () => {
    const other = await site(sending(''));
    const first = await redirecting(302, other.url);
    const headers = { cookie: 'secret', 'x-api-key': 'secret', accept: 'text/csv' };
    const { ok } = browser({
      httpRequest: { defaultHeaders: { 'x-token': 'secret' }, defaultHeaderHosts: ['127.0.0.1'] },
    });
    const result = await ok('http_request', get(first.url.replace('//', '//me:secret@'), { headers }));
    expect(first.requests[0].headers.authorization).toBe(`Basic ${btoa('me:secret')}`);
    expect(Object.keys(other.requests[0].headers).sort()).toEqual(['accept', 'accept-encoding', 'host', 'user-agent']);
    expect(JSON.stringify(result)).not.toContain('secret');
  });

  test('a loop ends, and so does a hop to another scheme', async () => {
    const { url, requests } = await redirecting(302, '/again');
    expect(await browser().fails('io', 'web_fetch', { url })).toContain('After 10 redirects');
    expect(requests).toHaveLength(11);
    const local = await redirecting(302, 'data:,text');
    expect(await browser().fails('invalid-input', 'web_fetch', { url: local.url })).toContain('redirects');
  });
});

test('a timeout that is too long is lowered, and one that may have meant seconds is explained', async () => {
  const { ok, fails } = browser({ limits: { maxWebTimeout: 60_000 } });
  const { url } = await site((response, request) => request.url === '/' && response.end());
  expect((await ok('http_request', get(url, { timeout: 60_001 }))).text).toContain(
    'lowered to the maximum of 60000 ms',
  );
  expect(await fails('timeout', 'http_request', get(`${url}/slow`, { timeout: 30 }))).toContain('give 30000');
});
