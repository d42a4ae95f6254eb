// One compaction: shrink results, and summarise if that is not enough.

import { asOptions } from '../options.js';
import { chunksOf, planFor, tokensOf, withChanges } from './engine.js';
import {
  CompactionError,
  type CompactionReport,
  type CompactionSettings,
  type CompactMessagesOptions,
  resolveSettings,
} from './options.js';
import type { ConversationMessage } from './outline.js';
import { acknowledgement, summarise, summaryMessage } from './summarise.js';

/** One form that the conversation could take. */
export interface Candidate<Message> {
  action: CompactionReport['action'];
  messages: Message[];
  tokens: number;
  /** Why it is still over the threshold. */
  error?: CompactionError;
}

/** Inside a tool loop, more messages are about to follow, and the program has no chance to handle an overflow. */
type Timing = 'between-turns' | 'in-tool-loop';

/** In a tool loop, shrinking must get under this share of the threshold, or it would be needed again at once. */
const TOOL_LOOP_TARGET_SHARE = 0.85;
/** How far the program's token counts are believed to differ from Rust's, as a factor either way. */
const MAX_TOKEN_RATIO = 5;
/** Keeps a converted count within what Rust reads as an integer. */
const MAX_TOKENS = 2 ** 40;

/**
 * Brings a conversation under its threshold, by shrinking tool results or else by summarising the older messages.
 * Under the threshold it gives back the same array. Rejects with a `TypeError` that names a wrong option.
 */
export async function compactMessages<Message extends ConversationMessage>(
  options: CompactMessagesOptions<Message>,
): Promise<Message[]> {
  const { messages, ...rest } = asOptions(options);
  const settings = resolveSettings<Message>(rest);
  if (!Array.isArray(messages) || !messages.every((message) => typeof message?.role === 'string')) {
    throw new TypeError('@haft/tools: `messages` must be an array of messages');
  }
  const tokens = await estimate(messages, settings);
  if (tokens <= settings.threshold) return messages;
  const compacted = await compact(messages, tokens, settings, 'between-turns');
  return compacted.messages;
}

export async function estimate<Message extends ConversationMessage>(
  messages: Message[],
  { estimateTokens = tokensOf }: CompactionSettings<Message>,
): Promise<number> {
  const tokens = await estimateTokens(messages);
  if (typeof tokens !== 'number' || !(tokens >= 0)) throw new TypeError('@haft/tools: `estimateTokens` gave no count');
  return tokens;
}

/** Compacts a conversation that is over the threshold, and reports the outcome to `onCompaction`. */
export async function compact<Message extends ConversationMessage>(
  messages: Message[],
  tokens: number,
  settings: CompactionSettings<Message>,
  timing: Timing,
): Promise<Candidate<Message>> {
  const original: Candidate<Message> = { action: 'unchanged', messages, tokens };
  const best = await bestCandidate(original, settings, timing);
  settings.abortSignal?.throwIfAborted();

  const { error } = best;
  const isErrorAccepted = settings.alwaysSummarize && error?.code === 'cannot-fit';
  const shouldThrow = error !== undefined && !isErrorAccepted && settings.onCompactionFailure === 'throw';
  const outcome = shouldThrow ? original : best;
  settings.onCompaction?.({
    action: outcome.action,
    tokensBefore: tokens,
    tokensAfter: outcome.tokens,
    threshold: settings.threshold,
    ...(error && { error }),
  });
  if (shouldThrow) throw error.code === 'summariser-failed' ? error.cause : error;
  if (best.action !== 'unchanged') settings.workspace?.forgetReads();
  return best;
}

