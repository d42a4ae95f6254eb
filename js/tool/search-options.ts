// The `tools` option of `tool_search`, which may hold whole AI SDK tools.

import { isRecord } from '../options.js';

export function plainSearchOptions(options: Record<string, unknown>): Record<string, unknown> {
  if (!isRecord(options.tools)) return options;
  // A value that is not a tool is sent as `null`, so that Rust refuses it by name.
  const described = Object.entries(options.tools).map(([name, tool]) => [
    name.toWellFormed(),
    isRecord(tool) ? { description: descriptionOf(tool) } : null,
  ]);
  return { ...options, tools: Object.fromEntries(described) };
}

function descriptionOf({ description = '' }: Record<string, unknown>): string | null {
  if (typeof description !== 'function') return typeof description === 'string' ? description.toWellFormed() : null;
  // AI SDK 7 lets a description depend on a call's context. If it throws without one, only the name is searched.
  try {
    return String(description({ context: {} })).toWellFormed();
  } catch {
    return '';
  }
}
