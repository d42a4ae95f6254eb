export { compactMessages } from './compact.js';
export {
  CompactionError,
  type CompactionOptions,
  type CompactionProblem,
  type CompactionReport,
  type CompactMessagesOptions,
  type CompactSummarizer,
  type SummaryModel,
} from './options.js';
export type { ConversationMessage } from './outline.js';
export { type CompactionStep, compactionStep } from './step.js';
