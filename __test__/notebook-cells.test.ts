// Adding and deleting a notebook's cells, long outputs, and format 3.

import { describe, expect, test } from 'bun:test';
import { picture } from './support/pictures.ts';
import { project } from './support/project.ts';

const file_path = 'a.ipynb';
const linesOf = (text) => text.split(/(?<=\n)/).filter(Boolean);
const stream = (text) => ({ name: 'stdout', output_type: 'stream', text: linesOf(text) });
const code = (source, id, outputs = []) => ({
  cell_type: 'code',
  execution_count: outputs.length ? 1 : null,
  id,
  metadata: {},
  outputs,
  source: linesOf(source),
});
const markdown = (source, id) => ({ cell_type: 'markdown', id, metadata: {}, source: linesOf(source) });
const asFile = (cells) => `${JSON.stringify({ cells, metadata: {}, nbformat: 4, nbformat_minor: 5 }, null, 1)}\n`;
const unnumbered = (result) => result.text.replace(/^\d+\t/gm, '');

async function open(content) {
  const made = project({ [file_path]: content });
  const read = await made.ok('read', { file_path });
  const input = (old_string, new_string) => ({ file_path, old_string, new_string });
  /** The file, with `new` for each id that the edit made up. */
  const file = () => made.text(file_path).replace(/"id": "[0-9a-f]{16}"/g, '"id": "new"');
  return { ...made, read, input, file };
}

const A = code('a = 1\nprint(a)', 'a', [stream('1\n')]);
const B = code('b = 2\nprint(b)', 'b', [stream('2\n')]);
const C = markdown('# End', 'c');
const SHOWN_B = '[Cell 2: code]\nb = 2\nprint(b)\n[Output]\n2';
const ADDED = code('n = 0', 'new');

describe('an edit', () => {
  test.each([
    ['adds a cell after an output', SHOWN_B, `${SHOWN_B}\n[Cell 3: code]\nn = 0`, [A, B, ADDED, C]],
    [
      'deletes one with its line numbers',
      SHOWN_B.replace(
        /^/gm,
        (
          (n) => () =>
            `${n++}\t`
        )(6),
      ),
      '',
      [A, C],
    ],
  ])('%s', async (_, old, replacement, cells) => {
    const { ok, input, file } = await open(asFile([A, B, C]));
    await ok('edit', input(old, replacement));
    expect(file()).toBe(asFile(cells));
  });

  test.each([
    ['merge two cells', '[Cell 2: code]\n', ''],
    ['turn a heading into source', '[Cell 2: code]\nb = 2\nprint(b)', 'b = 3'],
    ['change an output', SHOWN_B, SHOWN_B.replace(/2$/, '3')],
    ['make up an output', '# End', '# End\n[Cell 4: code]\nn\n[Output]\n0'],
    ['add a cell of an unknown type', '# End', '# End\n[Cell 4: python]\nn = 0'],
    ['put text above the first cell', '[Cell 1: code]', 'n = 0\n[Cell 1: code]'],
  ])('that would %s is refused', async (_, old, replacement) => {
    const { fails, input, file } = await open(asFile([A, B, C]));
    await fails('invalid-input', 'edit', input(old, replacement));
    expect(file()).toBe(asFile([A, B, C]));
  });

  test('adds, changes and deletes cells in one call, and says how many there are', async () => {
    const { ok, file } = await open(asFile([A, B, C, markdown('More', 'd')]).replaceAll('\n', '\r\n'));
    const edits = [
      { old_string: 'print(a)', new_string: 'print(a)\n[Cell 2: code]\nn = 0' },
      { old_string: 'b = 2', new_string: 'b = 3' },
      { old_string: '[Cell 3: markdown]\n# End\n[Cell 4: markdown]\nMore', new_string: '' },
    ];
    expect((await ok('multi_edit', { file_path, edits })).text).toContain('now has 3 cells');
    expect(file()).toBe(asFile([A, ADDED, { ...B, source: ['b = 3\n', 'print(b)'] }]).replaceAll('\n', '\r\n'));
  });
});

describe('a long output', () => {
  const steps = Array.from({ length: 5000 }, (_, n) => `step ${n};\n`);

  test.each([
    ['of thousands of lines', [stream(steps.join(''))]],
    ['in thousands of parts', steps.map(stream)],
    ['on one line', [stream(steps.join('').replaceAll('\n', ' '))]],
  ])('%s is cut, so that the code comes first, and the rest follows the cells', async (_, outputs) => {
    const { read, ok } = await open(asFile([code('train()', 'a', outputs), B]));
    expect(unnumbered(read)).toContain(SHOWN_B);
    expect(read.text).toContain('step 0;');
    expect(read.text.length).toBeLessThan(2000);
    const offset = Number(read.text.match(/Output cut here: .* from line (\d+)/)[1]);
    let all = read.text;
    for (let next = { file_path, offset }; next; ) {
      const page = await ok('read', next);
      all += unnumbered(page).replace(/\n\n\[Line.*$/, '');
      next = page.data.next;
    }
    expect(new Set(all.match(/step \d+;/g)).size).toBe(steps.length);
  });

  test('is whole after edits of its cell, and a write needs all of it read', async () => {
    const long = code('train()', 'a', [stream(steps.join(''))]);
    const { read, ok, fails, input, file } = await open(asFile([long, B]));
    await fails('not-read', 'write', { file_path, content: asFile([B]) });
    const shown = unnumbered(read).split('\n[Cell 2')[0];
    await ok('edit', input(shown, `${shown.replace('train()', 'fit()')}\n[Cell 2: code]\nn = 0`));
    await ok('edit', input('fit()', 'fit(2)'));
    expect(file()).toBe(asFile([{ ...long, source: ['fit(2)'] }, ADDED, B]));
  });
});

test('a notebook of format 3 is shown and edited as cells', async () => {
  const png = (await picture(64, 48).png().toBuffer()).toString('base64');
  const outputs = [
    { output_type: 'stream', stream: 'stdout', text: ['hello\n'] },
    { metadata: {}, output_type: 'pyout', prompt_number: 1, text: ['42'] },
    { metadata: {}, output_type: 'display_data', png, text: ['<Figure>'] },
    { ename: 'KeyError', evalue: 'k', output_type: 'pyerr', traceback: ['Traceback'] },
  ];
  const cell = (input, outputs) => ({ cell_type: 'code', input, language: 'python', metadata: {}, outputs });
  const title = { cell_type: 'heading', level: 1, metadata: {}, source: ['Title'] };
  const asThree = (cells) => JSON.stringify({ nbformat: 3, worksheets: [{ cells, metadata: {} }] }, null, 1);
  const { read, ok, input, file } = await open(asThree([title, cell(['plot()'], outputs)]));
  expect(unnumbered(read)).toBe(
    '[Cell 1: heading]\nTitle\n[Cell 2: code]\nplot()\n[Output]\nhello\n[Output]\n42\n[Image 1]\n[Error: KeyError: k]\nTraceback',
  );
  expect(read.media).toHaveLength(1);
  await ok('edit', input('plot()', 'plot(1)\n[Cell 3: code]\nn = 0'));
  expect(file()).toBe(asThree([title, cell(['plot(1)'], outputs), cell(['n = 0'], [])]));
});
