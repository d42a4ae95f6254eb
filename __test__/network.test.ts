// Servers inside the sandbox, and real clients through its proxy. Every server is the test's own, on loopback.

import { expect, test } from 'bun:test';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { freePort, GIT_IDENTITY, listen, setHostEnv, shell } from './support/commands.ts';
import { output } from './support/program.ts';
import { folder } from './support/project.ts';

const server = (port, host = '127.0.0.1') =>
  `node -e "http.createServer((_, r) => r.end('inside')).listen(${port}, '${host}', () => console.log('ready'))"`;
const allowing = (...allowedDomains) => ({ network: { allowedDomains, allowPrivateNetwork: true } });

test.each([
  ['off', {}, '127.0.0.1'],
  ['off, and the server on IPv6', {}, '::1'],
  ['filtered', { network: { allowedDomains: [] } }, '127.0.0.1'],
  ["filtered, and the host's localhost allowed", allowing('localhost'), '127.0.0.1'],
])(
  'with the network %s, a later command reaches a server, and the host only an exposed one',
  async (_, network, host) => {
    const exposed = await freePort();
    const closed = await freePort(exposed);
    const { start, job, out, workspace } = shell({}, { ...network, sandbox: { exposePorts: [exposed] } });
    for (const port of [exposed, closed]) {
      await job('wait', await start(server(port, host)), { until: 'ready' });
      expect(await out(`curl -sf localhost:${port}`)).toBe('inside');
    }
    expect(await (await fetch(`http://127.0.0.1:${exposed}`)).text()).toBe('inside');
    await expect(fetch(`http://127.0.0.1:${closed}`)).rejects.toThrow();
    await workspace.close();
    await expect(fetch(`http://127.0.0.1:${exposed}`)).rejects.toThrow();
  },
);

test("a job's Unix socket is reached in $TMPDIR, and where it is refused the result says so", async () => {
  const { start, job, run, out, workspace } = shell();
  for (const path of ['$TMPDIR/a.sock', 'a.sock']) {
    const script = `http.createServer((_, r) => r.end('inside')).listen('${path}', () => console.log('ready'))`;
    await job('wait', await start(`node -e "${script}"`), { until: 'ready' });
  }
  expect(await out('curl -sf --unix-socket $TMPDIR/a.sock localhost')).toBe('inside');
  const isGuarded = (await workspace.capabilities()).landlockAbi >= 9;
  for (const command of [
    'curl -sS --unix-socket a.sock localhost',
    `node -e "http.get({ socketPath: 'a.sock' }, (r) => r.pipe(process.stdout))"`,
  ]) {
    expect((await run(command)).text).toContain(isGuarded ? 'can be reached only in $TMPDIR' : 'inside');
  }
});

test('an exposed port passes to another folder of a moving cwd once nothing runs in the first', async () => {
  const port = await freePort();
  const { ok, workspace } = shell({}, { cwd: (context) => context, sandbox: { exposePorts: [port] } });
  const folders = [folder(), folder()];
  for (const context of folders) await ok('bash', { command: 'true' }, { context });
  for (const context of folders) {
    const { jobId: id } = (await ok('bash', { command: server(port), run_in_background: true }, { context })).data;
    await ok('job', { action: 'wait', id, until: 'ready' }, { context });
    expect(await (await fetch(`http://127.0.0.1:${port}`, { keepalive: false })).text()).toBe('inside');
    await ok('job', { action: 'stop', id }, { context });
  }
  await workspace.close();
  const next = createServer();
  await new Promise((resolve, reject) => next.on('error', reject).listen(port, '127.0.0.1', resolve));
  next.close();
});

test('an exposed port that is taken is an error, until it is free', async () => {
  const taken = createServer();
  const port = await listen(taken);
  const { fails, out } = shell({}, { sandbox: { exposePorts: [port] } });
  expect(await fails('unavailable', 'bash', { command: 'true' })).toContain(`port ${port} of sandbox.exposePorts`);
  await new Promise((resolve) => taken.close(resolve));
  await out('true');
});

test('on the landlock tier localhost needs the network on, and the result says so', async () => {
  const sandbox = { tier: 'landlock' };
  const port = await freePort();
  expect((await shell({}, { sandbox }).run(server(port))).text).toContain('even localhost needs the network option on');
  const exposing = shell({}, { sandbox: { ...sandbox, exposePorts: [port] } });
  expect(await exposing.fails('unavailable', 'bash', { command: 'true' })).toContain('exposePorts');
  const { start, job, out } = shell({}, { sandbox, network: true });
  await job('wait', await start(server(port)), { until: 'ready' });
  expect(await out(`curl -sf localhost:${port}`)).toBe('inside');
});

