// Loads the addon, on first use. Values cross as JSON text.

import { type Binaries, findBinaries } from './binaries.js';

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
  /** The files and the commands of `sandboxSession()`. */
  session(): [NativeTool, NativeTool];
  sandboxDescription(cwd?: string): string;
  /** Drops what was kept for an AI SDK sandbox. */
  leave(sandbox: number): void;
  forgetReads(reader?: string): void;
  readState(): string;
  /** These two are for the folder that a `cwd` function gave, so a remote workspace has neither. */
  forgetReadsIn(cwd: string): void;
  readStateIn(cwd: string): string;
  close(): Promise<unknown>;
}

export interface NativeHistory {
  add(messages: string): void;
  ask(question: string): Promise<string[]>;
}

export interface NativeMemory {
  stat(path: string): string | null;
  readFile(path: string): Buffer;
  readDir(path: string): string;
  writeFile(path: string, bytes: Uint8Array, mode?: number): void;
  mkdir(path: string): void;
  remove(path: string): void;
  rename(from: string, to: string): void;
}

/** The same, for a workspace on another machine. */
export interface NativeRemote extends NativeWorkspace {
  /** Resolves to why the far side could not be reached, or to `null`. Nothing else works before that. */
  connect(): Promise<string | null>;
}

/** Under this key the options may hold a function that stands in for the constructor of `NativeWorkspace`. */
export const MAKE_NATIVE = Symbol('makeNative');

export type MakeNative = (...args: ConstructorParameters<Addon['NativeWorkspace']>) => NativeWorkspace;

export function nativeMaker(options: object): MakeNative {
  const { NativeWorkspace } = addon();
  return (options as { [MAKE_NATIVE]?: MakeNative })[MAKE_NATIVE] ?? ((...args) => new NativeWorkspace(...args));
}

interface Addon {
  NativeRemote: new (target: string, options: string, onEvent?: (json: string) => unknown) => NativeRemote;
  NativeCommand: new () => { run(args: string[], origin: string): Promise<number>; interrupt(): void };
  NativeHistory: new () => NativeHistory;
  NativeMemory: new () => NativeMemory;
  NativeWorkspace: new (
    options: string,
    origin: string,
    onEvent?: (json: string) => unknown,
    memory?: NativeMemory,
  ) => NativeWorkspace;
  NativeRules: new (options: string) => { decide(intent: string): string };
  toolOptionNames(tool: string): string[];
}

let binaries: Binaries | undefined;
let loaded: Addon | undefined;

export function addon(): Addon {
  binaries ??= findBinaries();
  loaded ??= binaries.load() as Addon;
  return loaded;
}

export function supervisorPath(): string {
  binaries ??= findBinaries();
  return binaries.supervisor;
}
