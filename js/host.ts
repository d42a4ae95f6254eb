// What commands need of this process, and the options for them that only JavaScript can hold.

import { types } from 'node:util';
import type { JobEvent } from './generated/types.js';
import { supervisorPath } from './native.js';
import { messageOf } from './options.js';
import type { WorkspaceOptions } from './types.js';

export function host(): object {
  return { env: process.env, supervisor: supervisorPath() };
}

/** Replaces each RegExp by globs for the names that it matches now. */
export function withoutRegExps(allowEnv: WorkspaceOptions['allowEnv']): unknown {
  if (!Array.isArray(allowEnv)) return allowEnv;
  const literal = (name: string): string => name.replace(/[*?[\]{}\\]/g, '\\$&');
  // `search` ignores `lastIndex`, which would make a global RegExp skip names.
  const matching = (pattern: RegExp): string[] => Object.keys(process.env).filter((name) => name.search(pattern) >= 0);
  return allowEnv.flatMap((entry) => (types.isRegExp(entry) ? matching(entry).map(literal) : [entry]));
}

/** A listener that fails must not end the process or the job, so its error becomes a warning. */
export function listener<Event>(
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

/** The addon holds `hear` for as long as the workspace lives, and `onEvent` often holds the workspace. */
export class JobEvents {
  #emit: Emit | WeakRef<Emit>;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  readonly hear = (json: string): void => {
    (this.#emit instanceof WeakRef ? this.#emit.deref() : this.#emit)?.(JSON.parse(json));
  };

  /** Breaks that circle, so that a closed workspace can be collected. The last events still arrive. */
  loosen(): void {
    if (!(this.#emit instanceof WeakRef)) this.#emit = new WeakRef(this.#emit);
  }
}