/** Serves a file, a git repository, an npm package and a Python wheel. */
async function startRegistry() {
  const root = folder({
    file: 'served',
    'package/package.json': '{ "name": "thing", "version": "1.0.0" }',
    'thing-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: thing\nVersion: 1.0\n',
    'thing-1.0.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    'thing-1.0.dist-info/RECORD': '',
  });
  const script = `tar czf thing.tgz package; python3 -m zipfile -c thing-1.0-py3-none-any.whl thing-1.0.dist-info
    git init -q; git add file; git ${GIT_IDENTITY} commit -qm first; git update-server-info`;
  output('sh', ['-ec', script], { cwd: root });
  const requests = [];
  const port = await listen(
    createServer(({ url, headers }, response) => {
      requests.push(url);
      const path = join(root, url.split('?')[0]);
      const version = { name: 'thing', version: '1.0.0', dist: { tarball: `http://${headers.host}/thing.tgz` } };
      if (url === '/thing')
        response.end(JSON.stringify({ 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': version } }));
      else if (existsSync(path)) response.end(readFileSync(path));
      else response.writeHead(404).end();
    }),
  );
  return { port, requests };
}

test.each([
  ['curl', 'curl -sSf URL/file -o got', 'got'],
  ['curl through a tunnel', 'curl -sSf --proxytunnel URL/file -o got', 'got'],
  ['git', 'git clone -q URL/.git got', 'got/file'],
  ['npm', 'npm install --prefix . --no-audit --no-update-notifier --registry URL thing', 'node_modules/thing'],
  [
    'pip',
    'python3 -Im pip install -q --no-index --disable-pip-version-check -t got URL/thing-1.0-py3-none-any.whl',
    'got',
  ],
])('the domain rules hold for %s', async (_, script, result) => {
  const { port, requests } = await startRegistry();
  const command = script.replace('URL', `http://localhost:${port}`);
  // Refused names of the local host are normally left to the sandbox's own, so this sends them to the proxy.
  const env = { NO_PROXY: '', no_proxy: '' };
  for (const [network, rule] of [
    [{ allowedDomains: ['127.0.0.1'], allowPrivateNetwork: true }, 'localhost is not in network.allowedDomains'],
    [{ deniedDomains: ['localhost'], allowPrivateNetwork: true }, 'localhost is in network.deniedDomains'],
    [{ allowedDomains: ['localhost'] }, 'localhost is a private address'],
  ]) {
    const { text, data } = await shell({}, { network, env }).run(command);
    expect(data.exitCode).not.toBe(0);
    expect(text).toContain(`The sandbox probably refused this: ${rule}`);
  }
  expect(requests).toEqual([]);
  const { out, path } = shell({}, allowing('localhost'));
  await out(command);
  expect(existsSync(path(result))).toBe(true);
});

test('every request on a connection is checked, and the server is asked for the host that was', async () => {
  const hosts = [];
  const echo = createServer((request, response) => {
    hosts.push(request.headers.host);
    request.pipe(response);
  });
  const port = await listen(echo);
  const { out } = shell({ body: 'x'.repeat(3_000_000) }, allowing('localhost'));
  const curl = 'curl -s --noproxy "" -H "Host: other.test" -w "%{http_code} %{num_connects}\\n" --data-binary @body';
  expect(await out(`${curl} localhost:${port} -o back 127.0.0.1:${port} -o refused; cmp body back`)).toStartWith(
    '200 1\n403 0\n',
  );
  expect(hosts).toEqual([`localhost:${port}`]);
});

test("the proxy goes out through the host's own, whose password commands never see", async () => {
  const origin = await listen(createServer((_, response) => response.end('origin')));
  const seen = [];
  const upstream = createTcpServer((client) =>
    client.once('data', (head) => {
      const lines = head.toString().split('\r\n');
      seen.push([
        lines[0],
        lines
          .find((line) => /^proxy-authorization/i.test(line))
          ?.split(' ')
          .pop(),
      ]);
      if (!lines[0].startsWith('CONNECT')) return client.end('HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nupstream');
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(connect(origin, '127.0.0.1')).pipe(client);
    }),
  );
  const url = `http://user:hunter2@127.0.0.1:${await listen(upstream)}`;
  setHostEnv({ HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: '' });
  const { out } = shell({}, { network: { allowedDomains: ['*.test'] } });
  expect(await out('curl -sf http://site.test/a; curl -sf --proxytunnel http://site.test/a')).toBe('upstreamorigin');
  const password = btoa('user:hunter2');
  expect(seen).toEqual([
    ['GET http://site.test/a HTTP/1.1', password],
    ['CONNECT site.test:80 HTTP/1.1', password],
  ]);
  expect((await out('env')) + (await shell({}, { network: true }).out('env'))).not.toContain('hunter2');
});
