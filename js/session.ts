// A native workspace, with the options that only JavaScript can hold.

import { eventCallback, host, withoutRegExps } from './host.js';
import { addon, type NativeWorkspace } from './native.js';
import type { WorkspaceOptions } from './types.js';

export interface Session<Context> {
  native: NativeWorkspace;
  /** Asks the options that are functions. It throws if one of them does. */
  settingsFor(context: Context): { cwd?: string; limits?: object };
}

export function openSession<Context>(
  options: WorkspaceOptions<Context>,
  kind: 'workspace' | 'standalone',
): Session<Context> {
  const { cwd, limits, allowEnv, onEvent, ...rest } = asOptions(options);
  const plain = {
    ...rest,
    allowEnv: withoutRegExps(allowEnv),
    cwd: typeof cwd === 'function' ? undefined : cwd,
    limits: typeof limits === 'function' ? undefined : limits,
  };
  const origin = JSON.stringify({
    isStandalone: kind === 'standalone',
    hasMovingCwd: typeof cwd === 'function',
    host: host(),
  });
  const callback = eventCallback(onEvent);
  const { NativeWorkspace } = addon();
  return {
    native: blamingOptions(() => new NativeWorkspace(optionsJson(plain), origin, callback)),
    settingsFor: (context) => ({
      ...(typeof cwd === 'function' && { cwd: expect(cwd(context), 'string', '`cwd` gave no path') }),
      ...(typeof limits === 'function' && { limits: expect(limits(context), 'object', '`limits` gave no object') }),
    }),
  };
}

export function asOptions<Options>(options: Options): Options {
  if (typeof options === 'object' && options !== null && !Array.isArray(options)) return options;
  throw new TypeError('@haft/tools: the options must be an object');
}

/** JSON would drop a function and turn NaN into null, and so hide the mistake from Rust. */
export function optionsJson(options: object): string {
  return JSON.stringify(options, (_, value: unknown) => {
    if (typeof value === 'function' || typeof value === 'symbol') return [[typeof value]];
    if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) return String(value);
    return value;
  });
}

/** A wrong option is the programmer's mistake, so it throws. */
export function blamingOptions<Value>(make: () => Value): Value {
  try {
    return make();
  } catch (error) {
    throw new TypeError(`@haft/tools: ${messageOf(error)}`);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : typeof error === 'string' ? error : 'something was thrown';
}

function expect<Value>(value: Value, type: 'string' | 'object', complaint: string): Value {
  // A promise would pass for an empty set of limits.
  if (typeof value !== type || value === null || value instanceof Promise) throw new TypeError(complaint);
  return value;
}
