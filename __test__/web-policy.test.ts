// Every address here is a loopback server of the test's own. The rules for others are tested as functions, in Rust.

import { describe, expect, onTestFinished, test } from 'bun:test';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createWebFetch } from '../dist/index.mjs';
import { listen, setHostEnv, shell } from './support/commands.ts';
import { output, startNode } from './support/program.ts';
import { failed, folder, project, succeeded } from './support/project.ts';
import { browser, sending, site, withoutProxies } from './support/web.ts';

test('the network is off unless it is asked for, or the tool is made by itself', async () => {
  const { url, requests } = await site(sending('page'));
  const { fails, workspace } = browser({ network: false });
  expect(await fails('denied', 'web_fetch', { url })).toContain('The network is off');
  expect(workspace.tools()).not.toHaveProperty('web_fetch');
  expect(browser().workspace.tools()).toHaveProperty('web_fetch');
  expect(failed(await createWebFetch().execute({ url }), 'denied')).toContain('private address');
  expect(failed(await createWebFetch({ network: false }).execute({ url }), 'denied')).toContain('is off');
  expect(requests).toEqual([]);
  succeeded(await createWebFetch({ network: { allowedUrls: [url] } }).execute({ url }));
});

test('loopback is denied in every spelling, by name, and under a wildcard', async () => {
  const { port, requests } = await site(sending('page'));
  const hosts = ['127.0.0.1', '127.1', '2130706433', '0x7f.0.0.1', '0177.0.0.1', '[::ffff:127.0.0.1]', 'LocalHost'];
  for (const network of [true, { allowedUrls: ['**'] }, { allowedDomains: ['localhost', '127.0.0.1'] }]) {
    const { fails } = browser({ network });
    for (const host of hosts) {
      const url = `http://${host}:${port}/`;
      expect(await fails('denied', 'web_fetch', { url })).toContain('private address');
      await fails('denied', 'http_request', { method: 'POST', url });
    }
  }
  expect(requests).toEqual([]);
});

test("a connection that one workspace may keep does not serve another's rules", async () => {
  const url = `http://localhost:${(await site(sending('page'))).port}`;
  await browser().ok('web_fetch', { url });
  await browser({ network: true }).fails('denied', 'web_fetch', { url });
});

test('an entry of allowedUrls opens its own URLs and no others, at each redirect too', async () => {
  const closed = await site(sending('secret'));
  const open = await site((response, { url }) => {
    const location = new URLSearchParams(url.split('?')[1]).get('to');
    (location ? response.writeHead(302, { location }) : response).end('page');
  });
  const docs = `http://localhost:${open.port}/docs`;
  for (const others of [[], ['**']]) {
    const { ok, fails } = browser({ network: { allowedUrls: [`${docs}/**`, ...others] } });
    await ok('web_fetch', { url: `${docs}/a?to=b` });
    for (const target of [`${docs}/../admin`, closed.url, `http://localhost:${closed.port}/docs/a`]) {
      await fails('denied', 'web_fetch', { url: target });
      await fails('denied', 'web_fetch', { url: `${docs}/a?to=${target}` });
    }
  }
  expect(closed.requests).toEqual([]);
  expect(open.requests.filter(({ url }) => !url.startsWith('/docs/'))).toEqual([]);
});

test('the domain lists bind the web tools', async () => {
  const { url, port } = await site(sending('page'));
  const { ok, fails } = browser({ network: { allowedDomains: ['localhost'], allowPrivateNetwork: true } });
  await ok('web_fetch', { url: `http://localhost:${port}` });
  expect(await fails('denied', 'web_fetch', { url })).toContain('allowedDomains');
  const denying = browser({ network: { deniedDomains: ['127.0.0.1'], allowedUrls: [`http://localhost:${port}`] } });
  expect(await denying.fails('denied', 'web_fetch', { url: `http://localhost:${port}` })).toContain('deniedDomains');
});

test('only http and https URLs are taken', async () => {
  const { fails, path, put } = browser();
  put({ 'a.txt': 'secret' });
  for (const url of [`file://${path('a.txt')}`, 'data:,text', 'a/b', '', 'http://']) {
    await fails('invalid-input', 'web_fetch', { url });
  }
});

