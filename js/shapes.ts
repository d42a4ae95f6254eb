// A bound tool in the shapes that frameworks take.

import type { BoundTool } from './bound-tool.js';
import { OutputShaper } from './model-output.js';
import type { HaftTool, ToolDefinition, ToolName } from './types.js';

/** `bound` is asked only when the tool is used, so that the ready instances cost nothing to import. */
export function sdkTool<Name extends ToolName, Context>(
  bound: () => BoundTool<Name, Context>,
): HaftTool<Name, Context> {
  // The SDK knows a schema by these symbols, so nothing of it need be imported.
  const inputSchema = {
    [Symbol.for('vercel.ai.schema')]: true,
    [Symbol.for('vercel.ai.validator')]: true,
    _type: undefined,
    get jsonSchema() {
      return bound().definition.inputSchema;
    },
    // Wrong input passes too: the tool's own error tells the model more than the SDK's would.
    validate: (value: unknown) => ({ success: true, value: bound().repair(value) }),
  };
  const shaper = new OutputShaper();
  let description: string | undefined;
  return {
    get description() {
      return description ?? bound().definition.description;
    },
    set description(text) {
      description = text;
    },
    inputSchema: inputSchema as unknown as HaftTool<Name>['inputSchema'],
    strict: false,
    execute(input, options) {
      shaper.observe(options);
      return bound().run(input, options);
    },
    // The SDK's type is that of one version, and the shaper serves three.
    toModelOutput: (output) => shaper.shape(output) as ReturnType<HaftTool<Name>['toModelOutput']>,
  };
}

export function plainDefinition<Name extends ToolName, Context>(
  name: Name,
  tool: BoundTool<Name, Context>,
): ToolDefinition<Name, Context> {
  const { label, description, inputSchema } = tool.definition;
  return {
    name,
    label,
    description,
    inputSchema: structuredClone(inputSchema),
    readOnly: (input) => tool.inspect(input).readOnly,
    concurrencySafe: (input) => tool.inspect(input).concurrencySafe,
    activity: (input) => tool.inspect(input).activity,
    execute: (input, options) => tool.run(input, options),
  };
}
