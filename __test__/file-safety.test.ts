import { describe, expect, test } from 'bun:test';
import { once } from 'node:events';
import { chmodSync, chownSync, linkSync, lstatSync, readdirSync, statSync } from 'node:fs';
import { opened, patchOf } from './support/editing.ts';
import { isRoot, output, runNodeUnprivileged, runNodeWithMounts, startBun, startNode } from './support/program.ts';
import { link, project } from './support/project.ts';
import { seeded } from './support/random.ts';

/** Source that defines `call`, on a workspace in the current folder that needs no reads. */
const CALL = `const workspace = haft.createWorkspace({ readBeforeWrite: false });
  const call = (name, input) => workspace.call(name, input);
  const print = (value) => console.log(JSON.stringify(value));
  const fs = await import('node:fs');\n`;
const EDIT = `call('edit', { file_path: 'f', old_string: 'old', new_string: 'new' })`;

describe('an edit keeps', () => {
  test('mode, owner and extended attributes', async () => {
    const { edit, path } = await opened('old');
    const python = (code) => output('python3', ['-c', `import os, sys; ${code}`, path('f')]);
    if (isRoot) chownSync(path('f'), 1234, 4321);
    chmodSync(path('f'), 0o4751);
    python('os.setxattr(sys.argv[1], "user.note", b"kept")');
    const { mode, uid, gid } = statSync(path('f'));
    await edit('old', 'new');
    expect(statSync(path('f'))).toMatchObject({ mode, uid, gid });
    expect(python('print(os.getxattr(sys.argv[1], "user.note").decode())')).toBe('kept\n');
  });

  test('a symbolic link', async () => {
    const { ok, path, text } = project(
      { real: 'old', alias: link('real'), dangling: link('later') },
      { readBeforeWrite: false },
    );
    await ok('edit', { file_path: 'alias', old_string: 'old', new_string: 'new' });
    await ok('write', { file_path: 'dangling', content: 'made' });
    expect([text('real'), text('later')]).toEqual(['new', 'made']);
    expect(['alias', 'dangling'].map((name) => lstatSync(path(name)).isSymbolicLink())).toEqual([true, true]);
  });

  test("the old content under a hard link's other names, and says so", async () => {
    const { edit, path, text } = await opened('old');
    linkSync(path('f'), path('store'));
    expect((await edit('old', 'new')).text).toContain('other hard links, which keep the old content');
    expect([text('f'), text('store')]).toEqual(['new', 'old']);
  });
});

test('a read-only file is denied, also to root', async () => {
  const { editFails, fails, path, text } = await opened('old');
  chmodSync(path('f'), 0o444);
  expect(await editFails('denied', 'old', 'new')).toContain('read-only');
  await fails('denied', 'write', { file_path: 'f', content: 'new' });
  await fails('denied', 'apply_patch', patchOf('*** Delete File: f'));
  expect(text('f')).toBe('old');
});

describe('where a rename cannot serve, the file is written in place', () => {
  test('a bind mount', () => {
    const { root, text } = project({ f: '', real: 'old text' });
    const result = runNodeWithMounts('mount --bind real f', `${CALL}print(await ${EDIT})`, { cwd: root });
    expect(result.text).toContain('written in place');
    expect([text('real'), readdirSync(root).sort()]).toEqual(['new text', ['f', 'real']]);
  });

  test('but only behind a backup, which is then removed', () => {
    const { root, text, path } = project({ f: '', real: 'old text', 'temporary/': '' });
    const edit = (TMPDIR) =>
      runNodeWithMounts('mount --bind real f', `${CALL}print(await ${EDIT})`, {
        cwd: root,
        env: { ...process.env, TMPDIR },
      });
    expect([edit(path('missing')).status, text('real')]).toEqual(['error', 'old text']);
    expect([edit(path('temporary')).status, text('real'), readdirSync(path('temporary'))]).toEqual([
      'ok',
      'new text',
      [],
    ]);
  });

  // As root the first is a file whose owner cannot be kept; for others, the owner is already theirs.
  test.each([[isRoot ? 0o777 : 0o555], [0o555]])('a file of another user, in a folder of mode %o', (mode) => {
    const { root, path, text } = project({ f: 'old text' });
    chmodSync(path('f'), 0o666);
    chmodSync(root, mode);
    const { ino, uid } = statSync(path('f'));
    const result = runNodeUnprivileged(`${CALL}print(await ${EDIT})`, { cwd: root });
    chmodSync(root, 0o755);
    expect(result.text).toContain('written in place');
    expect([text('f'), readdirSync(root)]).toEqual(['new text', ['f']]);
    expect(statSync(path('f'))).toMatchObject({ ino, uid });
  });
});

