// Large changes take memory in proportion to their input, and the ways that keep them fast give the plain results.

import { describe, expect, test } from 'bun:test';
import { opened, patchOf } from './support/editing.ts';
import { runNode } from './support/program.ts';
import { folder, project } from './support/project.ts';
import { seeded } from './support/random.ts';

/** Makes one call in another process, with the input that `source` gives, and measures the peak of its memory. */
function measured(files, tool, source) {
  return runNode(
    `const fs = await import('node:fs');
     const peak = () => Number(fs.readFileSync('/proc/self/status', 'latin1').match(/VmHWM:\\s+(\\d+)/)[1]) * 1024;
     const workspace = haft.createWorkspace({ readBeforeWrite: false });
     await workspace.call('ls', {});
     const input = ${source};
     fs.writeFileSync('/proc/self/clear_refs', '5');
     const before = peak();
     const { status, code, data } = await workspace.call('${tool}', input);
     console.log(JSON.stringify({ bytes: peak() - before, outcome: code ?? status, diff: data?.diff?.slice(0, 200) }));`,
    { cwd: folder(files) },
  );
}

describe('on 10 MB of one-digit lines, memory stays under ten times the file', () => {
  const digits = "'1\\n'.repeat(5e6)";
  const patch = (body) => JSON.stringify(patchOf(body));
  test.each([
    ['a patch of one line', 'apply_patch', patch('*** Update File: f\n@@\n-end\n+END'), 'ok'],
    ['a patch that fits nowhere', 'apply_patch', patch('*** Update File: f\n@@\n-absent\n+x'), 'no-match'],
    ['a patch of both ends', 'apply_patch', patch('*** Update File: f\n@@\n-start\n+a\n+b\n@@\n-end\n+c'), 'ok'],
    ['a deletion', 'apply_patch', patch('*** Delete File: f'), 'ok'],
    ['a short write', 'write', "{ file_path: 'f', content: 'x' }", 'ok'],
    ['a write of other ends', 'write', `{ file_path: 'f', content: 'a\\n' + ${digits} + 'b\\n' }`, 'ok'],
    ['a write of other lines', 'write', "{ file_path: 'f', content: '2\\n'.repeat(5e6) }", 'ok'],
  ])('for %s', (_, tool, input, outcome) => {
    const result = measured({ f: `start\n${'1\n'.repeat(5e6)}end\n` }, tool, input);
    expect(result.outcome).toBe(outcome);
    expect(result.bytes).toBeLessThan(100e6);
  });

  test('for an edit that tries every tolerance, if the lines have blanks around them', () => {
    const result = measured(
      { f: ' 1 \n'.repeat(2.5e6) },
      'edit',
      "{ file_path: 'f', old_string: 'x', new_string: 'y' }",
    );
    expect(result.outcome).toBe('no-match');
    expect(result.bytes).toBeLessThan(100e6);
  });
});

test('a diff of millions of lines says only that the files differ', () => {
  const { diff } = measured({ f: '1\n'.repeat(4.1e6) }, 'write', "{ file_path: 'f', content: 'x' }");
  expect(diff).toBe('diff --git a/f b/f\nFiles a/f and b/f differ\n');
});

describe('tasks', () => {
  test.each([
    ['a long list', '{ list: Array(1e7).fill(0) }'],
    ['a long text', "{ text: 'x'.repeat(2e7) }"],
  ])('refuse 20 MB of metadata early: %s', (_, metadata) => {
    const result = measured({}, 'task_create', `{ subject: 'a', description: '', metadata: ${metadata} }`);
    expect(result.outcome).toBe('too-large');
    expect(result.bytes).toBeLessThan(200e6);
  });

  test('still open a file that holds as much', () => {
    const tasks = `[{"id":"big","subject":"a","status":"pending","metadata":{"list":[${'0,'.repeat(5e6)}0]}}]`;
    const result = measured({ '.haft/tasks.json': tasks }, 'task_create', "{ subject: 'b', description: '' }");
    expect(result.outcome).toBe('ok');
    expect(result.bytes).toBeLessThan(100e6);
  });
});

test('thousands of placeholder lines that the file has are kept, and a new one among them is refused', async () => {
  const notes = Array.from({ length: 1500 }, (_, n) => `// ... existing code ${n} ...\n`);
  const { ok, fails, put } = project({}, { readBeforeWrite: false });
  put({ f: `${notes.map((note, n) => (n % 2 ? note : `x; ${note}`)).join('')}${'y;\n'.repeat(100)}` });
  const content = notes.map((note) => `  ${note}`).join('');
  expect(
    await fails('invalid-input', 'write', { file_path: 'f', content: `${content}// ... rest unchanged\n` }),
  ).toContain('rest unchanged');
  await ok('write', { file_path: 'f', content });
});

describe('many edits in turn', () => {
  const line = (n) => `\tcafé${n} = “${n % 7}”; // row ${n}`;
  const lines = Array.from({ length: 1500 }, (_, n) => line(n));
  const IN_TURN = { multiEdit: { sequence: 'in-turn' } };
  const filler = Array.from({ length: 20 }, (_, n) => ({ old_string: `${line(n)}\n`, new_string: `first${n};\n` }));

  /** Edits of every kind of match. Some depend on the one before, and the last changes many places. */
  function randomEdits(seed) {
    const { below, pick } = seeded(seed);
    const edit = (old_string, new_string) => ({ old_string, new_string });
    const edits = Array.from({ length: 40 }, (_, step) => {
      const n = step * 36 + 1 + below(30);
      const made = `\tmade${step};`;
      return pick([
        [edit(`${line(n)}\n${line(n + 1)}\n`, '')],
        [edit(`    cafe\u0301${n} = "${n % 7}";`, `    cafe\u0301${n} = 0;`)],
        [edit(`${line(n)}  \n`, `${made}\n`)],
        [edit(`9\t${line(n)}\n10\t${line(n + 1)}`, made)],
        [edit(`${line(n)}\n`, `${made}\n${'\tmore;\n'.repeat(below(600))}`), edit(`row ${n - 1}\n${made}`, 'joined')],
      ]);
    });
    return [...edits.flat(), edit('row 1499', 'last'), { ...edit('99 =', '99 :='), replace_all: true }];
  }

  test.each([
    ['UTF-8 with no last line break', () => Buffer.from(lines.join('\n'))],
    ['mixed line endings', () => Buffer.from(lines.map((text, n) => text + (n % 3 ? '\n' : '\r\n')).join(''))],
    ['UTF-16', () => Buffer.from(`\uFEFF${lines.join('\r\n')}\r\n`, 'utf16le')],
  ])('give the bytes of one call for each: %s', async (name, content) => {
    const { ok, bytes } = project({ all: content(), each: content() }, { ...IN_TURN, readBeforeWrite: false });
    const edits = randomEdits(name.length);
    let replacements = 0;
    for (const edit of edits) replacements += (await ok('edit', { file_path: 'each', ...edit })).data.replacements;
    expect((await ok('multi_edit', { file_path: 'all', edits })).data.replacements).toBe(replacements);
    expect(bytes('all').equals(bytes('each'))).toBe(true);
  });

  test('see a second match that an earlier edit made far away', async () => {
    const { fails } = await opened(lines.join('\n'), IN_TURN);
    const edits = [
      ...filler,
      { old_string: 'row 1400\n', new_string: 'row 100\n' },
      { old_string: 'row 100\n', new_string: 'x\n' },
    ];
    expect(await fails('ambiguous', 'multi_edit', { file_path: 'f', edits })).toMatch(
      /Edit 22\/22: .* lines 101, 1401/,
    );
  });
});
