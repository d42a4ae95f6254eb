import { describe, expect, test } from 'bun:test';
import { chmodSync } from 'node:fs';
import { codexApplies } from './support/codex.ts';
import { opened, patchOf } from './support/editing.ts';
import { encode, SAMPLES } from './support/encodings.ts';
import { folder, link, project, tree } from './support/project.ts';
import { seeded } from './support/random.ts';

const unguarded = { readBeforeWrite: false };

test('adds, updates, moves and deletes in one go', async () => {
  const { ok, tree, path } = project({ a: 'one\ntwo\n', 'run.sh': 'x\n', old: 'bye\n' }, unguarded);
  chmodSync(path('run.sh'), 0o755);
  const { data, text } = await ok(
    'apply_patch',
    patchOf(
      '*** Update File: a\n@@\n one\n-two\n+2\n*** Add File: d/new\n+hi\n*** Update File: run.sh\n*** Move to: bin/run\n-x\n+y\n*** Delete File: old',
    ),
  );
  expect(data.files).toEqual([
    { path: 'a', action: 'update' },
    { path: 'bin/run', action: 'move', from: 'run.sh' },
    { path: 'd/new', action: 'add' },
    { path: 'old', action: 'delete' },
  ]);
  expect(text).toBe('Updated a\nMoved run.sh to bin/run\nAdded d/new\nDeleted old');
  expect(tree()).toEqual({ a: '644 one\n2\n', 'bin/': '', 'bin/run': '755 y\n', 'd/': '', 'd/new': '644 hi\n' });
});

test("the description's own example applies", async () => {
  const { ok, text, workspace } = project(
    { 'src/cart.py': 'def total(items):\n    subtotal = sum(items)\n    return subtotal\n', 'src/old.py': '' },
    unguarded,
  );
  const [patch] = workspace.tools(['apply_patch']).apply_patch.description.match(/\*\*\* Begin Patch.*End Patch/s);
  await ok('apply_patch', { patch });
  expect(text('src/basket.py')).toEndWith('    return round(subtotal, 2)\n');
});

test('a move can give a file the plain name that looks like its own', async () => {
  const { ok, tree } = project({ 'it’s – here': 'a\n' }, unguarded);
  await ok('apply_patch', patchOf("*** Update File: it's - here\n*** Move to: it's - here\n-a\n+b"));
  expect(Object.keys(tree())).toEqual(['it’s – here']);
  await ok('apply_patch', patchOf("*** Update File: it’s – here\n*** Move to: it's - here"));
  expect(tree()).toEqual({ "it's - here": expect.stringMatching(/ b\n$/) });
});

describe('where it does better than the codex binary', () => {
  test.each([
    ['a move onto itself', 'a\n', '*** Move to: ./f\n-a\n+b', 'b\n'],
    [
      'Shift-JIS',
      encode(`${SAMPLES.shiftjis[1]}\r\nx\r\n`, 'shiftjis'),
      '-x\n+日本',
      encode(`${SAMPLES.shiftjis[1]}\r\n日本\r\n`, 'shiftjis'),
    ],
  ])('%s', async (_, before, body, after) => {
    const { ok, bytes } = await opened(before);
    await ok('apply_patch', patchOf(`*** Update File: f\n${body}`));
    expect(bytes('f')).toEqual(Buffer.from(after));
  });

  test('a rename needs no chunk, and a binary file no read', async () => {
    const { ok, tree } = project({ a: 'x\0\0', b: 'y\0\0' });
    await ok('apply_patch', patchOf('*** Update File: a\n*** Move to: c\n*** Delete File: b'));
    expect(tree()).toEqual({ c: '644 x\0\0' });
  });
});

test("git's line numbers that fit none of several places are ambiguous", async () => {
  await (await opened('a\nx\nb\nx\n')).fails(
    'ambiguous',
    'apply_patch',
    patchOf('*** Update File: f\n@@ -3 +3 @@\n-x\n+y'),
  );
});

test('deleting a link leaves its target, and updating one goes through it', async () => {
  const { ok, tree } = project({ real: 'a\n', one: link('real'), two: link('real') }, unguarded);
  await ok('apply_patch', patchOf('*** Delete File: one\n*** Update File: two\n-a\n+b'));
  expect(tree()).toEqual({ real: '644 b\n', two: '-> real' });
});

test('a last chunk that fails changes no file, leaves no folder, and shows the closest lines', async () => {
  const { fails, tree } = project({ a: 'one\n', b: 'first\nconst limit = 250;\n' }, unguarded);
  const before = tree();
  const text = await fails(
    'no-match',
    'apply_patch',
    patchOf('*** Add File: d/e/new\n+x\n*** Update File: a\n-one\n+1\n*** Update File: b\n-const limit = 25;'),
  );
  expect(text).toMatch(/Chunk 1 of b.*\n2\tconst limit = 250;$/s);
  expect(tree()).toEqual(before);
});

test.each(['*** Add File: f\n+new', '*** Update File: g\n*** Move to: f'])(
  '%j over a file needs a read of all of it',
  async (body) => {
    const { ok, fails, text } = project({ f: 'a\nb\n', g: 'new\n' });
    await ok('read', { file_path: 'g' });
    await fails('not-read', 'apply_patch', patchOf(body));
    await ok('read', { file_path: 'f', limit: 1 });
    await fails('not-read', 'apply_patch', patchOf(body));
    await ok('read', { file_path: 'f', offset: 2 });
    await ok('apply_patch', patchOf(body));
    await ok('edit', { file_path: 'f', old_string: 'new', new_string: 'newer' });
    expect(text('f')).toBe('newer\n');
  },
);

