// Deferred loading as the providers offer it. It leaves the start of the prompt unchanged, and so keeps their cache.

import { isRecord } from '../../options.js';
import { lenientSchema } from '../sdk-schema.js';

/** Who loads a deferred tool: the provider, or Haft by adding it to `activeTools`. */
export type Loader = 'anthropic' | 'openai' | 'haft';

/** The providers' packages support deferred loading from AI SDK 6 on, and only for their newer models. */
export function loaderFor(model: unknown): Loader {
  if (!isRecord(model) || model.specificationVersion === 'v2') return 'haft';
  const id = String(model.modelId);
  if (model.provider === 'anthropic.messages' && /^claude-[a-z]+-(4-[5-9]\b|[5-9]\b|\d\d\b)/.test(id))
    return 'anthropic';
  if (model.provider === 'openai.responses' && /^gpt-(5\.[4-9]|5\.\d\d|[6-9])(?!.*(nano|chat))/.test(id))
    return 'openai';
  return 'haft';
}

/** Adds `deferLoading` to a tool's provider options. It is a getter, which the provider reads after each `prepareStep`. */
export function withDeferral(given: unknown, defersTo: () => Loader | undefined): Record<string, unknown> {
  const options = isRecord(given) ? given : {};
  const optionsFor = (provider: Loader): object => ({
    ...(options[provider] as object | undefined),
    get deferLoading() {
      return defersTo() === provider || undefined;
    },
  });
  return { ...options, anthropic: optionsFor('anthropic'), openai: optionsFor('openai') };
}

/** A result that makes Anthropic load these tools. */
export function referencesTo(names: string[]): object {
  const reference = (toolName: string): object => ({
    type: 'custom',
    providerOptions: { anthropic: { type: 'tool-reference', toolName } },
  });
  return { type: 'content', value: names.map(reference) };
}

/** The tools that a conversation has called, and those that it refers Anthropic to. */
export function mentionsIn(messages: readonly unknown[]): { called: Set<unknown>; referenced: Set<unknown> } {
  const field = (value: unknown, name: string): unknown => (isRecord(value) ? value[name] : undefined);
  const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
  const parts = messages.flatMap((message) => list(field(message, 'content')));
  const calls = parts.filter((part) => field(part, 'type') === 'tool-call');
  const references = parts
    .flatMap((part) => list(field(field(part, 'output'), 'value')))
    .map((part) => field(field(part, 'providerOptions'), 'anthropic'))
    .filter((options) => field(options, 'type') === 'tool-reference');
  const names = (holders: unknown[]): Set<unknown> => new Set(holders.map((holder) => field(holder, 'toolName')));
  return { called: names(calls), referenced: names(references) };
}

/** OpenAI searches deferred tools only with its own search, which it runs itself. */
export function hostedSearch(): object {
  const inputSchema = lenientSchema({ type: 'object' });
  return { type: 'provider', id: 'openai.tool_search', isProviderExecuted: false, args: {}, inputSchema };
}
