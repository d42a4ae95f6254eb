export type { FactoryOptions } from './factory.js';
export * from './generated/tools.js';
export type * from './generated/types.js';
export type * from './types.js';
export { UndoError } from './undo.js';
export { checkOutputValidatorUsage, type OutputValidatorTurn, type OutputValidatorUsage } from './validator-usage.js';
export { createWorkspace, Workspace } from './workspace.js';
