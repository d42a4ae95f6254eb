// Whether a model checked its answer before it gave it.

/** What `generateText` returns, or one of its steps. */
export interface OutputValidatorTurn {
  readonly toolCalls?: unknown;
  readonly steps?: unknown;
}

export type OutputValidatorUsage =
  | { toolName: string; wasCalled: true; correctivePrompt?: undefined }
  | { toolName: string; wasCalled: false; correctivePrompt: string };

/** Looks for a call to the validator in a turn and its steps. If there is none, it gives a prompt that asks for one. */
export function checkOutputValidatorUsage(
  turn: OutputValidatorTurn,
  options: { toolName?: string | undefined } = {},
): OutputValidatorUsage {
  const toolName = options.toolName?.trim() || 'output_validator';
  const calls = [turn, ...listOf<OutputValidatorTurn>(turn?.steps)].flatMap((step) =>
    listOf<{ toolName?: unknown }>(step?.toolCalls),
  );
  if (calls.some((call) => call?.toolName === toolName)) return { toolName, wasCalled: true };
  const call = `${toolName}({"content":"<full JSON document as a string>"})`;
  const correctivePrompt = `Your answer was not validated. Call ${call}, and answer again only once it finds no error.`;
  return { toolName, wasCalled: false, correctivePrompt };
}

function listOf<Item>(value: unknown): (Item | null | undefined)[] {
  return Array.isArray(value) ? value : [];
}
