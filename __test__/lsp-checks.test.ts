// How far the check after a change looks, and the check of a whole project.

import { describe, expect, test } from 'bun:test';
import { createWorkspace } from '../dist/index.mjs';
import { lspProject, pyright, scripted, typescript, typescript7 } from './support/language.ts';
import { succeeded } from './support/project.ts';

const numbered = (count, entry) => Object.fromEntries(Array.from({ length: count }, (_, index) => entry(index)));

const TYPESCRIPT = {
  extension: 'ts',
  base: {
    'tsconfig.json': '{ "compilerOptions": { "strict": true, "lib": ["es5"], "types": [] } }',
    'core/shape.ts': 'export function double(\n  side: number,\n) {\n  return 2;\n}\nexport const unit = 1;\n',
    'core/index.ts': "export * from './shape';\n",
  },
  use: (argument) => `import { double } from '../core';\ndouble(${argument});\n`,
  bystander: 'export {};\n',
  parameter: ['side: number', 'side: string'],
};
const PYTHON = {
  extension: 'py',
  base: {
    'core/shape.py': 'def double(\n    side: int,\n):\n    return 2\nunit = 1\n',
    'core/__init__.py': 'from .shape import *\n',
  },
  use: (argument) => `from core import double\ndouble(${argument})\n`,
  bystander: 'pass\n',
  parameter: ['side: int', 'side: str'],
};

