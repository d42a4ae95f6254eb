// A change to many files is all or none, however its process ends.

import { describe, expect, onTestFinished, test } from 'bun:test';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createWorkspace } from '../dist/index.mjs';
import { eventually } from './support/commands.ts';
import { patchOf } from './support/editing.ts';
import { nodeArguments, output, runNodeWithMounts, startBun, startNode } from './support/program.ts';
import { folder, link, project, put, succeeded, tree } from './support/project.ts';

const names = Array.from({ length: 200 }, (_, n) => `src/f${String(n).padStart(3, '0')}`);
const update = (name) => `*** Update File: ${name}\n-old\n+new`;
const OLD = { ...Object.fromEntries(names.map((name) => [name, 'old\n'])), gone: 'x\n', moved: 'm\n', file: 'y\n' };
const NEW = {
  ...Object.fromEntries(names.map((name) => [name, 'new\n'])),
  'made/deep/to': 'm\n',
  'file/inside': 'z\n',
};
const PATCH = patchOf(
  [
    ...names.map(update),
    '*** Delete File: gone',
    '*** Update File: moved\n*** Move to: made/deep/to',
    '*** Delete File: file\n*** Add File: file/inside\n+z',
  ].join('\n'),
);

const trees = new Map();
/** What a folder with these files looks like. */
function treeOf(files) {
  if (!trees.has(files)) trees.set(files, tree(folder(files)));
  return trees.get(files);
}

/** Conditions, as source, that hold while the new content is written aside, and while it is swapped in. */
const WRITING = "fs.readdirSync('src').length > 210 || fs.readFileSync('src/f000', 'utf8') === 'new\\n'";
const SWAPPING = "fs.readFileSync('src/f000', 'utf8') === 'new\\n'";

/** Starts a program that applies the patch, and runs `action` as soon as `condition` holds. */
function patching(root, condition, action, start = startNode, patch = PATCH) {
  const child = start(
    `const fs = await import('node:fs');
     const call = haft.createWorkspace({ readBeforeWrite: false }).call('apply_patch', ${JSON.stringify(patch)});
     await new Promise(setImmediate);
     for (const deadline = Date.now() + 60000; !(${condition}) && Date.now() < deadline; );
     ${action};
     process.exitCode = (await call).status === 'ok' ? 0 : 1;`,
    { cwd: root },
  );
  onTestFinished(() => child.kill('SIGKILL'));
  return child;
}

const kill = (signal) => `process.kill(process.pid, '${signal}')`;
const callInNewWorkspace = async (cwd, options = {}) =>
  succeeded(await createWorkspace({ cwd, ...options }).call('ls', {}));
const isHalfMade = (root) => readFileSync(join(root, names.at(-1)), 'utf8') === 'old\n';

async function untilStopped(child) {
  const isStopped = () => /^\d+ \(.*\) T/.test(readFileSync(`/proc/${child.pid}/stat`, 'utf8'));
  await eventually(isStopped);
}

/** A project whose patch was killed with some files swapped and some not. A busy machine may need several tries. */
async function killedHalfway() {
  for (let attempt = 0; attempt < 20; attempt++) {
    const root = folder(OLD);
    await once(patching(root, SWAPPING, kill('SIGKILL')), 'close');
    if (isHalfMade(root)) return root;
  }
  throw new Error('The patch always finished before the kill');
}

describe.each([
  ['written aside', WRITING],
  ['swapped in', SWAPPING],
])('while the files are %s', (_, condition) => {
  test.each([
    ['process.exit on Node', 'process.exit(7)', startNode, [7, null]],
    ['process.exit on Bun', 'process.exit(7)', startBun, [7, null]],
    ['SIGINT on Node', kill('SIGINT'), startNode, [null, 'SIGINT']],
    ['SIGTERM on Bun', kill('SIGTERM'), startBun, [null, 'SIGTERM']],
  ])('%s leaves all or none at once, and ends the process as it would have', async (_, action, start, ending) => {
    const root = folder(OLD);
    expect(await once(patching(root, condition, action, start), 'close')).toEqual(ending);
    expect([treeOf(OLD), treeOf(NEW)]).toContainEqual(tree(root));
  });

  test("a kill leaves all or none after the next workspace's first call", async () => {
    const root = folder(OLD);
    await once(patching(root, condition, kill('SIGKILL')), 'close');
    await callInNewWorkspace(root);
    expect([treeOf(OLD), treeOf(NEW)]).toContainEqual(tree(root));
  });
});

