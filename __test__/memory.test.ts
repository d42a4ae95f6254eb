import { expect, test } from 'bun:test';
import { createMemory } from '../dist/index.mjs';
import { failed, folder, link, project, repository, tree } from './support/project.ts';

const write = (key, content = 'x') => ({ action: 'write', key, content });

test('an entry is a Markdown file that comes back exactly', async () => {
  const { ok, fails, tree } = project();
  expect((await ok('memory', { action: 'list' })).data.keys).toEqual([]);
  expect(tree()).toEqual({});
  for (const content of ['\uFEFFa\r\nb\0é😀', '', 'plain\n']) {
    await ok('memory', write('v1.2 notes é', content));
    expect((await ok('memory', { action: 'read', key: 'v1.2 notes é' })).data.content).toBe(content);
  }
  await ok('memory', write('a'));
  expect((await ok('memory', { action: 'list' })).text).toBe('a\nv1.2 notes é');
  await ok('memory', { action: 'delete', key: 'v1.2 notes é' });
  await fails('not-found', 'memory', { action: 'read', key: 'v1.2 notes é' });
  await fails('not-found', 'memory', { action: 'delete', key: 'gone' });
  await fails('invalid-input', 'memory', { action: 'write', key: 'a' });
  await fails('invalid-input', 'memory', { action: 'read' });
  expect(tree()).toEqual({ '.haft/': '', '.haft/memory/': '', '.haft/memory/a.md': '644 x' });
});

test('the committed sample opens, as does an entry that an editor saved as UTF-16', async () => {
  const memory = createMemory({ cwd: folder(), memoryDir: `${repository}/__test__/samples/memory` });
  expect((await memory.execute({ action: 'list' })).data.keys).toEqual(['user-prefs']);
  expect((await memory.execute({ action: 'read', key: 'user-prefs' })).text).toBe(
    '# Preferences\n\nPrefers tabs, and answers in français.',
  );
  const { ok } = project({ '.haft/memory/k.md': Buffer.from('\uFEFFnaïve', 'utf16le') });
  expect((await ok('memory', { action: 'read', key: 'k' })).text).toBe('naïve');
});

test.each(['../a', '/tmp/a', 'a/b', 'a\\b', '..', '', ' ', 'a\0', 'a\nb', 'é'.repeat(127)])(
  'the key %j is refused',
  async (key) => {
    const { fails, tree } = project();
    await fails('invalid-input', 'memory', write(key));
    expect(tree()).toEqual({});
  },
);

test('no link leads out of the project', async () => {
  const outside = folder({ 'secret.md': 'secret' });
  const before = tree(outside);
  const entry = project({ '.haft/memory/secret.md': link(`${outside}/secret.md`) });
  const byDefault = project({ '.haft/memory': link(outside) });
  const named = project({ notes: link(outside) }, { memory: { memoryDir: 'notes' } });
  for (const [{ fails }, code] of [
    [entry, 'not-a-file'],
    [byDefault, 'denied'],
    [named, 'denied'],
  ]) {
    await fails(code, 'memory', { action: 'read', key: 'secret' });
    await fails(code, 'memory', write('secret'));
    await fails(code, 'memory', { action: 'delete', key: 'secret' });
  }
  expect(tree(outside)).toEqual(before);
});

test('the default folder needs the right to write; a named one needs only not to be denied', async () => {
  await project({}, { allowWrite: [] }).fails('denied', 'memory', write('a'));
  const memoryDir = `${folder()}/deep/notes`;
  const memory = createMemory({ cwd: folder(), memoryDir, allowWrite: [], denyWrite: ['b.md*'] });
  expect((await memory.execute(write('a'))).status).toBe('ok');
  failed(await memory.execute(write('b')), 'denied');
  expect(tree(memoryDir)).toEqual({ 'a.md': '644 x' });
});

test('a long entry names the way to its rest, and one past the limit is refused', async () => {
  const { ok, fails, text } = project({}, { limits: { maxTextBytes: 500, maxMemoryBytes: 4000 } });
  await ok('memory', write('a', '😀'.repeat(1000)));
  const result = await ok('memory', { action: 'read', key: 'a' });
  expect(result.text).toEndWith('Call `read` on ".haft/memory/a.md" for the rest.]');
  await fails('too-large', 'memory', write('a', 'x'.repeat(4001)));
  expect(text('.haft/memory/a.md')).toBe(result.data.content);
});
