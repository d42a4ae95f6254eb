// One of the soak's agents: it makes random calls, and keeps count of the changes that were acknowledged.

import assert from 'node:assert/strict';
import { createWorkspace, rules } from '../../dist/index.mjs';

/** @typedef {[tool: string, input: object, onOk?: (result: { text: string, data: Record<string, unknown> }) => void]} Call */

const CALLS_PER_WORKSPACE = 250;

export class Agent {
  /** The number on its line of the file that all the folder's agents edit. */
  count = 0;
  /** The subject that it last gave its task. */
  subject = 'new';
  calls = 0;
  aborted = 0;
  #randomState;

  /** @param {{ name: string, cwd: string, url: string, seed: number }} settings */
  constructor(settings) {
    Object.assign(this, settings);
    this.#randomState = settings.seed * 2654435761 + 1;
    this.workspace = this.#open();
  }

  async step() {
    if (++this.calls % CALLS_PER_WORKSPACE === 0) {
      await this.workspace.close();
      this.workspace = this.#open();
    }
    const [tool, input, onOk] = this.#choose();
    const controller = new AbortController();
    const timer = this.#randomBelow(10) === 0 ? setTimeout(() => controller.abort(), this.#randomBelow(20)) : undefined;
    const run = this.workspace.call(tool, input, { abortSignal: controller.signal });
    if (this.#randomBelow(2) === 0) {
      for await (const _ of run) {
        // Half of the calls are read as a stream first.
      }
    }
    const result = await run;
    clearTimeout(timer);
    if (result.status === 'ok') return onOk?.(result);
    assert(controller.signal.aborted && result.code === 'aborted', result.text);
    this.aborted++;
  }

  /** Half of the agents have a gate, which suspends their commands. */
  #open() {
    const workspace = createWorkspace({
      cwd: this.cwd,
      readBeforeWrite: false,
      network: { allowedUrls: [`${this.url}/**`] },
      limits: { indexMinFiles: 1, lockTimeout: 60_000 },
      askUser: { onQuestion: async (question) => question },
      ...(this.seed % 2 === 0 && {
        gate: rules({ ask: ['bash'], otherwise: 'allow' }),
        onEvent({ type, id }) {
          if (type === 'suspended') workspace.resolve(id, { action: 'allow' });
        },
      }),
    });
    return workspace;
  }

  /** @returns {Call} */
  #choose() {
    const { name, count } = this;
    const line = `${name}=${count};`;
    const next = `${name}=${count + 1};`;
    const token = `${name}-${this.calls}`;
    const expectText = (text) => (result) => assert(result.text.includes(text), `${text} is not in: ${result.text}`);
    const incrementCount = () => this.count++;
    const patch = `*** Begin Patch\n*** Update File: counts\n-${line}\n+${next}\n*** End Patch`;
    /** @type {[weight: number, call: Call][]} */
    const choices = [
      [20, ['read', { file_path: 'counts' }, expectText(line)]],
      [12, ['edit', { file_path: 'counts', old_string: line, new_string: next }, incrementCount]],
      [4, ['apply_patch', { patch }, incrementCount]],
      [8, ['write', { file_path: `own/${name}`, content: token.repeat(this.#randomBelow(2000)) }]],
      [15, ['grep', { pattern: line, literal: true }, expectText('counts')]],
      [8, ['glob', { pattern: '*.ts' }, expectText('.ts')]],
      [5, ['ls', {}, expectText('counts')]],
      [3, ['diff', { file_path: 'counts', new_content: token }]],
      [6, ['bash', { command: `seq ${this.#randomBelow(3000)}; echo ${token}` }, expectText(token)]],
      [1, ['bash', { command: 'sleep 0.01', run_in_background: true }]],
      [2, ['job', { action: 'list' }]],
      [4, ['web_fetch', { url: `${this.url}/${token}` }, expectText(token)]],
      [3, ['memory', { action: 'write', key: name, content: token }]],
      [3, ['task_update', { taskId: name, subject: token }, () => Object.assign(this, { subject: token })]],
      [3, ['task_get', { taskId: name }, expectText(this.subject)]],
      [2, ['ask_user', { question: token }, expectText(token)]],
      [1, ['sleep', { durationMs: 5 }]],
    ];
    let ticket = this.#randomBelow(100);
    for (const [weight, call] of choices) {
      ticket -= weight;
      if (ticket < 0) return call;
    }
    throw new Error('The weights must add up to at least 100');
  }

  /** @param {number} bound */
  #randomBelow(bound) {
    this.#randomState = (Math.imul(this.#randomState, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#randomState / 2 ** 32) * bound);
  }
}
