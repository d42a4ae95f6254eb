// What the presets share: one workspace, and tools on it whose advice names only each other.

import { neverSuspending } from '../gate.js';
import * as haft from '../index.js';
import {
  type ExecuteOptions,
  type Signature,
  type ToolName,
  type ToolOptionsByKey,
  Workspace,
  type WorkspaceOf,
  type WorkspaceOptions,
} from '../index.js';
import type { Target } from '../mapping/route.js';
import { absolutePath, limitsOver } from '../mapping/workspace.js';
import { asOptions, isRecord, refuseFailedLookups } from '../options.js';
import type { ContextSchema } from '../sdk-schema.js';

/** A workspace's options, or a `workspace`, which then settles them all. */
export type PresetOptions<Context = unknown> =
  (WorkspaceOptions<Context> & { workspace?: undefined }) | { workspace: WorkspaceOf<Context> };

/** `contextSchema` is never set: AI SDK 7 reads the type of `toolsContext` from it. */
export type InContext<Tools, Context> = {
  [Name in keyof Tools]: Tools[Name] & { contextSchema?: ContextSchema<Context> };
};

const FACTORIES = {
  read: ['read', haft.createRead],
  write: ['write', haft.createWrite],
  edit: ['edit', haft.createEdit],
  multi_edit: ['multiEdit', haft.createMultiEdit],
  insert: ['insert', haft.createInsert],
  apply_patch: ['applyPatch', haft.createApplyPatch],
  glob: ['glob', haft.createGlob],
  grep: ['grep', haft.createGrep],
  bash: ['bash', haft.createBash],
  web_fetch: ['webFetch', haft.createWebFetch],
  describe_env: ['describeEnv', haft.createDescribeEnv],
} as const satisfies Partial<Record<ToolName, [keyof ToolOptionsByKey, unknown]>>;

type Member = keyof typeof FACTORIES;
export type Signatures = Partial<Record<Member, Signature>>;

/** A preset's defaults for a workspace of its own. */
type Defaults = Pick<WorkspaceOptions, 'readBeforeWrite' | 'media'> & { limits?: haft.Limits };

export class Kit {
  readonly #workspace: WorkspaceOf<unknown>;
  readonly #signatures: Signatures;

  constructor(options: object, defaults: Defaults, signatures: Signatures) {
    refuseSignatures(asOptions(options));
    this.#workspace = workspaceOf(options, defaults);
    this.#signatures = signatures;
  }

  get isRemote(): boolean {
    return Workspace.sessionOf(this.#workspace).isRemote;
  }

  absolute(path: string, call: ExecuteOptions): string {
    return absolutePath(this.#workspace, path, call);
  }

  /** Whether the workspace has not left the tool out. */
  has(name: Member): boolean {
    const session = Workspace.sessionOf(this.#workspace);
    return name === 'web_fetch' ? session.native.defaultNames().includes(name) : this.#ownOptions(name) !== false;
  }

  /** The program's options for the tool win over the preset's. `own` changes its signature for itself alone. */
  tool<Name extends Member>(name: Name, options: object = {}, own: Signature = {}): Target<Name> {
    const others = Object.entries(this.#signatures).filter(([other]) => this.has(other as Member));
    const signature = { ...this.#signatures[name], ...own, alongside: Object.fromEntries(others) };
    const factory = FACTORIES[name][1] as (options: object) => unknown;
    return factory({
      ...options,
      ...(this.#ownOptions(name) || {}),
      signature,
      workspace: this.#workspace,
    }) as Target<Name>;
  }

  #ownOptions(name: Member): unknown {
    return Workspace.sessionOf(this.#workspace).options[FACTORIES[name][0]];
  }
}

/** A `workspace` may have signatures for its own tools. In a preset's options one could only be ignored. */
function refuseSignatures(options: object): void {
  for (const [key, own] of Object.entries(options)) {
    if (isRecord(own) && own.signature !== undefined && Object.values(FACTORIES).some(([name]) => name === key)) {
      throw new TypeError(`@haft/tools: \`${key}.signature\` cannot be given to a preset, which names its own tools`);
    }
  }
}

function workspaceOf(
  options: WorkspaceOptions & { workspace?: WorkspaceOf<unknown> },
  defaults: Defaults,
): WorkspaceOf<unknown> {
  refuseFailedLookups(options);
  const { workspace, ...rest } = options;
  const given = Object.entries(rest).filter(([, value]) => value !== undefined);
  if (workspace === undefined) {
    const { gate, limits } = rest;
    return new Workspace({
      ...defaults,
      ...Object.fromEntries(given),
      limits: limitsOver(defaults.limits ?? {}, limits),
      gate: typeof gate === 'function' ? neverSuspending(gate) : gate,
    });
  }
  if (given[0] !== undefined)
    throw new TypeError(`@haft/tools: \`${given[0][0]}\` cannot be given with \`workspace\`, which settles it`);
  return workspace;
}

/** The tools that are there. The type has them all, as it does for a workspace's. */
export function present<Tools extends object>(tools: { [Name in keyof Tools]: Tools[Name] | false }): Tools {
  return Object.fromEntries(Object.entries(tools).filter(([, tool]) => tool !== false)) as Tools;
}

/** Hides each of these fields. */
export const without = (...fields: string[]): Record<string, false> =>
  Object.fromEntries(fields.map((field) => [field, false]));