async function bestCandidate<Message extends ConversationMessage>(
  original: Candidate<Message>,
  settings: CompactionSettings<Message>,
  timing: Timing,
): Promise<Candidate<Message>> {
  const { threshold, maxContextTokens, summaryTargetTokens, alwaysSummarize } = settings;
  const isInToolLoop = timing === 'in-tool-loop';
  const measure = async (action: CompactionReport['action'], messages: Message[]): Promise<Candidate<Message>> => ({
    action,
    messages,
    tokens: await estimate(messages, settings),
  });

  // First try to get by with shorter tool results.
  const toRustTokens = await tokenConverter(original, settings);
  const summaryTokens = toRustTokens(summaryTargetTokens);
  const { start, cut, hasNews, changes } = await planFor(original.messages, {
    threshold: toRustTokens(threshold),
    summary: summaryTokens,
    keepRecent: settings.keepRecentMessages,
    mayShrink: !alwaysSummarize && (settings.shrinkToolResults ?? true),
  });
  const shrunk = changes.length > 0 ? await measure('shrunk', withChanges(original.messages, changes)) : original;
  const target = isInToolLoop ? threshold * TOOL_LOOP_TARGET_SHARE : threshold;
  if (shrunk.tokens <= target) return shrunk;

  const withoutSummary = (error: CompactionError): Candidate<Message> => {
    if (shrunk.tokens <= threshold) return shrunk;
    return { ...(isInToolLoop ? shrunk : original), error };
  };

  // Then summarise what lies between the system messages and the recent ones.
  const system = shrunk.messages.slice(0, start);
  const recent = shrunk.messages.slice(cut);
  const keptTokens = await estimate([...system, ...recent], settings);
  const cannotFit = new CompactionError(
    'cannot-fit',
    `the conversation cannot fit under ${threshold} tokens: the system messages and the recent ones take ${keptTokens}, and a summary ${summaryTargetTokens}. Lower \`keepRecentMessages\` or \`summaryTargetTokens\`, or shorten them`,
  );
  if (!hasNews || (keptTokens > maxContextTokens && !alwaysSummarize)) return withoutSummary(cannotFit);

  const older = original.messages.slice(start, cut);
  const window = {
    size: toRustTokens(settings.summaryContextTokens),
    summary: summaryTokens,
    takesMessages: settings.summarize !== undefined,
  };
  let summary: string;
  try {
    summary = await summarise(older, await chunksOf(older, window), settings);
  } catch (error) {
    if (error instanceof CompactionError) return withoutSummary(error);
    throw error;
  }
  // Some providers refuse two assistant messages in a row, and in a loop the recent messages often start with one.
  const reply: Message[] = isInToolLoop && recent[0]?.role !== 'user' ? [] : [acknowledgement()];
  const summarised = await measure('summarised', [...system, summaryMessage(summary), ...reply, ...recent]);
  if (summarised.tokens <= threshold) return summarised.tokens < shrunk.tokens ? summarised : shrunk;

  // It is still too long. Either the summary is at fault, or the kept messages leave no room for any summary.
  const isSummaryOverTarget = summarised.tokens - keptTokens > summaryTargetTokens;
  const isSummaryAtFault = isSummaryOverTarget || keptTokens + summaryTargetTokens <= threshold;
  const oversize = `an oversize summary leaves ${summarised.tokens} tokens, and the threshold is ${threshold}`;
  const error = isSummaryAtFault ? new CompactionError('oversize-summary', oversize) : cannotFit;
  const isWorthKeeping = alwaysSummarize
    ? !isSummaryAtFault
    : shrunk.tokens > threshold && summarised.tokens <= Math.min(maxContextTokens, original.tokens);
  return isWorthKeeping ? { ...summarised, error } : withoutSummary(error);
}

/**
 * Returns a function that converts the program's token counts to Rust's. Rust plans with its own estimate, and the
 * results are then checked with the program's `estimateTokens`.
 */
async function tokenConverter<Message extends ConversationMessage>(
  { messages, tokens }: Candidate<Message>,
  settings: CompactionSettings<Message>,
): Promise<(tokens: number) => number> {
  const ratio = settings.estimateTokens === undefined ? 1 : (await tokensOf(messages)) / tokens;
  const boundedRatio = Math.min(Math.max(ratio, 1 / MAX_TOKEN_RATIO), MAX_TOKEN_RATIO);
  return (count) => Math.min(Math.floor(count * boundedRatio), MAX_TOKENS);
}
