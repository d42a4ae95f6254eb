// A native workspace, with the options that only JavaScript can hold.

import { promises as disk } from 'node:fs';
import { isAbsolute } from 'node:path';
import { BackEnds } from './back-ends.js';
import { BoundTool } from './bound-tool.js';
import { type Request, type Started, start } from './call.js';
import { absoluteFolder } from './folder.js';
import { Gatekeeper, neverSuspending } from './gate.js';
import { GateOrder } from './gate-order.js';
import type { NeedsApproval } from './gate-types.js';
import { host, JobEvents, listener, withoutRegExps } from './host.js';
import { MAKE_NATIVE, type NativeTool, type NativeWorkspace, nativeMaker } from './native.js';
import {
  asOptions,
  blamingOptions,
  isRecord,
  optionalFunction,
  optionsJson,
  plainNetwork,
  refuseFailedLookups,
} from './options.js';
import { sdkTool } from './shapes.js';
import { plainOptions } from './tool-options.js';
import { pack } from './transport.js';
import type { CallOptions, ToolName, WorkspaceOptions } from './types.js';
import { warnOfException } from './warnings.js';

export class Session<Context> {
  readonly native: NativeWorkspace;
  /** As they were given. */
  readonly options: Record<string, unknown>;
  /** Absent if nobody watches the calls. */
  readonly gatekeeper: Gatekeeper<Context> | undefined;
  readonly needsApproval: NeedsApproval<Context> | undefined;
  /** The queue of the calls that wait for an answer from `needsApproval`. */
  readonly approvalOrder = new GateOrder();
  readonly backEnds: BackEnds;
  readonly isRemote: boolean;
  isClosed = false;
  readonly #moving: Pick<WorkspaceOptions<Context>, 'cwd' | 'limits' | 'env'>;
  readonly #jobEvents: JobEvents | undefined;
  readonly #folder: string;
  readonly #fs: unknown;
  readonly #tools = new Map<ToolName, BoundTool<ToolName, Context>>();

