// Finds and loads the addon, on first use. Values cross as JSON text.

import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { platformName } from './platform.js';

export interface NativeCall {
  cancel(): void;
  /** Progress newer than the last that it gave, or `null` once the call is over. */
  nextProgress(): Promise<string | null>;
  /** `null` once the call and all of its questions are over. */
  nextQuestion(): Promise<string | null>;
  answer(id: number, answer: string): void;
}

export interface NativeTool {
  definition(): string;
  inspect(input: string): string;
  repaired(input: string): string | null;
  intent(input: string, long: [string, string][], request: string): Promise<string[]>;
  start(input: string, long: [string, string][], request: string): [NativeCall, Promise<string[]>];
}

export interface NativeWorkspace {
  defaultNames(): string[];
  /** Haft's own name for a tool that goes by `name`. It throws if there is none. */
  ownName(name: string): string;
  tool(name: string, overrides: string): NativeTool;
  undo(): NativeTool;
  /** Builds the search index. */
  warmer(): NativeTool;
  forgetReads(reader?: string): void;
  readState(): string;
  close(): Promise<unknown>;
}

export interface NativeHistory {
  add(messages: string): void;
  ask(question: string): Promise<string[]>;
}

interface Addon {
  NativeHistory: new () => NativeHistory;
  NativeWorkspace: new (options: string, origin: string, onEvent?: (json: string) => unknown) => NativeWorkspace;
  NativeRules: new (options: string) => { decide(intent: string): string };
  toolOptionNames(tool: string): string[];
}

let loaded: Addon | undefined;
let supervisor: string | undefined;

export function addon(): Addon {
  loaded ??= createRequire(__filename)(addonPath()) as Addon;
  return loaded;
}

/** The program that starts commands. It lies beside the addon. */
export function supervisorPath(): string {
  supervisor ??= join(dirname(addonPath()), 'haft-supervisor');
  return supervisor;
}

/** A build beside this file comes first, then this platform's package. */
function addonPath(): string {
  const platform = platformName();
  const local = join(__dirname, `haft.${platform}.node`);
  if (existsSync(local)) return local;
  try {
    return createRequire(__filename).resolve(`@haft/tools-${platform}`);
  } catch (cause) {
    const cure = `Install @haft/tools-${platform}, or install from git with Rust on PATH and the prepare script allowed`;
    throw new Error(`@haft/tools has no binary for ${platform}. ${cure}.`, { cause });
  }
}
