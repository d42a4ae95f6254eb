// The parts of a tool's options that stay in JavaScript.

import { type AgentWorkspace, plainAgentOptions, subAgentRunner } from '../agents/runner.js';
import type { HostHandlers } from '../binding/host-requests.js';
import { isRecord } from '../options.js';
import type { ExecuteOptions } from '../types.js';
import { plainSearchOptions } from './search-options.js';
import { plainValidatorOptions } from './validator-schema.js';

type Options = Record<string, unknown>;
type Callback = (...args: unknown[]) => unknown;

/** By option key: converts the options that are not JSON. A tool with only callbacks needs no entry: see `optionsJson`. */
const CONVERTERS: Record<string, (options: Options) => Options> = {
  agent: plainAgentOptions,
  outputValidator: plainValidatorOptions,
  toolSearch: plainSearchOptions,
};

/** The key of a tool's options among a workspace's: `multiEdit` for `multi_edit`. */
export const optionKey = (tool: string): string => tool.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());

export function plainOptions(key: string, options: unknown): unknown {
  return Object.hasOwn(CONVERTERS, key) && isRecord(options) ? CONVERTERS[key]?.(options) : options;
}

/** Returns a function that makes one call's handlers for the tool's callbacks, or `undefined` if the tool has none. */
export function callbackHandlersOf(
  tool: string,
  options: Options,
  workspace: AgentWorkspace,
): ((call: ExecuteOptions) => HostHandlers) | undefined {
  if (tool === 'agent') return (call) => ({ run: subAgentRunner(options, workspace, call) });
  const callbacks = Object.entries(options).filter(
    (entry): entry is [string, Callback] => typeof entry[1] === 'function',
  );
  if (callbacks.length === 0) return undefined;
  return (call) => {
    const handlers: HostHandlers = {};
    for (const [name, callback] of callbacks) {
      handlers[name] = (args, abortSignal) => {
        // JSON has no `undefined`, so Rust sends `null` for a missing argument.
        const callbackArgs = args.map((argument) => argument ?? undefined);
        return callback(...callbackArgs, { abortSignal, context: contextOf(call) });
      };
    }
    return handlers;
  };
}

/** AI SDK 7 passes `context`, and 5 and 6 pass `experimental_context`. */
export function contextOf<Context>(call: ExecuteOptions<Context>): Context {
  return ('context' in call ? call.context : call.experimental_context) as Context;
}