test('every path is under the policy and the rule of reading first', async () => {
  const { fails } = project({ f: 'a\n', secret: 's\n', fixed: 'a\n' }, { denyRead: ['secret'], denyWrite: ['fixed'] });
  for (const body of ['*** Update File: f\n-a', '*** Delete File: f'])
    await fails('not-read', 'apply_patch', patchOf(body));
  for (const body of [
    '*** Add File: ../out\n+x',
    '*** Update File: f\n*** Move to: ../out',
    '*** Update File: secret\n*** Move to: open',
    '*** Delete File: fixed',
  ]) {
    await fails('denied', 'apply_patch', patchOf(body));
  }
  await fails('not-found', 'apply_patch', patchOf('*** Delete File: none'));
});

test('a malformed patch names its line', async () => {
  const { fails } = project({ f: 'a\n' }, { limits: { maxPatchFiles: 1 } });
  expect(await fails('invalid-input', 'apply_patch', patchOf('*** Update File: f\n@@\n-a\nb'))).toContain('Line 5');
  for (const patch of [
    '',
    '--- a/f\n+++ b/f',
    '*** Begin Patch\n*** Delete File: f',
    patchOf('').patch,
    patchOf('*** Update File: f').patch,
  ]) {
    await fails('invalid-input', 'apply_patch', { patch });
  }
  await fails('too-large', 'apply_patch', patchOf('*** Add File: a\n*** Add File: b'));
});

test('whatever the codex binary accepts is accepted, with the same bytes', async () => {
  const texts = ['a', 'b', 'c', '', '', '  a', 'b  ', '“q”', '"q"', 'x – y', '@@', '*** odd', '+', ' '];
  let accepted = 0;
  for (let seed = 0; seed < Number(process.env.HAFT_PATCH_SEEDS ?? 500); seed++) {
    const { pick, times, chance, below } = seeded(seed);
    const lines = times(9, () => pick(texts));
    const blur = (line) =>
      chance(80) ? line : pick([line.trim(), `${line} `, `\t${line}`, line.replace(/[“”]/g, '"').replace('–', '-')]);
    let cursor = 0;
    const chunk = (index) => {
      cursor += below(2);
      const anchor = chance(25) && cursor < lines.length ? ` ${blur(lines[cursor++])}` : '';
      const old = () => (cursor < lines.length ? pick([' ', ' ', '-']) + blur(lines[cursor++]) : '+end');
      // An added chunk at an anchor is the one place where the two are meant to differ.
      const body = [
        anchor && cursor === lines.length ? ' ' : anchor ? old() : chance(30) ? '+only' : old(),
        ...times(3, () => (chance(40) ? `+${pick(texts)}` : old())),
      ];
      const spelled = body.map((line) => (line === ' ' && chance(50) ? '' : line));
      return [
        ...(index === 0 && !anchor && chance(30) ? [] : [`@@${anchor}`]),
        ...spelled,
        ...(chance(10) ? ['*** End of File'] : []),
        ...(chance(12) ? [''] : []),
      ];
    };
    const add = () => [
      `*** Add File: ${pick(['new', 'd/new', 'g', 'two words'])}`,
      ...times(3, () => `+${pick(texts)}`),
    ];
    const update = [
      '*** Update File: f',
      ...(chance(15) ? [`*** Move to: ${pick(['d/to', 'g'])}`] : []),
      ...chunk(0),
      ...times(2, () => chunk(1)).flat(),
    ];
    const body = [
      ...(chance(20) ? add() : []),
      ...update,
      ...(chance(15) ? ['*** Delete File: g'] : []),
      ...(chance(15) ? add() : []),
    ];
    const bare = ['*** Begin Patch', ...body, '*** End Patch'].join(chance(5) ? '\r\n' : '\n');
    const patch = chance(8) ? `<<'EOF'\n${bare}\nEOF\n` : bare;

    const files = { f: lines.map((line) => `${line}\n`).join(''), g: 'other\n' };
    const theirs = folder(files);
    if (!codexApplies(theirs, patch)) continue;
    accepted++;
    const ours = project(files, unguarded);
    const result = await ours.workspace.call('apply_patch', { patch });
    expect(ours.tree(), `seed ${seed}: ${JSON.stringify([files.f, patch])} ${result.text}`).toEqual(tree(theirs));
  }
  expect(accepted).toBeGreaterThan(200);
});

test('random text gets a result, never a panic, and a failure changes nothing', async () => {
  const pieces = [
    '*** Begin Patch',
    '*** End Patch',
    '*** Update File: f',
    '*** Add File: g',
    '*** Delete File: f',
    '*** Move to: g',
    '*** End of File',
    '@@',
    '@@ ',
    '@@ é',
    '\\ No newline at end of file',
    '<<EOF',
    'EOF',
    '+',
    '-',
    ' ',
    'é',
    '-é',
    ' a',
    '-a',
    '+😀',
    '\r',
    '\0',
    '\uFEFF',
    '',
  ];
  const { workspace, put, tree } = project({}, unguarded);
  const codes = new Set();
  for (let seed = 0; seed < 3000; seed++) {
    const { pick, times, chance } = seeded(seed);
    put({ f: pick(['', 'a', 'a\né\n', '\n\n', '\uFEFFé\r\na']) });
    const before = tree();
    const noise = times(7, () => pick(pieces) + (chance(90) ? '\n' : '')).join('');
    const input = chance(85) ? patchOf(`*** Update File: f\n${noise}`) : { patch: noise };
    const result = await workspace.preview('apply_patch', input);
    expect(result.code, `seed ${seed}: ${JSON.stringify(input)}`).not.toBe('internal');
    if (result.status === 'error') await workspace.call('apply_patch', input);
    expect(tree()).toEqual(before);
    codes.add(result.code);
  }
  expect([...codes]).toEqual(expect.arrayContaining([undefined, 'invalid-input', 'no-match']));
});
