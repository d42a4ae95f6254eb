// An enum value in another letter case, or with other separators, means the same.

import { expect, test } from 'bun:test';
import { createWorkspace, rules } from '../dist/index.mjs';
import { ALL_TOOLS } from './support/catalogue.ts';
import { scripted } from './support/language.ts';
import { folder, project } from './support/project.ts';

const spellings = (value) => [
  value.toUpperCase(),
  value.replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
  value.replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase()),
  value.replaceAll('_', '-'),
  value.replaceAll('_', ' '),
];

test('every enum value of every tool is taken in each spelling', async () => {
  await using workspace = createWorkspace({ cwd: folder(), gate: rules({ deny: ALL_TOOLS }) });
  const tried = [];
  for (const { name, inputSchema } of workspace.definitions(ALL_TOOLS.filter((tool) => tool !== 'agent'))) {
    for (const [field, { enum: values = [] }] of Object.entries(inputSchema.properties)) {
      const complaint = `\`${field}\` must be one of`;
      for (const value of values.flatMap(spellings)) {
        expect((await workspace.call(name, { [field]: value })).text).not.toContain(complaint);
      }
      if (values.length === 0) continue;
      expect((await workspace.call(name, { [field]: `${values[0]}s_x` })).text).toContain(complaint);
      tried.push(`${name}.${field}`);
    }
  }
  expect(tried).toEqual(expect.arrayContaining(['grep.output_mode', 'lsp.operation', 'task_update.status']));
});

test('the call runs with the value that was meant, under a signature too', async () => {
  const signature = { name: 'search', names: { output_mode: 'mode' } };
  const { ok } = project({ 'a.txt': 'one\n' }, { grep: { signature } });
  const meant = await ok('search', { pattern: 'one', mode: 'files_with_matches' });
  expect(await ok('search', { pattern: 'one', mode: 'filesWithMatches' })).toEqual(meant);
  const { places } = scripted("on['textDocument/definition'] = () => ({ uri: uri('a.x'), range: range(0, 4, 7) });");
  expect(await places('goToDefinition', 'a.x', { line: 1, character: 1 })).toEqual(['a.x:1:5']);
});

test('a list that is sent as text is held to the limit on values', async () => {
  const edits = `[${'0,'.repeat(300_000)}0]`;
  await project().fails('too-large', 'multi_edit', { file_path: 'a.txt', edits });
});
