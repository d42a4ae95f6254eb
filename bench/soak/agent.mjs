// One of the soak's agents: it makes random calls, and keeps count of the changes that were acknowledged.

import assert from 'node:assert/strict';
import { createWorkspace, rules } from '../../dist/index.mjs';

/** @typedef {[tool: string, input: object, onOk?: (result: { text: string, data: Record<string, unknown> }) => void]} Call */

const WORKSPACE_LIFE = 250;

export class Agent {
  /** The number on its line of the file that all the folder's agents edit. */
  count = 0;
  /** The subject that it last gave its task. */
  subject = 'new';
  calls = 0;
  aborted = 0;
  #state;

  /** @param {{ name: string, cwd: string, url: string, seed: number }} place */
  constructor(place) {
    Object.assign(this, place);
    this.#state = place.seed * 2654435761 + 1;
    this.workspace = this.#open();
  }

  async step() {
    if (++this.calls % WORKSPACE_LIFE === 0) {
      await this.workspace.close();
      this.workspace = this.#open();
    }
    const [tool, input, onOk] = this.#choose();
    const controller = new AbortController();
    const timer = this.#below(10) === 0 ? setTimeout(() => controller.abort(), this.#below(20)) : undefined;
    const run = this.workspace.call(tool, input, { abortSignal: controller.signal });
    if (this.#below(2) === 0) for await (const _ of run);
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
        onEvent: ({ type, id }) => type === 'suspended' && workspace.resolve(id, { action: 'allow' }),
      }),
    });
    return workspace;
  }

  /** @returns {Call} */
  #choose() {
    const { name, count } = this;
    const [line, next, token] = [`${name}=${count};`, `${name}=${count + 1};`, `${name}-${this.calls}`];
    const has = (text) => (result) => assert(result.text.includes(text), `${text} is not in: ${result.text}`);
    const raised = () => this.count++;
    const patch = `*** Begin Patch\n*** Update File: counts\n-${line}\n+${next}\n*** End Patch`;
    /** @type {[weight: number, call: Call][]} */
    const choices = [
      [20, ['read', { file_path: 'counts' }, has(line)]],
      [12, ['edit', { file_path: 'counts', old_string: line, new_string: next }, raised]],
      [4, ['apply_patch', { patch }, raised]],
      [8, ['write', { file_path: `own/${name}`, content: token.repeat(this.#below(2000)) }]],
      [15, ['grep', { pattern: line, literal: true }, has('counts')]],
      [8, ['glob', { pattern: '*.ts' }, has('.ts')]],
      [5, ['ls', {}, has('counts')]],
      [3, ['diff', { file_path: 'counts', new_content: token }]],
      [6, ['bash', { command: `seq ${this.#below(3000)}; echo ${token}` }, has(token)]],
      [1, ['bash', { command: 'sleep 0.01', run_in_background: true }]],
      [2, ['job', { action: 'list' }]],
      [4, ['web_fetch', { url: `${this.url}/${token}` }, has(token)]],
      [3, ['memory', { action: 'write', key: name, content: token }]],
      [3, ['task_update', { taskId: name, subject: token }, () => Object.assign(this, { subject: token })]],
      [3, ['task_get', { taskId: name }, has(this.subject)]],
      [2, ['ask_user', { question: token }, has(token)]],
      [1, ['sleep', { durationMs: 5 }]],
    ];
    let ticket = this.#below(100);
    return choices.find(([weight]) => {
      ticket -= weight;
      return ticket < 0;
    })[1];
  }

  /** @param {number} bound */
  #below(bound) {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * bound);
  }
}
