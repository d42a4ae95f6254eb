// The fields that make a provider's package declare one of its built-in tools. They differ between versions of the SDK.

import { installedSdkVersion } from '../../tool/sdk-version.js';
import type { PresetOptions } from './builder.js';

export type ProviderPresetOptions<Context = unknown> = PresetOptions<Context> & {
  /** The major version of `ai`. Default: that of the installed package, or else 6. */
  sdk?: 5 | 6 | 7 | undefined;
};

export function sdkVersion(sdk: unknown): number {
  if (sdk === undefined) return installedSdkVersion() ?? 6;
  if (sdk === 5 || sdk === 6 || sdk === 7) return sdk;
  throw new TypeError('@haft/tools: `sdk` must be 5, 6 or 7');
}

/** AI SDK 5 throws on the type `provider`, and later versions throw on `provider-defined`. */
export function providerTool(id: string, name: string, version: number): object {
  return version === 5
    ? { type: 'provider-defined', id, name, args: {} }
    : { type: 'provider', id, args: {}, isProviderExecuted: false };
}
