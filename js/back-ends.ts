// Which files and commands a call works with: this machine's, the options', or those of the sandbox that it brings.

import { randomInt } from 'node:crypto';
import type { Runner } from './back-end-types.js';
import type { Request } from './call.js';
import { givenFs } from './given-fs.js';
import { runnerAnswerers } from './given-runner.js';
import { sandboxAnswerers } from './given-sandbox.js';
import { nativeMemoryOf } from './memory-fs.js';
import type { NativeMemory, NativeWorkspace } from './native.js';
import { isRecord } from './options.js';
import type { Answerers } from './questions.js';
import type { SandboxSession } from './sandbox-types.js';

const ids = new WeakMap<object, number>();

/** Random, since other threads number theirs too. Workspaces count up from 1, far below. */
function idOf(backEnd: object): number {
  const id = ids.get(backEnd) ?? randomInt(2 ** 47, 2 ** 48);
  ids.set(backEnd, id);
  return id;
}

const departures = new FinalizationRegistry<[WeakRef<NativeWorkspace>, number]>(([workspace, id]) =>
  workspace.deref()?.leave(id),
);

export class BackEnds {
  /** For `BackEnds` in src/workspace/back_ends.rs. */
  readonly plain: object;
  readonly memory: NativeMemory | undefined;
  /** What `sandboxSession()` gave. A call that brings one of them is a call in the workspace itself. */
  readonly ownSandboxes = new WeakSet<object>();
  readonly #visited = new WeakSet<object>();
  readonly #files: Answerers | undefined;
  readonly #runner: Runner | undefined;

  constructor(fs: unknown, runner: Runner | undefined) {
    if (runner !== undefined && !(isRecord(runner) && typeof runner.run === 'function')) {
      throw new TypeError('`runner.run` must be a function');
    }
    if (runner?.id !== undefined && typeof runner.id !== 'string') throw new TypeError('`runner.id` must be text');
    this.memory = nativeMemoryOf(fs);
    const { answerers, ...traits } = fs === undefined || this.memory ? { answerers: undefined } : givenFs(fs);
    this.#files = answerers;
    this.#runner = runner;
    this.plain = {
      ...(answerers && { fs: { id: idOf(fs as object), ...traits } }),
      ...(runner && { runner: { key: idOf(runner), name: runner.id?.toWellFormed() || "the application's runner" } }),
    };
  }

  request(sandbox: unknown, workspace: NativeWorkspace): Request {
    if (sandbox == null || this.ownSandboxes.has(sandbox)) return {};
    if (!isRecord(sandbox) || typeof sandbox.run !== 'function')
      return { mistake: '`experimental_sandbox` has no `run`' };
    if (!this.#visited.has(sandbox)) departures.register(sandbox, [new WeakRef(workspace), idOf(sandbox)]);
    this.#visited.add(sandbox);
    return { sandbox: idOf(sandbox) };
  }

  /** For one call. `undefined` if no back end is in JavaScript. */
  answerers(sandbox: unknown): Answerers | undefined {
    if (sandbox != null && !this.ownSandboxes.has(sandbox)) return sandboxAnswerers(sandbox as SandboxSession);
    return this.#runner ? { ...this.#files, ...runnerAnswerers(this.#runner) } : this.#files;
  }
}
