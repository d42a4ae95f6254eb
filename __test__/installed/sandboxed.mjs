// The least that needs both binaries. Windows has no sandbox.

import assert from 'node:assert/strict';
import { createWorkspace } from '@haft/tools';

const sandbox = process.platform !== 'win32';
const workspace = createWorkspace({ sandbox, allowWrite: [] });
workspace.call('bash', { command: 'echo ran; echo > out/written.txt' }).then(async ({ data, text }) => {
  assert.deepEqual([data?.stdout.trim(), data?.exitCode !== 0], ['ran', sandbox], text);
  await workspace.close();
  console.log('passed');
});
