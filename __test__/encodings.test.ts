// Files, pages and the output of commands are decoded alike.

import { describe, expect, test } from 'bun:test';
import { shell } from './support/commands.ts';
import { encode, SAMPLES } from './support/encodings.ts';
import { project } from './support/project.ts';
import { fetched } from './support/web.ts';

const XML = '<?xml version="1.0" encoding="ISO-8859-2"?>\n';

describe('a declared encoding', () => {
  test.each([
    ['XML', 'iso88592', `${XML}<a>előtt</a>`],
    ['HTML', 'iso885915', '<!doctype html>\n<meta charset="iso-8859-15">5 €'],
    ['Python', 'iso88593', '#!/usr/bin/env python\n# -*- coding: iso8859_3 -*-\nname = "ĝi"'],
    ['Ruby', 'eucjp', '# encoding: euc-jp\nname = "本"'],
    ['CSS', 'koi8r', '@charset "koi8-r";\na::after { content: "я" }'],
    ['XML that was converted to UTF-8', 'utf8', `${XML}<a>előtt</a>`],
  ])('in %s holds for a file, a download and cat', async (_, encoding, text) => {
    const bytes = encode(text, encoding);
    const { ok, run } = shell({ f: bytes });
    expect((await ok('read', { file_path: 'f' })).text.replace(/^\d+\t/gm, '')).toBe(text);
    expect((await fetched(bytes, 'text/plain')).data.content).toBe(text);
    expect((await run('cat f')).data.stdout).toBe(text);
    expect((await ok('grep', { pattern: text.slice(-6).replace(/[{}]/g, '.') })).data.files).toEqual(['f']);
  });

  test('holds far into a file that is too large to edit', async () => {
    const f = encode(`${XML}${'<a/>\n'.repeat(20_000)}előtt`, 'iso88592');
    const { ok } = project({ f }, { limits: { maxEditBytes: 1000 } });
    expect((await ok('read', { file_path: 'f', offset: -1 })).text).toBe('-1\telőtt');
  });

  test('is what an edit writes, also into a file that was all ASCII', async () => {
    const quoting = `const head = '<meta charset="gbk">'; // old`;
    const { ok, bytes } = project({ xml: `${XML}<a>old</a>`, js: quoting }, { readBeforeWrite: false });
    for (const file_path of ['xml', 'js']) await ok('edit', { file_path, old_string: 'old', new_string: 'előtt' });
    expect(bytes('xml')).toEqual(encode(`${XML}<a>előtt</a>`, 'iso88592'));
    expect(bytes('js').toString()).toBe(quoting.replace('old', 'előtt'));
  });

  test('may be changed by a write, which then follows the new one', async () => {
    const content = '<?xml version="1.0" encoding="UTF-8"?>\n<a>előtt 😀</a>';
    const { ok, text } = project({ f: `${XML}<a/>` }, { readBeforeWrite: false });
    await ok('write', { file_path: 'f', content });
    expect(text('f')).toBe(content);
  });
});

describe("a command's output", () => {
  test('shows a file in any encoding, and UTF-8 after it', async () => {
    const { run, put } = shell();
    for (const [encoding, [, prose]] of Object.entries(SAMPLES)) {
      put({ f: encode(`${encoding.startsWith('utf') ? '\uFEFF' : ''}${prose}\n`, encoding) });
      expect((await run('cat f; echo "✓ café"')).text, encoding).toBe(`${prose}\n✓ café`);
    }
  });

  test.each(['utf16le', 'utf16be'])('shows %s with no mark, and marked files between other lines', async (encoding) => {
    const text = 'Name   State\nUbuntu Grüße, 世界\n';
    const { run } = shell({ bare: encode(text, encoding), marked: encode(`\uFEFF${text}`, encoding) });
    expect((await run('cat bare; echo done')).data.stdout).toBe(`${text}done\n`);
    const { data } = await run('echo one; cat marked; echo é; cat marked; echo three');
    expect(data.stdout).toBe(`one\n${text}é\n${text}three\n`);
  });

  test('is not taken for UTF-16 when it lists short names with NULs', async () => {
    expect((await shell().run(String.raw`printf 'a\0b\0c\0\n'`)).text).toBe('a␀b␀c␀');
  });

  test('keeps a GBK character that is split across reads', async () => {
    const [, prose] = SAMPLES.gbk;
    const { run } = shell({ f: encode(prose, 'gbk') });
    expect((await run('head -c 3 f; sleep 0.05; tail -c +4 f')).text).toBe(prose);
  });

  test('can be waited for while its line is still open', async () => {
    const [, prose] = SAMPLES.gbk;
    const { ok } = shell({ f: encode(prose, 'gbk') });
    const { data } = await ok('bash', { command: 'read go; cat f; sleep 100', run_in_background: true });
    const { text } = await ok('job', { action: 'input', id: data.jobId, text: 'go\n', until: '普通' });
    expect(text).toContain(prose);
  });
});
