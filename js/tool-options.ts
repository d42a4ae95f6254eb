// The parts of a tool's options that stay in JavaScript.

import { type Home, plainAgentOptions, subAgentRunner } from './agent.js';
import { isRecord } from './options.js';
import type { Answerers } from './questions.js';
import { plainSearchOptions } from './tool-registry.js';
import type { ExecuteOptions } from './types.js';
import { plainValidatorOptions } from './validator-schema.js';

type Options = Record<string, unknown>;

/** By option key: the options without what cannot cross as JSON. Functions cross as a mark, and need no entry. */
const REDUCERS: Record<string, (options: Options) => Options> = {
  agent: plainAgentOptions,
  outputValidator: plainValidatorOptions,
  toolSearch: plainSearchOptions,
};

export const optionKey = (tool: string): string => tool.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());

export function plainOptions(key: string, options: unknown): unknown {
  return Object.hasOwn(REDUCERS, key) && isRecord(options) ? REDUCERS[key]?.(options) : options;
}

/** For each call, what answers the tool's questions. `undefined` if it can have none. */
export function answerersOf(
  tool: string,
  options: Options,
  home: Home,
): ((call: ExecuteOptions) => Answerers) | undefined {
  if (tool === 'agent') return (call) => ({ run: subAgentRunner(options, home, call) });
  const callbacks = Object.entries(options).flatMap(([name, value]) =>
    typeof value === 'function' ? [{ name, value }] : [],
  );
  if (callbacks.length === 0) return undefined;
  return (call) =>
    Object.fromEntries(
      callbacks.map(({ name, value }) => [
        name,
        (args: unknown[], abortSignal: AbortSignal) =>
          value(...args.map((argument) => argument ?? undefined), { abortSignal, context: contextOf(call) }),
      ]),
    );
}

export function contextOf<Context>(call: ExecuteOptions<Context>): Context {
  return ('context' in call ? call.context : call.experimental_context) as Context;
}
