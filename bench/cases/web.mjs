// HTML to Markdown, against turndown. Haft's time includes the download over loopback; turndown is handed the text.

import { ok as assert } from 'node:assert';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import Turndown from 'turndown';
import { createWorkspace } from '../../dist/index.mjs';
import { pythonDocs } from '../../scripts/python-docs.mjs';
import { ok, race, report } from '../harness.mjs';

const { root, pages } = pythonDocs();
/** @param {string} page */
const load = (page) => readFileSync(join(root, page));

let served = Buffer.alloc(0);
const server = createServer((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(served));
await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}/`;
process.env.NO_PROXY = '127.0.0.1';
const workspace = createWorkspace({ network: { allowedUrls: [url] } });
const turndown = new Turndown({ codeBlockStyle: 'fenced', headingStyle: 'atx' });

/**
 * The whole page is converted, as turndown does, though a result shows only its start.
 * @param {Buffer} html
 */
async function convert(html) {
  served = html;
  const { data } = ok(await workspace.call('web_fetch', { url, format: 'full' }));
  assert(data.content.length > 500);
}

/** @type {[string, Buffer[], number][]} */
const SAMPLES = [
  ['json.html', [load('library/json.html')], 100],
  ['stdtypes.html', [load('library/stdtypes.html')], 11],
  ['every tenth page of the manual', pages.filter((_, index) => index % 10 === 0).map(load), 7],
];
for (const [name, documents, rounds] of SAMPLES) {
  const texts = documents.map(String);
  const ours = async () => {
    for (const html of documents) await convert(html);
  };
  const [haft, peer] = await race(rounds, ours, () => texts.map((html) => turndown.turndown(html)));
  const kilobytes = Math.round(Buffer.concat(documents).length / 1000);
  report({ work: `${name} (${kilobytes} KB)`, haft, peerName: 'turndown', peer, goal: 10 });
}

const SHAPES = {
  'manual pages': String(load('library/json.html')),
  'one table': '<tr><td>name<td><code>value</code>',
  'nested tags': '<div><b>word ',
};
for (const [name, unit] of Object.entries(SHAPES)) {
  const start = name === 'one table' ? '<table>' : '';
  const [small, large] = [1e6, 1e7].map((bytes) => Buffer.from(start.padEnd(bytes, unit)));
  const [one, ten] = await race(
    5,
    () => convert(small),
    () => convert(large),
  );
  report({ work: `10 MB of ${name}`, haft: ten, peerName: '10 × 1 MB', peer: one * 10, goal: 0.67 });
}
await workspace.close();
server.close();
