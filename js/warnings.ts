// Process warnings: the way to tell the program something that the model must not see.

import { messageOf } from './options.js';

/** Emits a process warning. `cause` is kept on it, for listeners of `process.on('warning')`. */
export function warn(message: string, cause?: unknown): void {
  const warning = new Error(`@haft/tools: ${message}`, cause === undefined ? {} : { cause });
  warning.name = 'HaftWarning';
  process.emitWarning(warning);
}

/** The text of an exception may hold a secret, such as a connection string, so only the program gets it. */
export function warnOfException(option: string, error: unknown): void {
  warn(`\`${option}\` threw: ${messageOf(error)}`, error);
}
