import type { Schema, Tool } from 'ai' with { 'resolution-mode': 'import' };
import type { FileSystem, NodeFileSystem, Runner } from './backends/types.js';
import type { Gate, NeedsApproval, WorkspaceEvent } from './gate/types.js';
import type {
  DefaultToolName,
  ErrorCode,
  Limits,
  Media,
  PlainWorkspaceOptions,
  ToolOptionsByKey,
  ToolTypes,
} from './generated/types.js';
import type { ContextSchema } from './tool/sdk-schema.js';
import type { DataByName, InputByName, SignatureOf, SpokenInput, SpokenName } from './tool/signature-types.js';

export type ToolName = keyof ToolTypes;
export type ToolInput<Name extends ToolName> = InputByName[Name];
export type ToolData<Name extends ToolName> = DataByName[Name];

// Plain JSON is declared with `type`: an interface would fit neither `JSONValue` nor `Record<string, unknown>`.

export type OkResult<Data = unknown> = {
  status: 'ok';
  /** For the model. */
  text: string;
  /** For the program. */
  data: Data;
  /** For the model: images, or an attached file. */
  media?: Media[];
};

export type ErrorResult = {
  status: 'error';
  /** `Error [tool:code]: cause. Next step.` */
  text: string;
  code: ErrorCode;
  /** A stable, finer cause, such as `outside-allow-read`. Not every error has one. */
  reason?: string;
};

/** Progress. It is never the last value. */
export type RunningResult = {
  status: 'running';
  text: string;
};

export type FinalResult<Data = unknown> = OkResult<Data> | ErrorResult;
export type ToolResult<Data = unknown> = FinalResult<Data> | RunningResult;

/** Await it for the final result, or iterate it for progress and then that result. It never rejects. */
export interface ToolRun<Data = unknown> extends Promise<FinalResult<Data>>, AsyncIterable<ToolResult<Data>> {}

export interface CallOptions<Context = unknown> {
  abortSignal?: AbortSignal | undefined;
  /** What `cwd` and `limits` are asked with, where they are functions. */
  context?: Context;
  /** An AI SDK 7 sandbox to work in, in place of this machine. */
  experimental_sandbox?: unknown;
}

/** What `execute` of a plain definition takes. */
export interface DefinitionCallOptions<Context = unknown> extends CallOptions<Context> {
  /** `true` once a person has approved the call. Without it, a call that needs approval is `denied`. */
  approved?: boolean | undefined;
}

/** Each sandbox has a journal of its own, and so has each folder of a `cwd` function. */
export type UndoOptions<Context = unknown> = Pick<CallOptions<Context>, 'context' | 'experimental_sandbox'>;

/** Where `cwd` is a function, `context` chooses the folder. */
export type FolderOptions<Context = unknown> = Pick<CallOptions<Context>, 'context'>;

/** What the AI SDK passes to `execute`, in any of its versions. */
export interface ExecuteOptions<Context = unknown> extends CallOptions<Context> {
  toolCallId?: string | undefined;
  messages?: unknown;
  experimental_context?: unknown;
}

export interface WorkspaceOptions<Context = unknown>
  extends Omit<PlainWorkspaceOptions, 'cwd' | 'limits' | 'allowEnv' | 'env'>,
    ToolOptionsByKey {
  /** The folder that relative paths start from, or a function that gives it at each call. Left out, it is `process.cwd()`. `undefined` throws. */
  cwd?: string | ((context: Context) => string) | undefined;
  /** Sizes, counts and times, or a function that gives them at each call. */
  limits?: Limits | ((context: Context) => Limits) | undefined;
  /** Names, globs and RegExps of variables that commands inherit besides a small safe set, or `true` for all. */
  allowEnv?: boolean | readonly (string | RegExp)[] | undefined;
  /** Variables to set for commands, or a function that gives them at each command. One that is `undefined` is left out. */
  env?: Record<string, string | undefined> | ((context: Context) => Record<string, string | undefined>) | undefined;
  /** Files other than this machine's. `cwd` is then `/` by default. */
  fs?: FileSystem | NodeFileSystem | undefined;
  /** Runs the commands, in place of this machine's sandbox. */
  runner?: Runner | undefined;
  /** Decides on each call before it runs. */
  gate?: Gate<Context> | undefined;
  /** Which calls need a person's approval: through AI SDK 6 or 7, or a definition's `approved`. Else they are refused. */
  needsApproval?: NeedsApproval<Context> | undefined;
  /** Hears of each call, and of each job's output and exit. */
  onEvent?: ((event: WorkspaceEvent<Context>) => unknown) | undefined;
}

/** A tool object for AI SDK 5, 6 and 7. */
export interface HaftTool<Name extends ToolName, Context = unknown, Input = ToolInput<Name>> {
  description: string;
  inputSchema: Schema<Input>;
  /** Never set: the SDK reads the type of the result from it. */
  outputSchema?: Schema<ToolResult<ToolData<Name>>>;
  /** Never set: AI SDK 7 reads the type of `toolsContext` from it. */
  contextSchema?: ContextSchema<Context>;
  strict: false;
  /** Present under the option of that name. */
  needsApproval?: boolean | ((input: Input, options: ExecuteOptions<Context>) => Promise<boolean>);
  execute(input: Input, options?: ExecuteOptions<Context>): ToolRun<ToolData<Name>>;
  toModelOutput(output: unknown): Awaited<ReturnType<NonNullable<Tool['toModelOutput']>>>;
}

export type HaftTools<Names extends ToolName = DefaultToolName, Context = unknown, Signatures = unknown> = {
  [Name in Names as SpokenName<Name, SignatureOf<Signatures, Name>>]: HaftTool<
    Name,
    Context,
    SpokenInput<Name, SignatureOf<Signatures, Name>>
  >;
};

export type JsonSchema = {
  type: 'object';
  properties: Record<string, Record<string, unknown>>;
  required?: string[];
  additionalProperties?: boolean;
};

/** A tool for any framework. Its methods take input as the model sent it. */
export interface ToolDefinition<Name extends ToolName = ToolName, Context = unknown> {
  /** Under its signature. */
  name: Name | (string & {});
  /** For a user interface. */
  label: string;
  description: string;
  inputSchema: JsonSchema;
  /** For a free-form tool, whose input may then be plain text. */
  grammar?: { lark: string };
  /** Whether the call changes nothing. */
  readOnly(input: unknown): boolean;
  /** Whether the call may be started along with others. */
  concurrencySafe(input: unknown): boolean;
  /** A few words on what the call does, for a user interface. */
  activity(input: unknown): string;
  /** Whether the `needsApproval` option wants a person to approve the call. */
  needsApproval(input: unknown, options?: CallOptions<Context>): Promise<boolean>;
  execute(input: unknown, options?: DefinitionCallOptions<Context>): ToolRun<ToolData<Name>>;
}
