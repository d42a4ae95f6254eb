// Haft's tools under the names and shapes of other suites, and of the tools that models were trained on.

export type { MappedTool } from '../mapping/route.js';
export * from './agent-dev-lab.js';
export * from './anthropic.js';
export type { PresetOptions } from './builder.js';
export * from './dex.js';
export * from './openai.js';
export type { ProviderPresetOptions } from './provider-tool.js';
