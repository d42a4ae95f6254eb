// Results, for suites that have only an exit code, or that send data to the model.

import { constants } from 'node:os';
import type { BashData } from '../index.js';

/** As a shell gives it: 128 and the signal's number, where a signal ended the command. */
export function exitCodeOf({ exitCode, signal }: BashData): number {
  return exitCode ?? 128 + (constants.signals[signal as NodeJS.Signals] ?? constants.signals.SIGKILL);
}

/** At most `most` characters of the text, from its start and its end, and a mark between them. */
export function withoutMiddle(text: string, most: number): string {
  if (text.length <= most) return text;
  const half = Math.floor(most / 2);
  const [head, tail] = [text.slice(0, most - half), text.slice(text.length - half)];
  return `${head}\n[... output truncated to ${most} characters ...]\n${tail}`.toWellFormed();
}

/** As much JSON as one result's text may hold by default. */
const MAX_JSON_CHARS = 50_000;

/** The first items that fit, for a result that goes to the model as JSON. */
export function withinCap<Item>(items: Item[]): Item[] {
  let room = MAX_JSON_CHARS;
  const over = items.findIndex((item) => {
    room -= JSON.stringify(item).length + 1;
    return room < 0;
  });
  return over < 0 ? items : items.slice(0, over);
}
