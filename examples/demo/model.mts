// The model of the demo: a real one if the environment names one, or else a scripted one.

import { anthropic } from '@ai-sdk/anthropic';
import { openai } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { toolMediaMiddleware } from '@haft/tools';
import { type LanguageModel, simulateStreamingMiddleware, wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { script } from './script.mjs';

export interface ChosenModel {
  model: LanguageModel;
  label: string;
}

export function chooseModel(env: NodeJS.ProcessEnv): ChosenModel {
  const { HAFT_MODEL, OPENAI_BASE_URL: baseURL, OPENAI_API_KEY: apiKey } = env;
  if (env.ANTHROPIC_API_KEY) {
    const id = HAFT_MODEL ?? 'claude-sonnet-4-5';
    return { model: anthropic(id), label: `${id}, from Anthropic` };
  }
  const id = HAFT_MODEL ?? 'gpt-5';
  if (baseURL) {
    const provider = createOpenAICompatible({ name: 'compatible', baseURL, ...(apiKey && { apiKey }) });
    // Chat Completions takes only text from a tool.
    const model = wrapLanguageModel({ model: provider(id), middleware: toolMediaMiddleware() });
    return { model, label: `${id}, at ${baseURL}` };
  }
  if (apiKey) return { model: openai(id), label: `${id}, from OpenAI` };
  const label = 'scripted (set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL for a real one)';
  return { model: scriptedModel(), label };
}

function scriptedModel(): LanguageModel {
  let turn = 0;
  const model = new MockLanguageModelV3({
    doGenerate: async () => {
      const { text, calls = [] } = script[turn++] ?? { text: '' };
      const toolCalls = calls.map(([toolName, input], index) => ({
        type: 'tool-call' as const,
        toolCallId: `call-${turn}-${index}`,
        toolName,
        input: JSON.stringify(input),
      }));
      return {
        content: [{ type: 'text', text }, ...toolCalls],
        finishReason: { unified: calls.length > 0 ? 'tool-calls' : 'stop', raw: undefined },
        usage: {
          inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
          outputTokens: { total: 0, text: 0, reasoning: 0 },
        },
        warnings: [],
      };
    },
  });
  return wrapLanguageModel({ model, middleware: simulateStreamingMiddleware() });
}
