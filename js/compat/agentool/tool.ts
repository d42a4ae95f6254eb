// What every tool of the drop-in does: it takes agentool's input, calls one of Haft's tools, and returns a string.

import { existsSync, mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Schema } from 'ai' with { 'resolution-mode': 'import' };
import { STARTS_AGENTS, subAgentOf } from '../../agents/sub-agent.js';
import { absoluteFolder } from '../../folder.js';
import type { ErrorResult, ExecuteOptions, Limits, OkResult, Signature, ToolData, ToolName } from '../../index.js';
import { messageOf } from '../../options.js';
import { BLANK, outputIn } from '../../tool/model-output.js';
import { contextOf } from '../../tool/options.js';
import { approvalOf, type MappedTool, sentencesOf, type Target } from '../mapping/route.js';
import { type Field, type InputIssue, knownFields, sdkSchema, validate } from '../mapping/schema.js';
import { absolutePath } from '../mapping/workspace.js';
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

/** How one of agentool's tools maps to one of Haft's. */
export interface Mapping<Name extends ToolName, Input> {
  /** agentool's name for the tool, with dashes. Errors start with it. */
  name: string;
  description: string;
  schema: Field;
  factory(options: never): unknown;
  options?: object;
  signature?: Signature;
  limits?: Limits;
  /** Whether a call creates a missing `cwd`, as it would any other parent folder. */
  createsCwd?: boolean;
  /** Haft's tool is made again whenever this value changes. */
  cacheKey?(): string;
  /** Returns the input for Haft's tool. A string is the result instead, and no tool is called. */
  input?(input: Input): object | string;
  output(result: OkResult<ToolData<Name>>, input: Input, absolute: (path: string) => string): string;
  /** Text to put before Haft's message: the words by which agentool's programs recognise this failure. */
  errorPrefix?(error: ErrorResult, input: Input): string | undefined;
  /** Returns the final result of a failed call, and may make another call. `message` is the result otherwise. */
  afterFailure?(failure: { error: ErrorResult; message: string }, input: Input, call: ExecuteOptions): Promise<string>;
}

/** agentool writes a time with no space: `100ms`. */
export const withCompactTimes = (text: string): string => text.replace(/(\d) ms\b/g, '$1ms');

export const errorText = (tool: string, sentences: string): string => `Error [${tool}]: ${sentences}`;

export function dropIn<Name extends ToolName, Input>(
  givenConfig: BaseToolConfig,
  mapping: Mapping<Name, Input>,
): AgentoolTool<Input> {
  checkConfig(givenConfig);
  const config = withAbsoluteCwd(givenConfig);
  const target = lazyTarget(config, mapping);
  const mapInput = (input: Input): object | string => mapping.input?.(input) ?? (input as object);
  const routes = (raw: unknown) => {
    const fields = knownFields(mapping.schema, raw);
    const input = typeof fields === 'string' ? fields : mapInput(fields as Input);
    return typeof input === 'string' ? [] : [{ tool: target(), input }];
  };

  async function execute(raw: unknown, options: ExecuteOptions = {}): Promise<string> {
    const fields = knownFields(mapping.schema, raw);
    if (typeof fields === 'string') return errorText(mapping.name, `Invalid input. ${fields}`);
    const input = fields as Input;
    const haftInput = mapInput(input);
    if (typeof haftInput === 'string') return haftInput;
    if (mapping.createsCwd) createCwd(config, options);
    const result = await target().execute(haftInput, options);
    if (result.status === 'ok') return mapping.output(result, input, (path) => absolute(path, config, options));

    const message = errorMessage(mapping, result, input);
    // The SDK has not asked whether a second call needs approval, so that call must not look like the SDK's.
    const { toolCallId, messages, ...followUpOptions } = options;
    return mapping.afterFailure?.({ error: result, message }, input, followUpOptions) ?? message;
  }

  return {
    // With one of Haft's options, the tool is made now, so that a wrong option throws at once. Without any it is made at
    // its first call, because agentool's factories never throw, and importing the ready instances must load nothing.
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

/** Fixes the folder now, so that a later `process.chdir()` does not move the tool. */
function withAbsoluteCwd(config: BaseToolConfig): BaseToolConfig {
  const { workspace, cwd, fs } = config;
  if (workspace || typeof cwd === 'function') return config;
  return { ...config, cwd: absoluteFolder(String(cwd || '.'), fs) };
}

function errorMessage<Name extends ToolName, Input>(
  mapping: Mapping<Name, Input>,
  error: ErrorResult,
  input: Input,
): string {
  const defaultPrefix = error.code === 'invalid-input' ? 'Invalid input.' : '';
  const prefix = mapping.errorPrefix?.(error, input) ?? defaultPrefix;
  const sentences = error.code === 'timeout' ? withCompactTimes(sentencesOf(error)) : sentencesOf(error);
  return errorText(mapping.name, `${prefix} ${sentences}`.trim());
}

/** Like the SDK's default, except for a blank result. A program may have wrapped `execute`, so the result may be anything. */
const toModelOutput: Target['toModelOutput'] = (argument) => {
  const output = outputIn(argument) ?? null;
  if (typeof output !== 'string') return { type: 'json', value: output as never };
  return { type: 'text', value: output.trim() === '' ? BLANK : output };
};

/** Creating the folder passes no gate and no policy, so it is done only for a tool that has neither. */
function createCwd(config: BaseToolConfig, options: ExecuteOptions): void {
  const { cwd } = config;
  if (typeof cwd !== 'string' || usesHaftOptions(config)) return;
  if (options.experimental_sandbox != null || subAgentOf(options)?.gatekeeper) return;
  try {
    // Synchronous, so that calls keep their order.
    if (!existsSync(cwd)) mkdirSync(cwd, { recursive: true });
  } catch {
    // The call itself says that the folder is missing.
  }
}

/** The configuration of the ready instances, which follow the process's current folder. */
export const READY_CONFIG = { cwd: () => process.cwd() };

/** Returns a function that makes Haft's tool on first use, and again whenever the mapping's `cacheKey` changes. */
function lazyTarget<Name extends ToolName, Input>(
  config: BaseToolConfig,
  mapping: Mapping<Name, Input>,
): () => Target<Name> {
  let cached: { tool: Target<Name>; key: string | undefined } | undefined;
  return () => {
    const key = mapping.cacheKey?.();
    if (cached === undefined || cached.key !== key) {
      // The drop-in does not know which other tools the model has, so messages name none.
      const signature = { ...mapping.signature, alongside: {} };
      const options = { ...workspaceOptions(config, mapping.limits), ...mapping.options, signature };
      cached = { tool: mapping.factory(options as never) as Target<Name>, key };
    }
    return cached.tool;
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
    const data = validate(schema, value, issues) as Input;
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

/** The `errorPrefix` of the tools that take a path: agentool passes on the errors of `node:fs`. */
export function pathErrorPrefix({ code, reason }: ErrorResult): string | undefined {
  if (reason === 'is-a-directory') return 'EISDIR: it is a directory.';
  if (reason === 'not-a-directory') return 'ENOTDIR.';
  if (code === 'not-found') return 'ENOENT: no such file or directory (not found).';
  return code === 'denied' ? 'Permission denied (EACCES).' : undefined;
}
