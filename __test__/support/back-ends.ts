// The same small project on each back end.

import { onTestFinished } from 'bun:test';
import * as disk from 'node:fs/promises';
import { posix } from 'node:path';
import { createJustBashSandbox } from '@ai-sdk/sandbox-just-bash';
import { createWorkspace, memoryFileSystem } from '../../dist/index.mjs';
import { failed, folder, succeeded } from './project.ts';

const notFoundError = (path) => Object.assign(new Error(`no ${path}`), { code: 'ENOENT' });

/** Like an object store: a class, with flat keys, versions, and names alone in its listings. */
export class Bucket {
  objects = new Map();
  folders = new Set(['/']);
  #clock = 0;

  constructor(files = {}) {
    for (const [name, content] of Object.entries(files)) this.put(posix.resolve('/', name), content);
  }
  put(path, content) {
    this.objects.set(path, { bytes: Buffer.from(content), version: ++this.#clock });
    for (let above = posix.dirname(path); above !== '/'; above = posix.dirname(above)) this.folders.add(above);
  }
  async stat(path) {
    const object = this.objects.get(path);
    if (object) return { type: 'file', size: object.bytes.length, version: object.version };
    return this.folders.has(path) ? { type: 'directory' } : null;
  }
  async readFile(path) {
    if (!this.objects.has(path)) throw notFoundError(path);
    return this.objects.get(path).bytes;
  }
  async readDir(path) {
    const inside = (key) => key !== '/' && posix.dirname(key) === path;
    return [...this.objects.keys(), ...this.folders].filter(inside).map((key) => posix.basename(key));
  }
  async writeFile(path, bytes) {
    this.put(path, bytes);
  }
  async mkdir(path) {
    this.folders.add(path);
  }
  async remove(path) {
    if (!this.objects.delete(path) && !this.folders.delete(path)) throw notFoundError(path);
  }
  async rename(from, to) {
    this.put(to, await Bucket.prototype.readFile.call(this, from));
    this.objects.delete(from);
  }
}

/** Every file and folder beneath `root`, through the methods of an `fs`. */
export async function treeOf(fs, root = '/', prefix = '') {
  const entries = {};
  for (const entry of await (fs.readDir ?? fs.readdir).call(fs, root)) {
    const name = entry.name ?? entry;
    const path = posix.join(root, name);
    const stat = await fs.stat(path);
    if (stat.type === 'directory' || stat.isDirectory === true || stat.isDirectory?.call?.(stat)) {
      Object.assign(entries, { [`${prefix + name}/`]: '' }, await treeOf(fs, path, `${prefix + name}/`));
    } else
      entries[prefix + name] = Buffer.from(await (fs.readFileBuffer ?? fs.readFile).call(fs, path)).toString('latin1');
  }
  return entries;
}

/** A workspace that is closed after the test. `call` is added to the options of every call. */
export function opened(options, call = {}) {
  const workspace = createWorkspace(options);
  onTestFinished(() => workspace.close());
  return {
    workspace,
    call,
    ok: async (name, input, more?) => succeeded(await workspace.call(name, input, { ...call, ...more })),
    fails: async (code, name, input, more?) => failed(await workspace.call(name, input, { ...call, ...more }), code),
  };
}

export async function justBash(files = {}) {
  const session = await createJustBashSandbox({ cwd: '/work' }).createSession();
  const sandbox = session.restricted();
  const put = (name, content) => sandbox.writeBinaryFile({ path: name, content: new Uint8Array(Buffer.from(content)) });
  await sandbox.run({ command: 'mkdir -p /work', workingDirectory: '/' });
  for (const [name, content] of Object.entries(files)) await put(name, content);
  return { sandbox, put, tree: () => treeOf(sandbox.sandbox.bashEnvInstance.fs, '/work') };
}

const onRealDisk = (make) => async (files, options) => {
  const root = folder(files);
  const put = (name, content) => disk.writeFile(`${root}/${name}`, content);
  return { ...make(root, options), put, tree: () => treeOf(disk, root) };
};

const throughFs = (make) => async (files, options) => {
  const fs = make(files);
  const put = (name, content) => fs.writeFile(`/${name}`, content);
  return { ...opened({ fs, ...options }), put, tree: () => treeOf(fs) };
};

/** Each takes files and workspace options, and opens a workspace. Its `put` and `tree` reach the files without the tools. */
export const BACK_ENDS = {
  disk: onRealDisk((cwd, options) => opened({ cwd, ...options })),
  memory: throughFs((files) => memoryFileSystem({ files })),
  'an object store': throughFs((files) => new Bucket(files)),
  'a store with no rename and no versions': throughFs((files) => {
    const bucket = new Bucket(files);
    const stat = bucket.stat.bind(bucket);
    const unversioned = async (path) => stat(path).then((found) => found && { type: found.type, size: found.size });
    return Object.assign(bucket, { rename: undefined, stat: unversioned });
  }),
  'node:fs/promises': onRealDisk((cwd, options) => opened({ cwd, fs: disk, ...options })),
  'just-bash': async (files, options) => {
    const { sandbox, ...rest } = await justBash(files);
    return { ...opened({ cwd: folder(), ...options }, { experimental_sandbox: sandbox }), ...rest };
  },
  "another workspace's sandboxSession()": onRealDisk((cwd, options) =>
    opened({ cwd: folder(), ...options }, { experimental_sandbox: opened({ cwd }).workspace.sandboxSession() }),
  ),
};
