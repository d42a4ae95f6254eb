import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createAskUser } from '@haft/tools/agentool/ask-user';
import { memory } from '@haft/tools/agentool/memory';
import { checkOutputValidatorUsage, createOutputValidator } from '@haft/tools/agentool/output-validator';
import { sleep } from '@haft/tools/agentool/sleep';
import { taskCreate } from '@haft/tools/agentool/task-create';
import { taskGet } from '@haft/tools/agentool/task-get';
import { taskList } from '@haft/tools/agentool/task-list';
import { taskUpdate } from '@haft/tools/agentool/task-update';
import { createToolSearch } from '@haft/tools/agentool/tool-search';

const use = (tool, input) => tool.execute(input, { toolCallId: 'id', messages: [] });

assert.equal(await use(memory, { action: 'write', key: 'taste', content: 'Tea' }), 'Saved memory "taste".');
assert.equal(readFileSync('.agentool/memory/taste.md', 'utf8'), 'Tea');
assert.equal(await use(memory, { action: 'read', key: 'taste' }), 'Tea');
assert.equal(await use(memory, { action: 'list' }), 'taste');
assert.equal(await use(memory, { action: 'delete', key: 'taste' }), 'Deleted memory "taste".');
assert.equal(await use(memory, { action: 'list' }), 'No memory entries found.');

const [, taskId] = (await use(taskCreate, { subject: 'Mend', description: 'It leaks', metadata: { rank: 1 } })).match(
  /ID: (\w+)/,
);
assert.match(
  await use(taskGet, { taskId }),
  /Subject: Mend\nDescription: It leaks\nStatus: pending\nMetadata: {"rank":1}/,
);
assert.match(await use(taskGet, { taskId: 'none' }), /^Error \[task-get\]: .*not found/);
assert.match(await use(taskUpdate, { taskId, status: 'in_progress', owner: 'first' }), /^Updated task/);
assert.match(
  await use(taskUpdate, { taskId, addBlockedBy: ['other'], metadata: { rank: null, seen: true } }),
  /Metadata: {"seen":true}/,
);
assert.equal(await use(taskList, {}), `#${taskId} [in_progress] Mend (owner: first) [blocked by other]`);

const toolSearch = createToolSearch({
  tools: { run: { description: 'Runs commands' }, open: { description: 'Opens a file' } },
});
assert.equal(await use(toolSearch, { query: 'file', max_results: 3 }), 'open: Opens a file');
assert.match(await use(toolSearch, { query: 'zebra' }), /^No tools matched/);

const schema = {
  type: 'object',
  additionalProperties: false,
  required: ['score'],
  properties: { score: { type: 'number', maximum: 1 } },
};
const validator = createOutputValidator({
  schemaId: 'score-v1',
  schema,
  example: { score: 1 },
  errorMode: 'first-per-path',
});
const verdict = async (content) => JSON.parse(await use(validator, { content }));
assert.deepEqual(
  [(await verdict('{"score":0.5}')).valid, (await verdict('{')).valid, (await verdict()).valid],
  [true, false, false],
);
const { schemaId, errors } = await verdict('{"score":2}');
assert.deepEqual(
  [schemaId, errors[0].path, errors[0].keyword, errors[0].instanceValue],
  ['score-v1', '/score', 'maximum', '2'],
);
assert.equal(checkOutputValidatorUsage({ toolCalls: [{ toolName: 'output_validator' }] }).wasCalled, true);

const askUser = createAskUser({ onQuestion: async (...args) => JSON.stringify(args) });
assert.equal(await use(askUser, { question: 'Which?', options: ['a', 'b'] }), '["Which?",["a","b"]]');
assert.match(await use(sleep, { durationMs: 20, reason: 'a build' }), /^Slept for \d+ms\. Reason: a build$/);
console.log('done');