test('a signal that the program handles does not stop the patch', async () => {
  const root = folder(OLD);
  const start = (source, options) => startNode(`process.on('SIGINT', () => {});\n${source}`, options);
  expect(await once(patching(root, WRITING, kill('SIGINT'), start), 'close')).toEqual([0, null]);
  expect(tree(root)).toEqual(treeOf(NEW));
});

test('recovery leaves alone the files that someone has changed since the kill', async () => {
  const root = await killedHalfway();
  const saved = { [names[0]]: 'new\nand mine\n', [names.at(-1)]: 'mine\n' };
  put(root, saved);
  await callInNewWorkspace(root);
  expect(tree(root)).toEqual(tree(folder({ ...OLD, ...saved })));
});

describe('a moved file whose patch is taken back', () => {
  const files = Object.fromEntries(names.map((name) => [name, `${name}\n`]));
  const newPath = (name) => name.replace('src', 'lib');
  const moves = patchOf(names.map((name) => `*** Update File: ${name}\n*** Move to: ${newPath(name)}`).join('\n'));
  const [first] = names;

  /** Every file is at its new path, and the first has left its old one. */
  async function killedWhileMoving() {
    for (let attempt = 0; attempt < 20; attempt++) {
      const root = folder(files);
      await once(patching(root, `!fs.existsSync('${first}')`, kill('SIGKILL'), startNode, moves), 'close');
      if (existsSync(join(root, names.at(-1)))) return root;
    }
    throw new Error('The patch always finished before the kill');
  }

  test('stays at its new path if another file has taken the old one', async () => {
    const root = await killedWhileMoving();
    const saved = { [first]: 'another file\n', [names.at(-1)]: 'edited where it was\n' };
    put(root, saved);
    await callInNewWorkspace(root);
    expect(tree(root)).toEqual(tree(folder({ ...files, ...saved, [newPath(first)]: files[first] })));
  });

  test('stays at its new path if someone has cleared away the temporary files', async () => {
    const root = await killedWhileMoving();
    const temporary = readdirSync(join(root, 'src')).filter((name) => name.startsWith('.haft-'));
    for (const name of temporary) rmSync(join(root, 'src', name));
    const currentPath = (name) => (existsSync(join(root, name)) ? name : newPath(name));
    const expected = Object.fromEntries(names.map((name) => [currentPath(name), files[name]]));
    await callInNewWorkspace(root);
    expect(tree(root)).toEqual(tree(folder(expected)));
  });

  test('stays at its new path if another file has taken the old one while the process lives', async () => {
    const saved = { [first]: 'another file\n', [names.at(-1)]: 'edited where it was\n' };
    for (let attempt = 0; attempt < 20; attempt++) {
      const root = folder(files);
      const child = patching(root, `!fs.existsSync('${first}')`, kill('SIGSTOP'), startNode, moves);
      await untilStopped(child);
      const isInTime = existsSync(join(root, names.at(-2)));
      put(root, saved);
      child.kill('SIGCONT');
      await once(child, 'close');
      if (!isInTime) continue;
      expect(tree(root)).toEqual(tree(folder({ ...files, ...saved, [newPath(first)]: files[first] })));
      return;
    }
    throw new Error('The patch always finished before it was stopped');
  });

  test('waits for a workspace that may change its old path', async () => {
    const root = await killedWhileMoving();
    await callInNewWorkspace(root, { denyWrite: ['src'] });
    expect(existsSync(join(root, newPath(first)))).toBe(true);
    await callInNewWorkspace(root);
    expect(tree(root)).toEqual(treeOf(files));
  });
});

test('a workspace that may not change the files leaves them to one that may', async () => {
  const root = await killedHalfway();
  const interrupted = tree(root);
  await callInNewWorkspace(root, { allowWrite: [] });
  expect(tree(root)).toEqual(interrupted);
  await callInNewWorkspace(root, { denyWrite: ['src'] });
  expect(readFileSync(join(root, names[0]), 'utf8')).toBe('new\n');
  await callInNewWorkspace(root);
  expect(tree(root)).toEqual(treeOf(OLD));
});