  constructor(options: WorkspaceOptions<Context>, kind: 'workspace' | 'standalone') {
    const { cwd, limits, allowEnv, gate, onEvent, needsApproval, fs, runner, ...rest } = asOptions(options);
    const emit = listener(optionalFunction('onEvent', onEvent));
    if (optionalFunction('gate', gate) !== undefined || emit !== undefined) {
      this.gatekeeper = new Gatekeeper(
        gate && kind === 'standalone' ? neverSuspending(gate) : gate,
        emit ?? (() => {}),
      );
    }
    this.needsApproval =
      typeof needsApproval === 'boolean' ? needsApproval : optionalFunction('needsApproval', needsApproval);
    this.#jobEvents = emit && new JobEvents(emit);
    this.options = rest;
    this.#moving = { cwd, limits, env: rest.env };
    this.#fs = fs;
    this.#folder = absoluteFolder(typeof cwd === 'string' ? cwd : '.', this.#fs);
    this.backEnds = blamingOptions(() => new BackEnds(fs, runner));
    // With `fs` a relative path starts at the root, which here is the whole disk's.
    if (
      (fs as Partial<typeof disk> | undefined)?.readFile === disk.readFile &&
      typeof cwd !== 'function' &&
      !isAbsolute(String(cwd))
    ) {
      throw new TypeError('@haft/tools: with `node:fs/promises` as `fs`, `cwd` must be an absolute path');
    }
    refuseFailedLookups(options);
    const origin = JSON.stringify({
      isStandalone: kind === 'standalone',
      hasMovingCwd: typeof cwd === 'function',
      host: host(),
      backEnds: this.backEnds.plain,
    });
    this.isRemote = MAKE_NATIVE in options;
    const makeNative = nativeMaker(options);
    this.native = blamingOptions(() => {
      const plain = {
        ...Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, plainOptions(key, value)])),
        allowEnv: withoutRegExps(allowEnv),
        network: plainNetwork(rest.network),
        cwd: typeof cwd === 'function' ? undefined : cwd,
        limits: typeof limits === 'function' ? undefined : limits,
        env: typeof rest.env === 'function' ? undefined : rest.env,
      };
      return makeNative(optionsJson(plain), origin, this.#jobEvents?.hear, this.backEnds.memory);
    });
  }

  /** Asks the options that are functions. It throws if one of them does. */
  settingsFor(context: Context): { cwd?: string; limits?: object } {
    const { cwd, limits } = this.#moving;
    return {
      ...(typeof cwd === 'function' && { cwd: pathOf(askOption('cwd', cwd, context)) }),
      ...(typeof limits === 'function' && { limits: limitsOf(askOption('limits', limits, context)) }),
    };
  }

  /** Asks `env`, if that is a function, for one command. It throws as `settingsFor` does. */
  envFor(context: Context): { env?: object } {
    const { env } = this.#moving;
    return typeof env === 'function' ? { env: variablesOf(askOption('env', env, context)) } : {};
  }

  /** What a `cwd` function gives, for a method of the workspace. Without such a function it is `undefined`. */
  movingFolder(context: Context | undefined): string | undefined {
    const { cwd } = this.#moving;
    if (typeof cwd !== 'function') return undefined;
    try {
      return pathOf(cwd(context as Context));
    } catch (cause) {
      throw new TypeError('@haft/tools: `cwd` gave no folder; pass the `context` that it needs', { cause });
    }
  }

  /** The working folder of a call, with its links unresolved. It throws as `settingsFor` does. */
  folderFor(context: Context): string {
    return absoluteFolder(this.settingsFor(context).cwd ?? this.#folder, this.#fs);
  }

  /** Makes a call of the program's own, in the sandbox that `options` bring. */
  start<Data>(tool: NativeTool, input: object, request: Request, options?: CallOptions<Context>): Started<Data> {
    const sandbox = options?.experimental_sandbox;
    const whole = { ...request, ...this.backEnds.request(sandbox, this.native) };
    return start(tool, pack(input), whole, options?.abortSignal, this.backEnds.answerers(sandbox));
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
    const spoken = tools.map(({ definition }) => definition.name);
    const shared = spoken.find((name, index) => spoken.indexOf(name) !== index);
    if (shared !== undefined) throw new TypeError(`@haft/tools: two tools have the name \`${shared}\``);
    return tools;
  }

  /** The same, as AI SDK tools under the names that the model uses. */
  sdkTools(names?: readonly string[]): Record<string, object> {
    return Object.fromEntries(
      this.tools(names).map((tool) => [tool.definition.name, sdkTool(tool.name, () => tool, tool)]),
    );
  }

  /** Keeps what passes no gate from overtaking the calls that were made just before it. */
  inLine<Data>(start: () => Started<Data>): Started<Data> | Promise<Started<Data>> {
    return this.gatekeeper?.inLine(start) ?? start();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([this.gatekeeper?.close(), this.native.close()]);
    this.#jobEvents?.loosen();
  }
}

/** What this throws reaches the model, so the text of the program's own exception stays behind. */
function askOption<Context>(name: string, option: (context: Context) => unknown, context: Context): unknown {
  try {
    return option(context);
  } catch (cause) {
    warnOfException(name, cause);
    throw new Error(`\`${name}\` threw an exception`, { cause });
  }
}

function pathOf(given: unknown): string {
  if (typeof given !== 'string') throw new TypeError('`cwd` gave no path');
  return given;
}

/** A copy, since the call may wait at a gate. It is also known to be JSON. */
function limitsOf(given: unknown): object {
  const limits: unknown = isRecord(given) && JSON.parse(optionsJson(given));
  if (!isRecord(limits)) throw new TypeError('`limits` gave no object');
  return limits;
}

/** A copy, for the same reason. */
function variablesOf(given: unknown): object {
  const variables: unknown = isRecord(given) && JSON.parse(optionsJson(given));
  if (!isRecord(variables) || Object.values(variables).some((value) => typeof value !== 'string')) {
    throw new TypeError('`env` gave no object of strings');
  }
  return variables;
}
