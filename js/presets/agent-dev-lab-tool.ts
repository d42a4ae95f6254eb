// One of Haft's tools, with its results in the shape of @agent-dev-lab/tools.

import type { ErrorCode, ExecuteOptions, FinalResult, OkResult, ToolData, ToolName } from '../index.js';
import { failure, type MappedTool, type Target } from '../mapping/route.js';
import { outputIn } from '../model-output.js';
import { isRecord } from '../options.js';

/** That suite throws. Here a failure is a result, which the model gets as an error. */
export type LabError = { error: string; code: ErrorCode };
export type LabTool<Input, Output> = MappedTool<Input, Output | LabError>;

/** An async generator, as in that suite. It can also be awaited, for its last value. */
export type LabRun<Output> = AsyncGenerator<Output | LabError, void, void> & Promise<Output | LabError>;
export type StreamingLabTool<Input, Output> = MappedTool<Input, Output | LabError, LabRun<Output>>;

type Shape<Name extends ToolName, Input, Output> = (
  result: OkResult<ToolData<Name>>,
  input: Input,
  call: ExecuteOptions,
) => Output | LabError;

export function labError(tool: string, code: ErrorCode, sentences: string): LabError {
  return { error: failure(tool, code, sentences).text, code };
}

function settled<Data, Output>(
  result: FinalResult<Data>,
  shape: (result: OkResult<Data>) => Output,
): Output | LabError {
  return result.status === 'ok' ? shape(result) : { error: result.text, code: result.code };
}

const toModelOutput: Target['toModelOutput'] = (argument) => {
  const output = outputIn(argument) ?? null;
  if (isRecord(output) && typeof output.error === 'string') return { type: 'error-text', value: output.error };
  return { type: 'json', value: output as never };
};

export function reshaped<Name extends ToolName, Input, Output>(
  tool: Target<Name>,
  shape: Shape<Name, Input, Output>,
): LabTool<Input, Output> {
  const execute = async (input: Input, call?: ExecuteOptions) =>
    settled(await tool.execute(input, call), (result) => shape(result, input, call ?? {}));
  return { ...tool, execute, toModelOutput } as unknown as LabTool<Input, Output>;
}

/** `progress` gives the value for the output so far of a tool that reports any. */
export function streaming<Name extends ToolName, Input, Output>(
  tool: Target<Name>,
  shape: Shape<Name, Input, Output>,
  progress?: (text: string) => Output,
): StreamingLabTool<Input, Output> {
  function execute(input: Input, call?: ExecuteOptions): LabRun<Output> {
    const run = tool.execute(input, call);
    const last = run.then((result) => settled(result, (ok) => shape(ok, input, call ?? {})));
    async function* follow(): AsyncGenerator<Output | LabError, void, void> {
      for await (const update of run) {
        if (update.status === 'running' && progress) yield progress(update.text);
      }
      yield await last;
    }
    const generator = follow();
    return Object.assign(last, {
      next: () => generator.next(),
      return: () => generator.return(),
      throw: (error: unknown) => generator.throw(error),
      [Symbol.asyncIterator]: () => generator,
      [Symbol.asyncDispose]: async () => void (await generator.return()),
    });
  }
  return { ...tool, execute, toModelOutput } as unknown as StreamingLabTool<Input, Output>;
}
