// The drop-in for agentool. Unlike the rest of Haft, it is unconfined unless it is given a policy.

export {
  type CompactMessagesOptions,
  type CompactSummarizer,
  checkOutputValidatorUsage,
  type OutputValidatorUsage,
} from '../../index.js';
export * from './agent.js';
export * from './bash.js';
export * from './compaction.js';
export type { BaseToolConfig, TimeoutConfig } from './config.js';
export * from './files.js';
export * from './lsp.js';
export * from './output-validator.js';
export * from './search.js';
export * from './stores.js';
export type { AgentoolSchema, AgentoolTool, ToolResult } from './tool.js';
export * from './tool-search.js';
export * from './waiting.js';
export * from './web.js';
