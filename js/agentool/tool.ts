// What every tool of the drop-in does: takes agentool's input, calls one tool of Haft's, and words a string.

import { existsSync, mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Schema } from 'ai' with { 'resolution-mode': 'import' };
import { absoluteFolder } from '../folder.js';
import type {
  ErrorCode,
  ErrorResult,
  ExecuteOptions,
  Limits,
  OkResult,
  Signature,
  ToolData,
  ToolName,
} from '../index.js';
import { approvalOf, type MappedTool, sentencesOf, type Target } from '../mapping/route.js';
import { checked, type Field, type InputIssue, knownFields, sdkSchema } from '../mapping/schema.js';
import { absolutePath } from '../mapping/workspace.js';
import { BLANK, outputIn } from '../model-output.js';
import { messageOf } from '../options.js';
import { STARTS_AGENTS, subAgentOf } from '../sub-agent.js';
import { contextOf } from '../tool-options.js';
import { type BaseToolConfig, checkConfig, usesHaftOptions, workspaceOptions } from './config.js';

export type ParsedInput<Input> =
  | { success: true; data: Input; error?: undefined }
  | { success: false; data?: undefined; error: Error & { issues: InputIssue[] } };

export type AgentoolSchema<Input> = Schema<Input> & {
  safeParse(value: unknown): ParsedInput<Input>;
  parse(value: unknown): Input;
};

/** What every tool resolves to. */
export type ToolResult = string;

/** `execute` resolves to a string, and never rejects. */
export interface AgentoolTool<Input> extends MappedTool<Input, string> {
  inputSchema: AgentoolSchema<Input>;
}

export interface Mapping<Name extends ToolName, Input> {
  /** With dashes, as errors give it. */
  name: string;
  description: string;
  schema: Field;
  factory(options: never): unknown;
  options?: object;
  signature?: Signature;
  limits?: Limits;
  /** Like any other parent folder, a missing `cwd` is made. */
  makesFolder?: boolean;
  /** The tool is made anew when this changes. */
  dependsOn?(): string;
  /** Gives the input for Haft's tool; or the result, if there is nothing to do. */
  input?(input: Input): object | string;
  output(result: OkResult<ToolData<Name>>, input: Input, absolute: (path: string) => string): string;
  /** The words by which agentool's programs know this failure. */
  usualWords?(error: ErrorResult, input: Input): string | undefined;
  /** Gives the result of a failure that takes another call. `worded` is what the result would otherwise be. */
  afterFailure?(failure: { code: ErrorCode; worded: string }, input: Input, call: ExecuteOptions): Promise<string>;
}

/** agentool writes a time with no space: `100ms`. */
export const withUsualTimes = (text: string): string => text.replace(/(\d) ms\b/g, '$1ms');

export const errorText = (tool: string, sentences: string): string => `Error [${tool}]: ${sentences}`;

export function dropIn<Name extends ToolName, Input>(
  given: BaseToolConfig,
  mapping: Mapping<Name, Input>,
): AgentoolTool<Input> {
  checkConfig(given);
  const { workspace, cwd, fs } = given;
  const config =
    workspace || typeof cwd === 'function' ? given : { ...given, cwd: absoluteFolder(String(cwd || '.'), fs) };
  const target = targetOf(config, mapping);
  const mapped = (input: Input): object | string => mapping.input?.(input) ?? (input as object);
  const routes = (raw: unknown) => {
    const fields = knownFields(mapping.schema, raw);
    const input = typeof fields === 'string' ? fields : mapped(fields as Input);
    return typeof input === 'string' ? [] : [{ tool: target(), input }];
  };

  async function execute(raw: unknown, options: ExecuteOptions = {}): Promise<string> {
    const fields = knownFields(mapping.schema, raw);
    if (typeof fields === 'string') return errorText(mapping.name, `Invalid input. ${fields}`);
    const input = mapped(fields as Input);
    if (typeof input === 'string') return input;
    if (mapping.makesFolder) ensureFolder(config, options);
    const result = await target().execute(input, options);
    if (result.status === 'ok')
      return mapping.output(result, fields as Input, (path) => absolute(path, config, options));
    const words =
      mapping.usualWords?.(result, fields as Input) ?? (result.code === 'invalid-input' ? 'Invalid input.' : '');
    const sentences = result.code === 'timeout' ? withUsualTimes(sentencesOf(result)) : sentencesOf(result);
    const worded = errorText(mapping.name, `${words} ${sentences}`.trim());
    // The SDK has not asked whether a second call needs approval, so that call must not pass for the SDK's.
    const { toolCallId, messages, ...ownCall } = options;
    return mapping.afterFailure?.({ code: result.code, worded }, fields as Input, ownCall) ?? worded;
  }

  return {
    // A wrong option of Haft's throws at once. agentool's own never do, and importing its instances loads nothing.
    ...(usesHaftOptions(config) && approvalOf(target(), routes)),
    ...(mapping.name === 'agent' && { [STARTS_AGENTS]: true }),
    description: config.description ?? mapping.description,
    inputSchema: parsingSchema(mapping.schema),
    strict: false,
    execute: (input, options) =>
      execute(input, options).catch((error) => errorText(mapping.name, `Invalid configuration: ${messageOf(error)}`)),
    toModelOutput,
  };
}

