// The types of the `fs` and `runner` options, which put the files and the commands somewhere other than this machine.

type Eventually<Value> = Value | PromiseLike<Value>;
type Missing = null | undefined;

export type EntryType = 'file' | 'directory' | 'symlink' | 'other';

/** Node's `Stats` and `Dirent` say what they are by methods, which do as well as `type`. */
type Typed = { type: EntryType } | { isFile(): boolean; isDirectory(): boolean };

export type FileStat = Typed & {
  size?: number | undefined;
  /** Searches list the newest files first. */
  mtimeMs?: number | undefined;
  mode?: number | undefined;
  /** Anything that differs whenever the content does, such as an ETag or an editor's revision. */
  version?: string | number | undefined;
};

export interface FsRequest {
  /** Fires when the answer is no longer wanted. */
  signal?: AbortSignal | undefined;
}

/** Your own files. Paths are absolute. For what is missing, give `null` or throw an error whose `code` is `ENOENT`. */
export interface FileSystem {
  stat(path: string, request?: FsRequest): Eventually<FileStat | Missing>;
  readFile(path: string, request?: FsRequest): Eventually<Uint8Array | string | Missing>;
  readDir(path: string, request?: FsRequest): Eventually<Iterable<string | (Typed & { name: string })> | Missing>;
  /** Without it the files are read-only. */
  writeFile?(path: string, bytes: Uint8Array, request?: FsRequest & { mode?: number }): unknown;
  /** One folder, whose parent exists. */
  mkdir?(path: string, request?: FsRequest): unknown;
  /** A file, or an empty folder. */
  remove?(path: string, request?: FsRequest): unknown;
  /** Must replace a file at `to`. With it, new content is written beside its file and then renamed over that. */
  rename?(from: string, to: string, request?: FsRequest): unknown;
  /** Needed where there are links, for the policy to see through them. `stat` must then not follow them. */
  readLink?(path: string, request?: FsRequest): Eventually<string>;
  chmod?(path: string, mode: number): unknown;
}

/** `node:fs/promises`, or a look-alike. */
export type NodeFileSystem = Record<'lstat' | 'readdir' | 'readlink', (path: string) => Promise<unknown>> & {
  // A second signature beside `FileSystem`'s would leave the parameters of an inline `readFile` untyped.
  readFile: object;
};

/** Relative paths start at `/`. */
export interface MemoryFileSystem extends FileSystem {
  stat(path: string): Promise<{ type: EntryType; size: number; mtimeMs: number; mode: number; version: string } | null>;
  readFile(path: string, encoding: 'utf8' | 'utf-8' | 'utf16le' | 'latin1' | 'base64' | 'hex'): Promise<string>;
  readFile(path: string, request?: FsRequest): Promise<Uint8Array>;
  readDir(path: string): Promise<{ name: string; type: EntryType }[]>;
  /** Makes missing folders, as `mkdir` does. */
  writeFile(path: string, content: Uint8Array | string, request?: { mode?: number }): Promise<void>;
  mkdir(path: string): Promise<void>;
  remove(path: string): Promise<void>;
  /** Of a file. */
  rename(from: string, to: string): Promise<void>;
}

export interface RunRequest {
  /** A shell script. */
  command: string;
  cwd: string;
  /** The `env` option, and nothing of this process's own. */
  env: Record<string, string>;
  /** Fires on a timeout, an abort, a job's `stop` and `close()`. End the command then. */
  signal: AbortSignal;
  /** Shows output while the command runs. Await it to slow a flood. */
  write(stream: 'stdout' | 'stderr', chunk: Uint8Array | string): Promise<void>;
}

export type RunOutput = Uint8Array | string | AsyncIterable<Uint8Array | string>;

export interface RunResult {
  /** A promise, where the outputs are streams. `null` if a signal ended the command. */
  exitCode: Eventually<number | null>;
  /** Such as `SIGKILL`. It is needed where `exitCode` is `null`. */
  signal?: Eventually<string | null | undefined>;
  stdout?: RunOutput | undefined;
  stderr?: RunOutput | undefined;
}

/** Your own way to run a command. */
export interface Runner {
  /** Tells the model where its commands run. */
  id: string;
  run(request: RunRequest): Eventually<RunResult>;
}
