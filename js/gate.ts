// Asks the program's gate about each call, and holds the calls that it suspends.

import { onBeforeExit } from './before-exit.js';
import type { Refusal, Started } from './call.js';
import { GateOrder, type Place } from './gate-order.js';
import type { Decision, Gate, Intent, PendingCall, Resolution, SettledEvent, WorkspaceEvent } from './gate-types.js';
import { isRecord } from './options.js';
import type { ErrorResult } from './types.js';
import { warn, warnOfException } from './warnings.js';

/** A call that has not started. */
export interface Applicant<Data, Context> {
  step: unknown;
  abortSignal: AbortSignal | undefined;
  intent(): Promise<Intent<Context> | ErrorResult>;
  refuse(refusal: Refusal): Started<Data>;
  start(resolution: Exclude<Resolution, { action: 'deny' }>, hold: Hold): Started<Data> | Promise<Started<Data>>;
}

/** A call that was suspended is held to the files of its last preview. */
type Hold = 'to-preview' | 'none';

/** In a box, since another gate may come next, and this one is done with the call before that one is. */
interface Released<Data> {
  started: Started<Data> | Promise<Started<Data>>;
}

const ABORTED: Refusal = {
  code: 'aborted',
  cause: 'The call was aborted before it was allowed, and did not run',
  next: 'Repeat it if it is still needed',
};

export class Gatekeeper<Context> {
  readonly #gate: Gate<Context>;
  readonly #emit: (event: WorkspaceEvent<Context>) => void;
  readonly #order: GateOrder;
  readonly #suspended = new Map<string, { call: PendingCall<Context>; resume(resolution: Resolution): void }>();
  /** Each ends one call that is still at the gate. */
  readonly #waiting = new Map<() => void, Promise<unknown>>();

  /** Gatekeepers that are given the same `order` keep their calls in one queue. */
  constructor(
    gate: Gate<Context> | undefined,
    emit: (event: WorkspaceEvent<Context>) => void,
    order: GateOrder = new GateOrder(),
  ) {
    this.#order = order;
    this.#gate = gate ?? (() => ({ action: 'allow' }));
    this.#emit = emit;
  }

