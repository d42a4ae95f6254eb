// Serves a call's requests to the host program. `HostChannel` in crates/haft-base is the other end.

import type { HostFailure, HostMessage } from '../generated/messages.js';
import { isRecord, messageOf } from '../options.js';
import type { NativeCall } from './native.js';

/** Handles one kind of request. `abortSignal` fires when the reply is no longer wanted. */
export type HostHandler = (args: unknown[], abortSignal: AbortSignal) => unknown;
/** By the name that Rust asks for, such as `fs.readFile`. */
export type HostHandlers = Record<string, HostHandler>;

type HostReply = { Ok: unknown } | { Err: HostFailure };

/** Resolves when the call and all of its requests are over. */
export async function serveHostRequests(call: NativeCall, handlers: HostHandlers): Promise<void> {
  const openRequests = new Map<number, AbortController>();
  for (let json = await call.nextHostMessage(); json !== null; json = await call.nextHostMessage()) {
    const message: HostMessage = JSON.parse(json);
    if (!('name' in message)) {
      // The request was withdrawn.
      openRequests.get(message.id)?.abort();
      openRequests.delete(message.id);
      continue;
    }
    const { id, name, args } = message;
    const controller = new AbortController();
    openRequests.set(id, controller);
    runHandler(() => handlers[name]?.(args, controller.signal)).then((reply) => {
      if (openRequests.delete(id)) call.reply(id, reply);
    });
  }
}

/** Gives the reply as JSON, and never rejects. */
async function runHandler(handle: () => unknown): Promise<string> {
  try {
    return replyJson({ Ok: (await handle()) ?? null });
  } catch (error) {
    const code = isRecord(error) && typeof error.code === 'string' ? error.code : undefined;
    return replyJson({ Err: { message: messageOf(error), code } });
  }
}

/** Rust refuses half a surrogate pair, so each one is replaced. */
function replyJson(reply: HostReply): string {
  return JSON.stringify(reply, (_, value: unknown) => (typeof value === 'string' ? value.toWellFormed() : value));
}
