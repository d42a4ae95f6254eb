// Long strings cross beside the JSON, since escaping and parsing them would hold the event loop.

import { isRecord } from './options.js';

const LONG = 8192;

export interface Packed {
  /** The input, with an empty string for each long one. */
  json: string;
  long: [field: string, text: string][];
}

/** `undefined` if the input is not JSON. */
export function pack(input: unknown, longFrom: number = LONG): Packed | undefined {
  try {
    const long = (isRecord(input) ? Object.entries(input) : []).filter(
      (entry): entry is [string, string] => typeof entry[1] === 'string' && entry[1].length >= longFrom,
    );
    const short =
      long.length > 0 ? { ...(input as object), ...Object.fromEntries(long.map(([field]) => [field, ''])) } : input;
    return { json: JSON.stringify(short ?? null) ?? 'null', long };
  } catch {
    return undefined;
  }
}

/** The first part is the JSON. Half a surrogate pair and a number stand in it for each of the others. */
export function unpack<Value>(parts: string[]): Value {
  const root = { value: JSON.parse(parts[0] ?? 'null') as Value };
  // A reviver would be called for each of a search's many matches, though the only long string is the text at the top.
  const holders: object[] = [root];
  let missing = parts.length - 1;
  for (const holder of holders) {
    if (missing <= 0) break;
    for (const [key, value] of Object.entries(holder)) {
      if (typeof value === 'object' && value !== null) holders.push(value);
      else if (typeof value === 'string' && value.codePointAt(0) === 0xd800) {
        Object.defineProperty(holder, key, { value: parts[Number(value.slice(1))] });
        missing--;
      }
    }
  }
  return root.value;
}