test('a full disk is an io error, with every file intact and nothing left behind', () => {
  const { root } = project({ 'disk/': '' });
  const big = `Array.from({ length: 20000 }, (_, n) => '+line ' + n).join('\\n')`;
  const { results, files } = runNodeWithMounts(
    'mount -t tmpfs -o size=64k none disk; cd disk; echo old > f; echo old > g',
    `${CALL}const results = [
       await call('write', { file_path: 'f', content: ${big} }),
       await call('apply_patch', { patch: '*** Begin Patch\\n*** Add File: a/b/new\\n+x\\n*** Update File: f\\n-old\\n+new\\n' +
         '*** Update File: g\\n-old\\n' + ${big} + '\\n*** End Patch' }),
     ];
     print({ results, files: fs.readdirSync('.').sort().map((name) => [name, fs.readFileSync(name, 'utf8')]) });`,
    { cwd: root },
  );
  for (const { code, text } of results) expect([code, text]).toEqual(['io', expect.stringContaining('No space left')]);
  expect(files).toEqual([
    ['f', 'old\n'],
    ['g', 'old\n'],
  ]);
});

test('a patch whose last step fails, after others were made, is rolled back', () => {
  const { root, tree } = project({ a: 'old\n', gone: 'x\n', moved: 'm\n', z: '', busy: 'z\n' });
  const before = tree();
  const { ino } = statSync(`${root}/a`);
  const patch = patchOf(
    '*** Update File: a\n-old\n+new\n*** Add File: d/e/new\n+x\n*** Delete File: gone\n*** Add File: gone/under\n+x\n*** Update File: moved\n*** Move to: d/to\n*** Delete File: z',
  );
  // A mount point cannot be removed, and nothing tells before the attempt.
  const result = runNodeWithMounts(
    'mount --bind busy z',
    `${CALL}print(await call('apply_patch', ${JSON.stringify(patch)}))`,
    { cwd: root },
  );
  expect([result.code, result.text]).toEqual(['io', expect.stringContaining('Cannot use z')]);
  expect([tree(), statSync(`${root}/a`).ino]).toEqual([before, ino]);
});

test('a process killed during writes, 200 times, always leaves the old or the new content', async () => {
  const contents = ['a', 'b'].map((letter, index) => letter.repeat(60_000 + index * 20_000));
  const { root, text } = project({ f0: contents[0], f1: contents[0] });
  const seen = new Set();
  const killRepeatedly = async (file_path, { below }) => {
    for (let round = 0; round < 100; round++) {
      const writer = startBun(
        `${CALL}const contents = ['a'.repeat(60000), 'b'.repeat(80000)];
         for (let n = 0; n < 100000; n += 4) {
           const start = performance.now();
           const writes = [0, 1, 2, 3].map((k) => call('write', { file_path: '${file_path}', content: contents[k % 2] }));
           if ((await writes[0]).status !== 'ok') process.exit(1);
           await writes[1];
           if (n === 0) console.log(performance.now() - start);
           await writes[3];
         }`,
        { cwd: root },
      );
      const closed = once(writer, 'close');
      const [cycle] = await Promise.race([once(writer.stdout, 'data'), closed]);
      await Bun.sleep((Number(String(cycle)) * below(300)) / 100);
      writer.kill('SIGKILL');
      expect(await closed).toEqual([null, 'SIGKILL']);
      seen.add(contents.indexOf(text(file_path)));
    }
  };
  await Promise.all([killRepeatedly('f0', seeded(0)), killRepeatedly('f1', seeded(1))]);
  expect([...seen].sort()).toEqual([0, 1]);
});

test('two processes that edit one file lose no update: the slower is told stale', async () => {
  const { root, text } = project({ f: 'END\n' });
  const editors = ['a', 'b'].map((name) =>
    startNode(
      `const workspace = haft.createWorkspace();
       console.error();
       await new Promise((resolve) => process.stdin.on('end', resolve).resume());
       const codes = new Set();
       for (let n = 0; n < 150; ) {
         await workspace.call('read', { file_path: 'f' });
         const { code } = await workspace.call('edit', { file_path: 'f', old_string: 'END', new_string: '${name}' + n + '\\nEND' });
         if (code === undefined) n++; else codes.add(code);
         if (code !== undefined && code !== 'stale') break;
       }
       console.log(JSON.stringify([...codes]));`,
      { cwd: root },
    ),
  );
  await Promise.all(editors.map((editor) => once(editor.stderr, 'data')));
  for (const editor of editors) editor.stdin.end();
  const codes = await Promise.all(editors.map((editor) => new Response(editor.stdout).json()));
  expect([...new Set(codes.flat())]).toEqual(['stale']);
  const expected = ['a', 'b'].flatMap((name) => Array.from({ length: 150 }, (_, n) => name + n));
  expect(text('f').split('\n').sort()).toEqual(['', 'END', ...expected].sort());
  expect(readdirSync(root)).toEqual(['f']);
});

test('a file that another program keeps locked is a conflict, and the wait can be aborted', async () => {
  const { editFails, edit, path, fails } = await opened('old', {
    limits: (patient) => ({ lockTimeout: patient ? 600_000 : 30 }),
  });
  const holder = Bun.spawn(['flock', path('f'), 'sh', '-c', 'echo; cat'], { stdin: 'pipe' });
  await holder.stdout.getReader().read();
  await editFails('conflict', 'old', 'new');
  await fails(
    'aborted',
    'write',
    { file_path: 'f', content: 'x' },
    { context: true, abortSignal: AbortSignal.timeout(30) },
  );
  holder.stdin.end();
  await holder.exited;
  await edit('old', 'new');
});
