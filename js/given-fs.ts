// Brings the `fs` option's answers into the one shape that src/fs/stores/given.rs takes.

import { fileAnswer, fromBase64, withCode } from './bytes.js';
import { isRecord } from './options.js';
import type { Answerers } from './questions.js';

type Method = (...args: unknown[]) => unknown;

/** Each kind with its names (the numbers are VS Code's), and the method or flag that tells it. */
const KINDS: [kind: string, names: unknown[], test: string][] = [
  ['link', ['symlink', 'link'], 'isSymbolicLink'],
  ['folder', ['directory', 'dir', 'folder', 2], 'isDirectory'],
  ['folder', [], 'isDir'],
  ['file', ['file', 1], 'isFile'],
  ['special', ['other', 'special'], 'isOther'],
];

export interface GivenFs {
  canRename: boolean;
  canRemove: boolean;
  hasLinks: boolean;
  answerers: Answerers;
}

/** Node's names do too, so that `node:fs/promises` and its look-alikes need no wrapper. */
export function givenFs(fs: unknown): GivenFs {
  if (!isRecord(fs)) throw new TypeError('`fs` must be an object');
  const optional = (...names: string[]): Method | undefined => {
    const name = names.find((name) => fs[name] !== undefined);
    if (name === undefined) return undefined;
    if (typeof fs[name] !== 'function') throw new TypeError(`\`fs.${name}\` must be a function`);
    return (...args) => (fs[name] as Method)(...args);
  };
  const required = (name: string, other = name): Method => {
    const method = optional(name, other);
    if (method === undefined) throw new TypeError(`\`fs.${name}\` is missing`);
    return method;
  };
  const readLink = optional('readLink', 'readlink');
  const stat = (readLink && optional('lstat')) ?? required('stat');
  const [readFile, readDir] = [required('readFile'), required('readDir', 'readdir')];
  const [writeFile, mkdir, rename, chmod] = ['writeFile', 'mkdir', 'rename', 'chmod'].map((name) => optional(name));
  const [removeFile, removeFolder] = [optional('remove', 'unlink', 'rm'), optional('rmdir', 'remove', 'rm')];
  const lacking = (name: string): Method => {
    return () => Promise.reject(withCode('EROFS', `the file system has no ${name}`));
  };
  const answerers: Answerers = {
    'fs.stat': async ([path], signal) => {
      const found = await stat(path, { signal });
      if (found == null) return null;
      if (!isRecord(found)) throw new TypeError('it gave no object');
      const kind = kindOf(found);
      const version = found.version ?? found.etag;
      return {
        kind,
        size: finite(found.size),
        modified: finite(found.mtimeMs ?? found.mtime ?? found.modified),
        mode: typeof found.mode === 'number' ? found.mode >>> 0 : undefined,
        version: version == null ? undefined : typeof version === 'object' ? JSON.stringify(version) : String(version),
        owner: found.uid == null ? undefined : `${found.uid}:${found.gid}`,
        links: finite(found.nlink),
        target: kind === 'link' && readLink ? String(await readLink(path, { signal })) : undefined,
      };
    },
    'fs.readFile': async ([path, maxBytes], signal) => fileAnswer(await readFile(path, { signal }), maxBytes),
    'fs.readDir': async ([path], signal) => {
      const found = await readDir(path, { signal, withFileTypes: true });
      if (found == null) return null;
      if (typeof found !== 'object') throw new TypeError('it gave no list');
      const entries = new Map<string, object>();
      for await (const item of found as AsyncIterable<unknown>) {
        const entry = entryOf(Array.isArray(item) ? { name: item[0], type: item[1] } : item, path as string);
        if (entry !== undefined) entries.set(entry.name, entry);
      }
      return [...entries.values()];
    },
    'fs.writeFile': async ([path, content, mode], signal) => {
      await (writeFile ?? lacking('writeFile'))(path, fromBase64(content), { signal, ...(mode !== null && { mode }) });
      if (mode !== null) await chmod?.(path, mode);
    },
    'fs.mkdir': async ([path], signal) => void (await mkdir?.(path, { signal })),
    'fs.remove': async ([path, kind], signal) =>
      void (await ((kind === 'folder' ? removeFolder : removeFile) ?? lacking('remove'))(path, { signal })),
    'fs.rename': async ([from, to], signal) => void (await rename?.(from, to, { signal })),
  };
  const canRemove = removeFile !== undefined;
  return { canRename: rename !== undefined && canRemove, canRemove, hasLinks: readLink !== undefined, answerers };
}

function kindOf(item: Record<string, unknown>): string | undefined {
  const named = item.type ?? item.kind;
  const passes = (test: string): unknown => (typeof item[test] === 'function' ? item[test]() : item[test]);
  const kind = KINDS.find(([, names, test]) => names.includes(named) || passes(test))?.[0];
  return kind ?? (typeof item.isFile === 'function' ? 'special' : undefined);
}

/** An entry may be a name, a whole path, or an object with either. One that is not directly inside is left out. */
function entryOf(item: unknown, folder: string): { name: string; kind: string | undefined } | undefined {
  const given = isRecord(item) ? (item.name ?? item.path) : item;
  if (typeof given !== 'string') throw new TypeError('it gave an entry with no name');
  const prefix = folder === '/' ? '/' : `${folder}/`;
  const name = given.slice(given.startsWith(prefix) ? prefix.length : 0).replace(/\/$/, '');
  if (['', '.', '..'].includes(name) || name.includes('/')) return undefined;
  return { name, kind: given.endsWith('/') ? 'folder' : isRecord(item) ? kindOf(item) : undefined };
}

function finite(value: unknown): number | undefined {
  return value != null && Number.isFinite(Number(value)) ? Number(value) : undefined;
}