describe("the host's settings", () => {
  const network = { allowPrivateNetwork: true };

  /** An HTTP/2 server that answers with the protocol's version, under a certificate from an issuer of its own. */
  async function secureSite() {
    const cwd = folder();
    const issue = (name, ...more) => {
      const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
      output('openssl', ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-out', `${name}.pem`, ...more], { cwd });
    };
    issue('issuer');
    const extensions = ['-addext', 'subjectAltName=IP:127.0.0.1', '-addext', 'basicConstraints=CA:FALSE'];
    issue('site', '-CA', 'issuer.pem', '-CAkey', 'issuer.key', ...extensions);
    const server = startNode(
      `import { readFileSync } from 'node:fs';
      import { createSecureServer } from 'node:http2';
      const keys = { key: readFileSync('site.key'), cert: readFileSync('site.pem'), allowHTTP1: true };
      const server = createSecureServer(keys, (request, response) => response.end(request.httpVersion));
      server.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));`,
      { cwd },
    );
    onTestFinished(() => {
      server.kill();
    });
    const port = Number(await once(server.stdout, 'data'));
    return { port, url: `https://127.0.0.1:${port}`, issuer: join(cwd, 'issuer.pem') };
  }

  test('NODE_EXTRA_CA_CERTS makes a server trusted, which is then spoken to in HTTP/2', async () => {
    const { url, issuer } = await secureSite();
    expect(await browser().fails('io', 'web_fetch', { url })).toContain('NODE_EXTRA_CA_CERTS');
    setHostEnv({ NODE_EXTRA_CA_CERTS: issuer });
    expect((await browser().ok('web_fetch', { url })).data.content).toBe('2.0');
  });

  test('HTTPS_PROXY is tunnelled through with its login, though it is private, unless NO_PROXY names the host', async () => {
    const { url, port, issuer } = await secureSite();
    const asked = [];
    const proxy = createServer((client) =>
      client.once('data', (request) => {
        asked.push(request.toString());
        const server = connect(port, '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
        client
          .on('error', () => {})
          .pipe(server.on('error', () => {}))
          .pipe(client);
      }),
    );
    withoutProxies();
    setHostEnv({ NODE_EXTRA_CA_CERTS: issuer, HTTPS_PROXY: `http://me:word@localhost:${await listen(proxy)}` });
    await project({}, { network: true }).fails('denied', 'web_fetch', { url });
    await project({}, { network: true }).fails('denied', 'web_fetch', { url: `https://localhost:${port}` });
    expect(asked).toEqual([]);
    await project({}, { network: { allowedUrls: [url] } }).ok('web_fetch', { url });
    expect(asked).toEqual([expect.stringMatching(`^CONNECT 127.0.0.1:${port} [^]*Basic ${btoa('me:word')}`)]);
    setHostEnv({ NO_PROXY: '127.0.0.1' });
    await project({}, { network }).ok('web_fetch', { url });
    expect(asked).toHaveLength(1);
  });

  test('behind a private proxy, a name is left to it and the domain rules still hold', async () => {
    const proxy = await site(sending('proxied'));
    withoutProxies();
    setHostEnv({ HTTP_PROXY: proxy.url });
    const { ok, fails } = project({}, { network: { deniedDomains: ['closed.test'] } });
    await fails('denied', 'web_fetch', { url: 'http://closed.test/' });
    expect((await ok('web_fetch', { url: 'http://open.test/' })).data.content).toBe('proxied');
    expect(proxy.requests.map(({ url }) => url)).toEqual(['http://open.test/']);
  });

  test("NO_PROXY and NODE_EXTRA_CA_CERTS hold for a command behind the sandbox's proxy", async () => {
    const { url, issuer } = await secureSite();
    const proxy = await site(sending('proxied'));
    withoutProxies();
    setHostEnv({ HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url, NO_PROXY: '127.0.0.1', NODE_EXTRA_CA_CERTS: issuer });
    const { out } = shell({}, { network: { ...network, allowedDomains: ['127.0.0.1'] } });
    const plain = await site(sending('direct'));
    expect(await out(`curl -sSf ${plain.url} && curl -sSf --http2 --cacert $NODE_EXTRA_CA_CERTS ${url}`)).toBe(
      'direct2.0',
    );
    expect(proxy.requests).toEqual([]);
  });

  test('HTTP_PROXY gets plain requests', async () => {
    const target = await site(sending('direct'));
    const proxy = await site(sending('proxied'));
    withoutProxies();
    setHostEnv({ HTTP_PROXY: proxy.url });
    expect((await project({}, { network }).ok('web_fetch', { url: target.url })).data.content).toBe('proxied');
  });
});
