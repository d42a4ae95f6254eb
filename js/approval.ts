// The `needsApproval` option: the AI SDK's own approval flow, and what happens where there is none.

import type { BoundTool } from './bound-tool.js';
import type { Decision, Intent, NeedsApproval } from './gate-types.js';
import { isRecord } from './options.js';
import type {
  CallOptions,
  DefinitionCallOptions,
  ExecuteOptions,
  FinalResult,
  ToolData,
  ToolName,
  ToolRun,
} from './types.js';
import { warnOfException } from './warnings.js';

const UNAPPROVED = 'it needs an approval that nobody gave';
const UNASKED = `${UNAPPROVED}. AI SDK 5 cannot ask for one`;
const MISJUDGED = `${UNAPPROVED}, since it was judged by the files outside its sandbox`;
const UNJUDGED = `${UNAPPROVED}, since it could not be judged when that was due`;
const MAX_DOUBTS = 1000;

interface Verdict {
  isNeeded: boolean;
  /** The rule previewed the call on this machine's files, and the call may yet run in a sandbox. */
  sawOwnFiles: boolean;
}

export class Approval<Name extends ToolName, Context> {
  readonly #tool: BoundTool<Name, Context>;
  readonly #rule: NeedsApproval<Context>;
  /** The inputs that the SDK has asked about, and that need no approval. */
  readonly #cleared = new WeakSet<object>();
  /** The latest calls that were let through on doubtful grounds, by the SDK's id, each with the reason to refuse it. */
  readonly #doubts = new Map<string | undefined, string>();

  constructor(tool: BoundTool<Name, Context>, rule: NeedsApproval<Context>) {
    this.#tool = tool;
    this.#rule = rule;
  }

  /** The `needsApproval` of an AI SDK tool. */
  get forSdk(): boolean | ((input: unknown, options?: ExecuteOptions<Context>) => Promise<boolean>) {
    return typeof this.#rule === 'boolean' ? this.#rule : (input, options) => this.#answerSdk(input, options ?? {});
  }

  /** AI SDK 5 ignores `needsApproval`, and looks like 6, so a call must show that it was approved or needs no approval. */
  runForSdk(input: unknown, options: ExecuteOptions<Context>): ToolRun<ToolData<Name>> {
    const isVersion7 = 'context' in options && options.toolCallId !== undefined;
    const isCleared = isVersion7 || (isRecord(input) && this.#cleared.delete(input));
    const doubt = this.#doubts.get(options.toolCallId);
    const isInDoubt = doubt === UNJUDGED || (doubt === MISJUDGED && options.experimental_sandbox != null);
    if ((isCleared && !isInDoubt) || isApproved(options)) return this.#tool.run(input, options);
    return this.#runUnlessNeeded(input, options, isInDoubt ? doubt : UNASKED);
  }

  /** The `needsApproval` of a plain definition. A call with wrong input needs none, since it will not run. */
  async isNeeded(input: unknown, options: CallOptions<Context>): Promise<boolean> {
    if (typeof this.#rule === 'boolean') return this.#rule;
    const intent = await this.#tool.intent(input, options);
    if ('status' in intent) return false;
    return (await this.#judge(intent, input, options)).isNeeded;
  }

  /** The `execute` of a plain definition. */
  runForDefinition(input: unknown, options: DefinitionCallOptions<Context>): ToolRun<ToolData<Name>> {
    // An approved call takes its place in the queue too, so that it overtakes no call that is still being judged.
    if (options.approved === true) return this.#tool.runAfter(() => ({ action: 'allow' }), input, options);
    return this.#runUnlessNeeded(input, options, UNAPPROVED);
  }

  #runUnlessNeeded(input: unknown, options: ExecuteOptions<Context>, reason: string): ToolRun<ToolData<Name>> {
    const check = async (intent: Intent<Context>): Promise<Decision> => {
      const { isNeeded } = await this.#judge(intent, input, options);
      return isNeeded ? { action: 'deny', reason } : { action: 'allow' };
    };
    return this.#tool.runAfter(check, input, options);
  }

  async #answerSdk(input: unknown, options: ExecuteOptions<Context>): Promise<boolean> {
    const intent = await this.#tool.intent(input, options);
    if ('status' in intent) {
      // It will most likely fail again, so nobody need look at it. If it does not, it is judged then.
      this.#doubt(options, UNJUDGED);
      return false;
    }
    const { isNeeded, sawOwnFiles } = await this.#judge(intent, input, options);
    if (isNeeded) return true;
    if (sawOwnFiles) this.#doubt(options, MISJUDGED);
    if (isRecord(input)) this.#cleared.add(input);
    return false;
  }

  async #judge(intent: Intent<Context>, input: unknown, options: ExecuteOptions<Context>): Promise<Verdict> {
    if (typeof this.#rule === 'boolean') return { isNeeded: this.#rule, sawOwnFiles: false };
    let sawOwnFiles = false;
    const preview = (place?: Pick<CallOptions, 'experimental_sandbox'>): ReturnType<Intent['preview']> => {
      const experimental_sandbox = options.experimental_sandbox ?? place?.experimental_sandbox;
      sawOwnFiles ||= experimental_sandbox == null;
      if (experimental_sandbox === options.experimental_sandbox) return intent.preview();
      const run = this.#tool.runUngated(input, { ...options, experimental_sandbox }, { isPreview: true });
      return run as Promise<FinalResult<unknown>> as ReturnType<Intent['preview']>;
    };
    try {
      const isNeeded = Boolean(await this.#rule({ ...intent, preview }));
      return { isNeeded, sawOwnFiles };
    } catch (error) {
      warnOfException('needsApproval', error);
      return { isNeeded: true, sawOwnFiles };
    }
  }

  #doubt({ toolCallId }: ExecuteOptions<Context>, reason: string): void {
    // One id can stand for several calls, and the wider doubt covers the other.
    if (this.#doubts.get(toolCallId) !== UNJUDGED) this.#doubts.set(toolCallId, reason);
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
