// Runs a sub-agent's model. Their number, time and results are kept by src/agents.

import type { AgentKind, AgentOptions } from './generated/types.js';
import { isRecord } from './options.js';
import type { Answerer } from './questions.js';
import { forgetReadsOf, STARTS_AGENTS, SUB_AGENT, type SubAgent } from './sub-agent.js';
import type { ExecuteOptions } from './types.js';

interface AnyTool {
  execute?(input: unknown, options: object): unknown;
  needsApproval?: boolean | ((input: unknown, options: object) => unknown);
  [STARTS_AGENTS]?: true;
}

/** The workspace of the `agent` tool. */
export interface Home {
  gatekeeper: object | undefined;
  isClosed: boolean;
  sdkTools(): Record<string, object>;
}

const FITS: Record<string, (value: unknown) => boolean> = {
  model: (value) => typeof value === 'string' || isRecord(value),
  tools: (value) => isRecord(value) && Object.values(value).every(isRecord),
  stopWhen: (value) => [value].flat().every((condition) => typeof condition === 'function'),
  settings: (value) => typeof value === 'function' || isRecord(value),
};

/** Puts a function's mark in the place of each option that is for the model. */
export function plainAgentOptions(options: Record<string, unknown>, path = 'agent'): Record<string, unknown> {
  const { agents, defaultAgent } = options;
  if (isRecord(agents) && typeof defaultAgent === 'string' && !Object.hasOwn(agents, defaultAgent)) {
    throw new TypeError('`agent.defaultAgent` is not one of `agents`');
  }
  const plain = ([key, value]: [string, unknown]): [string, unknown] => {
    if (key === 'agents' && isRecord(value)) {
      const kinds = Object.entries(value).map(([name, kind]) => [
        name,
        isRecord(kind) ? plainAgentOptions(kind, `${path}.agents.${name}`) : kind,
      ]);
      return [key, Object.fromEntries(kinds)];
    }
    if (!Object.hasOwn(FITS, key) || value === undefined) return [key, value];
    if (!FITS[key]?.(value)) throw new TypeError(`\`${path}.${key}\` is not what the AI SDK takes there`);
    return [key, FITS[key]];
  };
  return Object.fromEntries(Object.entries(options).map(plain));
}

/** `parent` is the call that starts the sub-agent. */
export function subAgentRunner(options: AgentOptions, home: Home, parent: ExecuteOptions): Answerer {
  return async ([brief], abortSignal) => {
    const { id, agent, prompt } = brief as { id: string; agent: string; prompt: string };
    const kind: AgentKind = options.agents?.[agent] ?? {};
    const stopWhen = [kind.stopWhen ?? options.stopWhen ?? []].flat();
    const maxTurns = kind.maxTurns ?? options.maxTurns ?? (stopWhen.length > 0 ? 1000 : 20);
    const given = [options, kind].map(({ settings }) => (typeof settings === 'function' ? settings() : settings));
    const { prepareStep, ...settings } = Object.assign({}, ...given);
    const self: SubAgent = { id, gatekeeper: home.gatekeeper, workspaces: new Set() };
    // The signal comes by way of the addon, so after a close or an abort it can be a call too late.
    const throwIfEnded = (): void => {
      if (home.isClosed || parent.abortSignal?.aborted || abortSignal.aborted) throw new Error('It was stopped.');
    };
    const tools = Object.entries<AnyTool>(kind.tools ?? options.tools ?? home.sdkTools())
      .filter(([name, tool]) => name !== 'agent' && !tool[STARTS_AGENTS])
      .map(([name, tool]) => [name, lent(tool, self, parent, throwIfEnded)]);
    try {
      const { generateText, stepCountIs } = await import('ai');
      const { text, steps, totalUsage, finishReason } = await generateText({
        ...settings,
        prepareStep: (step: object) => {
          throwIfEnded();
          // So that compaction forgets this agent's reads, and not its parent's.
          return prepareStep?.({ ...step, [SUB_AGENT]: self });
        },
        ...(kind.systemPrompt !== undefined && { system: kind.systemPrompt }),
        model: kind.model ?? options.model,
        tools: Object.fromEntries(tools),
        stopWhen: [stepCountIs(maxTurns), ...stopWhen],
        prompt,
        abortSignal,
      });
      return {
        text: text || (steps.findLast((step) => step.text)?.text ?? ''),
        usage: {
          steps: steps.length,
          inputTokens: totalUsage.inputTokens || 0,
          outputTokens: totalUsage.outputTokens || 0,
        },
        isOutOfSteps: steps.length >= maxTurns && finishReason === 'tool-calls',
      };
    } finally {
      forgetReadsOf(self);
    }
  };
}

/** The tool as a sub-agent gets it: with the parent's context and sandbox, and with nobody to ask for approval. */
function lent(tool: AnyTool, self: SubAgent, parent: ExecuteOptions, throwIfEnded: () => void): AnyTool {
  const { needsApproval, ...rest } = tool;
  const whole = (options: Record<string, unknown>): object => {
    const context = options.context ?? options.experimental_context ?? parent.context ?? parent.experimental_context;
    const key = 'context' in options ? 'context' : 'experimental_context';
    const sandbox = options.experimental_sandbox ?? parent.experimental_sandbox;
    return { ...options, [key]: context, ...(sandbox != null && { experimental_sandbox: sandbox }), [SUB_AGENT]: self };
  };
  if (tool.execute === undefined) return tool;
  const run = (input: unknown, options: object): unknown => {
    throwIfEnded();
    return tool.execute?.(input, whole({ ...options }));
  };
  if (!needsApproval) return { ...rest, execute: run };
  async function* execute(input: unknown, options: object): AsyncGenerator<unknown> {
    if (typeof needsApproval !== 'function' || (await needsApproval(input, whole({ ...options })))) {
      throw new Error('This call needs an approval, which a sub-agent cannot ask for. Report that, and go on.');
    }
    const output = run(input, options);
    yield* isRecord(output) && Symbol.asyncIterator in output ? (output as AsyncIterable<unknown>) : [output];
  }
  return { ...rest, execute };
}
