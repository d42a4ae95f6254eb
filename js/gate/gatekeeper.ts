// Asks the program's gate about each call, and keeps the calls that the gate suspends until they are resolved.

import type { Refusal, StartedCall } from '../binding/call.js';
import { isRecord } from '../options.js';
import type { ErrorResult } from '../types.js';
import { warn, warnOfException } from '../warnings.js';
import { onBeforeExit } from './before-exit.js';
import { deny, refusalFor } from './denial.js';
import { GateQueue, type QueueTicket } from './queue.js';
import type { Decision, Gate, Intent, PendingCall, Resolution, SettledEvent, WorkspaceEvent } from './types.js';

/** A call that has started, or that will start once a gate lets it. */
export type Starting<Data> = StartedCall<Data> | Promise<StartedCall<Data>>;

/** A call that waits for a decision. */
export interface GatedCall<Data, Context> {
  /** The same object for all the calls of one step of the model. */
  step: unknown;
  abortSignal: AbortSignal | undefined;
  intent(): Promise<Intent<Context> | ErrorResult>;
  refuse(refusal: Refusal): StartedCall<Data>;
  start(resolution: Exclude<Resolution, { action: 'deny' }>, previewCheck: PreviewCheck): Starting<Data>;
}

/** A call that was suspended must find its files as they were at its last preview, since a person approved that. */
type PreviewCheck = 'files-must-match' | 'none';

/** The promise is wrapped so that this gate can finish with a call while the call still waits at the next gate. */
interface DecidedCall<Data> {
  starting: Starting<Data>;
}

interface SuspendedCall<Context> {
  call: PendingCall<Context>;
  resume(resolution: Resolution): void;
}

const ABORTED: Refusal = {
  code: 'aborted',
  reason: 'aborted-at-gate',
  cause: 'The call was aborted before it was allowed, and did not run',
  next: 'Repeat it if it is still needed',
};

export class Gatekeeper<Context> {
  readonly #gate: Gate<Context>;
  readonly #emit: (event: WorkspaceEvent<Context>) => void;
  readonly #queue: GateQueue;
  /** By the intent's id. */
  readonly #suspended = new Map<string, SuspendedCall<Context>>();
  /** For each call that is still at the gate: the controller that aborts it, and the promise of its decision. */
  readonly #undecided = new Map<AbortController, Promise<unknown>>();

  /** Gatekeepers that share a `queue` keep their calls in one order. */
  constructor(
    gate: Gate<Context> | undefined,
    emit: (event: WorkspaceEvent<Context>) => void,
    queue: GateQueue = new GateQueue(),
  ) {
    this.#queue = queue;
    this.#gate = gate ?? (() => ({ action: 'allow' }));
    this.#emit = emit;
  }

