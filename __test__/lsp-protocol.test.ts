// What a server may do to its client, from a server that does it on demand.

import { describe, expect, test } from 'bun:test';
import { existsSync, mkdirSync, renameSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { createWorkspace } from '../dist/index.mjs';
import { eventually } from './support/commands.ts';
import { scripted } from './support/language.ts';
import { runNode } from './support/program.ts';
import { failed, folder, succeeded } from './support/project.ts';

const IDENTIFIES_ITSELF = 'const id = Math.random(); hover(() => id);';

describe("a server's life", () => {
  test('it starts once for all who share its folder and policy, and ends with the last of them', async () => {
    const { root, server, question, hover, running, workspace } = scripted(IDENTIFIES_ITSELF);
    expect(running()).toEqual([]);
    const [id, ...others] = await Promise.all([hover(), hover(), hover()]);
    expect(others).toEqual([id, id]);
    const second = createWorkspace({ cwd: root, lsp: { servers: { '.x': server } } });
    const ask = async () => succeeded(await second.call('lsp', question)).data.hover;
    expect(await ask()).toBe(id);
    await workspace.close();
    expect(await ask()).toBe(id);
    expect(running()).toHaveLength(1);
    await second.close();
    expect(running()).toEqual([]);
  });

  test('it is asked to stop when idle, and starts again when needed', async () => {
    const script = `${IDENTIFIES_ITSELF} on.shutdown = () => fs.writeFileSync('asked', '') ?? null;`;
    const { hover, running, path } = scripted(script, {}, { limits: { lspIdleTime: 50 } });
    const id = await hover();
    await eventually(() => running().length === 0);
    expect(existsSync(path('asked'))).toBe(true);
    expect(await hover()).not.toBe(id);
  });

  test('a program that never closes its workspace still exits, and leaves no server', async () => {
    const { root, server, question, running } = scripted("hover(() => 'here'); setInterval(() => {}, 1000);");
    const options = JSON.stringify({ cwd: root, lsp: { servers: { '.x': server } } });
    const source = `console.log(JSON.stringify(await haft.createWorkspace(${options}).call('lsp', ${JSON.stringify(question)})))`;
    expect(runNode(source).text).toBe('here');
    await eventually(() => running().length === 0);
  });

  test('it is confined like a command', async () => {
    const outside = folder({ 'secret.txt': 'secret' });
    const script = `
      const attempt = (act) => { try { act(); return 'done'; } catch { return 'refused'; } };
      hover(() => [
        attempt(() => fs.readFileSync('a.x')),
        attempt(() => fs.readFileSync('${outside}/secret.txt')),
        attempt(() => fs.writeFileSync('${outside}/new.txt', '')),
      ]);`;
    expect(await scripted(script).hover()).toBe('done,refused,refused');
    expect(existsSync(join(outside, 'new.txt'))).toBe(false);
    expect(await scripted(script, {}, { sandbox: false }).hover()).toBe('done,done,done');
  });

  test('after a crash it is restarted within the call, and if it keeps crashing its last words are shown', async () => {
    const once = "hover(() => fs.existsSync('crashed') ? 'back' : (fs.writeFileSync('crashed', ''), process.exit(3)));";
    expect(await scripted(once).hover()).toBe('back');
    for (const script of [
      "hover(() => { console.error('no luck'); process.exit(3); })",
      "console.error('no luck'); process.exit(3);",
    ]) {
      const { fails, question } = scripted(script);
      expect(await fails('unavailable', 'lsp', question)).toMatch(/exited with code 3.*\nno luck$/);
    }
    const { fails, question } = scripted("on.initialize = () => { throw { code: 1, message: 'No compiler.' }; };");
    expect(await fails('unavailable', 'lsp', question)).toContain('refused to start: No compiler.');
  });

  test('one that hangs is waited for no longer than the limit, and in the end replaced', async () => {
    const script =
      "const hangs = !fs.existsSync('hung'); hover(() => hangs ? (fs.writeFileSync('hung', ''), never()) : 'back');";
    const { server, root, question } = scripted(script);
    const limits = (lspTimeout) => ({ lspTimeout });
    await using workspace = createWorkspace({ cwd: root, lsp: { servers: { '.x': server } }, limits });
    const abort = new AbortController();
    const first = workspace.call('lsp', question, { context: 60_000, abortSignal: abort.signal });
    await eventually(() => existsSync(join(root, 'hung')));
    abort.abort();
    expect((await first).code).toBe('aborted');
    for (let call = 0; call < 3; call++)
      expect((await workspace.call('lsp', question, { context: 50 })).code).toBe('timeout');
    expect((await workspace.call('lsp', question, { context: 60_000 })).text).toBe('back');
  });
});

describe('what a server sends', () => {
  test('its own requests are answered, and it cannot edit through them', async () => {
    const script = `hover(async () => JSON.stringify(await Promise.all([
      request('workspace/configuration', { items: [{ section: 'x.level' }, { section: 'y' }] }),
      request('client/registerCapability', { registrations: [] }),
      request('workspace/applyEdit', { edit: { changes: { [uri('a.x')]: [{ range: range(0, 0, 3), newText: '' }] } } }),
      request('vendor/unheardOf', {}),
    ])));`;
    const { hover, text } = scripted(script, {}, { server: { settings: { x: { level: 2 } } } });
    expect(JSON.parse(await hover())).toMatchObject([
      { result: [2, null] },
      { result: null },
      { result: { applied: false } },
      { error: { code: -32601 } },
    ]);
    expect(text('a.x')).toBe('one two\n');
  });

  test('floods of errors and of notices are drained', async () => {
    const script = `hover(async () => {
      for (let part = 0; part < 100; part++) await new Promise((done) => process.stderr.write('e'.repeat(1e6), done));
      for (let part = 0; part < 20000; part++) notify('window/logMessage', { message: 'noise' });
      return 'through';
    });`;
    expect(await scripted(script).hover()).toBe('through');
  });

  test.each([
    ['no JSON', String.raw`'Content-Length: 3\r\n\r\n{{{'`],
    ['no length', String.raw`'Content-Length: -1\r\n\r\n'`],
    ['an absurd length', String.raw`'Content-Length: 99999999999\r\n\r\n'`],
    ['headers without end', "'x'.repeat(1e6)"],
    ['JSON nested 100,000 deep', String.raw`'Content-Length: 200000\r\n\r\n' + '['.repeat(1e5) + ']'.repeat(1e5)`],
  ])('a frame with %s is an error, and ends the server', async (_, bytes) => {
    const { fails, question, running } = scripted(`hover(() => { process.stdout.write(${bytes}); return never(); });`);
    expect(await fails('unavailable', 'lsp', question)).toContain('sent a broken message');
    await eventually(() => running().length === 0);
  });

  test('messages and answers of the wrong shape are passed over', async () => {
    const script = String.raw`
      on['textDocument/definition'] = () => {
        for (const json of ['null', '[1]', '"a"', '{"id":{}}', '{"id":999}', '{"method":"$/progress"}']) {
          process.stdout.write('Content-Length: ' + json.length + '\r\n\r\n' + json);
        }
        const at = (uri, range) => ({ uri, range });
        return [7, null, at(uri('a.x'), range(-1, 0, 0)), at(uri('a.x'), range(0, 99, 99)), at('jar:x', range(1, 1, 1))];
      };`;
    const { places, fails, question } = scripted(script);
    expect(await places('go_to_definition', 'a.x', { symbol: 'two' })).toEqual(['a.x:1:8', 'jar:x:2:2']);
    expect(await fails('unsupported', 'lsp', question)).toContain('does not offer');
  });

  test('results are bounded, and tell nothing of files that may not be read', async () => {
    const script = `on['textDocument/references'] = () =>
      ['.env', ...Array(30).fill('long.x')].map((name, line) => ({ uri: uri(name), range: range(line, 0, 0) }));`;
    const files = { '.env': 'secret', 'long.x': `${'x'.repeat(10_000)}\n`.repeat(40) };
    const { ask } = scripted(script, files, { denyRead: ['.env'], limits: { maxTextBytes: 2000, lspResults: 20 } });
    const result = await ask('find_references', 'a.x', { symbol: 'one' });
    expect(result.text).toMatch(/\[The first \d of 30\. .*\n\[Left out: 1 result/);
    expect(result.data.truncated).toBe(true);
    expect(JSON.stringify(result)).not.toMatch(/secret|\.env/);
  });

  test.each([
    ['overlaps', "{ changes: { [uri('a.x')]: [edit(0, 3), edit(2, 5)] } }", 'unsupported'],
    ['runs backwards', "{ changes: { [uri('a.x')]: [edit(3, 0)] } }", 'unsupported'],
    [
      'moves a file',
      "{ documentChanges: [{ textDocument: { uri: uri('a.x') }, edits: [edit(0, 3)] }, { kind: 'rename' }] }",
      'unsupported',
    ],
    ['leaves the project', "{ changes: { [uri('a.x')]: [edit(0, 3)], [uri('../b.x')]: [edit(0, 0)] } }", 'denied'],
    [
      'is for an older text',
      "(fs.writeFileSync('a.x', 'two one'), { changes: { [uri('a.x')]: [edit(0, 3)] } })",
      'conflict',
    ],
  ])('a rename that %s is not made', async (_, answer, code) => {
    const script = `const edit = (start, end) => ({ range: range(0, start, end), newText: 'new' });
      on['textDocument/rename'] = () => (${answer});`;
    const { fails, question, text } = scripted(script);
    await fails(code, 'lsp', { ...question, operation: 'rename', new_name: 'new' });
    expect(text('a.x')).not.toContain('new');
  });
});

describe('a server that is not ready', () => {
  test('is waited for, and asked again when it says that the files changed', async () => {
    const script = `let state = 'indexing', asked = 0;
      on.initialized = () => { progress('begin'); setTimeout(() => { state = 'ready'; progress('end'); }, 300); };
      hover(() => { if (asked++ === 0) throw { code: -32801, message: 'Modified' }; return state; });`;
    expect(await scripted(script).hover()).toBe('ready');
  });

  test('is asked again if it answered amid work, though that ended at once', async () => {
    const script = `let asked = 0;
      hover(() => {
        if (asked++ > 0) return 'whole';
        process.stdout.cork();
        progress('begin');
        setImmediate(() => { progress('end'); process.stdout.uncork(); });
        return 'partial';
      });`;
    expect(await scripted(script).hover()).toBe('whole');
  });

  test('is never believed that there is nothing', async () => {
    const script = `on.initialized = () => { progress('begin'); fs.writeFileSync('began', ''); };
      on['textDocument/references'] = () => [];`;
    const { server, root, question } = scripted(script);
    const limits = (lspTimeout) => ({ lspTimeout });
    await using workspace = createWorkspace({ cwd: root, lsp: { servers: { '.x': server } }, limits });
    // The server's start must not count against the short limit.
    const abort = new AbortController();
    const first = workspace.call('lsp', question, { context: 60_000, abortSignal: abort.signal });
    await eventually(() => existsSync(join(root, 'began')));
    abort.abort();
    await first;
    const result = await workspace.call('lsp', { ...question, operation: 'find_references' }, { context: 2000 });
    expect(failed(result, 'timeout')).toContain('(Indexing)');
  });

  test('holds an edit up for no longer than the limit, and not at all if checks are off', async () => {
    const slow = scripted('on.initialize = never;', {}, { limits: { diagnosticsWait: 100 } });
    expect(await slow.edit('a.x', 'one', 'three')).toContain('[Not checked for errors: the language server is busy.');
    expect(slow.text('a.x')).toBe('three two\n');
    const unchecked = scripted('', {}, { lsp: { checkEdits: false } });
    expect(await unchecked.edit('a.x', 'one', 'three')).not.toContain('error');
    expect(unchecked.running()).toEqual([]);
  });
});

test('diagnostics that come without a version, and in parts, are waited for', async () => {
  const script = `delete capabilities.diagnosticProvider;
    const check = ({ textDocument: { uri, text }, contentChanges }) => {
      const found = (text ?? contentChanges[0].text).includes('bad') ? [{ range: range(0, 0, 3), message: 'Bad' }] : [];
      notify('textDocument/publishDiagnostics', { uri, diagnostics: [] });
      setTimeout(() => notify('textDocument/publishDiagnostics', { uri, diagnostics: found }), 20);
    };
    on['textDocument/didOpen'] = on['textDocument/didChange'] = check;`;
  expect(await scripted(script).edit('a.x', 'one', 'bad')).toEndWith('1 error:\na.x:1:1: error: Bad\n    bad two');
});

test('diagnostics are not taken for final while word of more work is on its way', async () => {
  const script = `delete capabilities.diagnosticProvider;
    on['textDocument/didOpen'] = on['textDocument/didChange'] = ({ textDocument: { uri, version, text }, contentChanges }) => {
      const publish = (diagnostics) => notify('textDocument/publishDiagnostics', { uri, version, diagnostics });
      publish([]);
      if (!(text ?? contentChanges[0].text).includes('bad')) return;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
      publish([{ range: range(0, 0, 3), message: 'Bad' }]);
    };`;
  expect(await scripted(script).edit('a.x', 'one', 'bad')).toEndWith('1 error:\na.x:1:1: error: Bad\n    bad two');
});

test('a server is told of each change to a file, and of nothing else', async () => {
  const script = `const told = [];
    on['workspace/didChangeWatchedFiles'] = ({ changes }) =>
      told.push(...changes.map((change) => ' +~-'[change.type] + change.uri.slice(uri('').length)));
    hover(() => JSON.stringify(told.splice(0).sort()));`;
  const { hover, put, path } = scripted(script, { 'd/b.x': 'old', 'target/CACHEDIR.TAG': '' }, { denyRead: ['*.key'] });
  const after = async (change) => {
    change();
    return JSON.parse(await hover());
  };
  expect(await after(() => {})).toEqual([]);
  expect(await after(() => put({ 'target/out.x': '', '.git/HEAD': '', 'a.key': '' }))).toEqual([]);
  const rewriteUnseen = () => {
    put({ 'd/b.x': 'new' });
    utimesSync(path('d/b.x'), 0, 0);
  };
  expect(await after(rewriteUnseen)).toEqual(['~d/b.x']);
  expect(await after(() => renameSync(path('d'), path('e')))).toEqual(['+e', '+e/b.x', '-d', '-d/b.x']);
  const remake = () => {
    rmSync(path('e'), { recursive: true });
    mkdirSync(path('e'));
  };
  expect(await after(remake)).toContain('-e/b.x');
  expect(await after(() => put({ 'e/f/c.x': '' }))).toEqual(['+e/f', '+e/f/c.x']);
});

test('a rename by a server that counts lines in its own way changes nothing', async () => {
  const script = `on['textDocument/rename'] = () => ({
    changes: { [uri('a.x')]: [range(0, 0, 3), range(1, 0, 3)].map((range) => ({ range, newText: 'new' })) },
  })`;
  const { fails, text, question } = scripted(script, { 'a.x': 'one\rtwo\none\n' });
  expect(await fails('unsupported', 'lsp', { ...question, operation: 'rename', new_name: 'new' })).toContain(
    'stray line break',
  );
  expect(text('a.x')).toBe('one\rtwo\none\n');
});

test('a server is told that it may use every kind of symbol', async () => {
  const script = `on.initialize = ({ capabilities: { workspace, textDocument } }) => {
      hover(() => [workspace.symbol, textDocument.documentSymbol].map(({ symbolKind }) => symbolKind.valueSet.at(-1)));
      return { capabilities };
    };`;
  expect(await scripted(script).hover()).toBe('26,26');
});

test('a place that cannot be found says why', async () => {
  const { fails } = scripted("hover(() => '');", { 'image.x': Buffer.alloc(100), 'd/': '' });
  const ask = (code, input) => fails(code, 'lsp', { operation: 'hover', file_path: 'a.x', ...input });
  expect(await ask('invalid-input', { line: 1 })).toContain('`symbol`');
  expect(await ask('invalid-input', { line: 2, character: 1 })).toContain('has 1 line');
  expect(await ask('invalid-input', { line: 1, character: 9 })).toContain('has 7 characters');
  expect(await ask('no-match', { line: 1, symbol: 'on' })).toContain('not in the file');
  expect(await ask('invalid-input', { file_path: null })).toContain('`file_path`');
  await ask('not-found', { file_path: 'b.x' });
  await ask('not-a-file', { file_path: 'd' });
  await ask('binary', { file_path: 'image.x' });
});
