// The commands of `sandboxSession()`, as web streams.

import { fromBase64, toBuffer } from '../binding/bytes.js';
import type { HostHandlers } from '../binding/host-requests.js';
import type { SandboxCommand, SandboxProcess, SandboxRunResult } from './sandbox-types.js';

/** Resolves to the exit code. */
export type Launcher = (input: object, signal: AbortSignal, handlers: HostHandlers) => Promise<number>;

/** A command waits once this much of one output is unread. */
const UNREAD_BYTES = 16 << 20;
/** What `run` keeps of each output when it is given no limit. */
const MAX_RUN_LENGTH = 100_000_000;

export async function spawnProcess(
  launch: Launcher,
  { command, workingDirectory, env = {}, abortSignal, stdin }: SandboxCommand & { stdin?: boolean | undefined },
): Promise<SandboxProcess> {
  abortSignal?.throwIfAborted();
  const killController = new AbortController();
  const kill = (): void => killController.abort();
  abortSignal?.addEventListener('abort', kill);
  const stdout = outputStream();
  const stderr = outputStream();
  const input = new TransformStream<Uint8Array, Uint8Array>();
  const reader = input.readable.getReader();
  let markStarted = (): void => {};
  const started = new Promise<void>((resolve) => {
    markStarted = resolve;
  });
  const variables = Object.entries(env).flatMap(([name, value]) => (value == null ? [] : [{ name, value }]));
  const exited = launch({ command, folder: workingDirectory, env: variables }, killController.signal, {
    output: ([isStderr, piece]) => (isStderr ? stderr : stdout).add(new Uint8Array(fromBase64(piece))),
    // Rust first asks for input once the command is running.
    input: async () => {
      markStarted();
      const { value } = stdin ? await reader.read() : { value: undefined };
      return value === undefined ? null : toBuffer(value, 'the input').toString('base64');
    },
  }).finally(() => {
    abortSignal?.removeEventListener('abort', kill);
    stdout.close();
    stderr.close();
    // Cancelling fails if the program has aborted `stdin`, and then the stream is closed already.
    reader.cancel(new Error('The command has exited')).catch(() => {});
  });
  const throwIfAborted = (): void => abortSignal?.throwIfAborted();
  await Promise.race([started, exited]).catch((error) => {
    throwIfAborted();
    throw error;
  });
  return {
    stdout: stdout.stream,
    stderr: stderr.stream,
    ...(stdin && { stdin: input.writable }),
    wait: async () => ({ exitCode: await exited.finally(throwIfAborted) }),
    async kill() {
      kill();
      // `wait` reports how the command ended.
      await exited.catch(() => {});
    },
  };
}

export async function runProcess(
  launch: Launcher,
  { maxOutputLength, ...options }: SandboxCommand & { maxOutputLength?: number | undefined },
): Promise<SandboxRunResult> {
  if (maxOutputLength !== undefined && !(Number.isSafeInteger(maxOutputLength) && maxOutputLength > 0)) {
    throw new TypeError('`maxOutputLength` must be a positive integer');
  }
  const limit = Math.min(maxOutputLength ?? MAX_RUN_LENGTH, MAX_RUN_LENGTH);
  const child = await spawnProcess(launch, { ...options, stdin: false });
  const [stdout, stderr, { exitCode }] = await Promise.all([
    readText(child.stdout, limit),
    readText(child.stderr, limit),
    child.wait(),
  ]);
  const reportsLengths = maxOutputLength !== undefined || Math.max(stdout.length, stderr.length) > limit;
  return {
    exitCode,
    stdout: stdout.text,
    stderr: stderr.text,
    ...(reportsLengths && { stdoutLength: stdout.length, stderrLength: stderr.length }),
  };
}

/** Reads the stream to its end. `text` holds the first `limit` characters, and `length` counts all of them. */
async function readText(stream: ReadableStream<Uint8Array>, limit: number): Promise<{ text: string; length: number }> {
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  let text = '';
  let length = 0;
  const add = (more: string): void => {
    text += more.slice(0, limit - text.length);
    length += more.length;
  };
  for await (const chunk of stream) add(decoder.decode(chunk, { stream: true }));
  add(decoder.decode());
  // The cut may have split a surrogate pair.
  if (length > limit) text = text.replace(/[\ud800-\udbff]$/, '');
  return { text, length };
}

/** A stream of a command's output. The promise from `add` resolves when the stream has room for more. */
function outputStream(): { stream: ReadableStream<Uint8Array>; add(bytes: Uint8Array): Promise<void>; close(): void } {
  let controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  let resume = (): void => {};
  const stream = new ReadableStream<Uint8Array>(
    {
      start(streamController) {
        controller = streamController;
      },
      pull: () => resume(),
      cancel() {
        controller = undefined;
        resume();
      },
    },
    { highWaterMark: UNREAD_BYTES, size: (chunk) => chunk.length },
  );
  return {
    stream,
    add: (bytes) =>
      new Promise((resolve) => {
        resume = resolve;
        controller?.enqueue(bytes);
        if ((controller?.desiredSize ?? 1) > 0) resolve();
      }),
    close() {
      controller?.close();
      controller = undefined;
    },
  };
}
