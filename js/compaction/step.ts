// Compaction inside a tool loop.

import { isDeepStrictEqual } from 'node:util';
import type { ModelMessage } from 'ai' with { 'resolution-mode': 'import' };
import { forgetReadsOf, subAgentOf } from '../agents/sub-agent.js';
import { compact, estimate } from './compact.js';
import { type CompactionOptions, resolveSettings } from './options.js';
import type { ConversationMessage } from './outline.js';

/** A `prepareStep` for AI SDK 5, 6 and 7. */
export type CompactionStep = <Message extends ConversationMessage>(step: {
  messages: Message[];
}) => Promise<{ messages?: Message[] }>;

/** The last compaction of one conversation. */
interface PastCompaction {
  /** The conversation as it would be without compaction. */
  source: ConversationMessage[];
  /** What `source` was compacted to. */
  result: ConversationMessage[];
  /** The number of tokens above which compaction is tried again. */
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
  const common = resolveSettings(options);
  const history = new Set<PastCompaction>();

  return async <Message extends ConversationMessage>(step: { messages: Message[] }) => {
    const subAgent = subAgentOf(step);
    const forgetReads = () => (subAgent ? forgetReadsOf(subAgent) : forgetReadsOfStep(common.workspace, step));
    const settings = { ...common, workspace: { forgetReads } };
    const { previous, source, current } = applyPrevious(history, step.messages);
    const tokens = await estimate(current as Given[], settings);

    if (tokens <= (previous?.limit ?? settings.threshold)) {
      if (previous === undefined) return {};
      // The new messages are not remembered, so that the conversation can still branch off from before them.
      remember(history, previous);
      return { messages: [...current] as Message[] };
    }

    const compacted = await compact(current as Given[], tokens, settings, 'in-tool-loop');
    const limit = compacted.error ? compacted.tokens + settings.maxContextTokens * RETRY_SHARE : settings.threshold;
    if (previous !== undefined) history.delete(previous);
    remember(history, { source, result: compacted.messages, limit });
    return { messages: [...compacted.messages] as ConversationMessage[] as Message[] };
  };
}

/** Makes `compaction` the most recent entry, and drops the oldest ones that are over the limit. */
function remember(history: Set<PastCompaction>, compaction: PastCompaction): void {
  history.delete(compaction);
  history.add(compaction);
  for (const oldest of [...history].slice(0, -MAX_CONVERSATIONS)) history.delete(oldest);
}

/**
 * With a `cwd` function, other folders belong to other conversations, and keep their reads. AI SDK 6 passes one context,
 * 7 passes one for each tool, and 5 passes none.
 */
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

/**
 * Finds the last compaction of this conversation, and appends the messages that are new since then. AI SDK 5 and 6 pass
 * the whole history at every step. AI SDK 7 passes what the last step returned, followed by the new messages.
 */
function applyPrevious(
  history: Set<PastCompaction>,
  messages: ConversationMessage[],
): { previous?: PastCompaction; source: ConversationMessage[]; current: ConversationMessage[] } {
  for (const previous of [...history].reverse()) {
    const prefix = [previous.source, previous.result].find((candidate) => startsWith(messages, candidate));
    if (prefix === undefined) continue;
    const newMessages = messages.slice(prefix.length);
    // Holding the SDK's own objects makes the next comparison quick.
    if (prefix === previous.source) previous.source = messages.slice(0, prefix.length);
    return { previous, source: [...previous.source, ...newMessages], current: [...previous.result, ...newMessages] };
  }
  return { source: [...messages], current: [...messages] };
}

function startsWith(messages: ConversationMessage[], prefix: ConversationMessage[]): boolean {
  // Conversations differ most at their ends, so the comparison starts there.
  for (let index = prefix.length - 1; index >= 0; index--) {
    if (prefix[index] !== messages[index] && !isDeepStrictEqual(prefix[index], messages[index])) return false;
  }
  return true;
}
