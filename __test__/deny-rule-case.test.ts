// Haft cannot know whether a store tells `.env` from `.ENV`, so there a deny rule covers both.

import { expect, test } from 'bun:test';
import { Bucket, justBash, opened } from './support/back-ends.ts';

class CaselessBucket extends Bucket {
  override stat = (path) => super.stat(path.toLowerCase());
  override readFile = (path) => super.readFile(path.toLowerCase());
}

const rules = { denyRead: ['.env', '*.pem'], denyWrite: ['locked'], readBeforeWrite: false };

test("another letter case does not get past a deny rule on the program's own store", async () => {
  const fs = new CaselessBucket({ '.env': 'secret', 'a.pem': 'secret', 'locked/a': '', open: 'open' });
  const { ok, fails } = opened({ fs, ...rules });
  expect((await ok('read', { file_path: 'OPEN' })).text).toContain('open');
  for (const file_path of ['.ENV', 'a.PEM']) await fails('denied', 'read', { file_path });
  await fails('denied', 'write', { file_path: 'Locked/b', content: '' });
});

test('nor in an AI SDK sandbox', async () => {
  const { sandbox } = await justBash({ '.ENV': 'secret' });
  await opened(rules, { experimental_sandbox: sandbox }).fails('denied', 'read', { file_path: '.ENV' });
});
