// Keeps calls that arrive together in order, however long the gate takes over each.
//
// A call that the gate itself makes must not wait for that gate. So a line takes new calls only until the gate is first
// asked about one of its own, and after that only from the same step of a model.

interface Line {
  isOpen: boolean;
  asked: Promise<void>;
  left: Promise<void>;
}

export interface Place {
  /** Runs `ask` once the gate has been asked about the calls before. */
  ask<Value>(ask: () => Value): Promise<Value>;
  /** Says that the gate will not be asked. */
  skip(): void;
  /** Resolves when the calls before have started or been suspended. */
  turn: Promise<void>;
  leave(): void;
}

export class GateOrder {
  #latest: Line | undefined;
  readonly #steps = new WeakMap<object, Line>();

  /** `step` is the same object for all the calls of one step. */
  join(step: unknown): Place {
    const key = typeof step === 'object' && step !== null ? step : undefined;
    const known = (key && this.#steps.get(key)) ?? (this.#latest?.isOpen ? this.#latest : undefined);
    const line = known ?? { isOpen: true, asked: Promise.resolve(), left: Promise.resolve() };
    if (known === undefined) this.#latest = line;
    if (key !== undefined) this.#steps.set(key, line);
    const before = { ...line };
    const [asked, left] = [signal(), signal()];
    line.asked = before.asked.then(() => asked.promise);
    line.left = before.left.then(() => left.promise);
    return {
      ask: async (ask) => {
        await before.asked;
        line.isOpen = false;
        asked.fire();
        return ask();
      },
      skip: asked.fire,
      turn: before.left,
      leave: () => {
        asked.fire();
        left.fire();
      },
    };
  }
}

function signal(): { promise: Promise<void>; fire: () => void } {
  let fire = (): void => {};
  const promise = new Promise<void>((resolve) => {
    fire = resolve;
  });
  return { promise, fire };
}
