// What the addon needs from this process in order to run commands and report on jobs.

import { types } from 'node:util';
import type { JobEvent } from '../generated/types.js';
import { messageOf } from '../options.js';
import type { WorkspaceOptions } from '../types.js';
import { supervisorPath } from './native.js';

export function hostInfo(): object {
  return { env: process.env, supervisor: supervisorPath() };
}

/** Replaces each RegExp by globs for the names that it matches now. */
export function expandRegExps(allowEnv: WorkspaceOptions['allowEnv']): unknown {
  if (!Array.isArray(allowEnv)) return allowEnv;
  const escapeGlob = (name: string): string => name.replace(/[*?[\]{}\\]/g, '\\$&');
  // `search` ignores `lastIndex`, which would make a global RegExp skip names.
  const namesMatching = (pattern: RegExp): string[] =>
    Object.keys(process.env).filter((name) => name.search(pattern) >= 0);
  return allowEnv.flatMap((entry) => (types.isRegExp(entry) ? namesMatching(entry).map(escapeGlob) : [entry]));
}

/** A listener that fails must not end the process or the job, so its error becomes a warning. */
export function guardedListener<Event>(
  onEvent: ((event: Event) => unknown) | undefined,
): ((event: Event) => void) | undefined {
  if (onEvent === undefined) return undefined;
  return async (event) => {
    try {
      await onEvent(event);
    } catch (error) {
      process.emitWarning(`@haft/tools: \`onEvent\` threw: ${messageOf(error)}`);
    }
  };
}

type Emit = (event: JobEvent) => void;

/** Passes the addon's job events to the program's `onEvent`. */
export class JobEvents {
  #emit: Emit | WeakRef<Emit>;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  readonly onJsonEvent = (json: string): void => {
    const emit = this.#emit instanceof WeakRef ? this.#emit.deref() : this.#emit;
    emit?.(JSON.parse(json));
  };

  /**
   * Lets a closed workspace be garbage collected. The addon holds `onJsonEvent` while the workspace lives, and `onEvent`
   * often holds the workspace, which makes a cycle that the collector cannot see. The last events still arrive.
   */
  holdWeakly(): void {
    if (!(this.#emit instanceof WeakRef)) this.#emit = new WeakRef(this.#emit);
  }
}
