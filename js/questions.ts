// Answers what a call asks of the program. src/base/application.rs is the other end.

import type { NativeCall } from './native.js';
import { isRecord, messageOf } from './options.js';

/** `abortSignal` fires when the answer is no longer wanted. */
export type Answerer = (args: unknown[], abortSignal: AbortSignal) => unknown;
export type Answerers = Record<string, Answerer>;

type Message = { id: number; name: string; args: unknown[] } | { id: number; name?: undefined };

/** Resolves when the call and all of its questions are over. */
export async function answerQuestions(call: NativeCall, answerers: Answerers): Promise<void> {
  const open = new Map<number, AbortController>();
  for (let json = await call.nextQuestion(); json !== null; json = await call.nextQuestion()) {
    const message: Message = JSON.parse(json);
    if (message.name === undefined) {
      open.get(message.id)?.abort();
      open.delete(message.id);
      continue;
    }
    const { id, name, args } = message;
    const controller = new AbortController();
    open.set(id, controller);
    answer(() => answerers[name]?.(args, controller.signal)).then((text) => {
      if (open.delete(id)) call.answer(id, text);
    });
  }
}

async function answer(ask: () => unknown): Promise<string> {
  const wellFormed = (_: string, value: unknown): unknown => (typeof value === 'string' ? value.toWellFormed() : value);
  try {
    return JSON.stringify({ Ok: (await ask()) ?? null }, wellFormed);
  } catch (error) {
    const code = isRecord(error) && typeof error.code === 'string' ? error.code : null;
    return JSON.stringify({ Err: { message: messageOf(error), code } }, wellFormed);
  }
}
