// Keeps calls that arrive together in order, however long the gate takes to decide on each.
//
// The gate may itself call a tool, and that call must not wait for the gate. So calls are queued in batches. A batch
// takes any new call until the gate is first asked about one of its calls. After that it takes only calls from the
// same step of the model, and other calls start a new batch.

interface Batch {
  acceptsAnyCall: boolean;
  /** Resolves when the gate has been asked about every call that has joined so far. */
  allAsked: Promise<void>;
  /** Resolves when every call that has joined so far has left the queue. */
  allLeft: Promise<void>;
}

/** One call's position in the queue. */
export interface QueueTicket {
  /** Runs `askGate` once the gate has been asked about the earlier calls. */
  askInOrder<Value>(askGate: () => Value): Promise<Value>;
  /** Says that the gate will not be asked about this call. */
  skipGate(): void;
  /** Resolves when the earlier calls have started or been suspended. */
  turn: Promise<void>;
  /** Lets the later calls go on. It is safe to call this twice. */
  leave(): void;
}

export class GateQueue {
  #latestBatch: Batch | undefined;
  readonly #batchesByStep = new WeakMap<object, Batch>();

  /** `step` is the same object for all the calls of one step of the model. */
  join(step: unknown): QueueTicket {
    const batch = this.#batchFor(step);
    const { allAsked: earlierAsked, allLeft: earlierLeft } = batch;
    const asked = createLatch();
    const left = createLatch();
    batch.allAsked = earlierAsked.then(() => asked.promise);
    batch.allLeft = earlierLeft.then(() => left.promise);
    return {
      askInOrder: async (askGate) => {
        await earlierAsked;
        batch.acceptsAnyCall = false;
        asked.release();
        return askGate();
      },
      skipGate: asked.release,
      turn: earlierLeft,
      leave: () => {
        asked.release();
        left.release();
      },
    };
  }

  #batchFor(step: unknown): Batch {
    if (typeof step !== 'object' || step === null) return this.#openBatch();
    const batch = this.#batchesByStep.get(step) ?? this.#openBatch();
    this.#batchesByStep.set(step, batch);
    return batch;
  }

  #openBatch(): Batch {
    if (!this.#latestBatch?.acceptsAnyCall) {
      this.#latestBatch = { acceptsAnyCall: true, allAsked: Promise.resolve(), allLeft: Promise.resolve() };
    }
    return this.#latestBatch;
  }
}

function createLatch(): { promise: Promise<void>; release: () => void } {
  let release = (): void => {};
  const promise = new Promise<void>((resolve) => {
    release = resolve;
  });
  return { promise, release };
}
