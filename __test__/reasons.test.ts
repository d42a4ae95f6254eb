// An error's `reason`: the stable cause that programs, the drop-in and the presets test instead of the error's text.

import { describe, expect, test } from 'bun:test';
import { createServer } from 'node:http';
import agentool from '../dist/agentool/index.js';
import { createWrite, memoryFileSystem } from '../dist/index.mjs';
import { anthropicTools, dexTools } from '../dist/presets/index.mjs';
import { eventually, listen } from './support/commands.ts';
import { remote } from './support/haft.ts';
import { scripted } from './support/language.ts';
import { picture } from './support/pictures.ts';
import { runNode } from './support/program.ts';
import { folder, project } from './support/project.ts';
import { browser } from './support/web.ts';

const WRITE = { file_path: 'new', content: '' };
const suspend = () => ({ action: 'suspend' });
const causeOf = ({ code, reason }) => ({ code, reason });

describe('a refused call', () => {
  test.each([
    ['denies', () => ({ action: 'deny' }), 'gate-denied'],
    ['denies with a reason of its own', () => ({ action: 'deny', reason: 'not-today' }), 'gate-denied'],
    ['throws', () => Promise.reject(new Error('broken')), 'gate-failed'],
    ['gives no decision', () => undefined, 'gate-failed'],
  ])('says that the gate %s', async (_, gate, reason) => {
    const { workspace } = project({}, { gate });
    expect(causeOf(await workspace.call('write', WRITE))).toEqual({ code: 'denied', reason });
  });

  test('says whether it was denied or aborted while it was suspended', async () => {
    const { workspace } = project({}, { gate: suspend });
    const controller = new AbortController();
    const denied = workspace.call('write', WRITE);
    const aborted = workspace.call('write', WRITE, { abortSignal: controller.signal });
    await eventually(() => workspace.pending().length === 2);
    controller.abort();
    workspace.resolve(workspace.pending()[0].id, { action: 'deny' });
    expect(causeOf(await denied)).toEqual({ code: 'denied', reason: 'gate-denied' });
    expect(causeOf(await aborted)).toEqual({ code: 'aborted', reason: 'aborted-at-gate' });
  });

  test('says that it needs an approval', async () => {
    const { workspace } = project({}, { needsApproval: true });
    const expected = { code: 'denied', reason: 'approval-required' };
    expect(causeOf(await workspace.definitions(['write'])[0].execute(WRITE))).toEqual(expected);
    expect(causeOf(await workspace.tools().write.execute(WRITE))).toEqual(expected);
  });

  test('says that nobody can approve it: in a standalone tool, in a preset, and when the program has ended', async () => {
    const expected = { code: 'denied', reason: 'approval-unavailable' };
    const options = { cwd: folder(), gate: suspend };
    expect(causeOf(await createWrite(options).execute(WRITE))).toEqual(expected);
    expect(causeOf(await anthropicTools(options).bash.execute({ command: 'true' }))).toEqual(expected);
    const source = `const workspace = haft.createWorkspace({ gate: () => ({ action: 'suspend' }) });
      console.log(JSON.stringify(await workspace.call('ls', {})));`;
    expect(causeOf(runNode(source, { cwd: folder() }))).toEqual(expected);
  });

  test('says that its tool is off, or unknown', async () => {
    const { workspace } = project({}, { write: false });
    expect(causeOf(await workspace.call('write', WRITE))).toEqual({ code: 'denied', reason: 'tool-disabled' });
    expect(causeOf(await workspace.call('reed', {}))).toEqual({ code: 'invalid-input', reason: 'unknown-tool' });
  });
});

describe.each([
  ['a local workspace', project],
  ['a remote workspace', remote],
])('in %s', (_, open) => {
  test('a path that cannot be used says why', async () => {
    const { workspace } = await open({ file: '', 'folder/': '' });
    const outside = `${folder({ file: '' })}/file`;
    const results = [
      await workspace.call('read', { file_path: outside }),
      await workspace.call('write', { file_path: outside, content: '' }),
      await workspace.call('write', { file_path: 'folder', content: '' }),
      await workspace.call('write', { file_path: 'file/inside', content: '' }),
    ];
    expect(results.map(causeOf)).toEqual([
      { code: 'denied', reason: 'outside-allow-read' },
      { code: 'denied', reason: 'outside-allow-write' },
      { code: 'not-a-file', reason: 'is-a-directory' },
      { code: 'not-found', reason: 'not-a-directory' },
    ]);
  });

  test("the gate's reason is kept", async () => {
    const { workspace } = await open({}, { gate: () => ({ action: 'deny' }) });
    expect(causeOf(await workspace.call('write', WRITE))).toEqual({ code: 'denied', reason: 'gate-denied' });
  });

  test('an error with no finer cause has no `reason` key', async () => {
    const { workspace } = await open({});
    expect(Object.keys(await workspace.call('read', {})).sort()).toEqual(['code', 'status', 'text']);
  });
});

test('a server that has closed its port gives `connection-refused`', async () => {
  const server = createServer();
  const port = await listen(server);
  await new Promise((resolve) => server.close(resolve));
  const result = await browser().workspace.call('web_fetch', { url: `http://127.0.0.1:${port}/` });
  expect(causeOf(result)).toEqual({ code: 'io', reason: 'connection-refused' });
});

test('an image that no decoder takes gives `unsupported-image`', async () => {
  const tiff = await picture(8, 8).removeAlpha().tiff({ compression: 'jpeg' }).toBuffer();
  const { workspace } = project({ tiff });
  const result = await workspace.call('read', { file_path: 'tiff' });
  expect(causeOf(result)).toEqual({ code: 'unsupported', reason: 'unsupported-image' });
});

test.each([
  ['', { code: 'unsupported', reason: 'lsp-method-not-found' }],
  ["hover(() => { throw { code: -32603, message: 'No.' }; });", { code: 'invalid-input', reason: 'lsp-refused' }],
])("a language server's error says what kind it is: %#", async (script, expected) => {
  const { workspace, question } = scripted(script);
  expect(causeOf(await workspace.call('lsp', question))).toEqual(expected);
});

describe('words in an error do not pass for its cause', () => {
  test("Dex does not take a gate's denial for a path outside the folder", async () => {
    const gate = () => ({ action: 'deny', reason: 'this is outside what may be done today' });
    const { value } = await dexTools({ cwd: folder(), gate }).read.execute({ path: 'a' });
    expect(value).toStartWith('Error [read:denied]: ');
  });

  test("the drop-in does not take a file's name for an errno", async () => {
    const result = await agentool.createRead({ cwd: folder() }).execute({ file_path: 'Not a directory' });
    expect(result).toStartWith('Error [read]: Failed to read file: ENOENT');
  });

  test('the drop-in gives ENOTDIR on a file system that words it differently', async () => {
    const fs = memoryFileSystem({ files: { file: '' } });
    expect(await agentool.createWrite({ fs }).execute({ file_path: 'file/inside', content: '' })).toContain('ENOTDIR');
  });
});
