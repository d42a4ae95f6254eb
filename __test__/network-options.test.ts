// What each form of the `network` option gives commands. Every server is the test's own, on loopback.

import { describe, expect, test } from 'bun:test';
import { createWorkspace } from '../dist/index.mjs';
import { freePort, setHostEnv, shell } from './support/commands.ts';
import { sending, site, withoutProxies } from './support/web.ts';

/** Whether a command gets the page, by the proxy or around it. */
async function reaches(network, url, sandbox = {}) {
  const { run } = shell({}, { network, sandbox });
  const { data } = await run(`curl -sf ${url} || curl -sf --noproxy '' ${url} || curl -sf --noproxy '*' ${url}`);
  return data.stdout === 'page';
}

const startPageServer = () => site(sending('page'));

test("no object gives commands the host's network", async () => {
  const { url, requests } = await startPageServer();
  const other = await startPageServer();
  for (const network of [
    {},
    { allowPrivateNetwork: false },
    { deniedDomains: [] },
    { allowedUrls: [] },
    { allowedUrls: ['**'] },
    { allowedUrls: [other.url] },
    { allowedUrls: [other.url], allowPrivateNetwork: true },
  ]) {
    for (const tier of ['namespaces', 'landlock']) {
      expect(await reaches(network, url, { tier }), JSON.stringify([tier, network])).toBe(false);
    }
  }
  expect(requests).toEqual([]);
  expect(await reaches({ allowPrivateNetwork: true }, url)).toBe(true);
});

test('with neither list, commands reach any public host', async () => {
  const upstream = await startPageServer();
  withoutProxies();
  setHostEnv({ HTTP_PROXY: upstream.url });
  expect(await shell({}, { network: {} }).out('curl -sf http://any.test/')).toBe('page');
  expect(upstream.requests.map(({ url }) => url)).toEqual(['http://any.test/']);
});

test('commands reach the host of an allowed URL only if the entry covers every path', async () => {
  const { url, port } = await startPageServer();
  expect(await reaches({ allowedUrls: [url] }, url)).toBe(true);
  expect(await reaches({ allowedUrls: [`${url}/**`] }, url)).toBe(true);
  expect(await reaches({ allowedUrls: [url], deniedDomains: ['127.0.0.1'] }, url)).toBe(false);
  expect(await reaches({ allowedUrls: [url], allowedDomains: ['example.test'] }, url)).toBe(false);

  const { run, ok } = shell({}, { network: { allowedUrls: [`${url}/docs/**`] } });
  expect((await run(`curl -sf --noproxy '' ${url}/docs/a`)).text).toContain(
    `no entry of network.allowedUrls covers every path of 127.0.0.1:${port}`,
  );
  expect((await ok('describe_env', {})).text).toContain('Network: HTTP and HTTPS to nothing;');
});

test('an empty list of URLs allows the web tools nothing', async () => {
  const { url } = await startPageServer();
  const { fails } = shell({}, { network: { allowedUrls: [], allowPrivateNetwork: true } });
  expect(await fails('denied', 'web_fetch', { url })).toContain('network.allowedUrls (it is empty)');
});

describe('an entry with a port', () => {
  test.each(['allowedDomains', 'deniedDomains'])('in %s binds commands and the web tools', async (list) => {
    withoutProxies();
    const open = await startPageServer();
    const closed = await startPageServer();
    const { port } = list === 'allowedDomains' ? open : closed;
    const { out, run, ok, fails } = shell(
      {},
      { network: { [list]: [`127.0.0.1:${port}`], allowPrivateNetwork: true } },
    );
    expect(await out(`curl -sf ${open.url} && curl -sf --proxytunnel ${open.url}`)).toBe('pagepage');
    await ok('web_fetch', { url: open.url });
    const rule = new RegExp(`127.0.0.1:${closed.port} is (not )?in network.${list}`);
    expect((await run(`curl -sf ${closed.url} || curl -sf --proxytunnel ${closed.url}`)).text).toMatch(rule);
    expect(await fails('denied', 'web_fetch', { url: closed.url })).toMatch(rule);
    expect(closed.requests).toEqual([]);
  });

  test("leaves commands their own servers on localhost's other ports", async () => {
    const { port } = await startPageServer();
    const own = await freePort();
    const { start, job, out } = shell({}, { network: { allowedUrls: [`http://localhost:${port}`] } });
    const server = `http.createServer((_, r) => r.end('own')).listen(${own}, '127.0.0.1', () => console.log('ready'))`;
    await job('wait', await start(`node -e "${server}"`), { until: 'ready' });
    expect(await out(`curl -sf localhost:${own} localhost:${port}`)).toBe('ownpage');
  });

  test.each(['a.test:0', 'a.test:65536', 'a.test:https', 'a.test:80/path'])('such as %s is refused', (entry) => {
    expect(() => createWorkspace({ network: { allowedDomains: [entry] } })).toThrow('`network.allowedDomains`');
  });
});

test('on a tier with no proxy, commands run as with the network off, and that is said', async () => {
  withoutProxies();
  const { url } = await startPageServer();
  const sandbox = { tier: 'landlock' };
  const { ok, run, out, workspace } = shell(
    {},
    { sandbox, network: { allowedDomains: ['127.0.0.1'], allowPrivateNetwork: true } },
  );
  expect((await run(`curl -sf ${url}`)).text).toContain('the network is off');
  const caches = 'echo $CARGO_HOME $GOMODCACHE';
  expect(await out(caches)).toBe(await shell({}, { sandbox }).out(caches));
  await ok('web_fetch', { url });
  const capabilities = await workspace.capabilities();
  expect(capabilities).toMatchObject({ available: true, filtersDomains: false });
  expect(capabilities.unmet.map(({ id }) => id)).toContain('proxy');
  expect((await ok('describe_env', {})).text).toContain('Network: off for commands');
});

test.each(['namespaces', 'landlock'])(
  "on %s, the host's network is said to include metadata addresses",
  async (tier) => {
    const unmet = async (network) =>
      (await shell({}, { network, sandbox: { tier } }).workspace.capabilities()).unmet.map(({ id }) => id);
    expect(await unmet(true)).toContain('metadata-addresses');
    expect(await unmet({})).not.toContain('metadata-addresses');
  },
);

test.each([
  [{}, []],
  [{ network: true }, null],
  [{ network: {} }, null],
  [{ network: {}, sandbox: { tier: 'landlock' } }, []],
  [{ network: { allowedUrls: ['https://a.test', 'https://b.test/docs/**'] } }, ['https://a.test']],
  [{ network: { allowedDomains: ['a.test:443'] } }, ['a.test:443']],
  [{ network: { allowedDomains: ['a.test:443'] }, sandbox: false }, null],
])('under %j, describe_env gives the hosts of commands as %j', async (options, hosts) => {
  expect((await shell({}, options).ok('describe_env', {})).data.network.commandHosts).toEqual(hosts);
});
