// The commands of `sandboxSession()`, as web streams.

import { fromBase64, toBuffer } from './bytes.js';
import type { Answerers } from './questions.js';
import type { SandboxCommand, SandboxProcess, SandboxRunResult } from './sandbox-types.js';

/** Resolves to the exit code. */
export type Launcher = (input: object, signal: AbortSignal, answerers: Answerers) => Promise<number>;

/** A command waits once this much of one output is unread. */
const UNREAD_BYTES = 16 << 20;
/** What `run` keeps of each output when it is given no limit. */
const MAX_RUN_LENGTH = 100_000_000;

export async function spawnProcess(
  launch: Launcher,
  { command, workingDirectory, env = {}, abortSignal, stdin }: SandboxCommand & { stdin?: boolean | undefined },
): Promise<SandboxProcess> {
  abortSignal?.throwIfAborted();
  const killer = new AbortController();
  const kill = (): void => killer.abort();
  abortSignal?.addEventListener('abort', kill);
  const [stdout, stderr] = [outlet(), outlet()];
  const input = new TransformStream<Uint8Array, Uint8Array>();
  const reader = input.readable.getReader();
  let hasStarted = (): void => {};
  const started = new Promise<void>((resolve) => {
    hasStarted = resolve;
  });
  const variables = Object.entries(env).flatMap(([name, value]) => (value == null ? [] : [{ name, value }]));
  const exited = launch({ command, folder: workingDirectory, env: variables }, killer.signal, {
    output: ([isError, piece]) => (isError ? stderr : stdout).add(new Uint8Array(fromBase64(piece))),
    // It is first asked once the command runs.
    input: async () => {
      hasStarted();
      const { value } = stdin ? await reader.read() : { value: undefined };
      return value === undefined ? null : toBuffer(value, 'the input').toString('base64');
    },
  }).finally(() => {
    abortSignal?.removeEventListener('abort', kill);
    stdout.close();
    stderr.close();
    reader.cancel(new Error('The command has exited')).catch(() => {});
  });
  const throwIfAborted = (): void => abortSignal?.throwIfAborted();
  await Promise.race([started, exited]).catch((error) => throwIfAborted() ?? Promise.reject(error));
  return {
    stdout: stdout.stream,
    stderr: stderr.stream,
    ...(stdin && { stdin: input.writable }),
    wait: async () => ({ exitCode: await exited.finally(throwIfAborted) }),
    async kill() {
      kill();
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
  const [out, error, { exitCode }] = await Promise.all([
    textOf(child.stdout, limit),
    textOf(child.stderr, limit),
    child.wait(),
  ]);
  const hasLengths = maxOutputLength !== undefined || Math.max(out.length, error.length) > limit;
  return {
    exitCode,
    stdout: out.text,
    stderr: error.text,
    ...(hasLengths && { stdoutLength: out.length, stderrLength: error.length }),
  };
}

async function textOf(stream: ReadableStream<Uint8Array>, limit: number): Promise<{ text: string; length: number }> {
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  let [text, length] = ['', 0];
  const add = (more: string): void => {
    text += more.slice(0, limit - text.length);
    length += more.length;
  };
  for await (const chunk of stream) add(decoder.decode(chunk, { stream: true }));
  add(decoder.decode());
  return { text: length > limit ? text.replace(/[\ud800-\udbff]$/, '') : text, length };
}

function outlet(): { stream: ReadableStream<Uint8Array>; add(bytes: Uint8Array): Promise<void>; close(): void } {
  let open: ReadableStreamDefaultController<Uint8Array> | undefined;
  let resume = (): void => {};
  const stream = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        open = controller;
      },
      pull: () => resume(),
      cancel() {
        open = undefined;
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
        open?.enqueue(bytes);
        if ((open?.desiredSize ?? 1) > 0) resolve();
      }),
    close() {
      open?.close();
      open = undefined;
    },
  };
}
