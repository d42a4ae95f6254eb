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

/**
 * `undefined` is what a failed lookup gives. It usually stands for the default, but not where that default would open
 * the program's own folder, or hosts that a list was meant to close.
 */
export function refuseFailedLookups(options: { cwd?: unknown; network?: unknown; workspace?: unknown }): void {
  const refuse = (name: string, meaning: string): never => {
    throw new TypeError(`@haft/tools: \`${name}\` is undefined. Give it a value, or leave it out for ${meaning}`);
  };
  if (options.cwd === undefined && options.workspace === undefined) {
    for (const name of ['cwd', 'workspace', 'fs']) {
      if (isUndefinedIn(options, name)) refuse(name, "this process's own folder");
    }
  }
  for (const name of ['allowedDomains', 'allowedUrls']) {
    if (isUndefinedIn(options.network, name)) refuse(`network.${name}`, 'no such list');
  }
}

/** Whether `options` has the key `name`, but no value under it. */
function isUndefinedIn(options: unknown, name: string): boolean {
  return isRecord(options) && name in options && options[name] === undefined;
}

/** It would pass for `{}`, which as `network` means every public host. */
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

/** A RegExp among `allowedUrls` crosses as its text, `/source/flags`. */
export function plainNetwork(network: unknown): unknown {
  if (!isRecord(network) || !Array.isArray(network.allowedUrls)) return network;
  const allowedUrls = network.allowedUrls.map((entry: unknown) => (types.isRegExp(entry) ? String(entry) : entry));
  return { ...network, allowedUrls };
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