test('a file that had to be written in place is put back too', () => {
  const root = folder({ ...OLD, bound: '', real: 'old\n', 'temporary/': '' });
  const before = tree(root);
  const patch = { patch: PATCH.patch.replace('*** Delete', `${update('bound')}\n*** Delete`) };
  const killed = nodeArguments(`const fs = await import('node:fs');
    haft.createWorkspace({ readBeforeWrite: false }).call('apply_patch', ${JSON.stringify(patch)});
    await new Promise(setImmediate);
    for (const deadline = Date.now() + 60000; !(${SWAPPING}) && Date.now() < deadline; );
    ${kill('SIGKILL')};`);
  const wasTakenBack = runNodeWithMounts(
    'mount --bind real bound',
    `const [fs, { spawnSync }] = [await import('node:fs'), await import('node:child_process')];
     spawnSync('node', ${JSON.stringify(killed)});
     const isUnfinished = fs.readdirSync('.').some((name) => name.endsWith('-unfinished.tmp'));
     await haft.createWorkspace().call('ls', {});
     console.log(isUnfinished);`,
    { cwd: root, env: { ...process.env, TMPDIR: join(root, 'temporary') } },
  );
  // On a busy machine the patch may finish before the kill.
  expect(tree(root)).toEqual(wasTakenBack ? before : treeOf({ ...NEW, bound: '', real: 'new\n', 'temporary/': '' }));
});

test('a change that a live process is making is not taken back', async () => {
  const root = folder(OLD);
  const child = patching(root, WRITING, kill('SIGSTOP'));
  await untilStopped(child);
  await callInNewWorkspace(root);
  child.kill('SIGCONT');
  expect(await once(child, 'close')).toEqual([0, null]);
  expect(tree(root)).toEqual(treeOf(NEW));
});

describe('a record that a command has made', () => {
  const RECORD = '.haft-00000000000000ab-change.tmp';

  test('changes nothing that the policy protects', async () => {
    const outside = folder({ file: 'x' });
    const files = { own: 'x', locked: 'x', hidden: 'x', '.git/config': 'x', door: link(outside) };
    const { root, ok, workspace } = project(files);
    await ok('read', { file_path: 'own' });
    const [{ hash }] = workspace.readState().files;
    const paths = ['own', 'locked', 'hidden', '.git/config', 'door/file', `${outside}/file`, `../..${outside}/file`];
    put(root, {
      [RECORD]: JSON.stringify({ version: 1, files: paths.map((path) => ({ path, after: hash, newFolders: 9 })) }),
      [RECORD.replace('change.tmp', 'unfinished.tmp/')]: '',
    });
    await callInNewWorkspace(root, { denyWrite: ['locked'], denyRead: ['hidden'] });
    // The first file shows that the record was followed.
    expect(paths.filter((path) => !existsSync(path.startsWith('/') ? path : join(root, path)))).toEqual(['own']);
  });

  test('does no harm if it is broken, and the file tools cannot write one', async () => {
    const { ok, fails } = project({ [RECORD]: '{"version":1,"files":[{' });
    await ok('write', { file_path: 'f', content: 'x' });
    await fails('denied', 'write', { file_path: RECORD.replace('ab', 'cd'), content: '{}' });
  });
});

test("what a kill left in the swap of a single file goes with the next workspace's first call", async () => {
  const { ok, root } = project({ f: 'x', '.haft-0123456789abcdef-swap.tmp': 'y' });
  await ok('ls', {});
  expect(readdirSync(root)).toEqual(['f']);
});

test('a patch of 1,000 files in 1,000 folders lands where only 256 descriptors may be open', () => {
  const paths = Array.from({ length: 1000 }, (_, n) => `d${n}/f`);
  const root = folder(Object.fromEntries(paths.map((path) => [path, 'old\n'])));
  const { mode } = statSync(join(root, paths[0]));
  const program = `const workspace = haft.createWorkspace({ readBeforeWrite: false });
    console.log((await workspace.call('apply_patch', ${JSON.stringify(patchOf(paths.map(update).join('\n')))})).text);`;
  const text = output('sh', ['-c', 'ulimit -n 256; exec node "$@"', 'sh', ...nodeArguments(program)], { cwd: root });
  expect(text).toStartWith('Updated d0/f');
  expect(tree(root)).toEqual(tree(folder(Object.fromEntries(paths.map((path) => [path, 'new\n'])))));
  expect(statSync(join(root, paths[0])).mode).toBe(mode);
});
