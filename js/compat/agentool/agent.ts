import * as haft from '../../index.js';
import { choice, list, number, object, RULE, text } from '../mapping/schema.js';
import { type BaseToolConfig, pick } from './config.js';
import { type AgentoolTool, dropIn, READY_CONFIG, withCompactTimes } from './tool.js';

export type ManagedAgentDefinition = haft.AgentKind;
export type AgentTaskStatus = haft.AgentTask['status'];
export interface AgentConfig extends BaseToolConfig, Omit<haft.AgentOptions, 'signature' | 'description'> {
  /** Has no effect, since a wait does not poll. */
  defaultPollIntervalMs?: number | undefined;
}
export interface AgentInput extends Omit<haft.AgentInput, 'offset'> {
  /** Has no effect, since a wait does not poll. */
  pollIntervalMs?: number | undefined;
}

const RUN_KEYS = ['model', 'tools', 'maxTurns', 'stopWhen', 'settings'] as const;
const OWN_KEYS = [
  'defaultAgent',
  'maxConcurrent',
  'defaultTimeoutMs',
  'defaultWaitTimeoutMs',
  'maxResultChars',
] as const;

const SCHEMA = object(
  { action: choice(['start', 'wait', 'status', 'result', 'list', 'stop'], 'What to do.') },
  {
    agent: text('For start: the kind of subagent.'),
    prompt: text('For start: the whole task. The subagent sees nothing else.'),
    description: text('For start: a few words on it.'),
    timeoutMs: number('For start: how long it may run. For wait: how long to wait.'),
    taskIds: list('For wait. Default: those that you have not yet heard the end of.'),
    mode: choice(['all', 'any'], 'For wait. Default: all.'),
    pollIntervalMs: number('Has no effect.'),
    taskId: text('For status, result and stop.'),
  },
);

function missingField({ action, prompt, taskId }: AgentInput): string | undefined {
  if (action === 'start') return prompt ? undefined : 'Required: prompt';
  if (action === 'wait' || action === 'list') return undefined;
  return taskId ? undefined : 'Required: taskId';
}

export function agentPrompt({ agents = {}, maxConcurrent = 4 }: AgentConfig = {}): string {
  const kinds = Object.entries(agents).map(([name, kind]) => `\n- ${name}: ${kind.description ?? 'no description'}`);
  return `Spawn and manage subagents, up to ${maxConcurrent} in parallel. Actions: start, wait, status, result, list and stop. Start each with a complete \`prompt\`, then wait for their results. Subagents cannot start others.${kinds.length > 0 ? ' The kinds:' : ''}${kinds.join('')}`;
}

function formatTask(task: haft.AgentTask, detail: 'status' | 'result'): string {
  const { usage, result, truncated } = task;
  const fields = {
    Agent: task.agent,
    Status: task.status,
    Elapsed: `${task.elapsedMs}ms`,
    Usage:
      usage &&
      `${usage.inputTokens + usage.outputTokens} tokens (${usage.inputTokens} input, ${usage.outputTokens} output), ${usage.steps} steps`,
    Error: task.status === 'timed_out' && task.error ? withCompactTimes(task.error) : task.error,
  };
  const lines = Object.entries(fields).flatMap(([label, value]) => (value ? [`${label}: ${value}`] : []));
  if (detail === 'result' && result !== undefined)
    lines.push(`Result:\n${result}${truncated ? '\n[Result truncated.]' : ''}`);
  return [`Task ${task.id} (${task.description})`, ...lines].join('\n');
}

function formatResult({ task, tasks = [], timedOut }: haft.AgentData, { action, mode = 'all' }: AgentInput): string {
  if (task !== undefined) {
    const details = formatTask(task, action === 'result' ? 'result' : 'status');
    if (action === 'start') return `Started subagent task ${task.id}.\n${details}`;
    if (action === 'stop' && task.status === 'stopped') return `Stopped subagent task ${task.id}.\n${details}`;
    return details;
  }
  if (tasks.length === 0) return 'No subagent tasks found.';
  if (action === 'list') return tasks.map((task) => formatTask(task, 'status')).join('\n\n');
  const count = `${tasks.filter(({ status }) => status !== 'running').length}/${tasks.length} tasks finished.`;
  const heading = `${timedOut ? 'Wait timed out.' : `Wait complete (${mode}).`} ${count}`;
  return [heading, ...tasks.map((task) => formatTask(task, 'result'))].join('\n\n');
}

export function createAgent(config: AgentConfig = {}): AgentoolTool<AgentInput> {
  const kinds = Object.entries(config.agents ?? {}).map(([name, kind]) => [
    name,
    pick(kind, ['description', 'systemPrompt', ...RUN_KEYS]),
  ]);
  return dropIn<'agent', AgentInput>(config, {
    name: 'agent',
    description: agentPrompt(config),
    schema: { ...SCHEMA, [RULE]: missingField },
    factory: haft.createAgent,
    // A subagent gets only the tools that the program names: the default set would be unconfined here.
    options: { tools: {}, ...pick(config, [...RUN_KEYS, ...OWN_KEYS]), agents: Object.fromEntries(kinds) },
    signature: { names: { offset: false } },
    output: ({ data }, input) => formatResult(data, input),
    errorPrefix({ code }) {
      if (code === 'unavailable') return 'No model configured.';
      if (code === 'too-large') return 'Too many subagents are running (maxConcurrent).';
      return undefined;
    },
  });
}

export const agent = createAgent(READY_CONFIG);
