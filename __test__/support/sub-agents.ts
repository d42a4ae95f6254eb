// Models for sub-agents, which answer by what they are asked and not by turn.

import { MockLanguageModelV3 } from 'ai6/test';

/** `respond` gets the task, the results so far and the request, and gives text or a list of `[tool, input]`. */
export const responding = (respond) =>
  new MockLanguageModelV3({
    doGenerate: async (request) => {
      const task = request.prompt.find(({ role }) => role === 'user').content[0].text;
      const results = request.prompt.filter(({ role }) => role === 'tool').flatMap(({ content }) => content);
      const answer = await respond(
        task,
        results.map(({ output }) => output.value),
        request,
      );
      const call = ([toolName, input], n) => ({
        type: 'tool-call',
        toolCallId: `c${results.length + n}`,
        toolName,
        input: JSON.stringify(input),
      });
      return {
        content: Array.isArray(answer) ? answer.map(call) : [{ type: 'text', text: answer }],
        finishReason: { unified: Array.isArray(answer) ? 'tool-calls' : 'stop' },
        usage: { inputTokens: { total: 3 }, outputTokens: { total: 2 } },
        warnings: [],
      };
    },
  });
