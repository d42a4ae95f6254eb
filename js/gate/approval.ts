// The `needsApproval` option. AI SDK 6 and 7 ask a person themselves. Elsewhere a call that needs approval is refused.

import { isRecord } from '../options.js';
import type { BoundTool } from '../tool/bound-tool.js';
import type {
  CallOptions,
  DefinitionCallOptions,
  ExecuteOptions,
  FinalResult,
  ToolData,
  ToolName,
  ToolRun,
} from '../types.js';
import { warnOfException } from '../warnings.js';
import { deny } from './denial.js';
import type { Decision, Intent, NeedsApproval } from './types.js';

/** Why the rule must be asked again when a call runs, although the SDK was told that it needs no approval. */
type RecheckCause =
  /** The call could not be described then, so the rule was never asked. */
  | 'rule-not-asked'
  /** The rule previewed the call on this machine's files. That is wrong if the call runs in a sandbox. */
  | 'previewed-outside-sandbox';

const NOT_APPROVED = 'it needs an approval that nobody gave';
const SDK_CANNOT_ASK = `${NOT_APPROVED}. AI SDK 5 cannot ask for one`;
const RECHECK_EXPLANATIONS: Record<RecheckCause, string> = {
  'rule-not-asked': `${NOT_APPROVED}, since it could not be judged when that was due`,
  'previewed-outside-sandbox': `${NOT_APPROVED}, since it was judged by the files outside its sandbox`,
};
const MAX_RECHECKS = 1000;

interface RuleAnswer {
  isNeeded: boolean;
  /** The rule previewed the call on this machine's files. */
  previewedOutsideSandbox: boolean;
}

export class Approval<Name extends ToolName, Context> {
  readonly #tool: BoundTool<Name, Context>;
  readonly #rule: NeedsApproval<Context>;
  /** The inputs that the SDK has asked about, and that need no approval. */
  readonly #clearedInputs = new WeakSet<object>();
  /** The latest calls that must be checked again when they run, by the SDK's `toolCallId`. */
  readonly #rechecks = new Map<string | undefined, RecheckCause>();

  constructor(tool: BoundTool<Name, Context>, rule: NeedsApproval<Context>) {
    this.#tool = tool;
    this.#rule = rule;
  }

