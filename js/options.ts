// Options on their way to Rust, which checks them.

import { types } from 'node:util';

export function asOptions<Options>(options: Options): Options {
  if (isRecord(options) && !isOpaque(options)) return options;
  throw new TypeError('@haft/tools: the options must be a plain object');
}

/** For the options that Rust never sees. */
export function refuseUnknown(options: object, known: readonly string[]): void {
  const [name] = Object.entries(options).find(([name, value]) => value !== undefined && !known.includes(name)) ?? [];
  if (name === undefined) return;
  throw new TypeError(`@haft/tools: \`${name}\` is unknown; expected \`${known.join('`, `')}\``);
}

/** It would pass for `{}`, which as `network` means the whole network. */
function isOpaque(value: unknown): boolean {
  return isRecord(value) && [types.isPromise, types.isMap, types.isSet, types.isRegExp].some((is) => is(value));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** JSON would drop a function, empty a promise and turn NaN into null, and so hide the mistake from Rust. */
export function optionsJson(options: object): string {
  return JSON.stringify(options, (_, value: unknown) => {
    if (typeof value === 'function' || typeof value === 'symbol' || isOpaque(value)) return [[typeof value]];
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

export function optionalFunction<Value>(name: string, value: Value): Value {
  if (value === undefined || typeof value === 'function') return value;
  throw new TypeError(`@haft/tools: \`${name}\` must be a function`);
}

export function messageOf(error: unknown): string {
  const message = isRecord(error) ? error.message : error;
  return typeof message === 'string' ? message.toWellFormed() : 'something was thrown';
}
