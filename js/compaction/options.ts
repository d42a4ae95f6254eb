import { asOptions, refuseUnknown } from '../options.js';
import type { ConversationMessage } from './outline.js';

/** A language model of AI SDK 5, 6 or 7, or a model's id for the SDK's global provider. */
export type SummaryModel = string | { doGenerate(options: never): PromiseLike<unknown> };

export type CompactSummarizer<Message> = (older: Message[], targetTokens: number) => string | PromiseLike<string>;

export type CompactionProblem = 'cannot-fit' | 'summariser-failed' | 'empty-summary' | 'oversize-summary';

/** Why a conversation could not be brought under the threshold. */
export class CompactionError extends Error {
  override readonly name = 'CompactionError';
  readonly code: CompactionProblem;

  constructor(code: CompactionProblem, message: string, options?: { cause: unknown }) {
    super(`@haft/tools: ${message}`, options);
    this.code = code;
  }
}

export interface CompactionReport {
  action: 'shrunk' | 'summarised' | 'unchanged';
  tokensBefore: number;
  tokensAfter: number;
  threshold: number;
  /** Present just when `tokensAfter` is over `threshold`. */
  error?: CompactionError;
}

type CommonOptions<Message> = {
  /** The model's context window. */
  maxContextTokens: number;
  /** Compaction starts above this share of the window, less `reservedOutputTokens`. Default: 0.8. */
  autoCompactThresholdPct?: number | undefined;
  /** Default: 16,384. */
  reservedOutputTokens?: number | undefined;
  /** Default: a twentieth of the window. */
  summaryTargetTokens?: number | undefined;
  /** The summariser's context window. Default: `maxContextTokens`. */
  summaryContextTokens?: number | undefined;
  /** The last messages, which are not summarised. More are kept where a call would lose its result. Default: 1. */
  keepRecentMessages?: number | undefined;
  /** Whether tool results may be shortened, which can spare a summary. Default: `true`. */
  shrinkToolResults?: boolean | undefined;
  /** Summarises whenever it is over the threshold, even if the rest cannot fit, and shrinks nothing. Default: `false`. */
  alwaysSummarize?: boolean | undefined;
  /** Default: a token for four bytes of UTF-8, and images by their size. */
  estimateTokens?: ((messages: Message[]) => number | PromiseLike<number>) | undefined;
  /** What to do if the conversation stays over the threshold. Default: `'passthrough'`. */
  onCompactionFailure?: 'passthrough' | 'throw' | undefined;
  /** Hears how it went, each time that the conversation was over the threshold. */
  onCompaction?: ((report: CompactionReport) => void) | undefined;
  /** Forgets its reads when the conversation changes, since the model may no longer see them. */
  workspace?: { forgetReads(options?: { context?: unknown }): void } | undefined;
  abortSignal?: AbortSignal | undefined;
};

export type CompactionOptions<Message = ConversationMessage> = CommonOptions<Message> &
  (
    | { summaryModel: SummaryModel; summarize?: undefined }
    | { summarize: CompactSummarizer<Message>; summaryModel?: undefined }
  );

export type CompactMessagesOptions<Message = ConversationMessage> = CompactionOptions<Message> & {
  messages: Message[];
};

export type CompactionSettings<Message> = CompactionOptions<Message> & {
  threshold: number;
  summaryTargetTokens: number;
  summaryContextTokens: number;
  keepRecentMessages: number;
};

export const COMPACTION_OPTIONS = [
  'maxContextTokens',
  'summaryModel',
  'summarize',
  'autoCompactThresholdPct',
  'reservedOutputTokens',
  'summaryTargetTokens',
  'summaryContextTokens',
  'keepRecentMessages',
  'shrinkToolResults',
  'alwaysSummarize',
  'estimateTokens',
  'onCompactionFailure',
  'onCompaction',
  'workspace',
  'abortSignal',
] as const satisfies (keyof CompactionOptions)[];

/** Fills in the defaults. Throws a `TypeError` that names a wrong option. */
export function resolveSettings<Message>(options: CompactionOptions<Message>): CompactionSettings<Message> {
  const { maxContextTokens, summaryModel, summarize, workspace, onCompactionFailure } = asOptions(options);
  refuseUnknown(options, COMPACTION_OPTIONS);
  const { autoCompactThresholdPct: share = 0.8, reservedOutputTokens: reserved = 16_384 } = options;
  const { keepRecentMessages = 1, summaryContextTokens = maxContextTokens, shrinkToolResults = true } = options;
  const { summaryTargetTokens = Math.max(1, Math.floor(maxContextTokens * 0.05)) } = options;
  const isPositive = (value: number): boolean => Number.isFinite(value) && value > 0;
  const isOptionalFunction = (value: unknown): boolean => value === undefined || typeof value === 'function';
  const isModel = typeof summaryModel === 'string' || typeof summaryModel?.doGenerate === 'function';
  const checks: [holds: boolean, message: string][] = [
    [isPositive(maxContextTokens), '`maxContextTokens` must be a positive number'],
    [isPositive(share) && share <= 1, '`autoCompactThresholdPct` must be above 0 and at most 1'],
    [
      Number.isFinite(reserved) && reserved >= 0 && reserved < maxContextTokens,
      `\`reservedOutputTokens\` (${reserved}) must be non-negative and less than \`maxContextTokens\``,
    ],
    [
      maxContextTokens * share > reserved,
      `\`reservedOutputTokens\` (${reserved}) leaves no room under \`autoCompactThresholdPct\` of \`maxContextTokens\``,
    ],
    [isPositive(summaryContextTokens), '`summaryContextTokens` must be a positive number'],
    [
      isPositive(summaryTargetTokens) && summaryTargetTokens < Math.min(maxContextTokens, summaryContextTokens),
      `\`summaryTargetTokens\` (${summaryTargetTokens}) must be positive, and less than \`maxContextTokens\` and \`summaryContextTokens\``,
    ],
    [Number.isSafeInteger(keepRecentMessages) && keepRecentMessages >= 0, '`keepRecentMessages` must be a count'],
    [(summaryModel === undefined) !== (summarize === undefined), 'give exactly one of `summaryModel` and `summarize`'],
    [summaryModel === undefined || isModel, '`summaryModel` must be a language model'],
    [isOptionalFunction(summarize), '`summarize` must be a function'],
    [isOptionalFunction(options.estimateTokens), '`estimateTokens` must be a function'],
    [isOptionalFunction(options.onCompaction), '`onCompaction` must be a function'],
    [[undefined, true, false].includes(options.alwaysSummarize), '`alwaysSummarize` must be a boolean'],
    [typeof shrinkToolResults === 'boolean', '`shrinkToolResults` must be a boolean'],
    [
      [undefined, 'passthrough', 'throw'].includes(onCompactionFailure),
      "`onCompactionFailure` must be 'passthrough' or 'throw'",
    ],
    [workspace === undefined || typeof workspace?.forgetReads === 'function', '`workspace` must be a workspace'],
  ];
  for (const [holds, message] of checks) {
    if (!holds) throw new TypeError(`@haft/tools: ${message}`);
  }
  const threshold = Math.floor(maxContextTokens * share - reserved);
  return { ...options, threshold, summaryTargetTokens, summaryContextTokens, keepRecentMessages };
}
