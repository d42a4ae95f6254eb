import { homedir } from 'node:os';
import { posix, resolve } from 'node:path';

/** Makes `cwd` absolute as the addon does: from the root of a custom `fs`, or else from the process's folder. */
export function absoluteFolder(cwd: string, fs: unknown): string {
  if (fs !== undefined) return posix.resolve('/', cwd);
  return resolve(cwd.replace(/^~(?=\/|$)/, () => homedir()));
}
