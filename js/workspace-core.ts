// The state behind a `Workspace` or a standalone tool: the addon's workspace, and the options that cannot be sent to
// Rust because they are functions or objects.

import { promises as disk } from 'node:fs';
import { isAbsolute } from 'node:path';
import { BackEnds } from './backends/back-ends.js';
import { type CallRequest, type StartedCall, start } from './binding/call.js';
import { pack } from './binding/long-strings.js';
import { MAKE_NATIVE, type NativeTool, type NativeWorkspace, nativeMaker } from './binding/native.js';
import { expandRegExps, guardedListener, hostInfo, JobEvents } from './binding/process-info.js';
import { absoluteFolder } from './folder.js';
import { denyingSuspensions } from './gate/denial.js';
import { Gatekeeper, type Starting } from './gate/gatekeeper.js';
import { GateQueue } from './gate/queue.js';
import type { NeedsApproval } from './gate/types.js';
import {
  asOptions,
  blamingOptions,
  isRecord,
  optionalFunction,
  optionsJson,
  plainNetwork,
  refuseFailedLookups,
} from './options.js';
import { BoundTool } from './tool/bound-tool.js';
import { plainOptions } from './tool/options.js';
import { sdkTool } from './tool/wrappers.js';
import type { CallOptions, ToolName, WorkspaceOptions } from './types.js';
import { warnOfException } from './warnings.js';

export class WorkspaceCore<Context> {
  readonly native: NativeWorkspace;
  /** The options as the program gave them, without those that this class handles itself. */
  readonly options: Record<string, unknown>;
  /** `undefined` unless there is a `gate` or an `onEvent`. */
  readonly gatekeeper: Gatekeeper<Context> | undefined;
  readonly needsApproval: NeedsApproval<Context> | undefined;
  /** The queue of the calls that wait for an answer from `needsApproval`. */
  readonly approvalQueue = new GateQueue();
  readonly backEnds: BackEnds;
  readonly isRemote: boolean;
  isClosed = false;
  /** The options that may be functions of a call's context. */
  readonly #dynamicOptions: Pick<WorkspaceOptions<Context>, 'cwd' | 'limits' | 'env'>;
  readonly #jobEvents: JobEvents | undefined;
  readonly #folder: string;
  readonly #fs: unknown;
  readonly #tools = new Map<ToolName, BoundTool<ToolName, Context>>();

