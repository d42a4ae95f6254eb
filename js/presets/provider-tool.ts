// What makes a provider's package declare one of its own tools, which differs between versions of the SDK.

import { createRequire } from 'node:module';
import type { PresetOptions } from './kit.js';

export type ProviderPresetOptions<Context = unknown> = PresetOptions<Context> & {
  /** The major version of `ai`. Default: that of the installed package, or else 6. */
  sdk?: 5 | 6 | 7 | undefined;
};

export function isVersion5(sdk: unknown): boolean {
  if (sdk === undefined) return installedVersion() === 5;
  if (sdk === 5 || sdk === 6 || sdk === 7) return sdk === 5;
  throw new TypeError('@haft/tools: `sdk` must be 5, 6 or 7');
}

function installedVersion(): number | undefined {
  // An ES module bundle has no `__filename`.
  const own = typeof __filename === 'string' ? [__filename] : [];
  for (const base of [...own, `${process.cwd()}/`]) {
    try {
      return Number.parseInt(createRequire(base)('ai/package.json').version, 10);
    } catch {
      // Not installed there, or bundled.
    }
  }
  return undefined;
}

/** Version 5 throws on the later type, and later versions on 5's. */
export function providerTool(id: string, name: string, isOld: boolean): object {
  return isOld
    ? { type: 'provider-defined', id, name, args: {} }
    : { type: 'provider', id, args: {}, isProviderExecuted: false };
}
