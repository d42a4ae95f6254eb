// Runs one command through the `runner` option. crates/haft-shell pulls the output from here, a piece at a time.

import { constants } from 'node:os';
import { toBuffer } from '../binding/bytes.js';
import type { HostHandlers } from '../binding/host-requests.js';
import { isRecord } from '../options.js';
import type { Runner, RunRequest } from './types.js';

/** The most output that Rust gets for one request. */
const PIECE_BYTES = 256 << 10;
/** While more than this is buffered, `write` does not resolve. */
const HIGH_WATER_BYTES = 1 << 20;
/** If a runner does not await `write` and more than this is buffered, the middle of the output is dropped. */
const MAX_BYTES = 64 << 20;

type Outcome = { exitCode: number | undefined; signal: number | undefined } | { thrown: unknown };

/** The handlers for one call, which runs at most one command. */
export function runnerHandlers(runner: Pick<Runner, 'run'>): HostHandlers {
  const buffer = new OutputBuffer();
  return {
    'runner.run': ([request], signal) => {
      const write: RunRequest['write'] = (stream, chunk) => buffer.add(stream, toBuffer(chunk, 'output'));
      signal.addEventListener('abort', () => buffer.stopBackpressure());
      return run(runner, { ...(request as RunRequest), signal, write }).then(
        (outcome) => buffer.end(outcome),
        (thrown) => buffer.end({ thrown }),
      );
    },
    'runner.next': () => buffer.next(),
  };
}

async function run(runner: Pick<Runner, 'run'>, request: RunRequest): Promise<Outcome> {
  const result: unknown = await runner.run(request);
  if (!isRecord(result)) throw new TypeError('it gave no result');
  const forwardOutput = async (stream: 'stdout' | 'stderr'): Promise<void> => {
    const output = result[stream] ?? [];
    const isStream = isRecord(output) && Symbol.asyncIterator in output;
    const chunks = isStream ? (output as AsyncIterable<string>) : [await output].flat();
    for await (const chunk of chunks) await request.write(stream, chunk as string);
  };
  const [code, signalName] = await Promise.all([
    result.exitCode ?? result.code,
    result.signal,
    forwardOutput('stdout'),
    forwardOutput('stderr'),
  ]);
  const exitCode = Number.isInteger(code) ? (code as number) | 0 : undefined;
  const signal = (constants.signals as Record<string, number>)[String(signalName)];
  if (exitCode === undefined && signal === undefined) throw new TypeError('it gave no `exitCode` and no `signal`');
  return { exitCode, signal };
}

/** Output that the runner has written and Rust has not yet fetched. */
class OutputBuffer {
  #chunks: { isStderr: boolean; bytes: Buffer }[] = [];
  #bufferedBytes = 0;
  #outcome: Outcome | undefined;
  #hasBackpressure = true;
  #changed: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  async add(stream: 'stdout' | 'stderr', bytes: Buffer): Promise<void> {
    if (this.#outcome !== undefined || bytes.length === 0) return;
    if (this.#bufferedBytes > MAX_BYTES && this.#chunks.length > 2) this.#dropMiddle();
    // The bytes are copied, because the runner may reuse its own buffer.
    this.#chunks.push({ isStderr: stream === 'stderr', bytes: Buffer.from(bytes) });
    this.#bufferedBytes += bytes.length;
    this.#notify();
    while (this.#hasBackpressure && this.#bufferedBytes > HIGH_WATER_BYTES) await this.#waitForChange();
  }

  /** After an abort, Rust may never fetch the rest, and `write` must not wait for ever. */
  stopBackpressure(): void {
    this.#hasBackpressure = false;
    this.#notify();
  }

  end(outcome: Outcome): void {
    this.#outcome = outcome;
    this.#notify();
  }

  /** Resolves to the next pieces of output, or to the command's outcome once all output has been fetched. */
  async next(): Promise<unknown> {
    while (this.#chunks.length === 0 && this.#outcome === undefined) await this.#waitForChange();
    const pieces: [isStderr: boolean, base64: string][] = [];
    let room = PIECE_BYTES;
    let finishedChunks = 0;
    for (const chunk of this.#chunks) {
      const piece = chunk.bytes.subarray(0, room);
      pieces.push([chunk.isStderr, piece.toString('base64')]);
      chunk.bytes = chunk.bytes.subarray(piece.length);
      room -= piece.length;
      if (chunk.bytes.length === 0) finishedChunks += 1;
      if (room === 0) break;
    }
    this.#chunks.splice(0, finishedChunks);
    this.#bufferedBytes -= PIECE_BYTES - room;
    this.#notify();
    if (pieces.length > 0) return pieces;
    if (this.#outcome !== undefined && 'thrown' in this.#outcome) throw this.#outcome.thrown;
    return this.#outcome;
  }

  #dropMiddle(): void {
    const quarter = Math.ceil(this.#chunks.length / 4);
    const note = { isStderr: true, bytes: Buffer.from('\n[Output came too fast, and some is missing here.]\n') };
    this.#chunks = [...this.#chunks.slice(0, quarter), note, ...this.#chunks.slice(-quarter)];
    this.#bufferedBytes = this.#chunks.reduce((sum, { bytes }) => sum + bytes.length, 0);
  }

  #waitForChange(): Promise<void> {
    this.#changed ??= new Promise((resolve) => {
      this.#wake = resolve;
    });
    return this.#changed;
  }

  #notify(): void {
    this.#changed = undefined;
    this.#wake?.();
  }
}
