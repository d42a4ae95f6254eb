// One of Haft's tools, with its results in the shape of @agent-dev-lab/tools.

import type { ErrorCode, ExecuteOptions, FinalResult, OkResult, ToolData, ToolName } from '../../index.js';
import { isRecord } from '../../options.js';
import { outputIn } from '../../tool/model-output.js';
import { failure, type MappedTool, type Target } from '../mapping/route.js';

/** That suite throws. Here a failure is a result, which the model gets as an error. */
export type LabError = { error: string; code: ErrorCode };
export type LabTool<Input, Output> = MappedTool<Input, Output | LabError>;

/** An async generator, as in that suite. It can also be awaited, for its last value. */
export type LabRun<Output> = AsyncGenerator<Output | LabError, void, void> & Promise<Output | LabError>;
export type StreamingLabTool<Input, Output> = MappedTool<Input, Output | LabError, LabRun<Output>>;

type ResultMapper<Name extends ToolName, Input, Output> = (
  result: OkResult<ToolData<Name>>,
  input: Input,
  call: ExecuteOptions,
) => Output | LabError;

export function labError(tool: string, code: ErrorCode, sentences: string): LabError {
  return { error: failure(tool, code, sentences).text, code };
}

function toLabResult<Data, Output>(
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

/** The same tool, with each successful result mapped by `shape`. */
export function reshaped<Name extends ToolName, Input, Output>(
  tool: Target<Name>,
  shape: ResultMapper<Name, Input, Output>,
): LabTool<Input, Output> {
  const execute = async (input: Input, call?: ExecuteOptions) =>
    toLabResult(await tool.execute(input, call), (result) => shape(result, input, call ?? {}));
  return { ...tool, execute, toModelOutput } as unknown as LabTool<Input, Output>;
}

/** Like `reshaped`, but `execute` is also an async generator. `progress` maps the output so far to a value to yield. */
export function streaming<Name extends ToolName, Input, Output>(
  tool: Target<Name>,
  shape: ResultMapper<Name, Input, Output>,
  progress?: (text: string) => Output,
): StreamingLabTool<Input, Output> {
  function execute(input: Input, call?: ExecuteOptions): LabRun<Output> {
    const run = tool.execute(input, call);
    const last = run.then((result) => toLabResult(result, (ok) => shape(ok, input, call ?? {})));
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
      [Symbol.asyncDispose]: async () => {
        await generator.return();
      },
    });
  }
  return { ...tool, execute, toModelOutput } as unknown as StreamingLabTool<Input, Output>;
}
