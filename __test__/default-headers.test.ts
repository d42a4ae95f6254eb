// The model chooses the URL, so a credential in `defaultHeaders` must be bound to a list of hosts.

import { expect, test } from 'bun:test';
import { createHttpRequest, createWorkspace } from '../dist/index.mjs';
import { browser, sending, site } from './support/web.ts';

const defaultHeaders = { Authorization: 'Bearer hunter2' };
const NEEDS_HOSTS = /`httpRequest.defaultHeaders` has .* `httpRequest.defaultHeaderHosts`/;
const making = (network, httpRequest) => () => createWorkspace({ network, httpRequest });

test.each([
  [true],
  [{}],
  [{ deniedDomains: ['a.test'] }],
  [{ allowedDomains: ['a.test', '*'] }],
  [{ allowedDomains: ['*:443'] }],
  [{ allowedDomains: ['*.com'] }],
  [{ allowedUrls: ['https://a.test', '**'] }],
  [{ allowedUrls: ['https://*/api/**'] }],
])('a credential throws under the network %j', (network) => {
  expect(making(network, { defaultHeaders })).toThrow(NEEDS_HOSTS);
  expect(making(network, { defaultHeaders })).not.toThrow('hunter2');
  expect(making(network, { defaultHeaders, defaultHeaderHosts: ['*'] })).toThrow(NEEDS_HOSTS);
  expect(making(network, { defaultHeaders, defaultHeaderHosts: ['a.test'] })).not.toThrow();
});

test.each([
  [false],
  [{ allowedDomains: ['a.test:443', '*.b.test'] }],
  [{ allowedDomains: ['*'], allowedUrls: ['https://a.test/api/**'] }],
])('the network %j is a list of hosts', (network) => {
  expect(making(network, { defaultHeaders })).not.toThrow();
});

test('a header counts as a credential unless it is plainly none', () => {
  const secret = { Cookie: 'a=b', 'X-Api-Key': 'a', 'Private-Token': 'a', 'X-Acme': 'x9Kq27Lm', 'X-Who': 'Basic abc' };
  for (const [name, value] of Object.entries(secret)) {
    expect(making(true, { defaultHeaders: { [name]: value } }), name).toThrow(NEEDS_HOSTS);
  }
  const plain = { 'User-Agent': 'app/1.0 (+https://a.test)', 'X-Api-Version': '2022-11-28', 'X-Team': 'red' };
  expect(making(true, { defaultHeaders: plain })).not.toThrow();
});

test.each(['4821-9930-1174-5562', 'QHXT-MZPB-LKRW-DVNC'])('a key in groups, such as %s, is a credential', (value) => {
  expect(making(true, { defaultHeaders: { 'X-Acme': value } })).toThrow(NEEDS_HOSTS);
  expect(making(true, { defaultHeaders: { 'X-Acme': '2025-02-24.acacia' } })).not.toThrow();
});

test("the same holds for a tool by itself, and for options on top of a workspace's", () => {
  expect(() => createHttpRequest({ defaultHeaders })).toThrow(NEEDS_HOSTS);
  expect(() => createHttpRequest({ workspace: browser().workspace, defaultHeaders })).toThrow(NEEDS_HOSTS);
  const { workspace } = browser({ httpRequest: { defaultHeaders, defaultHeaderHosts: ['a.test'] } });
  expect(() => createHttpRequest({ workspace, defaultHeaderHosts: ['*'] })).toThrow(NEEDS_HOSTS);
});

test('only the listed hosts get the headers, also when one redirects', async () => {
  const other = await site(sending(''));
  const api = await site((response) => response.writeHead(307, { location: other.url }).end());
  const { ok } = browser({ httpRequest: { defaultHeaders, defaultHeaderHosts: [`127.0.0.1:${api.port}`] } });
  for (const url of [api.url, other.url, `http://localhost:${api.port}`])
    await ok('http_request', { method: 'GET', url });
  const sent = ({ requests }) => requests.map(({ headers }) => headers.authorization);
  expect(sent(api)).toEqual(['Bearer hunter2', undefined]);
  expect(sent(other)).toEqual([undefined, undefined, undefined]);
});

test('a wrong host names the option', () => {
  expect(making(true, { defaultHeaderHosts: ['https://a.test'] })).toThrow('`httpRequest.defaultHeaderHosts`');
});
