export { combineSteps } from './agents/steps.js';
export { memoryFileSystem } from './backends/memory-fs.js';
export type * from './backends/sandbox-types.js';
export type * from './backends/types.js';
export * from './compaction/index.js';
export { type ConnectOptions, connectWorkspace } from './connect.js';
export { rules } from './gate/rules.js';
export type * from './gate/types.js';
export { PATCH_GRAMMAR } from './generated/grammar.js';
export type * from './generated/public-types.js';
export * from './generated/tools.js';
export { type DeferOptions, type DeferredTools, deferTools, rankTools } from './tool/deferral/defer-tools.js';
export type { FactoryOptions } from './tool/factory.js';
export { toolMediaMiddleware } from './tool/media-middleware.js';
export type * from './tool/option-types.js';
export {
  checkOutputValidatorUsage,
  type OutputValidatorTurn,
  type OutputValidatorUsage,
} from './tool/validator-usage.js';
export type * from './types.js';
export { UndoError } from './undo.js';
export { createWorkspace, Workspace, type WorkspaceOf } from './workspace.js';
