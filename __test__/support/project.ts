// A real folder with a workspace on it, cleared away after the test.

import { expect, onTestFinished } from 'bun:test';
import {
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createWorkspace } from '../../dist/index.mjs';

export const repository = join(import.meta.dir, '../..');

/** Stands for a symbolic link in a list of files. */
export const link = (target) => ({ linkTo: target });

/** A temporary folder. A name that ends in `/` is an empty folder. */
export function folder(files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'haft-test-')));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  put(root, files);
  return root;
}

export function put(root, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(root, name);
    mkdirSync(name.endsWith('/') ? path : dirname(path), { recursive: true });
    if (content.linkTo !== undefined) symlinkSync(content.linkTo, path);
    else if (!name.endsWith('/')) writeFileSync(path, content);
  }
}

/** Every entry beneath `root` with its mode and bytes, for comparing whole trees. */
export function tree(root, prefix = '') {
  const entries = {};
  for (const name of readdirSync(root).sort()) {
    const path = join(root, name);
    const stat = lstatSync(path);
    if (stat.isSymbolicLink()) entries[prefix + name] = `-> ${readlinkSync(path)}`;
    else if (stat.isDirectory()) Object.assign(entries, { [`${prefix + name}/`]: '' }, tree(path, `${prefix + name}/`));
    else if (!stat.isFile()) entries[prefix + name] = 'special';
    else entries[prefix + name] = `${(stat.mode & 0o7777).toString(8)} ${readFileSync(path, 'latin1')}`;
  }
  return entries;
}

/** `options` may be a function of the folder's path. */
export function project(files = {}, options = {}) {
  const root = folder(files);
  const workspace = createWorkspace({ cwd: root, ...(typeof options === 'function' ? options(root) : options) });
  onTestFinished(() => workspace.close());
  return {
    root,
    workspace,
    path: (name) => join(root, name),
    bytes: (name) => readFileSync(join(root, name)),
    text: (name) => readFileSync(join(root, name), 'utf8'),
    put: (more) => put(root, more),
    tree: () => tree(root),
    /** The result of a call that must succeed. */
    ok: async (name, input, call?) => succeeded(await workspace.call(name, input, call)),
    /** The text of a call that must fail with `code`. */
    fails: async (code, name, input, call?) => failed(await workspace.call(name, input, call), code),
  };
}

export function succeeded(result) {
  expect(result.status, result.text).toBe('ok');
  expect(result.text.isWellFormed()).toBe(true);
  return result;
}

export function failed(result, code) {
  expect({ status: result.status, code: result.code }, result.text).toEqual({ status: 'error', code });
  expect(result.text).toMatch(new RegExp(`^Error \\[\\w+:${code}\\]: .+\\. .+\\.`, 's'));
  expect(result.text.isWellFormed()).toBe(true);
  return result.text;
}
