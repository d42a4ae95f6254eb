import { COMPACTION_OPTIONS } from '../../compaction/options.js';
import * as haft from '../../index.js';
import { asOptions } from '../../options.js';
import { pick } from './config.js';

/** A smaller `maxContextTokens` is more likely a budget than the summariser's window. */
const MIN_SUMMARISER_WINDOW = 32_000;
/** The program's own summariser gets all of the older messages at once. */
const UNLIMITED_WINDOW = 2 ** 40;
/** Of `maxContextTokens`: the default of `summaryTargetTokens`. */
const SUMMARY_SHARE = 0.05;
/** Stands in for the summary while the rest is measured. */
const SHORTEST_SUMMARY = '.';

/** Compacts with a one-character summary and no side effects, and returns the report. `undefined` if the conversation is under the threshold. */
async function dryRun<Message extends haft.ConversationMessage>(
  options: haft.CompactMessagesOptions<Message>,
): Promise<haft.CompactionReport | undefined> {
  let report: haft.CompactionReport | undefined;
  await haft.compactMessages({
    ...options,
    summaryModel: undefined,
    summarize: () => SHORTEST_SUMMARY,
    summaryContextTokens: UNLIMITED_WINDOW,
    workspace: undefined,
    onCompactionFailure: 'passthrough',
    onCompaction(dryRunReport) {
      report = dryRunReport;
    },
  });
  return report;
}

/** Over the threshold it always summarises, so that the result has the shape that agentool gives. */
export const compactMessages: typeof haft.compactMessages = async (options) => {
  const { maxContextTokens, autoCompactThresholdPct: share = 0.8, summarize } = asOptions(options);
  const { reservedOutputTokens: reserved = 16_384, alwaysSummarize = true } = options;
  const { summaryContextTokens = summarize ? UNLIMITED_WINDOW : Math.max(maxContextTokens, MIN_SUMMARISER_WINDOW) } =
    options;
  if (typeof options.keepRecentMessages === 'number' && options.keepRecentMessages < 1) {
    throw new TypeError('@haft/tools: `keepRecentMessages` must be a positive integer');
  }
  // Where the reserve would leave no threshold, the share is taken of what remains after it.
  const reservedOutputTokens =
    maxContextTokens * share <= reserved && reserved < maxContextTokens ? reserved * share : reserved;
  const knownOptions = pick(options, ['messages', ...COMPACTION_OPTIONS]) as typeof options;
  const settings = { ...knownOptions, alwaysSummarize, summaryContextTokens, reservedOutputTokens };

  const hasOneSummariser = (knownOptions.summarize === undefined) !== (knownOptions.summaryModel === undefined);
  // Haft's own check gives the right error for that.
  if (!hasOneSummariser) return haft.compactMessages(settings);
  const report = await dryRun(settings);
  if (report === undefined) return options.messages;
  const summaryTokens = knownOptions.summaryTargetTokens ?? Math.floor(maxContextTokens * SUMMARY_SHARE);
  if (report.action === 'summarised' && report.tokensAfter + summaryTokens > maxContextTokens) {
    throw new haft.CompactionError(
      'cannot-fit',
      `the system messages and the recent ones (${report.tokensAfter} tokens) and a summary (${summaryTokens}) cannot fit in \`maxContextTokens\`. Lower \`keepRecentMessages\` or \`summaryTargetTokens\``,
    );
  }
  return haft.compactMessages(settings);
};
