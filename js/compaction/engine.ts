// Calls into crates/haft-compaction, which counts a conversation's tokens and plans how to compact it.

import { setImmediate } from 'node:timers/promises';
import { unpack } from '../binding/long-strings.js';
import { addon } from '../binding/native.js';
import { type ConversationMessage, fieldsOf, outline, partsOf } from './outline.js';

export interface Budget {
  threshold: number;
  summary: number;
  keepRecent: number;
  mayShrink: boolean;
}

type ResultChange = { message: number; part: number } & ({ text: string } | { json: string });

export interface Plan {
  /** The index of the first message after the system messages. */
  start: number;
  /** The index of the first recent message. The messages from `start` up to here may be summarised. */
  cut: number;
  /** Whether those messages hold more than an earlier summary. */
  hasNews: boolean;
  /** The tool results to shorten. */
  changes: ResultChange[];
}

export interface SummariserWindow {
  size: number;
  summary: number;
  takesMessages: boolean;
}

export type Chunk = { messages: { start: number; end: number } } | { text: string };

type History = readonly ConversationMessage[];

/** The event loop gets a turn each time that about this many characters have been handled. */
const BATCH_CHARS = 500_000;

export const tokensOf = (messages: History): Promise<number> => runQuery(messages, 'sizes', { ask: 'tokens' });

export const planFor = (messages: History, budget: Budget): Promise<Plan> =>
  runQuery(messages, 'text', { ask: 'plan', ...budget });

export const chunksOf = (messages: History, window: SummariserWindow): Promise<Chunk[]> =>
  runQuery(messages, 'text', { ask: 'chunks', ...window });

async function runQuery<Answer>(messages: History, detail: 'sizes' | 'text', query: object): Promise<Answer> {
  const history = new (addon().NativeHistory)();
  let batch: string[] = [];
  let batchChars = 0;
  for (const message of messages) {
    const { json, chars } = outline(message, detail);
    batch.push(json);
    batchChars += json.length * 2 + chars;
    if (batchChars < BATCH_CHARS) continue;
    history.add(`[${batch.join()}]`);
    batch = [];
    batchChars = 0;
    await setImmediate();
  }
  history.add(`[${batch.join()}]`);
  const answer = unpack<Answer | null>(await history.ask(JSON.stringify(query)));
  if (answer === null) throw new Error('@haft/tools: compaction failed through a fault of its own');
  return answer;
}

/** Messages and parts that do not change are the same objects as before. */
export function withChanges<Message extends ConversationMessage>(
  messages: Message[],
  changes: ResultChange[],
): Message[] {
  const changed = [...messages];
  for (const change of changes) {
    const message = changed[change.message] as Message;
    const content = partsOf(message);
    const part = fieldsOf(content[change.part]);
    const output = fieldsOf(part.output);
    const type = String(output.type).startsWith('error') ? 'error-text' : 'text';
    const shrunk = 'json' in change ? { value: JSON.parse(change.json) } : { type, value: change.text };
    content[change.part] = { ...part, output: { ...output, ...shrunk } };
    changed[change.message] = { ...message, content };
  }
  return changed;
}
