// Compaction inside a tool loop.

import { isDeepStrictEqual } from 'node:util';
import type { ModelMessage } from 'ai' with { 'resolution-mode': 'import' };
import { forgetReadsOf, subAgentOf } from '../sub-agent.js';
import { compact, estimate } from './compact.js';
import { type CompactionOptions, settle } from './options.js';
import type { ConversationMessage } from './outline.js';

/** A `prepareStep` for AI SDK 5, 6 and 7. */
export type CompactionStep = <Message extends ConversationMessage>(step: {
  messages: Message[];
}) => Promise<{ messages?: Message[] }>;

/** The last compaction of one conversation. */
interface Memory {
  source: ConversationMessage[];
  result: ConversationMessage[];
  /** The size above which it is tried again. */
  limit: number;
}

/** One function may serve several conversations, as it does in an agent that is defined once. */
const MAX_CONVERSATIONS = 16;
/** The share of the window by which a conversation must grow before a failed compaction is tried again. */
const RETRY_SHARE = 0.05;

/**
 * A `prepareStep` that compacts whenever the conversation is over its threshold, and builds on that in later steps and
 * later calls. Throws a `TypeError` that names a wrong option.
 */
export function compactionStep<Given extends ConversationMessage = ModelMessage>(
  options: CompactionOptions<Given>,
): CompactionStep {
  const common = settle(options);
  const memories = new Set<Memory>();

  return async <Message extends ConversationMessage>(step: { messages: Message[] }) => {
    const [{ messages }, subAgent] = [step, subAgentOf(step)];
    const forgetReads = () => (subAgent ? forgetReadsOf(subAgent) : forgetReadsOfStep(common.workspace, step));
    const settings = { ...common, workspace: { forgetReads } };
    const { memory, source, current } = recall(memories, messages);
    const tokens = await estimate(current as Given[], settings);
    const next = { source, result: current, limit: memory?.limit ?? settings.threshold };
    if (tokens > next.limit) {
      const compacted = await compact(current as Given[], tokens, settings, 'step');
      next.result = compacted.messages;
      next.limit = compacted.error ? compacted.tokens + settings.maxContextTokens * RETRY_SHARE : settings.threshold;
    } else if (memory === undefined) return {};
    // A step that changed nothing is not remembered, so that the conversation may also go another way from before it.
    const kept = memory !== undefined && tokens <= memory.limit ? memory : next;
    if (memory !== undefined) memories.delete(memory);
    memories.add(kept);
    for (const oldest of [...memories].slice(0, -MAX_CONVERSATIONS)) memories.delete(oldest);
    return { messages: [...next.result] as Message[] };
  };
}

/** With a `cwd` function, other folders are other conversations. AI SDK 6 gives one context, 7 one for each tool, 5 none. */
function forgetReadsOfStep(workspace: CompactionOptions['workspace'], step: object): void {
  const given = step as { experimental_context?: unknown; toolsContext?: object };
  const contexts = new Set([given.experimental_context, ...Object.values(given.toolsContext ?? {})]);
  contexts.delete(undefined);
  let hasForgotten = false;
  for (const context of contexts) {
    try {
      workspace?.forgetReads({ context });
      hasForgotten = true;
    } catch {
      // The context of another package's tool names no folder.
    }
  }
  if (!hasForgotten) workspace?.forgetReads();
}

/** AI SDK 5 and 6 pass the whole history at every step, and 7 what the last step returned with the new messages. */
function recall(
  memories: Set<Memory>,
  messages: ConversationMessage[],
): { memory?: Memory; source: ConversationMessage[]; current: ConversationMessage[] } {
  for (const memory of [...memories].reverse()) {
    const known = [memory.source, memory.result].find((start) => startsWith(messages, start));
    if (known === undefined) continue;
    const news = messages.slice(known.length);
    // Holding the SDK's own objects makes the next comparison quick.
    if (known === memory.source) memory.source = messages.slice(0, known.length);
    return { memory, source: [...memory.source, ...news], current: [...memory.result, ...news] };
  }
  return { source: [...messages], current: [...messages] };
}

function startsWith(messages: ConversationMessage[], start: ConversationMessage[]): boolean {
  return (
    start.findLastIndex((message, at) => message !== messages[at] && !isDeepStrictEqual(message, messages[at])) < 0
  );
}
