import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { httpRequest } from '@haft/tools/agentool/http-request';
import { createLsp, executeLspOperation } from '@haft/tools/agentool/lsp';
import { webFetch } from '@haft/tools/agentool/web-fetch';
import { createWebSearch } from '@haft/tools/agentool/web-search';

const use = (tool, input) => tool.execute(input, { toolCallId: 'id', messages: [] });

const server = createServer(async (request, response) => {
  if (request.method === 'POST')
    return response.writeHead(201, { 'x-seen': request.headers['content-type'] }).end(await text(request));
  response
    .writeHead(200, { 'content-type': 'text/html' })
    .end(request.url === '/' ? '<h1>Hi</h1>' : 'x'.repeat(150_000));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}/`;
assert.equal((await use(webFetch, { url })).trimEnd(), `URL: ${url}\nStatus: 200\nContent-Type: text/html\n\n# Hi`);
assert.match(await use(webFetch, { url: `${url}long` }), /\n\nx{100000}\n\n\[Content truncated/);
const headers = { 'Content-Type': 'application/json' };
const answer = JSON.parse(await use(httpRequest, { method: 'POST', url, headers, body: '{"a":1}', timeout: 5000 }));
assert.deepEqual(
  [answer.status, answer.statusText, answer.headers['x-seen'], answer.body],
  [201, 'Created', 'application/json', '{"a":1}'],
);
server.close().closeAllConnections();

const webSearch = createWebSearch({ onSearch: async (query, { allowed_domains }) => `${query} in ${allowed_domains}` });
assert.equal(await use(webSearch, { query: 'types', allowed_domains: ['docs.test'] }), 'types in docs.test');

mkdirSync('src');
writeFileSync('src/index.ts', 'function inner() {}\nexport function outer() {\n  inner();\n}\n');
const typescript = { command: 'typescript-language-server', args: ['--stdio'] };
writeFileSync('tsconfig.json', JSON.stringify({ compilerOptions: { noLib: true, types: [] }, include: ['src'] }));
const lsp = createLsp({ servers: { '.ts': typescript, '.py': { command: 'pylsp' } } });
const place = { filePath: 'src/index.ts', line: 3, character: 4 };
const ask = async (operation) => JSON.parse(await use(lsp, { operation, ...place }));
assert.match(JSON.stringify(await ask('goToDefinition')), /file:.*src\/index\.ts.*"line":0,"character":9/);
assert.equal((await ask('incomingCalls'))[0].from.name, 'outer');
assert.equal((await ask('findReferences')).length, 2);
assert.match(
  await use(lsp, { ...place, operation: 'hover', filePath: 'a.go' }),
  /^Error \[lsp\]: No LSP server configured for \.go/,
);
assert.match((await ask('hover')).contents.value, /function inner/);
await assert.rejects(
  executeLspOperation({ command: 'no-such-server' }, { ...place, operation: 'hover' }),
  /no-such-server/,
);
console.log('done');
