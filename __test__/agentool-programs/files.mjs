import assert from 'node:assert/strict';
import { bash, createBash } from '@haft/tools/agentool/bash';
import { diff } from '@haft/tools/agentool/diff';
import { edit } from '@haft/tools/agentool/edit';
import { glob } from '@haft/tools/agentool/glob';
import { grep } from '@haft/tools/agentool/grep';
import { multiEdit } from '@haft/tools/agentool/multi-edit';
import { read } from '@haft/tools/agentool/read';
import { write } from '@haft/tools/agentool/write';

const use = (tool, input) => tool.execute(input, { toolCallId: 'id', messages: [] });
const app = `${process.cwd()}/app`;
const file_path = `${app}/src/settings.tsx`;

const content = "import ui from 'react';\nlet port = 1; // TODO\nlet a = 'here', b = 'here';\nconsole.log(a);\n";
assert.equal(await use(write, { file_path, content }), `Created file: ${file_path} (${content.length} bytes)`);
assert.equal(await use(read, { file_path, offset: 1, limit: 1 }), '2\tlet port = 1; // TODO');
assert.equal((await use(read, { file_path })).split('\n').length, 4);
assert.match(
  await use(read, { file_path: `${app}/absent.ts` }),
  /^Error \[read\]: Failed to read file: ENOENT: no such file or directory/,
);

assert.match(await use(bash, { command: 'echo hi && ls -la' }), /^hi\ntotal/);
assert.equal(
  await use(createBash({ cwd: app, timeout: 60000, shell: '/bin/sh' }), { command: 'echo $0; ls' }),
  '/bin/sh\nsrc\n',
);

process.chdir(app);
assert.match(
  await use(grep, { pattern: 'TODO|FIXME', output_mode: 'content', '-C': 2 }),
  /^src\/settings.tsx-1-.*\nsrc\/settings.tsx:2:let port/,
);
assert.equal(
  await use(grep, { pattern: 'import.*react', output_mode: 'files_with_matches', glob: '*.tsx' }),
  'src/settings.tsx',
);
assert.match(await use(grep, { pattern: 'console\\.log', output_mode: 'count' }), /^src\/settings.tsx:1\n/);
assert.equal(await use(glob, { pattern: '**/*.tsx' }), 'Found 1 files\nsrc/settings.tsx');
assert.equal(await use(glob, { pattern: '*.json', path: `${app}/src` }), 'No files found');

assert.match(
  await use(edit, { file_path, old_string: 'port = 1', new_string: 'port = 2' }),
  /^Successfully edited .*port = 2/s,
);
await use(edit, { file_path, old_string: 'here', new_string: 'there', replace_all: true });
const edits = [
  { old_string: 'port = 2', new_string: 'port = 3' },
  { old_string: 'log(a)', new_string: 'log(b)' },
];
assert.match(await use(multiEdit, { file_path, edits }), /^Successfully applied 2 edits/);

await use(write, { file_path: `${app}/old.tsx`, content });
assert.match(
  await use(diff, { file_path: `${app}/old.tsx`, other_file_path: file_path }),
  /\+let port = 3.*\n\+let a = 'there', b = 'there';\n\+console.log\(b\)/,
);
assert.match(await use(diff, { old_content: 'cat', new_content: 'dog' }), /-cat\n.*\+dog/s);
console.log('done');