/** As the SDK's own, but for a blank result. A program may have wrapped `execute`, so the result may be anything. */
const toModelOutput: Target['toModelOutput'] = (argument) => {
  const output = outputIn(argument) ?? null;
  if (typeof output !== 'string') return { type: 'json', value: output as never };
  return { type: 'text', value: output.trim() === '' ? BLANK : output };
};

/** This passes no gate and no policy, so it is only for a tool that has neither. */
function ensureFolder(config: BaseToolConfig, options: ExecuteOptions): void {
  const { cwd } = config;
  if (
    typeof cwd !== 'string' ||
    usesHaftOptions(config) ||
    options.experimental_sandbox != null ||
    subAgentOf(options)?.gatekeeper
  )
    return;
  try {
    // Synchronous, so that calls keep their order.
    if (!existsSync(cwd)) mkdirSync(cwd, { recursive: true });
  } catch {
    // The call itself says that the folder is missing.
  }
}

/** For the ready instances, which follow the process's folder. */
export const READY = { cwd: () => process.cwd() };

function targetOf<Name extends ToolName, Input>(
  config: BaseToolConfig,
  mapping: Mapping<Name, Input>,
): () => Target<Name> {
  let made: { tool: Target<Name>; basis: string | undefined } | undefined;
  return () => {
    const basis = mapping.dependsOn?.();
    if (made === undefined || made.basis !== basis) {
      // Which other tools the model has is not known, so advice names none.
      const signature = { ...mapping.signature, alongside: {} };
      const options = { ...workspaceOptions(config, mapping.limits), ...mapping.options, signature };
      made = { tool: mapping.factory(options as never) as Target<Name>, basis };
    }
    return made.tool;
  };
}

function absolute(path: string, config: BaseToolConfig, options: ExecuteOptions): string {
  const { workspace, cwd, fs } = config;
  if (workspace) return absolutePath(workspace, path, options);
  // Only the sandbox knows its folder.
  if (options.experimental_sandbox != null) return path;
  return resolve(absoluteFolder(typeof cwd === 'function' ? cwd(contextOf(options)) : (cwd ?? '.'), fs), path);
}

function parsingSchema<Input>(schema: Field): AgentoolTool<Input>['inputSchema'] {
  const safeParse = (value: unknown): ParsedInput<Input> => {
    const issues: InputIssue[] = [];
    const data = checked(schema, value, issues) as Input;
    if (issues.length === 0) return { success: true, data };
    const message = issues.map(({ path, message }) => `${path.join('.') || 'input'}: ${message}`).join('; ');
    return { success: false, error: Object.assign(new TypeError(message), { issues }) };
  };
  const parse = (value: unknown): Input => {
    const parsed = safeParse(value);
    if (parsed.success) return parsed.data;
    throw parsed.error;
  };
  return Object.assign(sdkSchema<Input>(schema), { safeParse, parse });
}

/** The usual words of the tools that take a path. */
export function pathWords({ code, text }: ErrorResult): string | undefined {
  if (code === 'not-a-file' && text.includes(' is a folder')) return 'EISDIR: it is a directory.';
  if (code === 'not-found' && text.includes('Not a directory')) return 'ENOTDIR.';
  if (code === 'not-found') return 'ENOENT: no such file or directory (not found).';
  return code === 'denied' ? 'Permission denied (EACCES).' : undefined;
}
