// A mapped tool has another suite's shape, and turns each of its calls into calls to Haft's own tools. The gate, the
// policy and approvals all apply to those inner calls.

import type { Schema } from 'ai' with { 'resolution-mode': 'import' };
import type { ErrorCode, ErrorResult, ExecuteOptions, HaftTool, ToolName } from '../../index.js';

export type Target<Name extends ToolName = ToolName> = HaftTool<Name, unknown, unknown>;

/** A tool object for AI SDK 5, 6 and 7, in the shape of another suite. `Run` is what `execute` returns. */
export interface MappedTool<Input, Output, Run = Promise<Output>> {
  description: string;
  inputSchema: Schema<Input>;
  /** Never set: the SDK reads the type of the result from it. */
  outputSchema?: Schema<Output>;
  strict: false;
  /** Present under the option of that name. */
  needsApproval?: boolean | ((input: Input, options: ExecuteOptions) => Promise<boolean>);
  execute(input: Input, options?: ExecuteOptions): Run;
  toModelOutput?: Target['toModelOutput'];
}

/** One call to one of Haft's own tools. */
export interface Route<Name extends ToolName = ToolName> {
  tool: Target<Name>;
  input: unknown;
}

type Approvable = Pick<Target, 'needsApproval'>;

/** The `needsApproval` of a mapped tool: a call needs approval if any of the inner calls that `routes` gives does. */
export function approvalOf(
  { needsApproval }: Approvable,
  routes: (input: unknown) => { tool: Approvable; input: unknown }[],
): Approvable {
  if (typeof needsApproval !== 'function') return needsApproval ? { needsApproval } : {};
  return {
    async needsApproval(input, options) {
      for (const { tool, input: mapped } of routes(input)) {
        if (typeof tool.needsApproval === 'function' && (await tool.needsApproval(mapped, options))) return true;
      }
      return false;
    },
  };
}

export function failure(tool: string, code: ErrorCode, sentences: string): ErrorResult {
  return { status: 'error', code, text: `Error [${tool}:${code}]: ${sentences}` };
}

/** An error's text without its `Error [tool:code]: `. */
export const sentencesOf = ({ text }: ErrorResult): string => text.slice(text.indexOf(']: ') + 3);
