// A long scripted run, which never closes its workspace and prints what it saw.

import { readdirSync, readFileSync } from 'node:fs';
import { generateText, stepCountIs } from 'ai6';
import { compactionStep, compactMessages, createAgent, createWorkspace, rules } from '../../dist/index.mjs';

const CONTEXT_TOKENS = 12_000;
const observed = { summaries: 0, suspended: 0, reports: 0, largestPromptTokens: 0, errors: [] };

/** Unlike the SDK's mock, it keeps no prompts. */
const model = (respond) => ({
  specificationVersion: 'v3',
  provider: 'script',
  modelId: 'script',
  supportedUrls: {},
  async doGenerate({ prompt }) {
    const [text, ...calls] = respond(prompt);
    const call = ([toolName, input]) => ({
      type: 'tool-call',
      toolCallId: crypto.randomUUID(),
      toolName,
      input: JSON.stringify(input),
    });
    return {
      content: [{ type: 'text', text }, ...calls.map(call)],
      finishReason: { unified: calls.length > 0 ? 'tool-calls' : 'stop' },
      usage: { inputTokens: { total: 0 }, outputTokens: { total: 0 } },
      warnings: [],
    };
  },
});

const subAgentModel = model((prompt) =>
  prompt.length === 1
    ? ['', ['read', { file_path: 'big.txt' }], ['task_create', { subject: 'Found', description: '' }]]
    : ['The file is as it was.'],
);
const workspace = createWorkspace({
  gate: rules({ allow: ['agent'] }),
  onEvent({ type, id, status, result }) {
    if (type === 'suspended') {
      setImmediate(() => {
        if (workspace.resolve(id, { action: 'allow' })) observed.suspended++;
      });
    }
    if (type === 'settled' && status === 'error') observed.errors.push(result.text);
    if (type === 'settled')
      observed.reports += result.data?.tasks?.filter((task) => task.status === 'completed').length ?? 0;
  },
});

function usage() {
  globalThis.gc();
  const { rss, heapUsed } = process.memoryUsage();
  const [threads, descriptors] = ['task', 'fd'].map((name) => readdirSync(`/proc/self/${name}`).length);
  return { heap: heapUsed, rss, threads, descriptors };
}

let step = 0;
let early;
const parentModel = model((prompt) => {
  observed.largestPromptTokens = Math.max(observed.largestPromptTokens, JSON.stringify(prompt).length / 4);
  if (step === 100) early = usage();
  const count = Math.floor(step / 5);
  const turns = [
    [['agent', { action: 'start', prompt: 'Look at big.txt.' }]],
    [['read', { file_path: 'big.txt' }]],
    [
      ['read', { file_path: 'counter' }],
      ['edit', { file_path: 'counter', old_string: `${count}`, new_string: `${count + 1}` }],
    ],
    [['agent', { action: 'wait' }]],
    [['grep', { pattern: 'again', output_mode: 'content', head_limit: 20 }]],
  ];
  return ['Thinking about the next step. '.repeat(10), ...turns[step++ % 5]];
});

const agent = createAgent({ workspace, model: subAgentModel, tools: workspace.tools(['read', 'task_create']) });
const summaryModel = model(() => [`Summary ${++observed.summaries}: the counter is being raised.`]);
const compaction = { maxContextTokens: CONTEXT_TOKENS, reservedOutputTokens: 2000, summaryModel, workspace };
const prepareStep = compactionStep(compaction);
// The run is split into turns, since within one turn the SDK copies all the messages at every step.
let messages = [];
async function turn() {
  messages = await compactMessages({ ...compaction, messages: [...messages, { role: 'user', content: 'Count on.' }] });
  const tools = { ...workspace.tools(), agent };
  const { response } = await generateText({
    model: parentModel,
    tools,
    prepareStep,
    stopWhen: stepCountIs(50),
    messages,
  });
  messages = [...messages, ...response.messages];
}
while (step < 500) await turn();

const late = usage();
const growth = Object.fromEntries(Object.keys(late).map((name) => [name, late[name] - early[name]]));
const end = { steps: step, counter: readFileSync('counter', 'utf8'), pending: workspace.pending().length };
console.log(JSON.stringify({ ...observed, ...end, growth, contextTokens: CONTEXT_TOKENS }));
