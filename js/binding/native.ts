// Loads the addon on first use, and declares the classes that src/ exports. Values cross as JSON text, and
// generated/messages.ts has the types of those messages.

import { type Binaries, findBinaries } from './binaries.js';

export interface NativeCall {
  cancel(): void;
  /** Progress newer than the last that it gave, or `null` once the call is over. */
  nextProgress(): Promise<string | null>;
  /** A `HostMessage`, or `null` once the call and all of its requests are over. */
  nextHostMessage(): Promise<string | null>;
  /** Replies to the request `id`, with `{ Ok: value }` or `{ Err: HostFailure }`. */
  reply(id: number, reply: string): void;
}

export interface NativeTool {
  /** A `NativeDefinition`. */
  definition(): string;
  /** An `Inspection`. */
  inspect(input: string): string;
  /** The repaired input, or `null` if it needs no repair or cannot be repaired. */
  repaired(input: string): string | null;
  /** Takes a `CallRequest`. Resolves to an intent or an error result, for `unpack`. */
  intent(input: string, longFields: [string, string][], request: string): Promise<string[]>;
  /** Takes a `CallRequest`. The promise resolves to the result, for `unpack`. */
  start(input: string, longFields: [string, string][], request: string): [NativeCall, Promise<string[]>];
}

/** A workspace on this machine or on another. */
export interface NativeWorkspace {
  /** A remote workspace needs this first. Resolves to `null`, or to why the server could not be reached. */
  connect(): Promise<string | null>;
  defaultNames(): string[];
  /** Haft's own name for a tool that goes by `name`. It throws if there is none. */
  ownName(name: string): string;
  tool(name: string, overrides: string): NativeTool;
  /** The tool behind `checkpoint()`, `changes()` and `restore()`. */
  undoTool(): NativeTool;
  /** The tool that builds the search index and starts the language servers. */
  warmTool(): NativeTool;
  /** The files and the commands of `sandboxSession()`. */
  sessionTools(): [NativeTool, NativeTool];
  sandboxDescription(cwd?: string): string;
  /** Drops what was kept for an AI SDK sandbox. */
  forgetSandbox(sandbox: number): void;
  forgetReads(subAgent?: string): void;
  readState(): string;
  /** These two are for the folder that a `cwd` function gave, so a remote workspace has neither. */
  forgetReadsIn(cwd: string): void;
  readStateIn(cwd: string): string;
  close(): Promise<unknown>;
}

export interface NativeHistory {
  add(messages: string): void;
  ask(request: string): Promise<string[]>;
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

/** `connectWorkspace` puts a function under this key of the options, which makes the native workspace a remote one. */
export const MAKE_NATIVE = Symbol('makeNative');

export type MakeNative = (...args: ConstructorParameters<Addon['NativeWorkspace']>) => NativeWorkspace;

/** The function that makes the native workspace for these options. */
export function nativeMaker(options: object): MakeNative {
  const { NativeWorkspace } = addon();
  return (options as { [MAKE_NATIVE]?: MakeNative })[MAKE_NATIVE] ?? ((...args) => new NativeWorkspace(...args));
}

interface Addon {
  NativeCommand: new () => { run(args: string[], setup: string): Promise<number>; interrupt(): void };
  NativeHistory: new () => NativeHistory;
  NativeMemory: new () => NativeMemory;
  NativeWorkspace: {
    new (options: string, setup: string, onEvent?: (json: string) => unknown, memory?: NativeMemory): NativeWorkspace;
    remote(transport: string, options: string, onEvent?: (json: string) => unknown): NativeWorkspace;
  };
  NativeRules: new (options: string) => { decide(intent: string): string };
  initLogging(filter: string): void;
  toolOptionNames(tool: string): string[];
}

let binaries: Binaries | undefined;
let loaded: Addon | undefined;

export function addon(): Addon {
  if (loaded === undefined) {
    binaries ??= findBinaries();
    loaded = binaries.load() as Addon;
    if (process.env.HAFT_LOG) loaded.initLogging(process.env.HAFT_LOG);
  }
  return loaded;
}

export function supervisorPath(): string {
  binaries ??= findBinaries();
  return binaries.supervisor;
}
