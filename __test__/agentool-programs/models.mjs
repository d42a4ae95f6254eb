import assert from 'node:assert/strict';
import { bash, diff, edit, glob, grep, read, write } from '@haft/tools/agentool';
import { createAgent } from '@haft/tools/agentool/agent';
import { compactMessages } from '@haft/tools/agentool/context-compaction';
import { generateText } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';

const use = (tool, input) => tool.execute(input, { toolCallId: 'id', messages: [] });

/** Each turn is a text, or a command to run. */
const scripted = (...turns) =>
  new MockLanguageModelV3({
    doGenerate: async () => {
      const turn = turns.length > 1 ? turns.shift() : turns[0];
      const call = { type: 'tool-call', toolCallId: 'call', toolName: 'bash', input: JSON.stringify(turn) };
      return {
        content: [turn.command ? call : { type: 'text', text: turn }],
        finishReason: { unified: turn.command ? 'tool-calls' : 'stop' },
        usage: { inputTokens: { total: 2 }, outputTokens: { total: 1 } },
        warnings: [],
      };
    },
  });

const tools = { bash, read, edit, write, glob, grep, diff };
const { steps } = await generateText({
  model: scripted({ command: 'echo hi' }),
  tools,
  maxSteps: 20,
  system: 'Help.',
  prompt: 'Greet.',
});
assert.equal(steps[0].toolResults[0].output, 'hi\n');

const agent = createAgent({
  model: scripted({ command: 'echo hi' }, 'It greets.'),
  tools: { bash, grep, read },
  agents: { scout: { description: 'Looks around', systemPrompt: 'Report what you find.' } },
});
assert.match(
  await use(agent, { action: 'start', agent: 'scout', prompt: 'Look.', description: 'a look' }),
  /^Started subagent task agent_/,
);
assert.match(
  await use(agent, { action: 'wait', mode: 'all', timeoutMs: 60000 }),
  /^Wait complete \(all\)\. 1\/1 .*\(a look\)\nAgent: scout\nStatus: completed.*Result:\nIt greets\.$/s,
);

const turn = (role, content) => ({ role, content });
const short = [turn('user', 'Hello')];
assert.equal(
  await compactMessages({ messages: short, summaryModel: scripted('Unused'), maxContextTokens: 400_000 }),
  short,
);
const long = Array.from({ length: 80 }, (_, index) => turn(index % 2 ? 'assistant' : 'user', 'word '.repeat(2000)));
for (const summariser of [{ summaryModel: scripted('In short.') }, { summarize: async () => 'In short.' }]) {
  const messages = await compactMessages({
    messages: [turn('system', 'Help.'), ...long, ...short],
    maxContextTokens: 200_000,
    ...summariser,
  });
  assert.deepEqual(
    messages.map(({ role }) => role),
    ['system', 'user', 'assistant', 'user'],
  );
  assert.match(messages[1].content, /In short\./);
  assert.equal(
    (await generateText({ model: scripted('Go on.'), messages, allowSystemInMessages: true })).text,
    'Go on.',
  );
}
console.log('done');
