import { sandboxSession } from './backends/sandbox-session.js';
import type { SandboxSession } from './backends/sandbox-types.js';
import { failedRun } from './binding/call.js';
import type { PendingCall, Resolution } from './gate/types.js';
import type { Capabilities, Changes, DefaultToolName, ReadState } from './generated/types.js';
import { messageOf } from './options.js';
import type { BoundTool } from './tool/bound-tool.js';
import { optionKey } from './tool/options.js';
import type { CallData, CallInputs, CallName, OptionKey, Reshaping, SignatureSlots } from './tool/signature-types.js';
import { plainDefinition } from './tool/wrappers.js';
import type {
  CallOptions,
  FolderOptions,
  HaftTools,
  ToolDefinition,
  ToolName,
  ToolRun,
  UndoOptions,
  WorkspaceOptions,
} from './types.js';
import { undo } from './undo.js';
import { warmIndex } from './warm.js';
import { WorkspaceCore } from './workspace-core.js';

// Early releases of Node 20 lack the symbol. Node and the compilers all use this one in its place.
(Symbol as { asyncDispose: symbol }).asyncDispose ??= Symbol.for('nodejs.asyncDispose');

/** One conversation's view of a folder: its policy and what it has read. Making one is cheap and starts nothing. */
export class Workspace<Context = unknown, Defaults extends ToolName = DefaultToolName, Signatures = unknown> {
  readonly #core: WorkspaceCore<Context>;

  /** Throws a `TypeError` that names a wrong option. */
  constructor(options: WorkspaceOptions<Context> = {}) {
    this.#core = new WorkspaceCore(options, 'workspace');
  }

