// Chooses where a call's files and commands are: on this machine, behind the `fs` and `runner` options, or in the AI SDK
// sandbox that the call was given.

import { randomInt } from 'node:crypto';
import type { CallRequest } from '../binding/call.js';
import type { HostHandlers } from '../binding/host-requests.js';
import type { NativeMemory, NativeWorkspace } from '../binding/native.js';
import { isRecord } from '../options.js';
import { adaptFileSystem } from './custom-fs.js';
import { runnerHandlers } from './custom-runner.js';
import { nativeMemoryOf } from './memory-fs.js';
import type { SandboxSession } from './sandbox-types.js';
import { sandboxHandlers } from './sdk-sandbox.js';
import type { Runner } from './types.js';

const ids = new WeakMap<object, number>();

/** Ids are random, so that worker threads do not pick the same ones. They are far above the ids of workspaces. */
function idOf(backEnd: object): number {
  const id = ids.get(backEnd) ?? randomInt(2 ** 47, 2 ** 48);
  ids.set(backEnd, id);
  return id;
}

/** Once a sandbox object has been garbage collected, tells the workspace to drop what it kept for that sandbox. */
const sandboxFinalizer = new FinalizationRegistry<[WeakRef<NativeWorkspace>, number]>(([workspace, id]) =>
  workspace.deref()?.forgetSandbox(id),
);

export class BackEnds {
  /** Describes the `fs` and `runner` options to the addon. */
  readonly descriptor: object;
  readonly memory: NativeMemory | undefined;
  /** The objects that `sandboxSession()` returned. A call that is given one of them runs in the workspace itself. */
  readonly ownSandboxes = new WeakSet<object>();
  readonly #registeredSandboxes = new WeakSet<object>();
  readonly #fsHandlers: HostHandlers | undefined;
  readonly #runner: Runner | undefined;

  constructor(fs: unknown, runner: Runner | undefined) {
    if (runner !== undefined && !(isRecord(runner) && typeof runner.run === 'function')) {
      throw new TypeError('`runner.run` must be a function');
    }
    if (runner?.id !== undefined && typeof runner.id !== 'string') throw new TypeError('`runner.id` must be text');
    this.memory = nativeMemoryOf(fs);
    const custom = fs === undefined || this.memory ? undefined : adaptFileSystem(fs);
    this.#fsHandlers = custom?.handlers;
    this.#runner = runner;
    this.descriptor = {
      ...(custom && { fs: { id: idOf(fs as object), ...custom.capabilities } }),
      ...(runner && { runner: { key: idOf(runner), name: runner.id?.toWellFormed() || "the application's runner" } }),
    };
  }

  /** The fields of a call's request that name its AI SDK sandbox. */
  request(sandbox: unknown, workspace: NativeWorkspace): CallRequest {
    if (sandbox == null || this.ownSandboxes.has(sandbox)) return {};
    if (!isRecord(sandbox) || typeof sandbox.run !== 'function')
      return { mistake: '`experimental_sandbox` has no `run`' };
    if (!this.#registeredSandboxes.has(sandbox))
      sandboxFinalizer.register(sandbox, [new WeakRef(workspace), idOf(sandbox)]);
    this.#registeredSandboxes.add(sandbox);
    return { sandbox: idOf(sandbox) };
  }

  /** The handlers for one call's file operations and commands. `undefined` if the addon does all of them itself. */
  handlers(sandbox: unknown): HostHandlers | undefined {
    if (sandbox != null && !this.ownSandboxes.has(sandbox)) return sandboxHandlers(sandbox as SandboxSession);
    return this.#runner ? { ...this.#fsHandlers, ...runnerHandlers(this.#runner) } : this.#fsHandlers;
  }
}