  /** The `needsApproval` of an AI SDK tool. */
  get forSdk(): boolean | ((input: unknown, options?: ExecuteOptions<Context>) => Promise<boolean>) {
    if (typeof this.#rule === 'boolean') return this.#rule;
    return (input, options) => this.#answerSdk(input, options ?? {});
  }

  /**
   * The `execute` of an AI SDK tool. AI SDK 5 ignores `needsApproval`, and its calls look like those of 6. So a call
   * runs unchecked only with proof that it was approved, or that the SDK asked about it.
   */
  runForSdk(input: unknown, options: ExecuteOptions<Context>): ToolRun<ToolData<Name>> {
    const isVersion7 = 'context' in options && options.toolCallId !== undefined;
    const isCleared = isVersion7 || (isRecord(input) && this.#clearedInputs.delete(input));
    const recheck = this.#recheckCauseOf(options);
    if ((isCleared && recheck === undefined) || isApprovedInMessages(options)) return this.#tool.run(input, options);
    const explanation = recheck === undefined ? SDK_CANNOT_ASK : RECHECK_EXPLANATIONS[recheck];
    return this.#runUnlessNeeded(input, options, explanation);
  }

  /** The `needsApproval` of a plain definition. A call with wrong input needs none, since it will not run. */
  async isNeeded(input: unknown, options: CallOptions<Context>): Promise<boolean> {
    if (typeof this.#rule === 'boolean') return this.#rule;
    const intent = await this.#tool.intent(input, options);
    if ('status' in intent) return false;
    return (await this.#askRule(intent, input, options)).isNeeded;
  }

  /** The `execute` of a plain definition. */
  runForDefinition(input: unknown, options: DefinitionCallOptions<Context>): ToolRun<ToolData<Name>> {
    // An approved call joins the queue too, so that it cannot overtake a call that is still being checked.
    if (options.approved === true) return this.#tool.runAfterCheck(() => ({ action: 'allow' }), input, options);
    return this.#runUnlessNeeded(input, options, NOT_APPROVED);
  }

  #runUnlessNeeded(input: unknown, options: ExecuteOptions<Context>, explanation: string): ToolRun<ToolData<Name>> {
    const check = async (intent: Intent<Context>): Promise<Decision> => {
      const { isNeeded } = await this.#askRule(intent, input, options);
      return isNeeded ? deny('approval-required', explanation) : { action: 'allow' };
    };
    return this.#tool.runAfterCheck(check, input, options);
  }

  async #answerSdk(input: unknown, options: ExecuteOptions<Context>): Promise<boolean> {
    const intent = await this.#tool.intent(input, options);
    if ('status' in intent) {
      // The call will most likely fail again when it runs, so no person is asked. If it does not fail, the rule decides.
      this.#requireRecheck(options, 'rule-not-asked');
      return false;
    }
    const { isNeeded, previewedOutsideSandbox } = await this.#askRule(intent, input, options);
    if (isNeeded) return true;
    if (previewedOutsideSandbox) this.#requireRecheck(options, 'previewed-outside-sandbox');
    if (isRecord(input)) this.#clearedInputs.add(input);
    return false;
  }

  async #askRule(intent: Intent<Context>, input: unknown, options: ExecuteOptions<Context>): Promise<RuleAnswer> {
    if (typeof this.#rule === 'boolean') return { isNeeded: this.#rule, previewedOutsideSandbox: false };
    let previewedOutsideSandbox = false;
    const preview = (previewOptions?: Pick<CallOptions, 'experimental_sandbox'>): ReturnType<Intent['preview']> => {
      const experimental_sandbox = options.experimental_sandbox ?? previewOptions?.experimental_sandbox;
      if (experimental_sandbox == null) previewedOutsideSandbox = true;
      if (experimental_sandbox === options.experimental_sandbox) return intent.preview();
      const run = this.#tool.runUngated(input, { ...options, experimental_sandbox }, { isPreview: true });
      return run as Promise<FinalResult<unknown>> as ReturnType<Intent['preview']>;
    };
    try {
      const isNeeded = Boolean(await this.#rule({ ...intent, preview }));
      return { isNeeded, previewedOutsideSandbox };
    } catch (error) {
      warnOfException('needsApproval', error);
      return { isNeeded: true, previewedOutsideSandbox };
    }
  }

  #requireRecheck({ toolCallId }: ExecuteOptions<Context>, cause: RecheckCause): void {
    // Several calls can share one id. 'rule-not-asked' applies in or out of a sandbox, so it is never replaced.
    if (this.#rechecks.get(toolCallId) !== 'rule-not-asked') this.#rechecks.set(toolCallId, cause);
    if (this.#rechecks.size > MAX_RECHECKS) {
      const oldestId = this.#rechecks.keys().next().value;
      this.#rechecks.delete(oldestId);
    }
  }

  #recheckCauseOf(options: ExecuteOptions<Context>): RecheckCause | undefined {
    const cause = this.#rechecks.get(options.toolCallId);
    if (cause === 'previewed-outside-sandbox' && options.experimental_sandbox == null) return undefined;
    return cause;
  }
}

/** Whether the conversation holds an approval request for this call, and the latest response to it is a yes. */
function isApprovedInMessages({ messages, toolCallId }: ExecuteOptions): boolean {
  const contents = Array.isArray(messages) ? messages.flatMap((message) => message?.content) : [];
  const parts = contents.filter(isRecord);
  const request = parts.findLast((part) => part.type === 'tool-approval-request' && part.toolCallId === toolCallId);
  if (request === undefined) return false;
  const response = parts.findLast(
    (part) => part.type === 'tool-approval-response' && part.approvalId === request.approvalId,
  );
  return response?.approved === true;
}
