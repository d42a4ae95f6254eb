import { errorWithCode, toBuffer } from '../binding/bytes.js';
import { addon, type NativeMemory } from '../binding/native.js';
import { asOptions, blamingOptions, isRecord, messageOf, refuseUnknown } from '../options.js';
import type { MemoryFileSystem } from './types.js';

const nativeFileSystems = new WeakMap<object, NativeMemory>();

/** The addon's object behind a `memoryFileSystem()`. Tools use it directly, with no round trip through JavaScript. */
export const nativeMemoryOf = (fs: unknown): NativeMemory | undefined => nativeFileSystems.get(fs as object);

/** Files with no disk, for the `fs` option. In `files`, a name that ends in `/` is an empty folder. */
export function memoryFileSystem(
  options: { files?: Record<string, string | Uint8Array> | undefined } = {},
): MemoryFileSystem {
  const { files = {} } = asOptions(options);
  refuseUnknown(options, ['files']);
  const native = new (addon().NativeMemory)();
  const write = (path: string, content: unknown, mode?: number): void =>
    native.writeFile(path, toBuffer(content, `the content of ${path}`), mode);
  blamingOptions(() => {
    if (!isRecord(files)) throw new Error('`files` must be an object');
    for (const [path, content] of files instanceof Map ? files : Object.entries(files)) {
      if (path.endsWith('/')) native.mkdir(path);
      else write(path, content);
    }
  });
  const fs = Object.freeze({
    stat: (path: string) => withErrorCodes(() => JSON.parse(native.stat(path) ?? 'null')),
    readFile: (path: string, encoding?: unknown) =>
      withErrorCodes(() => {
        const bytes = native.readFile(path);
        return typeof encoding === 'string' ? bytes.toString(encoding as BufferEncoding) : bytes;
      }),
    readDir: (path: string) => withErrorCodes(() => JSON.parse(native.readDir(path))),
    writeFile: (path: string, content: unknown, request?: { mode?: number }) =>
      withErrorCodes(() => write(path, content, request?.mode)),
    mkdir: (path: string) => withErrorCodes(() => native.mkdir(path)),
    remove: (path: string) => withErrorCodes(() => native.remove(path)),
    rename: (from: string, to: string) => withErrorCodes(() => native.rename(from, to)),
  });
  nativeFileSystems.set(fs, native);
  return fs as MemoryFileSystem;
}

/** Rejects as `node:fs` does, with a `code` such as `ENOENT`. The addon puts that code at the start of its message. */
async function withErrorCodes<Value>(work: () => Value): Promise<Value> {
  try {
    return work();
  } catch (error) {
    const code = /^E[A-Z]+(?=:)/.exec(messageOf(error))?.[0];
    throw code === undefined ? error : errorWithCode(code, messageOf(error));
  }
}
