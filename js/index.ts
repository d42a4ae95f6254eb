export type { FactoryOptions } from './factory.js';
export * from './generated/tools.js';
export type * from './generated/types.js';
export type * from './types.js';
export { UndoError } from './undo.js';
export { createWorkspace, Workspace } from './workspace.js';
