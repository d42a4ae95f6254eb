// Helpers that fit Haft's `data` into the results of other suites.

import { constants } from 'node:os';
import type { BashData, FoundLine } from '../../index.js';

/** The exit code as a shell reports it: 128 plus the signal's number if a signal ended the command. */
export function exitCodeOf({ exitCode, signal }: BashData): number {
  return exitCode ?? 128 + (constants.signals[signal as NodeJS.Signals] ?? constants.signals.SIGKILL);
}

/** Cuts the middle out of a text that is longer than `maxChars`, and puts `marker` in its place. */
export function withoutMiddle(
  text: string,
  maxChars: number,
  marker = `[... output truncated to ${maxChars} characters ...]`,
): string {
  if (text.length <= maxChars) return text;
  const tailChars = Math.floor(maxChars / 2);
  const head = text.slice(0, maxChars - tailChars);
  const tail = text.slice(text.length - tailChars);
  return `${head}\n${marker}\n${tail}`.toWellFormed();
}

/** As much JSON as one result's text may hold by default. */
const MAX_JSON_CHARS = 50_000;

/** The first items that fit in `maxChars` characters of JSON. */
export function itemsThatFit<Item>(items: Item[], maxChars = MAX_JSON_CHARS): Item[] {
  let chars = 0;
  for (const [index, item] of items.entries()) {
    chars += JSON.stringify(item).length + 1;
    if (chars > maxChars) return items.slice(0, index);
  }
  return items;
}

/** The default of `limits.matchLineChars`. */
const MATCH_LINE_CHARS = 500;

/** Whether `grep` gave only the part of a long line that is around its match. */
export function isPartOfLine({ text }: FoundLine): boolean {
  return text.length > MATCH_LINE_CHARS && (text.startsWith('…') || text.endsWith('…'));
}
