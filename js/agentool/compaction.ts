import { COMPACTION_OPTIONS } from '../compaction/options.js';
import * as haft from '../index.js';
import { asOptions } from '../options.js';
import { pick } from './config.js';

/** A smaller `maxContextTokens` is more likely a budget than the summariser's window. */
const LEAST_WINDOW = 32_000;
/** The program's own summariser gets all of the older messages at once. */
const NO_WINDOW = 2 ** 40;

/** Over the threshold it always summarises, so that the result has the shape that agentool gives. */
export const compactMessages: typeof haft.compactMessages = async (options) => {
  const { maxContextTokens: most, autoCompactThresholdPct: share = 0.8, summarize } = asOptions(options);
  const { reservedOutputTokens: reserved = 16_384, alwaysSummarize = true } = options;
  const { summaryContextTokens = summarize ? NO_WINDOW : Math.max(most, LEAST_WINDOW) } = options;
  // Where the reserve would leave no threshold, the share is taken of what remains after it.
  const reservedOutputTokens = most * share <= reserved && reserved < most ? reserved * share : reserved;
  const known = pick(options, ['messages', ...COMPACTION_OPTIONS]) as typeof options;
  return haft.compactMessages({ ...known, alwaysSummarize, summaryContextTokens, reservedOutputTokens });
};
