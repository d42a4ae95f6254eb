// The types of tools' options that are not plain JSON. Rust names them through `tsType`.

import type { StepResult, ToolSet } from 'ai' with { 'resolution-mode': 'import' };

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

/** The first types an inline function. The second takes a condition that was declared for particular tools. */
type Stop = ((state: { steps: StepResult<ToolSet>[] }) => unknown) | CallableFunction;

/** A language model of the installed `ai`, or its id. */
export type AgentModel = string | { readonly specificationVersion: string; readonly modelId: string };
export type AgentTools = Record<string, object>;
export type AgentStop = Stop | readonly Stop[];
export type AgentSettings = Record<string, unknown> | (() => Record<string, unknown>);
