// A coding agent for the terminal: `npx tsx examples/agent.mts <folder>`. The model is chosen as in the demo.
// It streams, asks before it changes anything, compacts by itself, and takes /undo, /diff, /clear and /exit.

import { compactionStep, compactMessages, createWorkspace, rules } from '@haft/tools';
import { type ModelMessage, stepCountIs, streamText } from 'ai';
import { chooseModel } from './demo/model.mjs';
import { printable, Terminal } from './terminal.mjs';

const SYSTEM = 'You are a coding agent in a project folder. Look before you change, change little, and run the tests.';

const terminal = new Terminal();
const { model, label } = chooseModel(process.env);
/** Present while a turn runs. */
let running: AbortController | undefined;

const workspace = createWorkspace({
  cwd: process.argv[2] ?? '.',
  lsp: process.env.HAFT_LSP ? 'auto' : false,
  gate: rules({ allow: ['git status', 'git diff', 'git log', 'npm test', 'cargo test', 'pytest'] }),
  async onEvent(event) {
    if (event.type === 'suspended') workspace.resolve(event.id, await terminal.approve(event, running?.signal));
  },
});

const maxContextTokens = Number(process.env.HAFT_CONTEXT_TOKENS ?? 128_000);
const compaction = {
  maxContextTokens,
  reservedOutputTokens: Math.floor(maxContextTokens / 8),
  summaryModel: model,
  workspace,
  onCompaction: () => console.log('\n(compacted)'),
};
const prepareStep = compactionStep(compaction);

let messages: ModelMessage[] = [];
/** The checkpoint before each turn that changed a file. */
const marks: string[] = [];

async function runTurn(request: string, abortSignal: AbortSignal): Promise<void> {
  messages = await compactMessages({
    ...compaction,
    abortSignal,
    messages: [...messages, { role: 'user', content: request }],
  });
  const before = messages;
  const { fullStream } = streamText({
    model,
    system: SYSTEM,
    messages,
    tools: workspace.tools(),
    stopWhen: stepCountIs(50),
    prepareStep,
    abortSignal,
    // Messages are saved after each step, so that an interrupted turn is remembered as far as it got.
    onStepFinish: ({ response }) => {
      messages = [...before, ...response.messages];
    },
    // Errors also arrive in the stream, and are thrown below.
    onError: () => {},
  });
  for await (const part of fullStream) {
    if (part.type === 'error') throw part.error;
    if (part.type === 'text-delta') process.stdout.write(printable(part.text));
    if (part.type === 'tool-call')
      console.log(printable(`\n→ ${part.toolName} ${JSON.stringify(part.input).slice(0, 120)}`));
    if (part.type === 'tool-result' && !part.dynamic && !part.preliminary) {
      console.log(printable(`  ${part.output.text.trim().split('\n', 1)[0]?.slice(0, 160)}`));
    }
  }
}

async function runUndoableTurn(request: string): Promise<void> {
  const mark = await workspace.checkpoint();
  running = new AbortController();
  try {
    await runTurn(request, running.signal);
  } finally {
    running = undefined;
    if ((await workspace.changes(mark)).files.length > 0) marks.push(mark);
  }
}

async function undo(): Promise<void> {
  const mark = marks.at(-1);
  if (mark === undefined) return console.log('There is nothing to undo.');
  const paths = (await workspace.restore(mark)).files.map(({ path }) => path).join(', ');
  marks.pop();
  messages.push({ role: 'user', content: `I have undone your last changes to ${paths}.` });
  console.log(printable(`Restored ${paths}. What commands did is not undone.`));
}

async function handleLine(line: string): Promise<void> {
  if (line === '/undo') return undo();
  if (line === '/diff')
    return console.log(marks[0] ? printable((await workspace.changes(marks[0])).diff) : 'No changes.');
  if (line === '/clear') {
    messages = [];
    return workspace.forgetReads();
  }
  if (line !== '') return runUndoableTurn(line);
}

process.on('SIGINT', () => (running ? running.abort() : terminal.close()));
console.log(`Model: ${label}\nCommands: /undo, /diff, /clear, /exit. Ctrl-C stops a turn.`);
let line = await terminal.ask('\n> ');
while (line !== undefined && line !== '/exit') {
  await handleLine(line).catch((error: unknown) => console.error(error instanceof Error ? error.message : error));
  line = await terminal.ask('\n\n> ');
}
terminal.close();
await workspace.close();