  /** @internal */
  static coreOf<Context>(workspace: WorkspaceOf<Context>): WorkspaceCore<Context> {
    if (typeof workspace === 'object' && workspace !== null && #core in workspace)
      return workspace.#core as unknown as WorkspaceCore<Context>;
    throw new TypeError('@haft/tools: `workspace` must come from createWorkspace()');
  }

  /** AI SDK tools, keyed by name: the default set, or those that are named. */
  tools<Names extends ToolName = Defaults>(names?: readonly Names[]): HaftTools<NoInfer<Names>, Context, Signatures> {
    return this.#core.sdkTools(names) as HaftTools<Names, Context, Signatures>;
  }

  /** The tools for any other framework, with plain JSON Schema. */
  definitions<Names extends ToolName = Defaults>(names?: readonly Names[]): ToolDefinition<Names, Context>[] {
    return this.#core.tools(names).map(plainDefinition) as ToolDefinition<Names, Context>[];
  }

  /** Runs a tool with no SDK. A tool with a signature answers to both of its names, and takes the signature's fields. */
  call<Name extends CallName<Signatures>>(
    name: Name,
    input: CallInputs<Signatures>[Name],
    options?: CallOptions<Context>,
  ): ToolRun<CallData<Signatures>[Name]> {
    return this.#run(name, (tool) => tool.run(input, options));
  }

  /** The result, with its diff or its error, that a tool that changes files would give. Writes nothing. */
  preview<Name extends CallName<Signatures>>(
    name: Name,
    input: CallInputs<Signatures>[Name],
    options?: CallOptions<Context>,
  ): ToolRun<CallData<Signatures>[Name]> {
    return this.#run(name, (tool) => tool.runUngated(input, options, { isPreview: true }));
  }

  /** The calls that the gate has suspended, oldest first. With a `context`, only those in its folder. */
  pending(options?: FolderOptions<Context>): PendingCall<Context>[] {
    const calls = this.#core.gatekeeper?.pending() ?? [];
    if (options === undefined) return calls;
    const folder = this.#core.dynamicFolder(options.context);
    return calls.filter((call) => this.#core.dynamicFolder(call.context) === folder);
  }

  /** Lets a suspended call go on, or refuses it. Gives `false` if it is no longer waiting. */
  resolve(id: string, decision: Resolution): boolean {
    return this.#core.gatekeeper?.resolve(id, decision) ?? false;
  }

  /** Marks this moment, after the calls that have already started, for `changes` and `restore`. */
  checkpoint(options?: UndoOptions<Context>): Promise<string> {
    return undo(this.#core, { action: 'checkpoint' }, options);
  }

  /** What the file tools have changed since `mark`. Rejects with an `UndoError`. */
  changes(mark: string, options?: UndoOptions<Context>): Promise<Changes> {
    return undo(this.#core, { action: 'changes', mark }, options);
  }

  /**
   * Takes back what the file tools have changed since `mark`, and gives the changes that this took. Rejects with an
   * `UndoError`, and touches nothing, if someone else has changed one of those files.
   */
  restore(mark: string, options?: UndoOptions<Context>): Promise<Changes> {
    return undo(this.#core, { action: 'restore', mark }, options);
  }

  /** What this machine's sandbox enforces for this workspace, and what it cannot. It rejects once it is closed. */
  async capabilities(options?: CallOptions<Context>): Promise<Capabilities> {
    const result = await this.#core.tool('describe_env').runUngated({}, options);
    if (result.status === 'error') throw new Error(`@haft/tools: ${result.text}`);
    return result.data.sandbox;
  }

  /**
   * The kernel sandbox and the policy as AI SDK 7's sandbox object, for other people's tools. It passes no gate. On a
   * remote workspace it throws.
   */
  sandboxSession(options?: { context?: Context }): SandboxSession {
    return sandboxSession(this.#core, options?.context as Context);
  }

  /** Starts the pooled parts now, so that the first call need not wait for them. */
  async warm(options?: CallOptions<Context>): Promise<void> {
    await this.capabilities(options);
    await warmIndex(this.#core, options);
  }

  /** Drops what has been read, for a conversation that was cleared or compacted. With a `context`, only in its folder. */
  forgetReads(options?: FolderOptions<Context>): void {
    const folder = options?.context === undefined ? undefined : this.#core.dynamicFolder(options.context);
    if (folder === undefined) this.#core.native.forgetReads();
    else this.#core.native.forgetReadsIn(folder);
  }

  /** What has been read, for the `readState` option of the next request's workspace. On a remote workspace it throws. */
  readState(options?: FolderOptions<Context>): ReadState {
    const { native } = this.#core;
    const folder = this.#core.dynamicFolder(options?.context);
    return JSON.parse(folder === undefined ? native.readState() : native.readStateIn(folder));
  }

  /** Aborts the calls under way, ends the jobs, and waits for both. Later calls are `unavailable`. */
  async close(): Promise<void> {
    await this.#core.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Returns an error result for an unknown name. The name may come from a model, and a call never throws. */
  #run<Data>(name: string, run: (tool: BoundTool<ToolName, Context>) => ToolRun<unknown>): ToolRun<Data> {
    try {
      const tool = this.#core.tool(this.#core.native.ownName(String(name)) as ToolName);
      if (this.#core.options[optionKey(tool.name)] === false) {
        const message = 'The application has turned this tool off. Use another tool.';
        return failedRun(tool.name, 'denied', message, 'tool-disabled');
      }
      return run(tool) as ToolRun<Data>;
    } catch (error) {
      return failedRun('call', 'invalid-input', `${messageOf(error)}.`, 'unknown-tool');
    }
  }
}

/** A workspace with any tools and signatures. */
export type WorkspaceOf<Context = unknown> = Pick<
  Workspace<Context>,
  'pending' | 'capabilities' | 'forgetReads' | 'close'
>;

/** The tool that an option adds to the default set, unless it is off. */
type AddedBy<Switches, Key, Name extends ToolName> = Key extends keyof Switches
  ? Switches[Key] extends false | undefined
    ? never
    : Name
  : never;

/** Picks each `false` out of the options. Other values add no type, so that a misspelt field is still an error. */
export type SwitchSlots<Switches> = { [Key in keyof Switches]: Switches[Key] extends false ? Switches[Key] : unknown };

/** The tool, unless its option is `false`. */
export type Kept<Name, Switches> = Name extends ToolName
  ? Switches extends Record<OptionKey<Name>, false>
    ? never
    : Name
  : never;

/** The same as `new Workspace(options)`, but the type of `tools()` follows the options. */
export function createWorkspace<Context = unknown, const Signatures = unknown, Switches = unknown>(
  options?: WorkspaceOptions<Context> & SignatureSlots<Signatures> & SwitchSlots<Switches>,
): Workspace<
  Context,
  Kept<DefaultToolName | AddedBy<Switches, 'network', 'web_fetch'> | AddedBy<Switches, 'lsp', 'lsp'>, Switches>,
  Reshaping<Signatures>
> {
  return new Workspace(options);
}