  constructor(options: WorkspaceOptions<Context>, kind: 'workspace' | 'standalone') {
    const { cwd, limits, allowEnv, gate, onEvent, needsApproval, fs, runner, ...rest } = asOptions(options);
    const emit = guardedListener(optionalFunction('onEvent', onEvent));
    if (optionalFunction('gate', gate) !== undefined || emit !== undefined) {
      const effectiveGate = gate && kind === 'standalone' ? denyingSuspensions(gate) : gate;
      this.gatekeeper = new Gatekeeper(effectiveGate, emit ?? (() => {}));
    }
    this.needsApproval =
      typeof needsApproval === 'boolean' ? needsApproval : optionalFunction('needsApproval', needsApproval);
    this.#jobEvents = emit && new JobEvents(emit);
    this.options = rest;
    this.#dynamicOptions = { cwd, limits, env: rest.env };
    this.#fs = fs;
    this.#folder = absoluteFolder(typeof cwd === 'string' ? cwd : '.', this.#fs);
    this.backEnds = blamingOptions(() => new BackEnds(fs, runner));
    // With `fs`, a relative `cwd` starts at the root. For `node:fs/promises` that is the root of the whole disk.
    const isLocalDisk = (fs as Partial<typeof disk> | undefined)?.readFile === disk.readFile;
    if (isLocalDisk && typeof cwd !== 'function' && !isAbsolute(String(cwd))) {
      throw new TypeError('@haft/tools: with `node:fs/promises` as `fs`, `cwd` must be an absolute path');
    }
    refuseFailedLookups(options);
    const origin = JSON.stringify({
      isStandalone: kind === 'standalone',
      hasMovingCwd: typeof cwd === 'function',
      host: hostInfo(),
      backEnds: this.backEnds.descriptor,
    });
    this.isRemote = MAKE_NATIVE in options;
    const makeNative = nativeMaker(options);
    this.native = blamingOptions(() => {
      const plain = {
        ...Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, plainOptions(key, value)])),
        allowEnv: expandRegExps(allowEnv),
        network: plainNetwork(rest.network),
        cwd: typeof cwd === 'function' ? undefined : cwd,
        limits: typeof limits === 'function' ? undefined : limits,
        env: typeof rest.env === 'function' ? undefined : rest.env,
      };
      return makeNative(optionsJson(plain), origin, this.#jobEvents?.onJsonEvent, this.backEnds.memory);
    });
  }

  /** Calls `cwd` and `limits`, where they are functions. It throws if one of them does. */
  settingsFor(context: Context): { cwd?: string; limits?: object } {
    const { cwd, limits } = this.#dynamicOptions;
    return {
      ...(typeof cwd === 'function' && { cwd: checkedPath(callOption('cwd', cwd, context)) }),
      ...(typeof limits === 'function' && { limits: checkedLimits(callOption('limits', limits, context)) }),
    };
  }

  /** Calls `env` for one command, if that option is a function. It throws as `settingsFor` does. */
  envFor(context: Context): { env?: object } {
    const { env } = this.#dynamicOptions;
    return typeof env === 'function' ? { env: checkedVariables(callOption('env', env, context)) } : {};
  }

  /** Calls `cwd` for a method of the workspace. Returns `undefined` if `cwd` is not a function. */
  dynamicFolder(context: Context | undefined): string | undefined {
    const { cwd } = this.#dynamicOptions;
    if (typeof cwd !== 'function') return undefined;
    try {
      return checkedPath(cwd(context as Context));
    } catch (cause) {
      throw new TypeError('@haft/tools: `cwd` gave no folder; pass the `context` that it needs', { cause });
    }
  }

  /** The working folder of a call, with its links unresolved. It throws as `settingsFor` does. */
  folderFor(context: Context): string {
    return absoluteFolder(this.settingsFor(context).cwd ?? this.#folder, this.#fs);
  }

  /** Starts a call that the program makes for itself, in the AI SDK sandbox of `options` if there is one. */
  start<Data>(
    tool: NativeTool,
    input: object,
    request: CallRequest,
    options?: CallOptions<Context>,
  ): StartedCall<Data> {
    const sandbox = options?.experimental_sandbox;
    const fullRequest = { ...request, ...this.backEnds.request(sandbox, this.native) };
    return start(tool, pack(input), fullRequest, options?.abortSignal, this.backEnds.handlers(sandbox));
  }

  tool<Name extends ToolName>(name: Name): BoundTool<Name, Context> {
    const tool = this.#tools.get(name) ?? new BoundTool<ToolName, Context>(this, name);
    this.#tools.set(name, tool);
    return tool as BoundTool<Name, Context>;
  }

  /** The default set, or the tools that are named. */
  tools(names: readonly string[] = this.native.defaultNames()): BoundTool<ToolName, Context>[] {
    if (!Array.isArray(names)) throw new TypeError('@haft/tools: the names must be an array');
    const tools = [...new Set(names.map((name) => this.tool(name as ToolName)))];
    const modelNames = tools.map(({ definition }) => definition.name);
    const duplicate = modelNames.find((name, index) => modelNames.indexOf(name) !== index);
    if (duplicate !== undefined) throw new TypeError(`@haft/tools: two tools have the name \`${duplicate}\``);
    return tools;
  }

  /** Like `tools`, but as AI SDK tools under the names that the model uses. */
  sdkTools(names?: readonly string[]): Record<string, object> {
    return Object.fromEntries(
      this.tools(names).map((tool) => [tool.definition.name, sdkTool(tool.name, () => tool, tool)]),
    );
  }

  /** Starts a call that passes no gate, without letting it overtake calls that are still at the gate. */
  startInOrder<Data>(start: () => StartedCall<Data>): Starting<Data> {
    return this.gatekeeper?.startInOrder(start) ?? start();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([this.gatekeeper?.close(), this.native.close()]);
    this.#jobEvents?.holdWeakly();
  }
}

/** The model reads the error that this throws. So the program's own exception goes only into a warning. */
function callOption<Context>(name: string, option: (context: Context) => unknown, context: Context): unknown {
  try {
    return option(context);
  } catch (cause) {
    warnOfException(name, cause);
    throw new Error(`\`${name}\` threw an exception`, { cause });
  }
}

function checkedPath(given: unknown): string {
  if (typeof given !== 'string') throw new TypeError('`cwd` gave no path');
  return given;
}

/** Returns a JSON copy, because the program may change the object while the call waits at a gate. */
function checkedLimits(given: unknown): object {
  const limits: unknown = isRecord(given) && JSON.parse(optionsJson(given));
  if (!isRecord(limits)) throw new TypeError('`limits` gave no object');
  return limits;
}

/** Returns a JSON copy, as `checkedLimits` does. */
function checkedVariables(given: unknown): object {
  const variables: unknown = isRecord(given) && JSON.parse(optionsJson(given));
  if (!isRecord(variables) || Object.values(variables).some((value) => typeof value !== 'string')) {
    throw new TypeError('`env` gave no object of strings');
  }
  return variables;
}
