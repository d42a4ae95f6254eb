// One compaction: shrink results, and summarise if that is not enough.

import { asOptions } from '../options.js';
import { chunksOf, planFor, tokensOf, withChanges } from './engine.js';
import {
  CompactionError,
  type CompactionReport,
  type CompactMessagesOptions,
  type Settings,
  settle,
} from './options.js';
import type { ConversationMessage } from './outline.js';
import { acknowledgement, summarise, summaryMessage } from './summarise.js';

export interface Version<Message> {
  action: CompactionReport['action'];
  messages: Message[];
  tokens: number;
  /** Why it is over the threshold. */
  error?: CompactionError;
}

/** Within a tool loop, more messages are about to follow, and nobody is there to handle an overflow. */
type Occasion = 'turn' | 'step';

/** In a loop, shrinking must get under this share of the threshold, or it would be needed again at once. */
const STEP_SHARE = 0.85;

/**
 * Brings a conversation under its threshold, by shrinking tool results or else by summarising the older messages.
 * Under the threshold it gives back the same array. Rejects with a `TypeError` that names a wrong option.
 */
export async function compactMessages<Message extends ConversationMessage>(
  options: CompactMessagesOptions<Message>,
): Promise<Message[]> {
  const { messages, ...rest } = asOptions(options);
  const settings = settle<Message>(rest);
  if (!Array.isArray(messages) || !messages.every((message) => typeof message?.role === 'string')) {
    throw new TypeError('@haft/tools: `messages` must be an array of messages');
  }
  const tokens = await estimate(messages, settings);
  return tokens <= settings.threshold ? messages : (await compact(messages, tokens, settings, 'turn')).messages;
}

export async function estimate<Message extends ConversationMessage>(
  messages: Message[],
  { estimateTokens = tokensOf }: Settings<Message>,
): Promise<number> {
  const tokens = await estimateTokens(messages);
  if (typeof tokens !== 'number' || !(tokens >= 0)) throw new TypeError('@haft/tools: `estimateTokens` gave no count');
  return tokens;
}

/** For a conversation that is over the threshold. */
export async function compact<Message extends ConversationMessage>(
  messages: Message[],
  tokens: number,
  settings: Settings<Message>,
  occasion: Occasion,
): Promise<Version<Message>> {
  const { threshold } = settings;
  const best = await bestVersion({ action: 'unchanged', messages, tokens }, settings, occasion);
  settings.abortSignal?.throwIfAborted();
  const { error } = best;
  const isAccepted = settings.alwaysSummarize && error?.code === 'cannot-fit';
  const throws = error !== undefined && !isAccepted && settings.onCompactionFailure === 'throw';
  const { action, tokens: tokensAfter } = throws ? ({ action: 'unchanged', tokens } as const) : best;
  settings.onCompaction?.({ action, tokensBefore: tokens, tokensAfter, threshold, ...(error && { error }) });
  if (throws) throw error.code === 'summariser-failed' ? error.cause : error;
  if (action !== 'unchanged') settings.workspace?.forgetReads();
  return best;
}

async function bestVersion<Message extends ConversationMessage>(
  original: Version<Message>,
  settings: Settings<Message>,
  occasion: Occasion,
): Promise<Version<Message>> {
  const { threshold, maxContextTokens, summaryTargetTokens, alwaysSummarize } = settings;
  const measured = async (action: Version<Message>['action'], messages: Message[]): Promise<Version<Message>> => ({
    action,
    messages,
    tokens: await estimate(messages, settings),
  });
  const toOwn = await converter(original, settings);
  const summary = toOwn(summaryTargetTokens);
  const { start, cut, hasNews, changes } = await planFor(original.messages, {
    threshold: toOwn(threshold),
    summary,
    keepRecent: settings.keepRecentMessages,
    mayShrink: !alwaysSummarize && (settings.shrinkToolResults ?? true),
  });
  const shrunk = changes.length > 0 ? await measured('shrunk', withChanges(original.messages, changes)) : original;
  if (shrunk.tokens <= threshold * (occasion === 'step' ? STEP_SHARE : 1)) return shrunk;

  const failing = (error: CompactionError): Version<Message> =>
    shrunk.tokens <= threshold ? shrunk : { ...(occasion === 'step' ? shrunk : original), error };
  const [system, recent] = [shrunk.messages.slice(0, start), shrunk.messages.slice(cut)];
  const kept = await estimate([...system, ...recent], settings);
  const noRoom = new CompactionError(
    'cannot-fit',
    `the conversation cannot fit under ${threshold} tokens: the system messages and the recent ones take ${kept}, and a summary ${summaryTargetTokens}. Lower \`keepRecentMessages\` or \`summaryTargetTokens\`, or shorten them`,
  );
  if (!hasNews || (kept > maxContextTokens && !alwaysSummarize)) return failing(noRoom);

  const older = original.messages.slice(start, cut);
  const window = {
    size: toOwn(settings.summaryContextTokens),
    summary,
    takesMessages: settings.summarize !== undefined,
  };
  let text: string;
  try {
    text = await summarise(older, await chunksOf(older, window), settings);
  } catch (error) {
    if (error instanceof CompactionError) return failing(error);
    throw error;
  }
  // Some providers refuse a call that follows another message of the assistant's, and a loop's recent messages start so.
  const reply: Message[] = occasion === 'step' && recent[0]?.role !== 'user' ? [] : [acknowledgement()];
  const summarised = await measured('summarised', [...system, summaryMessage(text), ...reply, ...recent]);
  if (summarised.tokens <= threshold) return summarised.tokens < shrunk.tokens ? summarised : shrunk;
  const oversize = `an oversize summary leaves ${summarised.tokens} tokens, and the threshold is ${threshold}`;
  const isToBlame = summarised.tokens - kept > summaryTargetTokens || kept + summaryTargetTokens <= threshold;
  const error = isToBlame ? new CompactionError('oversize-summary', oversize) : noRoom;
  const isGain = alwaysSummarize
    ? !isToBlame
    : shrunk.tokens > threshold && summarised.tokens <= Math.min(maxContextTokens, original.tokens);
  return isGain ? { ...summarised, error } : failing(error);
}

/** Rust plans by its own estimate, so the application's counts are converted. Its results are checked by theirs. */
async function converter<Message extends ConversationMessage>(
  { messages, tokens }: Version<Message>,
  settings: Settings<Message>,
): Promise<(tokens: number) => number> {
  const ratio = settings.estimateTokens === undefined ? 1 : (await tokensOf(messages)) / tokens;
  const plausible = Math.min(Math.max(ratio, 1 / 5), 5);
  return (count) => Math.min(Math.floor(count * plausible), 2 ** 40);
}