  pending(): PendingCall<Context>[] {
    return [...this.#suspended.values()].map(({ call }) => call);
  }

  resolve(id: string, decision: unknown): boolean {
    if (!isDecision(decision) || decision.action === 'suspend') {
      throw new TypeError("@haft/tools: the decision's `action` must be 'allow', 'deny', or 'rewrite' with an `input`");
    }
    this.#suspended.get(id)?.resume(decision);
    return this.#suspended.delete(id);
  }

  /** Starts something that needs no decision, in its place among the calls. */
  inLine<Data>(start: () => Started<Data>): Promise<Started<Data>> {
    const place = this.#order.join(undefined);
    place.skip();
    return place.turn.then(start).finally(place.leave);
  }

  async close(): Promise<void> {
    for (const end of this.#waiting.keys()) end();
    await Promise.all(this.#waiting.values());
  }

  async pass<Data>(call: Applicant<Data, Context>): Promise<Started<Data>> {
    const place = this.#order.join(call.step);
    const ending = new AbortController();
    const end = (): void => ending.abort();
    if (call.abortSignal?.aborted) end();
    call.abortSignal?.addEventListener?.('abort', end, { once: true });
    const released = this.#admit(call, place, ending.signal).finally(() => {
      place.leave();
      call.abortSignal?.removeEventListener?.('abort', end);
      this.#waiting.delete(end);
    });
    this.#waiting.set(end, released);
    return (await released).started;
  }

  async #admit<Data>(call: Applicant<Data, Context>, place: Place, ending: AbortSignal): Promise<Released<Data>> {
    const ended = new Promise<undefined>((resolve) => ending.addEventListener('abort', () => resolve(undefined)));
    const intent = await call.intent();
    if (ending.aborted) return { started: call.refuse(ABORTED) };
    if ('status' in intent) return { started: { result: Promise.resolve(intent) } };

    let decision = await Promise.race([ended, place.ask(() => this.#ask(intent))]);
    const hold = decision?.action === 'suspend' ? 'to-preview' : 'none';
    if (decision?.action === 'suspend') {
      // It holds up no other call while it waits.
      place.leave();
      decision = await this.#suspend({ ...intent, reason: decision.reason ?? '' }, ending);
    } else if (decision?.action !== 'deny') {
      await Promise.race([ended, place.turn]);
    }

    const resolution = ending.aborted ? undefined : decision;
    const starting =
      resolution === undefined || resolution.action === 'deny'
        ? call.refuse(resolution ? denial(resolution.reason) : ABORTED)
        : call.start(resolution, hold);
    return { started: this.#announcing(starting, intent, resolution?.action ?? 'abort') };
  }

  async #announcing<Data>(
    starting: Released<Data>['started'],
    { id, toolName }: Intent<Context>,
    action: SettledEvent['action'],
  ): Promise<Started<Data>> {
    const started = await starting;
    const result = started.result.then((result) => {
      const outcome = { status: result.status, ...(result.status === 'error' && { code: result.code }), result };
      this.#emit({ type: 'settled', id, toolName, action, ...outcome });
      return result;
    });
    return { ...started, result };
  }

  async #ask(intent: Intent<Context>): Promise<Decision> {
    this.#emit({ type: 'intent', ...intent });
    try {
      const decision: unknown = await this.#gate(intent);
      return isDecision(decision) ? decision : { action: 'deny', reason: "the application's gate gave no decision" };
    } catch (error) {
      warnOfException('gate', error);
      return { action: 'deny', reason: "the application's gate failed" };
    }
  }

  /** Gives `undefined` if the call ends before it is resolved. */
  async #suspend(call: PendingCall<Context>, ending: AbortSignal): Promise<Resolution | undefined> {
    if (ending.aborted) return undefined;
    const stopWatching = onBeforeExit(() => this.#denyUnresolvable(call));
    const resolution = await new Promise<Resolution | undefined>((resume) => {
      ending.addEventListener('abort', () => this.#suspended.delete(call.id) && resume(undefined));
      this.#suspended.set(call.id, { call, resume });
      this.#emit({ type: 'suspended', ...call });
    });
    stopWatching();
    return resolution;
  }

  /** With an empty event loop, no code is left to resolve the call, and the program would end halfway. */
  #denyUnresolvable({ id, toolName }: PendingCall<Context>): void {
    if (!this.resolve(id, { action: 'deny', reason: 'it needs an approval, and nobody is there to give one' })) return;
    warn(
      `the gate suspended a call of \`${toolName}\` that nothing could resolve, so it was denied. ` +
        'Call `workspace.resolve()` on the `suspended` event of `onEvent`, or give `rules()` an `otherwise`',
    );
  }
}

/** Only a workspace has `resolve()`, so elsewhere a suspended call would wait for ever. */
export function neverSuspending<Context>(gate: Gate<Context>): Gate<Context> {
  return async (intent) => {
    const decision = await gate(intent);
    if (decision?.action !== 'suspend') return decision;
    return { action: 'deny', reason: 'it needs an approval, and this tool has no workspace through which to give one' };
  };
}

function denial(reason: unknown): Refusal {
  const why = typeof reason === 'string' && reason !== '' ? `: ${reason.toWellFormed().replace(/[.\s]$/, '')}` : '';
  return {
    code: 'denied',
    cause: `The call was not allowed${why}`,
    next: 'Do not repeat it; try another way, or ask the user',
  };
}

function isDecision(value: unknown): value is Decision {
  if (!isRecord(value)) return false;
  return value.action === 'rewrite'
    ? value.input !== undefined
    : ['allow', 'deny', 'suspend'].includes(value.action as string);
}
