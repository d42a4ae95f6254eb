// What the model has learned from a search or changed by its own command is enough for an exact edit, and no more.

import { describe, expect, test } from 'bun:test';
import { createWorkspace } from '../dist/index.mjs';
import { BACK_ENDS } from './support/back-ends.ts';
import { opened, patchOf } from './support/editing.ts';
import { failed, link, project, succeeded } from './support/project.ts';

const lines = Array.from({ length: 1000 }, (_, n) => `line ${n + 1};\n`).join('');
const edit = (old_string, new_string = 'edited;') => ({ file_path: 'f', old_string, new_string });
const write = { file_path: 'f', content: 'new' };
const insert = { file_path: 'f', after_line: 903, text: 'new' };
const grep = { pattern: 'line 903;', output_mode: 'content' };
const sed = { command: "sed -i 's/^line 5;/five;\\nand more;/' f" };
const afterSed = lines.replace('line 5;', 'five;\nand more;');

describe('after grep has shown a line', () => {
  test('exact edits and patches land', async () => {
    const { ok, text } = project({ f: lines });
    await ok('grep', grep);
    await ok('edit', edit('line 903;'));
    await ok('apply_patch', patchOf('*** Update File: f\n@@\n-edited;\n+patched;'));
    expect(text('f')).toBe(lines.replace('line 903;', 'patched;'));
  });

  test('also through a link to the file', async () => {
    const { ok } = project({ f: lines, alias: link('f') });
    await ok('grep', { ...grep, glob: 'alias' });
    await ok('edit', edit('line 903;'));
  });

  test.each(Object.keys(BACK_ENDS))('also on %s', async (name) => {
    const { ok, fails } = await BACK_ENDS[name]({ f: lines });
    await ok('grep', grep);
    await fails('not-read', 'write', write);
    await ok('edit', edit('line 903;'));
  });

  test('every other change still needs a read, even if all lines were shown', async () => {
    const { ok, fails, text } = project({ f: 'line 903;\n' });
    await ok('grep', grep);
    await ok('edit', edit('903', '904'));
    await fails('not-read', 'write', write);
    await fails('not-read', 'insert', { ...insert, after_line: 1 });
    await fails('not-read', 'edit', edit('line 904;  '));
    await fails('not-read', 'apply_patch', patchOf('*** Update File: f\n@@\n-  line 904;\n+x'));
    await fails('not-read', 'apply_patch', patchOf('*** Delete File: f'));
    expect(text('f')).toBe('line 904;\n');
  });

  test("someone else's change is stale", async () => {
    const { ok, fails, put } = project({ f: lines });
    await ok('grep', grep);
    put({ f: afterSed });
    await fails('stale', 'edit', edit('line 903;'));
  });

  test('a file that was only named or counted is still unread', async () => {
    const { ok, fails } = project({ f: lines });
    await ok('grep', { ...grep, output_mode: 'files_with_matches' });
    await ok('grep', { ...grep, output_mode: 'count' });
    await fails('not-read', 'edit', edit('line 903;'));
  });

  test('an earlier read of the whole file still counts', async () => {
    const { ok } = await opened(lines);
    await ok('grep', grep);
    await ok('write', write);
  });
});

describe("after the model's own command has changed a file", () => {
  test('an exact edit lands, and the first one says that the file had changed', async () => {
    const { ok, text } = await opened(lines);
    await ok('bash', sed);
    expect((await ok('edit', edit('line 903;'))).text).toContain('f had changed since it was read');
    expect((await ok('edit', edit('line 904;'))).text).not.toContain('had changed');
    expect(text('f')).toBe(afterSed.replace(/line 90[34];/g, 'edited;'));
  });

  test('whatever relies on the old content or its line numbers is stale until the next read', async () => {
    const { ok, fails, put } = await opened('a\nb\na\n');
    await ok('bash', { command: "sed -i '1i a\\nb' f" });
    await fails('stale', 'apply_patch', patchOf('*** Update File: f\n@@ -3 +3 @@\n-a\n+c'));
    put({ f: lines });
    await ok('read', { file_path: 'f' });
    await ok('bash', sed);
    await ok('edit', edit('line 1;'));
    await fails('stale', 'write', write);
    await fails('stale', 'insert', insert);
    await fails('stale', 'edit', edit('line 903;  '));
    await ok('read', { file_path: 'f' });
    await ok('write', write);
  });

  test.each(['before', 'after'])("someone else's change %s the command is stale", async (when) => {
    const { ok, fails, put, text } = await opened(lines);
    const change = () => put({ f: text('f').replace('line 7;', 'LINE 7;') });
    await ok('bash', { command: 'true' });
    if (when === 'before') change();
    await ok('bash', sed);
    if (when === 'after') change();
    await fails('stale', 'edit', edit('line 903;'));
  });

  test("also in an AI SDK sandbox, where someone else's change is still stale", async () => {
    const { ok, fails, put } = await BACK_ENDS["another workspace's sandboxSession()"]({ f: lines });
    await ok('read', { file_path: 'f' });
    await ok('bash', sed);
    expect((await ok('edit', edit('line 903;'))).text).toContain('had changed');
    await put('f', `mine\n${lines}`);
    await ok('bash', sed);
    await fails('stale', 'edit', edit('line 903;'));
  });

  test("a background job's change is stale", async () => {
    const { ok, fails } = await opened(lines);
    const { jobId } = (await ok('bash', { ...sed, run_in_background: true })).data;
    await ok('job', { action: 'wait', id: jobId });
    await fails('stale', 'edit', edit('line 903;'));
  });

  test('the read counts again once a command has put the content back', async () => {
    const { ok } = await opened(lines);
    await ok('bash', { command: `cp f saved && ${sed.command}` });
    await ok('bash', { command: 'mv saved f' });
    await ok('write', write);
  });

  test('readState carries that over, and a state from before such records still opens', async () => {
    const { ok, workspace, root, put } = await opened(lines);
    const { files } = workspace.readState();
    await ok('bash', sed);
    const next = createWorkspace({ cwd: root, readState: JSON.parse(JSON.stringify(workspace.readState())) });
    failed(await next.call('write', write), 'stale');
    expect(succeeded(await next.call('edit', edit('line 903;'))).text).toContain('had changed');
    put({ f: lines });
    succeeded(await createWorkspace({ cwd: root, readState: { version: 1, files } }).call('write', write));
  });
});
