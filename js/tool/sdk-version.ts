import { createRequire } from 'node:module';

/** The major version of the `ai` that is installed beside this package or the program. A bundle has none. */
export function installedSdkVersion(): number | undefined {
  // An ES module bundle has no `__filename`.
  const packageFile = typeof __filename === 'string' ? [__filename] : [];
  for (const base of [...packageFile, `${process.cwd()}/`]) {
    try {
      return Number.parseInt(createRequire(base)('ai/package.json').version, 10);
    } catch {
      // Not installed there, or bundled.
    }
  }
  return undefined;
}
