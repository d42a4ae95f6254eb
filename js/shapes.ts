// A bound tool in the shapes that frameworks take.

import { Approval } from './approval.js';
import type { BoundTool } from './bound-tool.js';
import { failedRun } from './call.js';
import { PATCH_GRAMMAR } from './generated/grammar.js';
import { OutputShaper } from './model-output.js';
import { messageOf } from './options.js';
import { SCHEMA_MARKS } from './sdk-schema.js';
import { installedSdkVersion } from './sdk-version.js';
import { STARTS_AGENTS } from './sub-agent.js';
import type { HaftTool, ToolDefinition, ToolName } from './types.js';

/**
 * `bound` is asked only when the tool is used, so that the ready instances cost nothing to import. `known` is the same
 * tool where it is at hand, and may then have options that change the object's shape.
 */
export function sdkTool<Name extends ToolName, Context>(
  name: Name,
  bound: () => BoundTool<Name, Context>,
  known?: BoundTool<Name, Context>,
): HaftTool<Name, Context> {
  // AI SDK 5 has no free-form tools, and gets a function tool.
  const isFreeform = known?.definition.isFreeform === true && installedSdkVersion() !== 5;
  const inputSchema = {
    ...SCHEMA_MARKS,
    get jsonSchema() {
      return isFreeform ? { type: 'string' } : bound().definition.inputSchema;
    },
    // Wrong input passes too: the tool's own error tells the model more than the SDK's would.
    validate: (value: unknown) => ({ success: true, value: bound().repair(value) }),
  };
  const shaper = new OutputShaper();
  let description: string | undefined;
  const rule = known?.session.needsApproval;
  const approval = known && rule ? new Approval(known, rule) : undefined;
  return {
    ...(approval && { needsApproval: approval.forSdk }),
    ...(isFreeform && customTool(known.definition)),
    ...(name === 'agent' && { [STARTS_AGENTS]: true }),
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
      if (approval !== undefined) return approval.runForSdk(input, options ?? {});
      let tool: BoundTool<Name, Context>;
      try {
        tool = bound();
      } catch (error) {
        // A ready instance loads the addon at its first call, which fails if no descriptor is free.
        return failedRun(name, 'io', `${messageOf(error)} Try again, and tell the user if it keeps failing.`);
      }
      return tool.run(input, options);
    },
    // The SDK's type is that of one version, and the shaper serves three.
    toModelOutput: (output) => shaper.shape(output) as ReturnType<HaftTool<Name>['toModelOutput']>,
  };
}

/** What makes OpenAI's provider declare a tool whose input is text, held to a grammar. */
function customTool({ name, description }: { name: string; description: string }): object {
  const format = { type: 'grammar', syntax: 'lark', definition: PATCH_GRAMMAR };
  return { type: 'provider', id: 'openai.custom', isProviderExecuted: false, args: { name, description, format } };
}

export function plainDefinition<Name extends ToolName, Context>(
  tool: BoundTool<Name, Context>,
): ToolDefinition<Name, Context> {
  const { name, label, description, inputSchema, isFreeform } = tool.definition;
  const rule = tool.session.needsApproval;
  const approval = rule ? new Approval(tool, rule) : undefined;
  return {
    name,
    ...(isFreeform && { grammar: { lark: PATCH_GRAMMAR } }),
    label,
    description,
    inputSchema: structuredClone(inputSchema),
    readOnly: (input) => tool.inspect(input).readOnly,
    concurrencySafe: (input) => tool.inspect(input).concurrencySafe,
    activity: (input) => tool.inspect(input).activity,
    needsApproval: async (input, options) => approval?.isNeeded(input, options ?? {}) ?? false,
    execute: (input, options) =>
      approval ? approval.runForDefinition(input, options ?? {}) : tool.run(input, options),
  };
}
