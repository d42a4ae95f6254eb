// The three versions of the AI SDK, each with a scripted model.

import * as ai5 from 'ai5';
import { MockLanguageModelV2 } from 'ai5/test';
import * as ai6 from 'ai6';
import { MockLanguageModelV3 } from 'ai6/test';
import * as ai7 from 'ai7';
import { MockLanguageModelV4 } from 'ai7/test';

const finishV2 = (reason) => ({ finishReason: reason, usage: { inputTokens: 0, outputTokens: 0, totalTokens: 0 } });
const finishV3 = (unified) => ({
  finishReason: { unified },
  usage: { inputTokens: { total: 0 }, outputTokens: { total: 0 } },
});

/** Each turn is a list of `[tool, input]`. The model keeps the prompts that it is sent. */
const scripted = (Mock, end) => (turns) => {
  const prompts = [];
  const respond = ({ prompt }) => {
    const calls = turns[prompts.push(prompt) - 1] ?? [];
    const call = ([toolName, input], index) => ({
      type: 'tool-call',
      toolCallId: `c${prompts.length}-${index}`,
      toolName,
      input: JSON.stringify(input),
    });
    return { content: calls.map(call), warnings: [], ...end(calls.length > 0 ? 'tool-calls' : 'stop') };
  };
  const model = new Mock({
    doGenerate: async (options) => respond(options),
    doStream: async (options) => {
      const { content, ...finish } = respond(options);
      return { stream: ai6.simulateReadableStream({ chunks: [...content, { type: 'finish', ...finish }] }) };
    },
  });
  /** The tool results in the last prompt. */
  const outputs = () =>
    prompts
      .at(-1)
      .filter(({ role }) => role === 'tool')
      .flatMap(({ content }) => content.map(({ output }) => output));
  return { model, outputs };
};

const experimentalContextOption = (context) => ({ experimental_context: context });
const toolsContextOption = (context, tools) => ({
  toolsContext: Object.fromEntries(Object.keys(tools).map((name) => [name, context])),
});

export const SDKS = [
  { version: 5, ai: ai5, scripted: scripted(MockLanguageModelV2, finishV2), contextOption: experimentalContextOption },
  { version: 6, ai: ai6, scripted: scripted(MockLanguageModelV3, finishV3), contextOption: experimentalContextOption },
  { version: 7, ai: ai7, scripted: scripted(MockLanguageModelV4, finishV3), contextOption: toolsContextOption },
];
