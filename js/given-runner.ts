// Runs one command through the `runner` option. src/shell/delegate.rs pulls its output from here.

import { constants } from 'node:os';
import type { Runner, RunRequest } from './back-end-types.js';
import { toBuffer } from './bytes.js';
import { isRecord } from './options.js';
import type { Answerers } from './questions.js';

const PIECE_BYTES = 256 << 10;
/** Past this a write waits. */
const ROOMY_BYTES = 1 << 20;
/** Past this, for a runner that does not wait, output from the middle is dropped. */
const MAX_BYTES = 64 << 20;

type Ending = { exitCode: number | undefined; signal: number | undefined } | { thrown: unknown };

/** For one call, which runs at most one command. */
export function runnerAnswerers(runner: Pick<Runner, 'run'>): Answerers {
  const backlog = new Backlog();
  return {
    'runner.run': ([request], signal) => {
      const write: RunRequest['write'] = (stream, chunk) => backlog.add(stream, toBuffer(chunk, 'output'));
      signal.addEventListener('abort', () => backlog.stopWaiting());
      return run(runner, { ...(request as RunRequest), signal, write }).then(
        (ending) => backlog.end(ending),
        (thrown) => backlog.end({ thrown }),
      );
    },
    'runner.next': () => backlog.next(),
  };
}

async function run(runner: Pick<Runner, 'run'>, request: RunRequest): Promise<Ending> {
  const result: unknown = await runner.run(request);
  if (!isRecord(result)) throw new TypeError('it gave no result');
  const pour = async (stream: 'stdout' | 'stderr'): Promise<void> => {
    const output = result[stream] ?? [];
    const isStream = isRecord(output) && Symbol.asyncIterator in output;
    const chunks = isStream ? (output as AsyncIterable<string>) : [await output].flat();
    for await (const chunk of chunks) await request.write(stream, chunk as string);
  };
  const [code, named] = await Promise.all([
    result.exitCode ?? result.code,
    result.signal,
    pour('stdout'),
    pour('stderr'),
  ]);
  const exitCode = Number.isInteger(code) ? (code as number) | 0 : undefined;
  const signal = (constants.signals as Record<string, number>)[String(named)];
  if (exitCode === undefined && signal === undefined) throw new TypeError('it gave no `exitCode` and no `signal`');
  return { exitCode, signal };
}

class Backlog {
  #chunks: { isError: boolean; bytes: Buffer }[] = [];
  #bytes = 0;
  #ending: Ending | undefined;
  #slows = true;
  #changed: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  async add(stream: 'stdout' | 'stderr', bytes: Buffer): Promise<void> {
    if (this.#ending !== undefined || bytes.length === 0) return;
    if (this.#bytes > MAX_BYTES && this.#chunks.length > 2) this.#thin();
    // The writer may fill its buffer again.
    this.#chunks.push({ isError: stream === 'stderr', bytes: Buffer.from(bytes) });
    this.#bytes += bytes.length;
    this.#notify();
    while (this.#slows && this.#bytes > ROOMY_BYTES) await this.#change();
  }

  /** Nobody may come for the rest, and a writer must not wait for ever. */
  stopWaiting(): void {
    this.#slows = false;
    this.#notify();
  }

  end(ending: Ending): void {
    this.#ending = ending;
    this.#notify();
  }

  async next(): Promise<unknown> {
    while (this.#chunks.length === 0 && this.#ending === undefined) await this.#change();
    const pieces: [boolean, string][] = [];
    let [room, whole] = [PIECE_BYTES, 0];
    for (const chunk of this.#chunks) {
      const piece = chunk.bytes.subarray(0, room);
      pieces.push([chunk.isError, piece.toString('base64')]);
      chunk.bytes = chunk.bytes.subarray(piece.length);
      room -= piece.length;
      if (chunk.bytes.length === 0) whole += 1;
      if (room === 0) break;
    }
    this.#chunks.splice(0, whole);
    this.#bytes -= PIECE_BYTES - room;
    this.#notify();
    if (pieces.length > 0) return pieces;
    if (this.#ending !== undefined && 'thrown' in this.#ending) throw this.#ending.thrown;
    return this.#ending;
  }

  #thin(): void {
    const quarter = Math.ceil(this.#chunks.length / 4);
    const note = { isError: true, bytes: Buffer.from('\n[Output came too fast, and some is missing here.]\n') };
    this.#chunks = [...this.#chunks.slice(0, quarter), note, ...this.#chunks.slice(-quarter)];
    this.#bytes = this.#chunks.reduce((sum, { bytes }) => sum + bytes.length, 0);
  }

  #change(): Promise<void> {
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
