// ask-user and sleep.

import * as haft from '../../index.js';
import { withoutMiddle } from '../mapping/output.js';
import { list, number, object, text } from '../mapping/schema.js';
import { type BaseToolConfig, MAX_TEXT, toInteger } from './config.js';
import { type AgentoolTool, dropIn, READY_CONFIG } from './tool.js';

const MAX_DURATION = 300_000;

export interface AskUserConfig extends BaseToolConfig {
  onQuestion?: ((question: string, options?: string[]) => string | PromiseLike<string>) | undefined;
}

export const askUserPrompt = (_: AskUserConfig = {}): string =>
  'Ask the user a question, and wait for the answer. `options` suggests answers. Use it for a choice that is theirs, not for what you can find out.';

export function createAskUser(config: AskUserConfig = {}): AgentoolTool<haft.AskUserInput> {
  const { onQuestion } = config;
  const ask: haft.OnQuestion = (question, options) => onQuestion?.(question, options);
  return dropIn<'ask_user', haft.AskUserInput>(config, {
    name: 'ask-user',
    description: askUserPrompt(config),
    schema: object({ question: text('What you need to know.') }, { options: list('Answers to choose from.') }),
    factory: haft.createAskUser,
    options: { onQuestion: onQuestion && ask },
    output: ({ data }) => withoutMiddle(data.answer, MAX_TEXT),
    errorPrefix: ({ code }) => (code === 'unavailable' ? 'No onQuestion callback configured.' : undefined),
  });
}

export interface SleepConfig extends BaseToolConfig {
  /** A longer sleep is cut to this. Default: 300,000. */
  maxDuration?: number | undefined;
}

export const sleepPrompt = ({ maxDuration = MAX_DURATION }: SleepConfig = {}): string =>
  `Pause for a duration of at most ${maxDuration}ms (${maxDuration / 1000} seconds): for a rate limit, or between looks at something outside.`;

export function createSleep(config: SleepConfig = {}): AgentoolTool<haft.SleepInput> {
  return dropIn<'sleep', haft.SleepInput>(config, {
    name: 'sleep',
    description: sleepPrompt(config),
    schema: object({ durationMs: number('In milliseconds.') }, { reason: text('What you are waiting for.') }),
    factory: haft.createSleep,
    options: { maxDuration: toInteger(config.maxDuration ?? undefined) },
    input: (input) => (input.durationMs < 0 ? { ...input, durationMs: 0 } : input),
    output({ data }, { durationMs, reason }) {
      const limit = data.clamped ? (config.maxDuration ?? MAX_DURATION) : 0;
      const note = data.clamped || durationMs < 0 ? ` (clamped from ${durationMs}ms to ${limit}ms)` : '';
      return `Slept for ${data.sleptMs}ms${note}${reason ? `. Reason: ${reason}` : ''}`;
    },
  });
}

export const askUser = createAskUser(READY_CONFIG);
export const sleep = createSleep(READY_CONFIG);
