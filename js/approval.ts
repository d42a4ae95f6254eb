// The SDK's own approval flow, and what happens under a version that has none.

import type { BoundTool } from './bound-tool.js';
import type { Refusal } from './call.js';
import { denial } from './gate.js';
import type { Intent, NeedsApproval } from './gate-types.js';
import { isRecord } from './options.js';
import type { CallOptions, ExecuteOptions, FinalResult, ToolData, ToolName, ToolRun } from './types.js';

const UNASKED = denial('it needs an approval that nobody gave. AI SDK 5 cannot ask for one');
const MISJUDGED = denial('it needs an approval that nobody gave, since it was judged by the files outside its sandbox');
const UNJUDGED = denial('it needs an approval that nobody gave, since it could not be judged when that was due');
const MAX_DOUBTS = 1000;

export class Approval<Name extends ToolName, Context> {
  readonly #tool: BoundTool<Name, Context>;
  readonly #rule: NeedsApproval<Context>;
  /** The inputs that the SDK has asked about, and that need no approval. */
  readonly #cleared = new WeakSet<object>();
  /** The latest calls that were let through on doubtful grounds, by the SDK's id, each with its refusal if that was wrong. */
  readonly #doubts = new Map<string | undefined, Refusal>();

  constructor(tool: BoundTool<Name, Context>, rule: NeedsApproval<Context>) {
    this.#tool = tool;
    this.#rule = rule;
  }

  /** The tool object's `needsApproval`. */
  get forSdk(): boolean | ((input: unknown, options?: ExecuteOptions<Context>) => Promise<boolean>) {
    return typeof this.#rule === 'boolean' ? this.#rule : (input, options) => this.#isNeeded(input, options ?? {});
  }

  /** AI SDK 5 ignores `needsApproval`, and looks like 6, so a call must show that it was approved or needs no approval. */
  run(input: unknown, options: ExecuteOptions<Context> = {}): ToolRun<ToolData<Name>> {
    const isVersion7 = 'context' in options && options.toolCallId !== undefined;
    const isCleared = isVersion7 || (isRecord(input) && this.#cleared.delete(input));
    const doubt = this.#doubts.get(options.toolCallId);
    const isInDoubt = doubt === UNJUDGED || (doubt === MISJUDGED && options.experimental_sandbox != null);
    if ((isCleared && !isInDoubt) || isApproved(options)) return this.#tool.run(input, options);
    const refusal = this.#isNeeded(input, options).then((isNeeded) => {
      if (isRecord(input)) this.#cleared.delete(input);
      return isNeeded ? (isInDoubt ? doubt : UNASKED) : undefined;
    });
    return this.#tool.runUnless(refusal, input, options);
  }

  async #isNeeded(input: unknown, options: ExecuteOptions<Context>): Promise<boolean> {
    if (typeof this.#rule === 'boolean') return this.#rule;
    const intent = await this.#tool.intent(input, options);
    if ('status' in intent) {
      // It will most likely fail again, so nobody need look at it. If it does not, it is judged then.
      this.#doubt(options, UNJUDGED);
      return false;
    }
    let sawOwnFiles = false;
    const preview = (place?: Pick<CallOptions, 'experimental_sandbox'>): ReturnType<Intent['preview']> => {
      const experimental_sandbox = options.experimental_sandbox ?? place?.experimental_sandbox;
      sawOwnFiles ||= experimental_sandbox == null;
      if (experimental_sandbox === options.experimental_sandbox) return intent.preview();
      const run = this.#tool.runUngated(input, { ...options, experimental_sandbox }, { isPreview: true });
      return run as Promise<FinalResult<unknown>> as ReturnType<Intent['preview']>;
    };
    try {
      if (await this.#rule({ ...intent, preview })) return true;
    } catch {
      return true;
    }
    if (sawOwnFiles) this.#doubt(options, MISJUDGED);
    if (isRecord(input)) this.#cleared.add(input);
    return false;
  }

  #doubt({ toolCallId }: ExecuteOptions<Context>, refusal: Refusal): void {
    // One id can stand for several calls, and the wider doubt covers the other.
    if (this.#doubts.get(toolCallId) !== UNJUDGED) this.#doubts.set(toolCallId, refusal);
    if (this.#doubts.size > MAX_DOUBTS) this.#doubts.delete(this.#doubts.keys().next().value);
  }
}

function isApproved({ messages, toolCallId }: ExecuteOptions): boolean {
  const contents = Array.isArray(messages) ? messages.flatMap((message) => message?.content) : [];
  const parts = contents.filter(isRecord);
  const request = parts.findLast((part) => part.type === 'tool-approval-request' && part.toolCallId === toolCallId);
  const isAnswer = (part: Record<string, unknown>): boolean =>
    part.type === 'tool-approval-response' && part.approvalId === request?.approvalId;
  return request !== undefined && parts.findLast(isAnswer)?.approved === true;
}
