// Results, for suites that have only an exit code, or that send data to the model.

import { constants } from 'node:os';
import type { BashData, FoundLine } from '../index.js';

/** As a shell gives it: 128 and the signal's number, where a signal ended the command. */
export function exitCodeOf({ exitCode, signal }: BashData): number {
  return exitCode ?? 128 + (constants.signals[signal as NodeJS.Signals] ?? constants.signals.SIGKILL);
}

/** At most `most` characters of the text, from its start and its end, and a mark between them. */
export function withoutMiddle(
  text: string,
  most: number,
  mark = `[... output truncated to ${most} characters ...]`,
): string {
  if (text.length <= most) return text;
  const half = Math.floor(most / 2);
  const [head, tail] = [text.slice(0, most - half), text.slice(text.length - half)];
  return `${head}\n${mark}\n${tail}`.toWellFormed();
}

/** As much JSON as one result's text may hold by default. */
const MAX_JSON_CHARS = 50_000;

/** The first items that fit in `most` characters of JSON. */
export function withinCap<Item>(items: Item[], most = MAX_JSON_CHARS): Item[] {
  let room = most;
  const over = items.findIndex((item) => {
    room -= JSON.stringify(item).length + 1;
    return room < 0;
  });
  return over < 0 ? items : items.slice(0, over);
}

/** The default of `limits.matchLineChars`. */
const MATCH_LINE_CHARS = 500;

/** Whether `grep` gave only the part of a long line that is around its match. */
export function isPartOfLine({ text }: FoundLine): boolean {
  return text.length > MATCH_LINE_CHARS && (text.startsWith('…') || text.endsWith('…'));
}
