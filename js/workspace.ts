import { BoundTool } from './bound-tool.js';
import type { Capabilities, Changes, DefaultToolName, ReadState } from './generated/types.js';
import { messageOf, openSession, type Session } from './session.js';
import { plainDefinition, sdkTool } from './shapes.js';
import type {
  CallOptions,
  ErrorResult,
  HaftTools,
  ToolData,
  ToolDefinition,
  ToolInput,
  ToolName,
  ToolRun,
  WorkspaceOptions,
} from './types.js';
import { undo } from './undo.js';
import { warmIndex } from './warm.js';

// Early releases of Node 20 lack the symbol. Node and the compilers agree on this stand-in.
(Symbol as { asyncDispose: symbol }).asyncDispose ??= Symbol.for('nodejs.asyncDispose');

/** One conversation's view of a folder: its policy and what it has read. Making one is cheap and starts nothing. */
export class Workspace<Context = unknown, Defaults extends ToolName = DefaultToolName> {
  readonly #session: Session<Context>;
  readonly #tools = new Map<ToolName, BoundTool<ToolName, Context>>();

  /** Throws a `TypeError` that names a wrong option. */
  constructor(options: WorkspaceOptions<Context> = {}) {
    this.#session = openSession(options, 'workspace');
  }

  /** @internal */
  static sessionOf<Context>(workspace: Workspace<Context>): Session<Context> {
    if (typeof workspace === 'object' && workspace !== null && #session in workspace) return workspace.#session;
    throw new TypeError('@haft/tools: `workspace` must come from createWorkspace()');
  }

  /** AI SDK tools, keyed by name: the default set, or those that are named. */
  tools<Names extends ToolName = Defaults>(names?: readonly Names[]): HaftTools<NoInfer<Names>, Context> {
    const entries = this.#named(names).map(([name, tool]) => [name, sdkTool(() => tool)]);
    return Object.fromEntries(entries);
  }

  /** The tools for any other framework, with plain JSON Schema. */
  definitions<Names extends ToolName = Defaults>(names?: readonly Names[]): ToolDefinition<Names, Context>[] {
    return this.#named(names).map(([name, tool]) => plainDefinition(name, tool));
  }

  /** Runs a tool with no SDK. */
  call<Name extends ToolName>(
    name: Name,
    input: ToolInput<Name>,
    options?: CallOptions<Context>,
  ): ToolRun<ToolData<Name>> {
    return this.#run(name, input, options, 'call');
  }

  /** The result, with its diff or its error, that a tool that changes files would give. Writes nothing. */
  preview<Name extends ToolName>(
    name: Name,
    input: ToolInput<Name>,
    options?: CallOptions<Context>,
  ): ToolRun<ToolData<Name>> {
    return this.#run(name, input, options, 'preview');
  }

  /** Marks this moment, after the calls that have already started, for `changes` and `restore`. */
  checkpoint(): Promise<string> {
    return undo(this.#session.native, 'checkpoint');
  }

  /** What the file tools have changed since `mark`. Rejects with an `UndoError`. */
  changes(mark: string): Promise<Changes> {
    return undo(this.#session.native, 'changes', mark);
  }

  /**
   * Takes back what the file tools have changed since `mark`, and gives the changes that this took. Rejects with an
   * `UndoError`, and touches nothing, if someone else has changed one of those files.
   */
  restore(mark: string): Promise<Changes> {
    return undo(this.#session.native, 'restore', mark);
  }

  /** What this machine's sandbox enforces for this workspace, and what it cannot. It rejects once it is closed. */
  async capabilities(options?: CallOptions<Context>): Promise<Capabilities> {
    const result = await this.call('describe_env', {}, options);
    if (result.status === 'error') throw new Error(`@haft/tools: ${result.text}`);
    return result.data.sandbox;
  }

  /** Starts the pooled parts now, so that the first call need not wait for them. */
  async warm(options?: CallOptions<Context>): Promise<void> {
    await this.capabilities(options);
    await warmIndex(this.#session, options);
  }

  /** Drops what has been read, for a conversation that was cleared or compacted. */
  forgetReads(): void {
    this.#session.native.forgetReads();
  }

  /** What has been read, for the `readState` option of the next request's workspace. */
  readState(): ReadState {
    return JSON.parse(this.#session.native.readState());
  }

  /** Aborts the calls under way, ends the jobs, and waits for both. Later calls are `unavailable`. */
  async close(): Promise<void> {
    await this.#session.native.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #run<Name extends ToolName>(
    name: Name,
    input: unknown,
    options: CallOptions<Context> | undefined,
    mode: 'call' | 'preview',
  ): ToolRun<ToolData<Name>> {
    try {
      return this.#tool(name).run(input, options, mode);
    } catch (error) {
      // The name may come from a model, and a call never throws.
      return settled({
        status: 'error',
        code: 'invalid-input',
        text: `Error [call:invalid-input]: ${messageOf(error)}.`,
      });
    }
  }

  #named<Names extends ToolName>(names: readonly Names[] | undefined): [Names, BoundTool<Names, Context>][] {
    if (names !== undefined && !Array.isArray(names)) throw new TypeError('@haft/tools: the names must be an array');
    return (names ?? (this.#session.native.defaultNames() as Names[])).map((name: Names) => [name, this.#tool(name)]);
  }

  #tool<Name extends ToolName>(name: Name): BoundTool<Name, Context> {
    const tool = this.#tools.get(name) ?? new BoundTool<ToolName, Context>(this.#session, name);
    this.#tools.set(name, tool);
    return tool as BoundTool<Name, Context>;
  }
}

/** The tool that an option adds to the default set, unless it is off. */
type AddedBy<Option, Name extends ToolName> = Option extends false | undefined ? never : Name;

/** The same as `new Workspace(options)`, with `web_fetch` and `lsp` in the type of `tools()` when they are on. */
export function createWorkspace<
  Context = unknown,
  Network extends WorkspaceOptions['network'] = undefined,
  Lsp extends WorkspaceOptions['lsp'] = undefined,
>(
  options?: WorkspaceOptions<Context> & { network?: Network; lsp?: Lsp },
): Workspace<Context, DefaultToolName | AddedBy<Network, 'web_fetch'> | AddedBy<Lsp, 'lsp'>> {
  return new Workspace(options);
}

function settled<Data>(result: ErrorResult): ToolRun<Data> {
  return Object.assign(Promise.resolve(result), {
    async *[Symbol.asyncIterator]() {
      yield result;
    },
  });
}
