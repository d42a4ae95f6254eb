import { homedir } from 'node:os';
import { posix, resolve } from 'node:path';

/** A `cwd` as the addon takes it: from the process's folder, or from the root of the program's own `fs`. */
export function absoluteFolder(cwd: string, fs: unknown): string {
  return fs !== undefined ? posix.resolve('/', cwd) : resolve(cwd.replace(/^~(?=\/|$)/, () => homedir()));
}
