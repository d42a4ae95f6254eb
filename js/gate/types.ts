import type { ErrorCode, JobEvent } from '../generated/types.js';
import type { CallOptions, FinalResult, ToolInput, ToolName } from '../types.js';

/** A signature can rename any field, so none is sure to be there under Haft's name. */
type Renamable<Input> = {
  [Field in keyof Input]?: Input[Field] extends (infer Item extends object)[] ? Renamable<Item>[] : Input[Field];
};

// The next two types are not exported, so they must be aliases. TypeScript can inline an alias into a program's own
// declaration files, but it cannot inline an interface.

type CallOf<Name extends ToolName> = {
  /** Haft's own name for the tool, whatever its signature. A test of it types `input`. */
  tool: Name;
  /** Repaired and valid, in the model's names. Changing it changes nothing: return a `rewrite`. */
  input: Renamable<ToolInput<Name>> & Record<string, unknown>;
};

type CallFacts<Context> = {
  /** Unique to the call. */
  id: string;
  /** The name that the model used. */
  toolName: string;
  readOnly: boolean;
  /** For `bash`: the simple commands inside the script, or `null` where they cannot be known. */
  commands?: string[] | null;
  /** The SDK's id for the call. */
  toolCallId?: string;
  /** The task id of the sub-agent that makes the call. */
  agentId?: string;
  context: Context;
  /** The result that a change to files would give, with its diff. `unsupported` for other tools. */
  preview(): Promise<FinalResult<{ diff: string }>>;
};

/** A call that is about to run. */
export type Intent<Context = unknown> = CallFacts<Context> & { [Name in ToolName]: CallOf<Name> }[ToolName];

export type PendingCall<Context = unknown> = Intent<Context> & { reason: string };

export type Resolution =
  { action: 'allow' } | { action: 'deny'; reason?: string | undefined } | { action: 'rewrite'; input: unknown };
export type Decision = Resolution | { action: 'suspend'; reason?: string | undefined };
export type Gate<Context = unknown> = (intent: Intent<Context>) => Decision | PromiseLike<Decision>;

export type ApprovalIntent<Context = unknown> = Intent<Context> & {
  /** The SDK does not say here which sandbox the call will run in, so pass it if there is one. */
  preview(options?: Pick<CallOptions, 'experimental_sandbox'>): Promise<FinalResult<{ diff: string }>>;
};

export type NeedsApproval<Context = unknown> =
  boolean | ((intent: ApprovalIntent<Context>) => boolean | PromiseLike<boolean>);

export interface SettledEvent {
  type: 'settled';
  id: string;
  toolName: string;
  /** What was decided. `abort` if the call ended first. */
  action: Resolution['action'] | 'abort';
  status: 'ok' | 'error';
  code?: ErrorCode;
  result: FinalResult<unknown>;
}

/** What `onEvent` receives. */
export type WorkspaceEvent<Context = unknown> =
  ({ type: 'intent' } & Intent<Context>) | ({ type: 'suspended' } & PendingCall<Context>) | SettledEvent | JobEvent;
