// Several `prepareStep` functions as one.

import type { PrepareStepFunction, Tool } from 'ai' with { 'resolution-mode': 'import' };

/** Any string. Where this is expected, a literal keeps its own type. */
type Literal = '' | (string & {});
type Choice = { activeTools?: Literal[]; toolChoice?: Literal | Record<string, Literal> };

/** The first types an inline function. The second takes every other, such as one declared for particular tools. */
type Step =
  ((step: Parameters<PrepareStepFunction<Record<string, Tool>>>[0]) => Choice | PromiseLike<Choice>) | CallableFunction;
type Chosen<Prepare> = Prepare extends (step: never) => infer Result ? NonNullable<Awaited<Result>> : never;
type Intersection<Union> = (Union extends unknown ? (value: Union) => void : never) extends (value: infer All) => void
  ? All
  : never;
type Settings<Steps extends Step[]> = Intersection<Chosen<Steps[number]>>;

/** The steps that run after all others, because they must see the messages that the model will get. */
const lastSteps = new WeakSet<Step>();

export function runningLast<Prepare extends Step>(prepare: Prepare): Prepare {
  lastSteps.add(prepare);
  return prepare;
}

/**
 * One `prepareStep` that runs each of several in turn. Each sees the messages and the model that those before it chose,
 * and of two values for one setting the later wins.
 */
export function combineSteps<Steps extends Step[]>(
  ...steps: Steps
): <Message>(step: { messages: Message[] }) => Promise<Omit<Settings<Steps>, 'messages'> & { messages?: Message[] }> {
  if (!steps.every((step) => typeof step === 'function')) throw new TypeError('@haft/tools: a step must be a function');
  const ordered = (steps as ((step: never) => unknown)[]).toSorted(
    (first, second) => Number(lastSteps.has(first)) - Number(lastSteps.has(second)),
  );
  return async (step) => {
    const settings = {};
    for (const prepare of ordered) {
      const chosen = Object.entries((await prepare({ ...step, ...settings } as never)) ?? {});
      Object.assign(settings, Object.fromEntries(chosen.filter(([, value]) => value !== undefined)));
    }
    return settings as never;
  };
}
