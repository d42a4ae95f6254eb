// Servers on loopback for the web tools.

import { createServer } from 'node:http';
import { listen, setHostEnv } from './commands.ts';
import { project } from './project.ts';

/** Keeps the test's requests on this machine, whatever proxy its user has. */
export function withoutProxies() {
  const names = ['ALL_PROXY', 'HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'];
  setHostEnv(Object.fromEntries(names.map((name) => [name, ''])));
}

/** A server that notes each request, with its body, before `answer(response, request)` runs. */
export async function site(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const chunks = await Array.fromAsync(incoming);
    const { method, url, headers, socket } = incoming;
    requests.push({ method, url, headers, body: Buffer.concat(chunks).toString(), from: socket.remotePort });
    answer(response, requests.at(-1));
  });
  const port = await listen(server);
  return { port, url: `http://127.0.0.1:${port}`, requests };
}

export const sending = (body, type?) => (response) =>
  response.writeHead(200, type === undefined ? {} : { 'content-type': type }).end(body);

/** A project that may reach loopback. */
export function browser(options = {}) {
  withoutProxies();
  const base = project({}, { network: { allowPrivateNetwork: true }, ...options });
  return {
    ...base,
    /** The results of following `next` to the end. */
    async readAll(input) {
      const results = [await base.ok('web_fetch', input)];
      while (results.at(-1).data.next) results.push(await base.ok('web_fetch', results.at(-1).data.next));
      return results;
    },
  };
}

/** The result of fetching a body that is served with that content type. */
export async function fetched(body, type?, input = {}) {
  const { url } = await site(sending(body, type));
  return browser().ok('web_fetch', { url, ...input });
}
