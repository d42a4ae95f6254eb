// Wraps a `BoundTool` as an AI SDK tool, or as a plain definition for other frameworks.

import { STARTS_AGENTS } from '../agents/sub-agent.js';
import { failedRun } from '../binding/call.js';
import { Approval } from '../gate/approval.js';
import { PATCH_GRAMMAR } from '../generated/grammar.js';
import { messageOf } from '../options.js';
import type { HaftTool, ToolDefinition, ToolName } from '../types.js';
import type { BoundTool } from './bound-tool.js';
import { OutputShaper } from './model-output.js';
import { SCHEMA_MARKS } from './sdk-schema.js';
import { installedSdkVersion } from './sdk-version.js';

/**
 * `getTool` is called only when the tool is used, so that the ready instances cost nothing to import. Pass `boundTool`
 * too if the tool exists already: its options, such as `needsApproval`, can add fields to the object.
 */
export function sdkTool<Name extends ToolName, Context>(
  name: Name,
  getTool: () => BoundTool<Name, Context>,
  boundTool?: BoundTool<Name, Context>,
): HaftTool<Name, Context> {
  // AI SDK 5 has no free-form tools, and gets a function tool.
  const isFreeform = boundTool?.definition.isFreeform === true && installedSdkVersion() !== 5;
  const inputSchema = {
    ...SCHEMA_MARKS,
    get jsonSchema() {
      return isFreeform ? { type: 'string' } : getTool().definition.inputSchema;
    },
    // Wrong input passes too: the tool's own error tells the model more than the SDK's would.
    validate: (value: unknown) => ({ success: true, value: getTool().repair(value) }),
  };
  const shaper = new OutputShaper();
  let description: string | undefined;
  const rule = boundTool?.core.needsApproval;
  const approval = boundTool && rule ? new Approval(boundTool, rule) : undefined;
  return {
    ...(approval && { needsApproval: approval.forSdk }),
    ...(isFreeform && openaiCustomTool(boundTool.definition)),
    ...(name === 'agent' && { [STARTS_AGENTS]: true }),
    get description() {
      return description ?? getTool().definition.description;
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
        tool = getTool();
      } catch (error) {
        // A ready instance loads the addon at its first call, which fails if no file descriptor is free.
        const message = `${messageOf(error)} Try again, and tell the user if it keeps failing.`;
        return failedRun(name, 'io', message, 'addon-not-loaded');
      }
      return tool.run(input, options);
    },
    // The cast is needed because the type comes from one version of the SDK, and the output serves three.
    toModelOutput: (output) => shaper.shape(output) as ReturnType<HaftTool<Name>['toModelOutput']>,
  };
}

/** The fields that make OpenAI's provider declare a tool whose input is plain text that follows a grammar. */
function openaiCustomTool({ name, description }: { name: string; description: string }): object {
  const format = { type: 'grammar', syntax: 'lark', definition: PATCH_GRAMMAR };
  return { type: 'provider', id: 'openai.custom', isProviderExecuted: false, args: { name, description, format } };
}

export function plainDefinition<Name extends ToolName, Context>(
  tool: BoundTool<Name, Context>,
): ToolDefinition<Name, Context> {
  const { name, label, description, inputSchema, isFreeform } = tool.definition;
  const rule = tool.core.needsApproval;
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
