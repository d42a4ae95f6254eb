// The least that needs all the binaries. Windows has no sandbox.

import assert from 'node:assert/strict';
import { createWorkspace, memoryFileSystem } from '@haft/tools';

const PDF = `%PDF-1.4
1 0 obj << /Type /Catalog /Pages 2 0 R >> endobj
2 0 obj << /Type /Pages /Count 1 /Kids [3 0 R] >> endobj
3 0 obj << /Type /Page /Parent 2 0 R /MediaBox [0 0 99 99] >> endobj
trailer << /Root 1 0 R /Size 4 >>
%%EOF
`;

const sandbox = process.platform !== 'win32';
const workspace = createWorkspace({ sandbox, allowWrite: [] });
workspace.call('bash', { command: 'echo ran; echo > out/written.txt' }).then(async ({ data, text }) => {
  assert.deepEqual([data?.stdout.trim(), data?.exitCode !== 0], ['ran', sandbox], text);
  await workspace.close();
  const documents = createWorkspace({ cwd: '/work', fs: memoryFileSystem({ files: { '/work/a.pdf': PDF } }) });
  assert.match((await documents.call('read', { file_path: 'a.pdf' })).text, /Page 1 of 1/);
  console.log('passed');
});
