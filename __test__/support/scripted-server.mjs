// A language server that does as the script in its last argument says.

import * as fs from 'node:fs';

const capabilities = { diagnosticProvider: {} };
/** @type {Record<string, (params: object, id: number) => unknown>} What to do for each method; a request's result. */
const on = { initialize: () => ({ capabilities }), exit: () => process.exit(0) };
/** @type {Map<number, (response: object) => void>} */
const waiting = new Map();

/** @param {object} message */
function send(message) {
  const json = JSON.stringify({ jsonrpc: '2.0', ...message });
  process.stdout.write(`Content-Length: ${Buffer.byteLength(json)}\r\n\r\n${json}`);
}

const tools = {
  on,
  fs,
  capabilities,
  notify: (method, params) => send({ method, params }),
  request: (method, params) =>
    new Promise((resolve) => {
      const id = waiting.size + 1;
      waiting.set(id, resolve);
      send({ id, method, params });
    }),
  hover: (answer) => Object.assign(on, { 'textDocument/hover': async () => ({ contents: String(await answer()) }) }),
  progress: (kind) => send({ method: '$/progress', params: { token: 1, value: { kind, title: 'Indexing' } } }),
  range: (line, start, end) => ({ start: { line, character: start }, end: { line, character: end } }),
  uri: (name) => `file://${process.cwd()}/${name}`,
  never: () => new Promise(() => {}),
};
new Function(...Object.keys(tools), process.argv.at(-1))(...Object.values(tools));

/** @param {{ id?: number, method?: string, params?: object }} message */
async function receive(message) {
  const { id, method, params } = message;
  if (method === undefined) return waiting.get(id)(message);
  if (id === undefined) return on[method]?.(params);
  try {
    if (!on[method]) throw { code: -32601, message: 'Unknown' };
    send({ id, result: await on[method](params) });
  } catch ({ code, message }) {
    send({ id, error: { code, message } });
  }
}

let unread = Buffer.alloc(0);
process.stdin.on('data', (bytes) => {
  unread = Buffer.concat([unread, bytes]);
  for (;;) {
    const header = /^Content-Length: (\d+)\r\n\r\n/.exec(unread.toString('latin1', 0, 40));
    const end = header && header[0].length + Number(header[1]);
    if (!header || unread.length < end) return;
    receive(JSON.parse(unread.toString('utf8', header[0].length, end)));
    unread = unread.subarray(end);
  }
});