  pending(): PendingCall<Context>[] {
    return [...this.#suspended.values()].map(({ call }) => call);
  }

  /** Returns `false` if no suspended call has this id. */
  resolve(id: string, decision: unknown): boolean {
    if (!isDecision(decision) || decision.action === 'suspend') {
      throw new TypeError("@haft/tools: the decision's `action` must be 'allow', 'deny', or 'rewrite' with an `input`");
    }
    this.#suspended.get(id)?.resume(decision);
    return this.#suspended.delete(id);
  }

  /** Starts a call that needs no decision, after the calls that were made before it. */
  startInOrder<Data>(start: () => StartedCall<Data>): Promise<StartedCall<Data>> {
    const ticket = this.#queue.join(undefined);
    ticket.skipGate();
    return ticket.turn.then(start).finally(ticket.leave);
  }

  /** Aborts the calls that are still at the gate, and waits until they have left it. */
  async close(): Promise<void> {
    for (const controller of this.#undecided.keys()) controller.abort();
    await Promise.all(this.#undecided.values());
  }

  /** Asks the gate about the call, and then starts or refuses it. */
  async submit<Data>(call: GatedCall<Data, Context>): Promise<StartedCall<Data>> {
    const ticket = this.#queue.join(call.step);
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    if (call.abortSignal?.aborted) abort();
    call.abortSignal?.addEventListener?.('abort', abort, { once: true });
    const decided = this.#decide(call, ticket, controller.signal).finally(() => {
      ticket.leave();
      call.abortSignal?.removeEventListener?.('abort', abort);
      this.#undecided.delete(controller);
    });
    this.#undecided.set(controller, decided);
    return (await decided).starting;
  }

  async #decide<Data>(
    call: GatedCall<Data, Context>,
    ticket: QueueTicket,
    signal: AbortSignal,
  ): Promise<DecidedCall<Data>> {
    const aborted = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
    const intent = await call.intent();
    if (signal.aborted) return { starting: call.refuse(ABORTED) };
    if ('status' in intent) return { starting: { result: Promise.resolve(intent) } };

    let decision = await Promise.race([aborted, ticket.askInOrder(() => this.#askGate(intent))]);
    let previewCheck: PreviewCheck = 'none';
    if (decision?.action === 'suspend') {
      previewCheck = 'files-must-match';
      // A suspended call must not delay the calls behind it.
      ticket.leave();
      decision = await this.#suspend({ ...intent, reason: decision.reason ?? '' }, signal);
    } else if (decision?.action !== 'deny') {
      await Promise.race([aborted, ticket.turn]);
    }

    if (signal.aborted || decision === undefined) {
      return { starting: this.#emitWhenSettled(call.refuse(ABORTED), intent, 'abort') };
    }
    const starting =
      decision.action === 'deny' ? call.refuse(refusalFor(decision)) : call.start(decision, previewCheck);
    return { starting: this.#emitWhenSettled(starting, intent, decision.action) };
  }

  async #emitWhenSettled<Data>(
    starting: Starting<Data>,
    { id, toolName }: Intent<Context>,
    action: SettledEvent['action'],
  ): Promise<StartedCall<Data>> {
    const started = await starting;
    const result = started.result.then((result) => {
      const outcome = { status: result.status, ...(result.status === 'error' && { code: result.code }), result };
      this.#emit({ type: 'settled', id, toolName, action, ...outcome });
      return result;
    });
    return { ...started, result };
  }

  async #askGate(intent: Intent<Context>): Promise<Decision> {
    this.#emit({ type: 'intent', ...intent });
    try {
      const decision: unknown = await this.#gate(intent);
      return isDecision(decision) ? decision : deny('gate-failed', "the application's gate gave no decision");
    } catch (error) {
      warnOfException('gate', error);
      return deny('gate-failed', "the application's gate failed");
    }
  }

  /** Resolves to `undefined` if the call is aborted before it is resolved. */
  async #suspend(call: PendingCall<Context>, signal: AbortSignal): Promise<Resolution | undefined> {
    if (signal.aborted) return undefined;
    const stopWatchingExit = onBeforeExit(() => this.#denyUnresolvable(call));
    const resolution = await new Promise<Resolution | undefined>((resume) => {
      signal.addEventListener('abort', () => {
        const wasSuspended = this.#suspended.delete(call.id);
        if (wasSuspended) resume(undefined);
      });
      this.#suspended.set(call.id, { call, resume });
      this.#emit({ type: 'suspended', ...call });
    });
    stopWatchingExit();
    return resolution;
  }

  /** Once the event loop is empty, no code is left to resolve the call, and the program would exit halfway. */
  #denyUnresolvable({ id, toolName }: PendingCall<Context>): void {
    const denial = deny('approval-unavailable', 'it needs an approval, and nobody is there to give one');
    if (!this.resolve(id, denial)) return;
    warn(
      `the gate suspended a call of \`${toolName}\` that nothing could resolve, so it was denied. ` +
        'Call `workspace.resolve()` on the `suspended` event of `onEvent`, or give `rules()` an `otherwise`',
    );
  }
}

function isDecision(value: unknown): value is Decision {
  if (!isRecord(value)) return false;
  if (value.action === 'rewrite') return value.input !== undefined;
  return value.action === 'allow' || value.action === 'deny' || value.action === 'suspend';
}
