// Runs a sub-agent's model through the AI SDK. crates/haft counts the sub-agents, times them and keeps their results.

import type { HostHandler } from '../binding/host-requests.js';
import type { AgentKind, AgentOptions } from '../generated/types.js';
import { isRecord } from '../options.js';
import type { ExecuteOptions } from '../types.js';
import { forgetReadsOf, STARTS_AGENTS, SUB_AGENT, type SubAgent } from './sub-agent.js';

interface AnyTool {
  execute?(input: unknown, options: object): unknown;
  needsApproval?: boolean | ((input: unknown, options: object) => unknown);
  [STARTS_AGENTS]?: true;
}

/** The workspace of the `agent` tool. */
export interface AgentWorkspace {
  gatekeeper: object | undefined;
  isClosed: boolean;
  sdkTools(): Record<string, object>;
}

const DEFAULT_MAX_TURNS = 20;
/** With a `stopWhen`, the default number of turns is only a safety net. */
const DEFAULT_MAX_TURNS_WITH_STOP_CONDITION = 1000;

/** The options that go to the AI SDK and not to Rust, each with the check of its value. */
const SDK_OPTION_CHECKS: Record<string, (value: unknown) => boolean> = {
  model: (value) => typeof value === 'string' || isRecord(value),
  tools: (value) => isRecord(value) && Object.values(value).every(isRecord),
  stopWhen: (value) => [value].flat().every((condition) => typeof condition === 'function'),
  settings: (value) => typeof value === 'function' || isRecord(value),
};

/** Stands in for an option's value. Rust sees a function's placeholder, and so learns only that the option is set. */
const OPTION_IS_SET = (): void => {};

/** Checks the options that go to the AI SDK, and replaces each by a placeholder. */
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
    if (!Object.hasOwn(SDK_OPTION_CHECKS, key) || value === undefined) return [key, value];
    if (!SDK_OPTION_CHECKS[key]?.(value)) throw new TypeError(`\`${path}.${key}\` is not what the AI SDK takes there`);
    return [key, OPTION_IS_SET];
  };
  return Object.fromEntries(Object.entries(options).map(plain));
}

/** `parent` is the call that starts the sub-agent. */
export function subAgentRunner(options: AgentOptions, workspace: AgentWorkspace, parent: ExecuteOptions): HostHandler {
  return async ([task], abortSignal) => {
    const { id, agent, prompt } = task as { id: string; agent: string; prompt: string };
    const kind: AgentKind = options.agents?.[agent] ?? {};
    const stopWhen = [kind.stopWhen ?? options.stopWhen ?? []].flat();
    const defaultMaxTurns = stopWhen.length > 0 ? DEFAULT_MAX_TURNS_WITH_STOP_CONDITION : DEFAULT_MAX_TURNS;
    const maxTurns = kind.maxTurns ?? options.maxTurns ?? defaultMaxTurns;
    const settingsLayers = [options, kind].map(({ settings }) =>
      typeof settings === 'function' ? settings() : settings,
    );
    const { prepareStep, ...settings } = Object.assign({}, ...settingsLayers);
    const subAgent: SubAgent = { id, gatekeeper: workspace.gatekeeper, workspaces: new Set() };
    // `abortSignal` fires through the addon, which takes a moment. Checking its sources too keeps one more call from starting.
    const throwIfStopped = (): void => {
      if (workspace.isClosed || parent.abortSignal?.aborted || abortSignal.aborted) throw new Error('It was stopped.');
    };
    const tools = Object.entries<AnyTool>(kind.tools ?? options.tools ?? workspace.sdkTools())
      .filter(([name, tool]) => name !== 'agent' && !tool[STARTS_AGENTS])
      .map(([name, tool]) => [name, wrapForSubAgent(tool, subAgent, parent, throwIfStopped)]);
    try {
      const { generateText, stepCountIs } = await import('ai');
      const { text, steps, totalUsage, finishReason } = await generateText({
        ...settings,
        prepareStep: (step: object) => {
          throwIfStopped();
          // The mark makes compaction forget this agent's reads, and not its parent's.
          return prepareStep?.({ ...step, [SUB_AGENT]: subAgent });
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
      forgetReadsOf(subAgent);
    }
  };
}

/** Gives the tool the parent's context and sandbox. A call that needs approval fails, since nobody can be asked. */
function wrapForSubAgent(
  tool: AnyTool,
  subAgent: SubAgent,
  parent: ExecuteOptions,
  throwIfStopped: () => void,
): AnyTool {
  const { needsApproval, ...rest } = tool;
  const withParentOptions = (options: Record<string, unknown>): object => {
    const context = options.context ?? options.experimental_context ?? parent.context ?? parent.experimental_context;
    const key = 'context' in options ? 'context' : 'experimental_context';
    const sandbox = options.experimental_sandbox ?? parent.experimental_sandbox;
    return {
      ...options,
      [key]: context,
      ...(sandbox != null && { experimental_sandbox: sandbox }),
      [SUB_AGENT]: subAgent,
    };
  };
  if (tool.execute === undefined) return tool;
  const run = (input: unknown, options: object): unknown => {
    throwIfStopped();
    return tool.execute?.(input, withParentOptions({ ...options }));
  };
  if (!needsApproval) return { ...rest, execute: run };
  async function* execute(input: unknown, options: object): AsyncGenerator<unknown> {
    if (typeof needsApproval !== 'function' || (await needsApproval(input, withParentOptions({ ...options })))) {
      throw new Error('This call needs an approval, which a sub-agent cannot ask for. Report that, and go on.');
    }
    const output = run(input, options);
    if (isRecord(output) && Symbol.asyncIterator in output) yield* output as AsyncIterable<unknown>;
    else yield output;
  }
  return { ...rest, execute };
}
