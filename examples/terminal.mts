// Questions at the terminal, and approvals that show the diff.

import { createInterface } from 'node:readline';
import type { PendingCall, Resolution } from '@haft/tools';

/** Replaces control characters. With them, a model could move the cursor and hide a line from the user. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '�');

export class Terminal {
  readonly #lines: string[] = [];
  readonly #input = createInterface({ input: process.stdin, terminal: false });
  #isClosed = false;
  #wake = (): void => {};
  #approvals: Promise<unknown> = Promise.resolve();

  constructor() {
    this.#input.on('line', (line) => {
      this.#lines.push(line);
      this.#wake();
    });
    this.#input.on('close', () => {
      this.#isClosed = true;
      this.#wake();
    });
  }

  /** `undefined` at the end of the input, or once `signal` has fired. */
  async ask(question: string, signal?: AbortSignal): Promise<string | undefined> {
    process.stdout.write(question);
    if (this.#lines.length === 0 && !this.#isClosed && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        signal?.addEventListener('abort', () => resolve(), { once: true });
      });
    }
    return signal?.aborted ? undefined : this.#lines.shift()?.trim();
  }

  /** Takes one call at a time, so that each preview shows the file as the answers before it left it. */
  approve(call: PendingCall, signal?: AbortSignal): Promise<Resolution> {
    const decided = this.#approvals.then(async (): Promise<Resolution> => {
      const preview = await call.preview();
      // The call is going to fail. Letting it run gives the model the real error.
      if (preview.status === 'error' && preview.code !== 'unsupported') return { action: 'allow' };
      const shown = preview.status === 'ok' ? preview.data.diff : JSON.stringify(call.input, null, 2);
      const answer = await this.ask(
        `\n${printable(`${call.toolName}: ${call.reason}\n${shown}`)}\nAllow? [y/N] `,
        signal,
      );
      if (/^y(es)?$/i.test(answer ?? '')) return { action: 'allow' };
      return { action: 'deny', reason: `the user said ${JSON.stringify(answer || 'no')}` };
    });
    this.#approvals = decided;
    return decided;
  }

  close(): void {
    this.#input.close();
  }
}
