// agentool's configuration, as Haft's options.

import { type Limits, Workspace, type WorkspaceOf, type WorkspaceOptions } from '../../index.js';
import { refuseFailedLookups } from '../../options.js';
import { limitsOver } from '../mapping/workspace.js';
import { refuseNearMisses } from './near-misses.js';

/** Any of these turns confinement on, with Haft's defaults for the rest. */
const POLICY = ['allowRead', 'allowWrite', 'denyRead', 'denyWrite', 'network', 'sandbox', 'allowEnv'] as const;
const OTHERS = [
  'readBeforeWrite',
  'env',
  'gate',
  'onEvent',
  'needsApproval',
  'limits',
  'search',
  'fs',
  'runner',
] as const;
const HAFT_KEYS = [...POLICY, ...OTHERS];

export interface BaseToolConfig extends Pick<WorkspaceOptions, (typeof HAFT_KEYS)[number] | 'cwd'> {
  /** Replaces the description that the model reads. */
  description?: string | undefined;
  /** Its folder, policy, gate and read state then hold. */
  workspace?: WorkspaceOf<unknown> | undefined;
}

export interface TimeoutConfig extends BaseToolConfig {
  /** In milliseconds. */
  timeout?: number | undefined;
}

const UNCONFINED: WorkspaceOptions = {
  allowRead: ['**'],
  // A repository's hooks and config are protected unless a rule names them.
  allowWrite: ['**', '/**/.git/**'],
  network: { allowPrivateNetwork: true },
  sandbox: false,
  allowEnv: true,
};

/** agentool has no cap on most results. This one is far above what a program expects, and still a bound. */
export const MAX_TEXT = 1_000_000;
/** The longest time that a JavaScript timer takes. */
export const NO_TIME_LIMIT = 2 ** 31 - 1;

/** Rounds a time or a count up, and caps it: agentool takes any number, and Haft only a bounded integer. */
export const toInteger = <Value>(value: Value): Value =>
  typeof value === 'number' ? (Math.min(Math.ceil(value), NO_TIME_LIMIT) as Value) : value;

export const isRemote = ({ workspace }: BaseToolConfig): boolean =>
  workspace !== undefined && Workspace.coreOf(workspace).isRemote;

/** Leaves out one of agentool's defaults in a remote workspace, where only the server can set that option. */
export const unlessRemote = <Value>(config: BaseToolConfig, value: Value): Value | undefined =>
  isRemote(config) ? undefined : value;

/** The entries of `config` under `keys`, without those that are null or undefined. */
export function pick<Config extends object>(config: Config, keys: readonly (keyof Config)[]): Partial<Config> {
  return Object.fromEntries(keys.filter((key) => config[key] != null).map((key) => [key, config[key]])) as Config;
}

export const usesHaftOptions = (config: BaseToolConfig): boolean =>
  [...HAFT_KEYS, 'workspace' as const].some((key) => config[key] !== undefined);

const isConfined = (config: BaseToolConfig): boolean => POLICY.some((key) => config[key] !== undefined);

/** Throws on a mistake that would leave a tool with more reach than the program meant to give it. */
export function checkConfig(config: BaseToolConfig): void {
  refuseNearMisses(config, HAFT_KEYS, [...POLICY, 'gate', 'needsApproval', 'readBeforeWrite']);
  // To agentool's own programs, an empty or undefined `cwd` is the process's folder.
  if (isConfined(config) || 'workspace' in config) refuseFailedLookups(config);
  if (isConfined(config) && config.cwd !== undefined && !config.cwd) {
    throw new TypeError("@haft/tools: `cwd` is not a path. Give one, or leave it out for the process's own folder");
  }
}

export function workspaceOptions(config: BaseToolConfig, ownLimits: Limits = {}): object {
  // A null list is passed on for Rust to refuse. Dropping it would leave the tool unconfined.
  const given = Object.fromEntries(
    HAFT_KEYS.map((key) => [key, config[key]]).filter(([, value]) => value !== undefined),
  );
  if (config.workspace !== undefined) return { ...given, ...pick(config, ['workspace', 'cwd']) };
  return {
    ...(!isConfined(config) && UNCONFINED),
    ...given,
    ...pick(config, ['cwd']),
    // A string cannot hold an image.
    media: 'describe',
    limits: limitsOver({ maxTextBytes: MAX_TEXT, ...ownLimits }, config.limits),
  };
}
