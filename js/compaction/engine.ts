// The questions that Rust answers about a conversation. src/compaction/ says what the answers mean.

import { setImmediate } from 'node:timers/promises';
import { addon } from '../native.js';
import { unpack } from '../transport.js';
import { type ConversationMessage, fieldsOf, outline, partsOf } from './outline.js';

export interface Budget {
  threshold: number;
  summary: number;
  keepRecent: number;
  mayShrink: boolean;
}

type Change = { message: number; part: number } & ({ text: string } | { json: string });

export interface Plan {
  start: number;
  cut: number;
  hasNews: boolean;
  changes: Change[];
}

export interface Window {
  size: number;
  summary: number;
  takesMessages: boolean;
}

export type Chunk = { messages: { start: number; end: number } } | { text: string };

type History = readonly ConversationMessage[];

/** The work after which the event loop gets a turn, in characters. */
const BATCH_CHARS = 500_000;

export const tokensOf = (messages: History): Promise<number> => ask(messages, 'sizes', { ask: 'tokens' });

export const planFor = (messages: History, budget: Budget): Promise<Plan> =>
  ask(messages, 'text', { ask: 'plan', ...budget });

export const chunksOf = (messages: History, window: Window): Promise<Chunk[]> =>
  ask(messages, 'text', { ask: 'chunks', ...window });

async function ask<Answer>(messages: History, detail: 'sizes' | 'text', question: object): Promise<Answer> {
  const history = new (addon().NativeHistory)();
  let batch: string[] = [];
  let work = 0;
  for (const message of messages) {
    const { json, chars } = outline(message, detail);
    batch.push(json);
    work += json.length * 2 + chars;
    if (work < BATCH_CHARS) continue;
    history.add(`[${batch.join()}]`);
    [batch, work] = [[], 0];
    await setImmediate();
  }
  history.add(`[${batch.join()}]`);
  const answer = unpack<Answer | null>(await history.ask(JSON.stringify(question)));
  if (answer === null) throw new Error('@haft/tools: compaction failed through a fault of its own');
  return answer;
}

/** Messages and parts that do not change are the same objects as before. */
export function withChanges<Message extends ConversationMessage>(messages: Message[], changes: Change[]): Message[] {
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
