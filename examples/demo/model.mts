// The model of the demo: a real one if the environment names one, or else a scripted one.

import { anthropic } from '@ai-sdk/anthropic';
import { openai } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { type LanguageModel, simulateStreamingMiddleware, wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { script } from './script.mjs';

export interface Choice {
  model: LanguageModel;
  label: string;
  /** Chat Completions would get an image in a tool's result as base64 text. */
  media: 'native' | 'describe';
}

export function chooseModel(env: NodeJS.ProcessEnv): Choice {
  const { HAFT_MODEL, OPENAI_BASE_URL: baseURL, OPENAI_API_KEY: apiKey } = env;
  if (env.ANTHROPIC_API_KEY) {
    const id = HAFT_MODEL ?? 'claude-sonnet-4-5';
    return { model: anthropic(id), label: `${id}, from Anthropic`, media: 'native' };
  }
  const id = HAFT_MODEL ?? 'gpt-5';
  if (baseURL) {
    const provider = createOpenAICompatible({ name: 'compatible', baseURL, ...(apiKey && { apiKey }) });
    return { model: provider(id), label: `${id}, at ${baseURL}`, media: 'describe' };
  }
  if (apiKey) return { model: openai(id), label: `${id}, from OpenAI`, media: 'native' };
  const label = 'scripted (set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL for a real one)';
  return { model: scriptedModel(), label, media: 'native' };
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
