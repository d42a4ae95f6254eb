import { expect, test } from 'bun:test';
import { patchOf } from './support/editing.ts';
import { encode, marksOf, SAMPLES } from './support/encodings.ts';
import { project } from './support/project.ts';
import { seeded } from './support/random.ts';

/** A random file as lines, each of which has its number so that it is found once. */
function randomFile({ pick, times, chance }) {
  const encoding = pick(Object.keys(SAMPLES));
  const prose = SAMPLES[encoding][1];
  const endings = pick([['\n'], ['\r\n'], ['\r'], ['\n', '\r\n']]);
  const line = (n) => ({
    lead: pick(['', '\t', '\t\t']),
    body: `<${n}> ${n < 2 || chance(50) ? prose : 'plain'}`,
    trail: pick(['', '', ' ']),
    ending: pick(endings),
  });
  const lines = [line(0), line(1), ...times(12, (n) => line(n + 2))];
  if (chance(30)) lines.at(-1).ending = '';
  const bom = pick(marksOf(encoding));
  const stray = encoding === 'utf8' && chance(40);
  if (stray) pick(lines).body += '\uFFFD';
  const bytesOf = (lines) => {
    const text = bom + lines.map(({ lead, body, trail, ending }) => lead + body + trail + ending).join('');
    return Buffer.concat(
      text.split('\uFFFD').flatMap((part, at) => [Buffer.from(at > 0 ? [0xff] : []), encode(part, encoding)]),
    );
  };
  return { lines, prose, bytesOf };
}

test('over random encodings, endings, BOMs and ways of editing, no byte outside the edit changes', async () => {
  const { ok, put, bytes, workspace } = project();
  for (let seed = 0; seed < 600; seed++) {
    const random = seeded(seed);
    const { pick, below, chance } = random;
    const { lines, prose, bytesOf } = randomFile(random);
    const first = below(lines.length);
    const end = first + 1 + below(lines.length - first);
    const word = pick(['changed', '$&', prose]);
    const edited = lines.map((line, at) =>
      at === first || (at > first && at < end && chance(40))
        ? { ...line, body: line.body.replace('>', `:${word}>`.replace('$', '$$$$')) }
        : line,
    );
    const exactly = ({ lead, body, trail }) => lead + body + trail;
    const asModelTypes = pick([
      exactly,
      exactly,
      ({ lead, body }) => lead + body,
      ({ lead, body }) => lead.replaceAll('\t', '  ') + body,
    ]);
    const [old_string, new_string] = [lines, edited].map((all) => all.slice(first, end).map(asModelTypes).join('\n'));
    const patchLines = (line, at) =>
      edited[at] === line ? ` ${asModelTypes(line)}` : `-${asModelTypes(line)}\n+${exactly(edited[at])}`;
    const [name, input] = pick([
      ['edit', { file_path: 'f', old_string, new_string }],
      ['multi_edit', { file_path: 'f', edits: [{ old_string, new_string }] }],
      ['write', { file_path: 'f', content: edited.map((line) => exactly(line) + (line.ending && '\n')).join('') }],
      ['apply_patch', patchOf(`*** Update File: f\n${lines.map(patchLines).slice(first, end).join('\n')}`)],
    ]);

    put({ f: bytesOf(lines) });
    await ok('read', { file_path: 'f' });
    const failing = [
      { old_string, new_string },
      pick([
        { old_string: 'absent', new_string: '' },
        { old_string: '<', new_string: '' },
      ]),
    ];
    expect((await workspace.call('multi_edit', { file_path: 'f', edits: failing })).status).toBe('error');
    expect(bytes('f').equals(bytesOf(lines)), `seed ${seed}`).toBe(true);
    await ok(name, input);
    expect(bytes('f').toString('latin1'), `seed ${seed}: ${JSON.stringify(input)}`).toBe(
      bytesOf(edited).toString('latin1'),
    );
  }
});

test('random edits of random bytes never panic, and a failure changes nothing', async () => {
  const pieces = [
    'a',
    'b',
    ' ',
    '\t',
    '\n',
    '\n',
    '\r\n',
    '\r',
    '“',
    '"',
    'é',
    'e\u0301',
    '\u0301',
    '…',
    '.',
    '\u200B',
    '\uFEFF',
    '1\t',
    '2\t',
    '😀',
    '\uFFFD',
  ];
  const { put, bytes, workspace } = project({}, { readBeforeWrite: false });
  const matches = new Set();
  for (let seed = 0; seed < 4000; seed++) {
    const { pick, times, chance, below } = seeded(seed);
    const parts = times(14, () => pick(pieces));
    const encoding = pick(['utf8', 'utf8', 'utf8', 'utf16le', 'gbk']);
    const before = Buffer.concat(
      parts.map((part) => (part === '\uFFFD' ? Buffer.from([0x80 + below(128)]) : encode(part, encoding))),
    );
    const mutate = (parts) => parts.map((part) => (chance(80) ? part : chance(50) ? '' : pick(pieces)));
    const old = mutate(parts.slice(below(5), 5 + below(9)));
    const input = {
      file_path: 'f',
      old_string: old.join(''),
      new_string: mutate(old).join('') + pick(pieces),
      replace_all: chance(20),
    };
    put({ f: before });
    const result = await workspace.preview('edit', input);
    expect(result.code, `seed ${seed}: ${JSON.stringify([before.toString('latin1'), input, result.text])}`).not.toBe(
      'internal',
    );
    if (result.status === 'error') await workspace.call('edit', input);
    expect(bytes('f').equals(before)).toBe(true);
    matches.add(result.data?.match);
  }
  expect([...matches]).toEqual(expect.arrayContaining(['exact', 'whitespace', 'unicode', 'indentation']));
});
