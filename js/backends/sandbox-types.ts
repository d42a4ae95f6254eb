// AI SDK 7's sandbox object, spelled out so that the typings also load beside `ai` 5 and 6.

import type { EntryType } from './types.js';

export interface SandboxPath {
  path: string;
  abortSignal?: AbortSignal | undefined;
}

export interface SandboxCommand {
  command: string;
  workingDirectory?: string | undefined;
  env?: Record<string, string> | undefined;
  abortSignal?: AbortSignal | undefined;
}

export interface SandboxProcess {
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
  wait(): PromiseLike<{ exitCode: number }>;
  kill(): PromiseLike<void>;
}

export interface SandboxRunResult {
  exitCode: number;
  stdout: string;
  stderr: string;
  stdoutLength?: number;
  stderrLength?: number;
}

export interface SandboxSession {
  readonly description: string;
  readFile(options: SandboxPath): Promise<ReadableStream<Uint8Array> | null>;
  readBinaryFile(options: SandboxPath): Promise<Uint8Array | null>;
  readTextFile(
    options: SandboxPath & { encoding?: string; startLine?: number; endLine?: number },
  ): Promise<string | null>;
  writeFile(options: SandboxPath & { content: ReadableStream<Uint8Array> }): Promise<void>;
  writeBinaryFile(options: SandboxPath & { content: Uint8Array }): Promise<void>;
  writeTextFile(options: SandboxPath & { content: string; encoding?: string }): Promise<void>;
  stat(options: SandboxPath): Promise<{ type: Exclude<EntryType, 'symlink'>; size: number } | null>;
  listDirectory(options: SandboxPath): Promise<{ name: string; type: EntryType }[] | null>;
  deleteFile(options: SandboxPath): Promise<boolean>;
  spawn(
    options: SandboxCommand & { stdin: true },
  ): Promise<SandboxProcess & { readonly stdin: WritableStream<Uint8Array> }>;
  spawn(options: SandboxCommand & { stdin?: boolean | undefined }): Promise<SandboxProcess>;
  run(options: SandboxCommand & { maxOutputLength?: number | undefined }): Promise<SandboxRunResult>;
}
