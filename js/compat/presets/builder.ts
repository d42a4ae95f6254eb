// What the presets share: one workspace, and tools on it whose error messages name only the preset's own tools.

import { denyingSuspensions } from '../../gate/denial.js';
import * as haft from '../../index.js';
import {
  type ExecuteOptions,
  type Signature,
  type ToolName,
  Workspace,
  type WorkspaceOf,
  type WorkspaceOptions,
} from '../../index.js';
import { asOptions, isRecord, refuseFailedLookups } from '../../options.js';
import { optionKey } from '../../tool/options.js';
import type { ContextSchema } from '../../tool/sdk-schema.js';
import type { Target } from '../mapping/route.js';
import { absolutePath, limitsOver } from '../mapping/workspace.js';

/** A workspace's options, or a `workspace`, which then settles them all. */
export type PresetOptions<Context = unknown> =
  (WorkspaceOptions<Context> & { workspace?: undefined }) | { workspace: WorkspaceOf<Context> };

/** `contextSchema` is never set: AI SDK 7 reads the type of `toolsContext` from it. */
export type InContext<Tools, Context> = {
  [Name in keyof Tools]: Tools[Name] & { contextSchema?: ContextSchema<Context> };
};

const FACTORIES = {
  read: haft.createRead,
  write: haft.createWrite,
  edit: haft.createEdit,
  multi_edit: haft.createMultiEdit,
  insert: haft.createInsert,
  apply_patch: haft.createApplyPatch,
  glob: haft.createGlob,
  grep: haft.createGrep,
  bash: haft.createBash,
  web_fetch: haft.createWebFetch,
  describe_env: haft.createDescribeEnv,
} as const satisfies Partial<Record<ToolName, unknown>>;

type PresetToolName = keyof typeof FACTORIES;
export type Signatures = Partial<Record<PresetToolName, Signature>>;

/** A preset's defaults for a workspace of its own. */
type Defaults = Pick<WorkspaceOptions, 'readBeforeWrite' | 'media'> & { limits?: haft.Limits };

/** Makes the tools of Haft's that one preset is built from. */
export class PresetBuilder {
  readonly #workspace: WorkspaceOf<unknown>;
  readonly #signatures: Signatures;

  constructor(options: object, defaults: Defaults, signatures: Signatures) {
    refuseSignatures(asOptions(options));
    this.#workspace = workspaceOf(options, defaults);
    this.#signatures = signatures;
  }

  get isRemote(): boolean {
    return Workspace.coreOf(this.#workspace).isRemote;
  }

  absolutePath(path: string, call: ExecuteOptions): string {
    return absolutePath(this.#workspace, path, call);
  }

  /** Whether the workspace's options leave the tool on. `web_fetch` also needs the network. */
  has(name: PresetToolName): boolean {
    if (name === 'web_fetch') return Workspace.coreOf(this.#workspace).native.defaultNames().includes(name);
    return this.#programOptions(name) !== false;
  }

  /**
   * The program's options for the tool win over `options`. `signatureOverrides` apply to this one tool: the messages of
   * the other tools still use the preset's signature for it.
   */
  tool<Name extends PresetToolName>(
    name: Name,
    options: object = {},
    signatureOverrides: Signature = {},
  ): Target<Name> {
    const others = Object.entries(this.#signatures).filter(([other]) => this.has(other as PresetToolName));
    const signature = { ...this.#signatures[name], ...signatureOverrides, alongside: Object.fromEntries(others) };
    const factory = FACTORIES[name] as (options: object) => unknown;
    return factory({
      ...options,
      ...(this.#programOptions(name) || {}),
      signature,
      workspace: this.#workspace,
    }) as Target<Name>;
  }

  #programOptions(name: PresetToolName): unknown {
    return Workspace.coreOf(this.#workspace).options[optionKey(name)];
  }
}

/** A `workspace` may have signatures for its own tools. In a preset's options one could only be ignored. */
function refuseSignatures(options: object): void {
  const toolKeys = Object.keys(FACTORIES).map(optionKey);
  for (const [key, value] of Object.entries(options)) {
    if (toolKeys.includes(key) && isRecord(value) && value.signature !== undefined) {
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
      gate: typeof gate === 'function' ? denyingSuspensions(gate) : gate,
    });
  }
  const [misplaced] = given.map(([name]) => name);
  if (misplaced !== undefined) {
    throw new TypeError(`@haft/tools: \`${misplaced}\` cannot be given with \`workspace\`, which settles it`);
  }
  return workspace;
}

/** Drops the entries that are `false`. The type keeps them all, as the type of a workspace's tools does. */
export function enabledTools<Tools extends object>(tools: { [Name in keyof Tools]: Tools[Name] | false }): Tools {
  return Object.fromEntries(Object.entries(tools).filter(([, tool]) => tool !== false)) as Tools;
}

/** The part of a signature's `names` that hides these input fields. */
export const hidden = (...fields: string[]): Record<string, false> =>
  Object.fromEntries(fields.map((field) => [field, false]));
