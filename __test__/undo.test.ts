import { expect, test } from 'bun:test';
import { chmodSync, rmSync } from 'node:fs';
import { UndoError } from '../dist/index.mjs';
import { patchOf } from './support/editing.ts';
import { gitApplied } from './support/git.ts';
import { link, project, tree } from './support/project.ts';
import { seeded } from './support/random.ts';

const unguarded = { readBeforeWrite: false };
const write = (file_path, content) => ['write', { file_path, content }];

test('changes lists what happened since the mark, and restore takes it back', async () => {
  const { workspace, ok, tree, path } = project({ a: 'a\n', 'run.sh': 'x\n', key: 'k\n', same: 's\n' }, unguarded);
  chmodSync(path('run.sh'), 0o750);
  chmodSync(path('key'), 0o600);
  await ok(...write('earlier', ''));
  const mark = await workspace.checkpoint();
  const before = tree();
  await ok(...write('a', 'b\n'));
  await ok(...write('deep/er/new', 'n\n'));
  await ok('apply_patch', patchOf('*** Update File: run.sh\n*** Move to: half-way\n*** Delete File: key'));
  await ok('apply_patch', patchOf('*** Update File: half-way\n*** Move to: bin/run'));
  await ok(...write('same', 'other\n'));
  await ok(...write('same', 's\n'));
  expect((await workspace.changes(mark)).files).toEqual([
    { path: 'a', action: 'update' },
    { path: 'bin/run', action: 'move', from: 'run.sh' },
    { path: 'deep/er/new', action: 'add' },
    { path: 'key', action: 'delete' },
  ]);
  await workspace.restore(mark);
  expect(tree()).toEqual(before);
  expect(await workspace.changes(mark)).toEqual({ files: [], diff: '' });
});

test('a checkpoint comes after the calls that have already started', async () => {
  const { workspace, text } = project();
  workspace.call(...write('f', 'one'));
  const mark = workspace.checkpoint();
  workspace.call(...write('f', 'two'));
  await workspace.restore(await mark);
  expect(text('f')).toBe('one');
});

test.each([
  ['changed', ({ put }) => put({ f: 'theirs' })],
  ['deleted', ({ path }) => rmSync(path('f'))],
  ['made executable', ({ path }) => chmodSync(path('f'), 0o755)],
  [
    'changed between two edits',
    ({ put, ok }) => {
      put({ f: 'theirs' });
      return ok(...write('f', 'ours again'));
    },
  ],
])('restore refuses, naming the file, when someone else has %s it', async (_, meddle) => {
  const made = project({ f: 'old', g: 'old' }, unguarded);
  const mark = await made.workspace.checkpoint();
  for (const name of ['f', 'g']) await made.ok(...write(name, 'ours'));
  await meddle(made);
  const before = made.tree();
  const error = await made.workspace.restore(mark).catch((error) => error);
  expect(error).toBeInstanceOf(UndoError);
  expect(error).toMatchObject({ code: 'conflict', files: ['f'], message: expect.stringContaining('changed f.') });
  expect(made.tree()).toEqual(before);
});

test("restore leaves other people's files, and the folder that holds them", async () => {
  const { workspace, ok, put, tree } = project();
  const mark = await workspace.checkpoint();
  await ok(...write('d/ours', ''));
  put({ 'd/theirs': '' });
  await workspace.restore(mark);
  expect(Object.keys(tree())).toEqual(['d/', 'd/theirs']);
});

test('after a restore the model must read again', async () => {
  const { workspace, ok, fails } = project({ f: 'old' });
  await ok('read', { file_path: 'f' });
  const mark = await workspace.checkpoint();
  await ok(...write('f', 'new'));
  await workspace.restore(mark);
  await fails('stale', ...write('f', 'newer'));
});

test('the journal gives up its oldest checkpoints at its limit, and knows only its own', async () => {
  const { workspace, ok, text } = project({}, { limits: { maxJournalBytes: 30_000 } });
  const marks = [];
  for (let n = 0; n < 8; n++) {
    marks.push(await workspace.checkpoint());
    await ok(...write('f', String(n).repeat(5000)));
  }
  await expect(workspace.restore(marks[0])).rejects.toMatchObject({ code: 'too-large' });
  await expect(project().workspace.changes(marks[7])).rejects.toMatchObject({ code: 'invalid-input' });
  await workspace.restore(marks[7]);
  expect(text('f')).toBe('6'.repeat(5000));
});

test('after random changes, every checkpoint gives back its exact tree, in any order', async () => {
  const names = ['a', 'b', 'run', 'alias', 'd/c', 'd/e/f', 'n/o', 'a/under', 'bin'];
  for (let seed = 0; seed < 60; seed++) {
    const { pick, times, below } = seeded(seed);
    const files = {
      a: '\uFEFFx\r\ny',
      b: 'x\n',
      run: 'x\n',
      alias: link('b'),
      'd/c': 'x\n',
      'd/keep': '',
      'empty/': '',
    };
    const made = project({ ...files, bin: 'x\0\0' }, unguarded);
    chmodSync(made.path('run'), 0o750);
    const operation = () =>
      pick([
        `*** Add File: ${pick(names)}\n+x\n+${below(9)}`,
        `*** Delete File: ${pick(names)}`,
        `*** Update File: ${pick(names)}\n*** Move to: ${pick(names)}${pick(['', '\n x\n+m'])}`,
        `*** Update File: ${pick(names)}\n x\n+${below(9)}`,
      ]);
    const states = [];
    for (let step = 0; step < 14; step++) {
      const before = made.tree();
      if (step % 4 === 0) states.push([await made.workspace.checkpoint(), before]);
      const result = await made.workspace.call(
        'apply_patch',
        patchOf([operation(), ...times(1, operation)].join('\n')),
      );
      expect(result.code, `seed ${seed}: ${result.text}`).not.toBe('internal');
      if (result.status === 'error') expect(made.tree(), `seed ${seed}: ${result.text}`).toEqual(before);
    }
    for (const [mark, state] of [pick(states), pick(states), states[0]]) {
      await made.workspace.restore(mark);
      expect(made.tree(), `seed ${seed}`).toEqual(state);
    }
  }
});

test('the diff of several steps applies with git', async () => {
  const files = { a: '\uFEFFone\r\ntwo\r\n', b: 'b\n', c: 'c\n' };
  const made = project(files, unguarded);
  const mark = await made.workspace.checkpoint();
  await made.ok('edit', { file_path: 'a', old_string: 'one', new_string: '1' });
  await made.workspace.checkpoint();
  await made.ok(
    'apply_patch',
    patchOf('*** Update File: a\n*** Move to: z\n-two\n+2\n*** Delete File: b\n*** Add File: new\n+n'),
  );
  expect(tree(gitApplied(files, (await made.workspace.changes(mark)).diff))).toEqual(made.tree());
});