describe.each([
  { name: 'TypeScript 5', server: typescript, ...TYPESCRIPT },
  { name: 'TypeScript 7', server: typescript7, ...TYPESCRIPT },
  { name: 'Python', server: pyright, ...PYTHON },
])('$name', ({ server, extension, base, use, bystander, parameter }) => {
  const shape = `core/shape.${extension}`;
  const caller = `app/caller.${extension}`;
  const start = (files) => lspProject({ ...base, [caller]: use(1), ...files }, { [`.${extension}`]: server });
  const bystanders = numbered(30, (index) => [`other/f${index}.${extension}`, bystander]);

  test('a small project is checked whole after an edit', async () => {
    const { edit } = start({ [`other/f.${extension}`]: bystander });
    expect(await edit(shape, 'return 2', 'return 3')).toEndWith(
      '\n[Checked 4 files: all in this language that are not ignored.]\nThe language server found no new errors.',
    );
    expect(await edit(shape, ...parameter)).toContain(`introduced 1 error:\n${caller}:2:8: `);
  });

  test('in a larger one, an edit reports the caller that it breaks, which does not name the file', async () => {
    const { edit } = start({ ...bystanders, [`app/wrong.${extension}`]: `${use('"old"')}missing\n` });
    const text = await edit(shape, ...parameter);
    expect(text).toContain(
      '[Checked 4 files: what changed and what mentions "double" or "shape". `lsp` diagnostics with no file checks the project.]',
    );
    expect(text).toContain(`introduced 1 error:\n${caller}:2:8: `);
  });

  test('so does an edit that takes a name away', async () => {
    expect(await start(bystanders).edit(shape, 'double', 'twice')).toContain(`introduced 1 error:\n${caller}:1:`);
  });

  test('with more callers than one check takes, it says so, and `diagnostics` with no file finds them all', async () => {
    const callers = numbered(70, (index) => [`many/f${index + 10}.${extension}`, use(1)]);
    const { edit, ask } = start({ ...callers, '.gitignore': 'built\n', [`built/a.${extension}`]: 'missing\n' });
    expect(await edit(shape, ...parameter)).toMatch(
      /\[Checked only 60 of 73 files: .* The first that was not checked is "many\/f67\.\w+"\..*\nThe change introduced 58 errors:/,
    );
    const { text, data } = await ask('diagnostics');
    expect(data.diagnostics.map(({ path }) => path)).toEqual([caller, ...Object.keys(callers)]);
    expect(data).toMatchObject({ checkedFiles: 73, uncheckedFiles: 0, truncated: false });
    expect(text).toEndWith(
      '[Checked 73 files: all that a language server is set up for. Ignored files were left out.]',
    );
    expect((await ask('diagnostics', 'core')).text).toStartWith('No errors or warnings.\n\n[Checked 2 files: ');
  });
});

test('installed packages are not checked, even where nothing ignores them', async () => {
  const files = { 'node_modules/p/b.x': 'one', '.venv/lib/site-packages/c.x': 'one' };
  const { edit, ask } = scripted("on['textDocument/diagnostic'] = () => ({ items: [] });", files);
  expect(await edit('a.x', 'one', '1')).toContain('[Checked 1 file: ');
  expect((await ask('diagnostics')).data).toMatchObject({ checkedFiles: 1, uncheckedFiles: 0 });
  expect((await ask('diagnostics', 'node_modules/p')).data).toMatchObject({ checkedFiles: 1 });
});

test('a common name does not crowd out the file that imports the changed one', async () => {
  const files = {
    ...numbered(70, (index) => [`f${index}.ts`, 'export const value = 1;\n']),
    'tsconfig.json': TYPESCRIPT.base['tsconfig.json'],
    'source.ts': 'const value = 1;\nexport default value;\n',
    'user.ts': "import given from './source';\ngiven.toFixed();\n",
  };
  const { edit } = lspProject(files, { '.ts': typescript7 });
  expect(await edit('source.ts', '1', 'true')).toContain('introduced 1 error:\nuser.ts:2:7: ');
});

test('a check of the project covers each language, and names the one whose server is missing', async () => {
  const files = { 'a.ts': 'export const a: string = 1;\n', 'b.py': 'missing\n', 'c.go': '', 'd.txt': '' };
  const servers = { '.ts': typescript7, '.py': pyright, '.go': { command: 'no-such-server' } };
  const { ask, fails } = lspProject({ ...files, 'go/e.go': '', 'empty/': '' }, servers);
  const { text, data } = await ask('diagnostics');
  expect(new Set(data.diagnostics.map(({ path }) => path))).toEqual(new Set(['a.ts', 'b.py']));
  expect(data).toMatchObject({ checkedFiles: 2, uncheckedFiles: 2 });
  expect(text).toEndWith(
    '[Checked only 2 of 4 files.]\n[Not checked: 2 files, from "c.go" on. The language server no-such-server was not found.]',
  );
  expect(await fails('unavailable', 'lsp', { operation: 'diagnostics', file_path: 'go' })).toContain('no-such-server');
  await fails('unavailable', 'lsp', { operation: 'diagnostics', file_path: 'empty' });
});

test('a check of the project states its bounds, and keeps errors before warnings', async () => {
  const script = `on['textDocument/diagnostic'] = ({ textDocument: { uri } }) =>
    ({ items: [{ range: range(0, 0, 0), message: 'Bad', severity: uri.endsWith('2500.x') ? 1 : 2 }] });`;
  const files = numbered(2004, (index) => [`f${1000 + index}.x`, '']);
  const { text, data } = await scripted(script, files, { limits: { lspResults: 2 } }).ask('diagnostics');
  expect(data.diagnostics.map(({ path }) => path)).toEqual(['f2500.x', 'a.x']);
  expect(data).toMatchObject({ checkedFiles: 2000, uncheckedFiles: 5, truncated: true });
  expect(text).toContain('[The first 2 of 2000.');
  expect(text).toContain('[Not checked: 5 files, from "f2999.x" on. One call checks 2000 files of a language.');
});

test('when the time runs out, both checks give what they have, and name the first file that is left', async () => {
  const script = `on['textDocument/diagnostic'] = ({ textDocument: { uri } }) =>
    uri.endsWith('b.x') ? never() : { items: [] };`;
  const limits = (time = 60_000) => ({ lspTimeout: time, diagnosticsWait: time });
  const { root, server } = scripted(script, { 'b.x': '' });
  await using workspace = createWorkspace({
    cwd: root,
    lsp: { servers: { '.x': server } },
    limits,
    readBeforeWrite: false,
  });
  const call = async (name, input, context?) => succeeded(await workspace.call(name, input, { context })).text;
  await call('lsp', { operation: 'diagnostics', file_path: 'a.x' });
  expect(await call('lsp', { operation: 'diagnostics' }, 1500)).toContain('from "b.x" on. The time ran out.');
  expect(await call('edit', { file_path: 'a.x', old_string: 'one', new_string: '1' }, 1500)).toMatch(
    /Checked only 1 of 2 files: .* not checked is "b\.x".*\n.*The rest may have some\.$/,
  );
});

test('a server that gives no diagnostics is not taken to have found none', async () => {
  expect(await scripted('').edit('a.x', 'one', '1')).toContain('[Not checked for errors. The language server');
});

test('scripts with no tsconfig.json are not blamed for the names that they share', async () => {
  const { edit } = lspProject(
    { 'a.ts': 'shared(1);\n', 'b.ts': 'function shared(n: number) {}\n' },
    { '.ts': typescript },
  );
  expect(await edit('a.ts', '1', '2')).toEndWith('no new errors.');
});

test('what a server is known to miss is said', async () => {
  const named = (name) => `on.initialize = () => ({ capabilities, serverInfo: { name: '${name}' } });
    on['textDocument/diagnostic'] = ({ textDocument: { uri } }) =>
      ({ items: uri.endsWith('b.x') ? [{ range: range(0, 0, 0), message: 'Bad' }] : [] });`;
  expect(await scripted(named('rust-analyzer')).edit('a.x', 'one', '1')).toContain('only cargo check finds');
  // clangd reads an included file from the disk, so it cannot be shown the old text.
  expect(await scripted(named('clangd'), { 'b.x': '' }).edit('a.x', 'one', '1')).toEndWith(
    '1 error, perhaps older than the change:\nb.x:1:1: error: Bad',
  );
});
