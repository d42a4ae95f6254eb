// Prepares options for Rust, which checks most of them, and checks what only JavaScript can see.

import { types } from 'node:util';

/** Returns `options`, or throws if they are not a plain object. */
export function asOptions<Options>(options: Options): Options {
  if (isRecord(options) && !isEmptyInJson(options)) return options;
  throw new TypeError('@haft/tools: the options must be a plain object');
}

/** Throws on a key that is not in `known`. It is for the options that never reach Rust. */
export function refuseUnknown(options: object, known: readonly string[]): void {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !known.includes(name)) {
      throw new TypeError(`@haft/tools: \`${name}\` is unknown; expected \`${known.join('`, `')}\``);
    }
  }
}

/**
 * Throws on an explicit `undefined` where the default is unsafe. `{ cwd: folders[user] }` is `undefined` for an unknown
 * user, and must not open the program's own folder. In the same way, a missing list of hosts must not open all hosts.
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

/** Whether JSON would turn the value into `{}`. As `network`, that would allow every public host. */
function isEmptyInJson(value: unknown): boolean {
  return isRecord(value) && [types.isPromise, types.isMap, types.isSet, types.isRegExp].some((is) => is(value));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * Serialises options so that Rust can refuse the wrong ones. Plain JSON would drop a function, turn a promise into `{}`
 * and NaN into null. Here a function becomes the placeholder `[["function"]]`, which only a callback option accepts.
 */
export function optionsJson(options: object): string {
  return JSON.stringify(options, (_, value: unknown) => {
    if (typeof value === 'function' || typeof value === 'symbol' || isEmptyInJson(value)) return [[typeof value]];
    if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) return String(value);
    return value;
  });
}

/** Replaces each RegExp in `allowedUrls` by its text, `/source/flags`. */
export function plainNetwork(network: unknown): unknown {
  if (!isRecord(network) || !Array.isArray(network.allowedUrls)) return network;
  const allowedUrls = network.allowedUrls.map((entry: unknown) => (types.isRegExp(entry) ? String(entry) : entry));
  return { ...network, allowedUrls };
}

/** Runs `make`, and rethrows any error as the `TypeError` that a wrong option gives. */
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
