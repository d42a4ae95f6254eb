// Long strings cross beside the JSON, since escaping and parsing them would hold the event loop.
// src/long_strings.rs is the other end.

import { isRecord } from '../options.js';

const LONG_STRING_LENGTH = 8192;

export interface PackedInput {
  /** The input, with an empty string for each long one. */
  json: string;
  long: [field: string, text: string][];
}

/** Takes the long strings out of the input's top-level fields. Gives `undefined` if the input is not JSON. */
export function pack(input: unknown, minLongLength: number = LONG_STRING_LENGTH): PackedInput | undefined {
  try {
    const long = (isRecord(input) ? Object.entries(input) : []).filter(
      (entry): entry is [string, string] => typeof entry[1] === 'string' && entry[1].length >= minLongLength,
    );
    const short =
      long.length > 0 ? { ...(input as object), ...Object.fromEntries(long.map(([field]) => [field, ''])) } : input;
    return { json: JSON.stringify(short ?? null) ?? 'null', long };
  } catch {
    return undefined;
  }
}

/**
 * Parses the first part, which is JSON, and puts the other parts into it. The place of each is marked by a string of
 * half a surrogate pair and the part's index.
 */
export function unpack<Value>(parts: string[]): Value {
  const root = { value: JSON.parse(parts[0] ?? 'null') as Value };
  // This searches breadth first and stops early. A reviver would visit each of a search's many matches.
  const containers: object[] = [root];
  let missing = parts.length - 1;
  for (const container of containers) {
    if (missing <= 0) break;
    for (const [key, value] of Object.entries(container)) {
      if (typeof value === 'object' && value !== null) containers.push(value);
      else if (typeof value === 'string' && value.codePointAt(0) === 0xd800) {
        Object.defineProperty(container, key, { value: parts[Number(value.slice(1))] });
        missing--;
      }
    }
  }
  return root.value;
}
