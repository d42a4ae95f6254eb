import { expect, test } from 'bun:test';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { output } from './support/program.ts';
import { folder, repository } from './support/project.ts';

/** What each example of a page prints. */
function printedBy(page) {
  const examples = readFileSync(join(repository, 'docs', page), 'utf8').matchAll(/```ts\n(.*?)```/gs);
  return [...examples].map(([, source]) => {
    const local = source.replace("'@haft/tools'", JSON.stringify(join(repository, 'dist/index.mjs')));
    return output('node', ['--input-type=module', '--eval', local], { cwd: folder() });
  });
}

test('the examples of the pages on commands and security do what they say', () => {
  expect(printedBy('commands.md')).toEqual([
    'built\ncareful\n\n[The command exited with code 2.]\n2 careful\n\n',
    expect.stringMatching(/^42$.*job-1 is running/ms),
  ]);
  expect(printedBy('security.md')).toEqual([expect.stringMatching(/^namespaces .*later-paths/s)]);
});
