// The `tools` option of `tool_search`, which may hold whole AI SDK tools.

import { isRecord } from './options.js';

export function plainSearchOptions(options: Record<string, unknown>): Record<string, unknown> {
  if (!isRecord(options.tools)) return options;
  // What is no tool crosses as `null`, for Rust to refuse by name.
  const described = Object.entries(options.tools).map(([name, tool]) => [
    name.toWellFormed(),
    isRecord(tool) ? { description: descriptionOf(tool) } : null,
  ]);
  return { ...options, tools: Object.fromEntries(described) };
}

function descriptionOf({ description = '' }: Record<string, unknown>): string | null {
  if (typeof description !== 'function') return typeof description === 'string' ? description.toWellFormed() : null;
  // AI SDK 7 lets a description depend on a call's context. One that cannot do without it leaves the name to search.
  try {
    return String(description({ context: {} })).toWellFormed();
  } catch {
    return '';
  }
}
