// Adapts the program's `fs` option, which may have several shapes, to the one protocol that crates/haft-fs speaks.

import { encodeFile, errorWithCode, fromBase64 } from '../binding/bytes.js';
import type { HostHandlers } from '../binding/host-requests.js';
import { isRecord } from '../options.js';

type Method = (...args: unknown[]) => unknown;

/** How to recognise each kind of entry: by its `type` (the numbers are VS Code's), or by a method or flag. */
const KINDS: { kind: string; typeNames: unknown[]; predicates: string[] }[] = [
  { kind: 'link', typeNames: ['symlink', 'link'], predicates: ['isSymbolicLink'] },
  { kind: 'folder', typeNames: ['directory', 'dir', 'folder', 2], predicates: ['isDirectory', 'isDir'] },
  { kind: 'file', typeNames: ['file', 1], predicates: ['isFile'] },
  { kind: 'special', typeNames: ['other', 'special'], predicates: ['isOther'] },
];

export interface AdaptedFileSystem {
  capabilities: { canRename: boolean; canRemove: boolean; hasLinks: boolean };
  handlers: HostHandlers;
}

/** It also accepts Node's method names, so that `node:fs/promises` and its look-alikes need no wrapper. */
export function adaptFileSystem(fs: unknown): AdaptedFileSystem {
  if (!isRecord(fs)) throw new TypeError('`fs` must be an object');
  const optional = (...names: string[]): Method | undefined => {
    const name = names.find((name) => fs[name] !== undefined);
    if (name === undefined) return undefined;
    if (typeof fs[name] !== 'function') throw new TypeError(`\`fs.${name}\` must be a function`);
    return (...args) => (fs[name] as Method)(...args);
  };
  const required = (name: string, nodeName = name): Method => {
    const method = optional(name, nodeName);
    if (method === undefined) throw new TypeError(`\`fs.${name}\` is missing`);
    return method;
  };
  const readLink = optional('readLink', 'readlink');
  const stat = (readLink && optional('lstat')) ?? required('stat');
  const readFile = required('readFile');
  const readDir = required('readDir', 'readdir');
  const writeFile = optional('writeFile');
  const mkdir = optional('mkdir');
  const rename = optional('rename');
  const chmod = optional('chmod');
  const removeFile = optional('remove', 'unlink', 'rm');
  const removeFolder = optional('rmdir', 'remove', 'rm');
  const readOnlyStub = (name: string): Method => {
    return () => Promise.reject(errorWithCode('EROFS', `the file system has no ${name}`));
  };
  const handlers: HostHandlers = {
    'fs.stat': async ([path], signal) => {
      const found = await stat(path, { signal });
      if (found == null) return null;
      if (!isRecord(found)) throw new TypeError('it gave no object');
      const kind = kindOf(found);
      return {
        kind,
        size: finiteNumber(found.size),
        modified: finiteNumber(found.mtimeMs ?? found.mtime ?? found.modified),
        mode: typeof found.mode === 'number' ? found.mode >>> 0 : undefined,
        version: versionText(found.version ?? found.etag),
        owner: found.uid == null ? undefined : `${found.uid}:${found.gid}`,
        links: finiteNumber(found.nlink),
        target: kind === 'link' && readLink ? String(await readLink(path, { signal })) : undefined,
      };
    },
    'fs.readFile': async ([path, maxBytes], signal) => encodeFile(await readFile(path, { signal }), maxBytes),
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
      const write = writeFile ?? readOnlyStub('writeFile');
      await write(path, fromBase64(content), { signal, ...(mode !== null && { mode }) });
      if (mode !== null) await chmod?.(path, mode);
    },
    'fs.mkdir': async ([path], signal) => {
      await mkdir?.(path, { signal });
    },
    'fs.remove': async ([path, kind], signal) => {
      const remove = (kind === 'folder' ? removeFolder : removeFile) ?? readOnlyStub('remove');
      await remove(path, { signal });
    },
    'fs.rename': async ([from, to], signal) => {
      await rename?.(from, to, { signal });
    },
  };
  const canRemove = removeFile !== undefined;
  const capabilities = { canRename: rename !== undefined && canRemove, canRemove, hasLinks: readLink !== undefined };
  return { capabilities, handlers };
}

function kindOf(item: Record<string, unknown>): string | undefined {
  const typeName = item.type ?? item.kind;
  const holds = (name: string): unknown => (typeof item[name] === 'function' ? item[name]() : item[name]);
  for (const { kind, typeNames, predicates } of KINDS) {
    if (typeNames.includes(typeName) || predicates.some(holds)) return kind;
  }
  // Node's `Stats` for a pipe, a socket or a device answers no to all of the above.
  return typeof item.isFile === 'function' ? 'special' : undefined;
}

function versionText(version: unknown): string | undefined {
  if (version == null) return undefined;
  return typeof version === 'object' ? JSON.stringify(version) : String(version);
}

/** An entry may be a name, a full path, or an object with either. Returns `undefined` unless it is directly in `folder`. */
function entryOf(item: unknown, folder: string): { name: string; kind: string | undefined } | undefined {
  const given = isRecord(item) ? (item.name ?? item.path) : item;
  if (typeof given !== 'string') throw new TypeError('it gave an entry with no name');
  const prefix = folder === '/' ? '/' : `${folder}/`;
  const name = given.slice(given.startsWith(prefix) ? prefix.length : 0).replace(/\/$/, '');
  if (['', '.', '..'].includes(name) || name.includes('/')) return undefined;
  if (given.endsWith('/')) return { name, kind: 'folder' };
  return { name, kind: isRecord(item) ? kindOf(item) : undefined };
}

function finiteNumber(value: unknown): number | undefined {
  return value != null && Number.isFinite(Number(value)) ? Number(value) : undefined;
}
