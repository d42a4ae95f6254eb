// The types of tools' options that are not plain JSON. Rust names them through `tsType`.

/** The last argument of a callback. */
export interface CallbackOptions {
  /** Fires when the call is aborted or times out. */
  abortSignal: AbortSignal;
  /** The SDK's context. */
  context: unknown;
}

export type OnSearch = (
  query: string,
  filters: { allowed_domains?: string[]; blocked_domains?: string[] },
  call: CallbackOptions,
) => unknown;

export type OnQuestion = (question: string, options: string[] | undefined, call: CallbackOptions) => unknown;

/** A language model of the installed `ai`, or its id. */
export type AgentModel = string | { readonly specificationVersion: string; readonly modelId: string };
export type AgentTools = Record<string, object>;
export type AgentStop = ((state: never) => unknown) | readonly ((state: never) => unknown)[];
export type AgentSettings = Record<string, unknown> | (() => Record<string, unknown>);
