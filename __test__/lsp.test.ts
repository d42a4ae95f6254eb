// Against typescript-language-server, TypeScript 7 and pyright, inside the sandbox.

import { describe, expect, test } from 'bun:test';
import { chmodSync, existsSync, symlinkSync } from 'node:fs';
import { createLsp, createWorkspace } from '../dist/index.mjs';
import { cwdOfProcess, eventually, processes } from './support/commands.ts';
import { runExample } from './support/example.ts';
import { lspProject, programs, pyright, typescript, typescript7 } from './support/language.ts';
import { failed, folder, project, succeeded } from './support/project.ts';

const TYPESCRIPT = {
  'tsconfig.json': '{ "compilerOptions": { "strict": true, "lib": ["es5"], "types": [] } }',
  'shape.ts': `export interface Shape {
  size(): number;
}
/** Doubles a side. */
export function double(side: number): number {
  return side * 2;
}
`,
  'a [b]/é.ts': `import { double, type Shape } from '../shape';
export class Square implements Shape {
  size() {
    return '😀😀 double'.length + double(1);
  }
}
`,
};
const PYTHON = {
  'shape.py': 'def double(side: int) -> int:\n    """Doubles a side."""\n    return side * 2\n',
  'a [b]/é.py': 'from shape import double\n\ndef size() -> int:\n    return len("😀😀 double") + double(1)\n',
};
const servedBy =
  (server) =>
  (files = {}, options = {}) =>
    lspProject({ ...TYPESCRIPT, ...files }, { '.ts': server }, options);
const inTypeScript = servedBy(typescript);
const inPython = (files = {}, options = {}) => lspProject({ ...PYTHON, ...files }, { '.py': pyright }, options);

test('Python answers for a whole project right after its start', async () => {
  const users = Array.from({ length: 300 }, (_, index) => [`deep/${index}/use.py`, 'import shape\nshape.double(1)\n']);
  const { ask, places } = inPython(Object.fromEntries(users));
  expect(await places('find_references', 'shape.py', { symbol: 'double' })).toHaveLength(303);
  expect(await places('go_to_definition', 'a [b]/é.py', { line: 4, character: 31 })).toEqual(['shape.py:1:5']);
  expect((await ask('hover', 'a [b]/é.py', { line: 4, symbol: 'double' })).text).toContain('Doubles a side.');
  expect(await places('document_symbol', 'a [b]/é.py')).toEqual(['a [b]/é.py:3:5']);
  expect(await places('workspace_symbol', undefined, { query: 'size' })).toEqual(['a [b]/é.py:3:5']);
  expect(await places('incoming_calls', 'shape.py', { symbol: 'double' })).toContain('a [b]/é.py:4:31');
  expect(await places('outgoing_calls', 'a [b]/é.py', { symbol: 'size' })).toContain('shape.py:1:5');
});

const TYPESCRIPT_SAMPLES = {
  extension: 'ts',
  use: (argument) => `import { double } from '../shape';\ndouble(${argument})\n`,
  importing: "import { extra } from 'extra';\nextra;\n",
  installation: 'mkdir -p node_modules/extra && echo "export const extra: 1" > node_modules/extra/index.d.ts',
  signature: ['side: number', 'side: number, more: number'],
  comment: '//',
  misuse: 'double = 1;\ndoubl;\n',
};

describe.each([
  { name: 'TypeScript 5', start: inTypeScript, ...TYPESCRIPT_SAMPLES },
  { name: 'TypeScript 7', start: servedBy(typescript7), ...TYPESCRIPT_SAMPLES },
  {
    name: 'Python',
    start: inPython,
    extension: 'py',
    use: (argument) => `from shape import double\ndouble(${argument})\n`,
    importing: 'from extra import extra\nprint(extra)\n',
    installation: 'mkdir extra && echo "extra = 1" > extra/__init__.py',
    signature: ['side: int', 'side: int, more: int'],
    comment: '#',
    misuse: 'del double\ndouble(1)\n',
  },
])('$name', ({ start, extension, use, importing, installation, signature, comment, misuse }) => {
  const shape = `shape.${extension}`;
  const user = `a [b]/é.${extension}`;

  test('knows at once what commands have done to the files', async () => {
    const { ok, ask, places } = start({ [`app.${extension}`]: importing, '.gitignore': 'made\nnode_modules\n' });
    const uses = async (command) => {
      expect((await ok('bash', { command })).data.exitCode).toBe(0);
      const all = await places('find_references', shape, { symbol: 'double' });
      return all
        .filter((place) => place.includes('new.') && !place.includes(':1:'))
        .map((place) => place.replace(extension, '*'));
    };
    expect(await uses('true')).toEqual([]);
    expect(await uses(`mkdir made; cat > made/new.${extension} <<'END'\n${use(1)}END`)).toEqual(['made/new.*:2:1']);
    expect(await uses('sed -i 1G made/new.*')).toEqual(['made/new.*:3:1']);
    expect(await uses('mv made moved')).toEqual(['moved/new.*:3:1']);
    expect(await uses(`echo 'double(2)' | tee -a moved/new.*`)).toEqual(['moved/new.*:3:1', 'moved/new.*:4:1']);
    expect(await uses('rm -r moved')).toEqual([]);

    expect((await ask('diagnostics', `app.${extension}`)).data.diagnostics).toMatchObject([
      { line: 1, severity: 'error' },
    ]);
    await ok('bash', { command: installation });
    expect((await ask('diagnostics', `app.${extension}`)).data.diagnostics).toEqual([]);
  });

  test('reports the errors that a change introduced, and no others', async () => {
    const old = `old/use.${extension}`;
    const { ok, edit, workspace } = start({ [old]: use('"old"') });
    expect(await edit(old, 'double(', '\n\ndouble(')).toEndWith('The language server found no new errors.');
    const edits = [{ old_string: '\n\ndouble(', new_string: '\ndouble("new")\ndouble(' }];
    expect((await workspace.preview('multi_edit', { file_path: old, edits })).text).not.toContain('error');
    expect((await ok('multi_edit', { file_path: old, edits })).text).toMatch(
      /\nThe change introduced 1 error:\nold\/use\.\w+:3:8: error \w+: Argument of type .*\n {4}double\("new"\)$/,
    );
    const written = await ok('write', { file_path: `new/use.${extension}`, content: use('missing') });
    expect(written.text).toMatch(/introduced 1 error:\nnew\/use\.\w+:2:8: .*missing/);
    const patch = `*** Begin Patch\n*** Update File: new/use.${extension}\n@@\n-double(missing)\n+double(1)\n*** End Patch`;
    expect((await ok('apply_patch', { patch })).text).toEndWith('no new errors.');
    expect(await edit(shape, ...signature)).toMatch(/introduced \d errors:.*new\/use\.\w+:2:1: /s);
    expect((await ok('write', { file_path: 'notes.txt', content: 'x' })).text).not.toContain('error');
  });

  test('renames in every file and in no other byte, with preview and undo', async () => {
    const legacy = (name) =>
      Buffer.from(
        `${comment} café déjà\r\n${use('"é".length')}`.replaceAll('double', name).replace(/(?<!\r)\n/g, '\r\n'),
        'latin1',
      );
    const marked = (name) => `\uFEFF${use(1).replaceAll('double', name)}`;
    const files = { [`old/legacy.${extension}`]: legacy('double'), [`old/marked.${extension}`]: marked('double') };
    const { ask, ok, fails, workspace, tree, text, bytes } = start(files, { readBeforeWrite: true });
    await ok('read', { file_path: shape });
    const before = tree();
    const mark = await workspace.checkpoint();
    const input = { operation: 'rename', file_path: shape, symbol: 'double', new_name: 'twice' };
    const preview = succeeded(await workspace.preview('lsp', input));
    expect(tree()).toEqual(before);
    const result = await ask('rename', shape, input);
    expect(result.text).toMatch(/^Renamed 7 places in 4 files: .*no new errors\.$/s);
    expect(result.data.diff).toBe(preview.data.diff);
    expect(text(user)).toMatch(/😀😀 double.* twice\(1\)/);
    expect(bytes(`old/legacy.${extension}`)).toEqual(legacy('twice'));
    expect(text(`old/marked.${extension}`)).toBe(marked('twice'));
    await fails('not-read', 'write', { file_path: user, content: '' });
    await ok('edit', { file_path: user, old_string: 'twice(1)', new_string: 'twice(2)' });
    await ok('edit', { file_path: shape, old_string: '* 2', new_string: '* 3' });
    await workspace.restore(mark);
    expect(tree()).toEqual(before);
  });

  test('a rename does not take an older error behind a link for a new one', async () => {
    const { ask, path } = start({ [`old/linked.${extension}`]: use('"old"').replace('shape', 'alias') });
    symlinkSync(shape, path(`alias.${extension}`));
    const { text } = await ask('rename', shape, { symbol: 'double', new_name: 'twice' });
    expect(text).toContain(`old/linked.${extension}`);
    expect(text).toContain('no new errors.');
  });

  test('renames behind links and after a lone CR, and says what is left', async () => {
    const shared = folder({ [`far.${extension}`]: use(1) });
    const closed = folder();
    const files = {
      [`old/linked.${extension}`]: use(1).replace('shape', 'alias'),
      [`old/stray.${extension}`]: `${use(1)}${comment} one\rdouble(2)\r\r\ndouble(3)\n`,
      [`old/wrong.${extension}`]: use(1) + misuse,
      'notes.md': 'Call double.',
      '.gitignore': 'built.txt',
      'built.txt': 'double',
    };
    const allowed = ['.', shared];
    const { ask, places, text, path } = start(files, {
      allowRead: allowed,
      allowWrite: allowed,
      grep: { signature: { name: 'search' } },
    });
    symlinkSync(shape, path(`alias.${extension}`));
    symlinkSync(shared, path('shared'));
    symlinkSync(closed, path('closed'));
    const found = await places('find_references', shape, { symbol: 'double' });
    expect(found).toEqual(expect.arrayContaining([`old/linked.${extension}:2:1`, `old/stray.${extension}:4:1`]));
    expect(found).toEqual([...new Set(found)]);
    const result = await ask('rename', shape, { symbol: 'double', new_name: 'twice' });
    for (const name of ['linked', 'stray'].map((name) => `old/${name}.${extension}`)) {
      expect(text(name)).toBe(files[name].replaceAll('double', 'twice'));
    }
    expect(text(`shared/far.${extension}`)).toBe(use(1).replaceAll('double', 'twice'));
    expect(result.text).toContain('link to what may not be read: closed.');
    expect(result.text).toMatch(/"double" is still in \d files: a \[b\]\/é\.\w+:4, .*notes\.md\./);
    expect(result.text).toContain('`search` shows them.]\n[Ignored files were not searched for the old name');
    expect(result.text).toMatch(/no new errors\.\nStill there, in other words, \d older errors?:\n/);

    await ask('rename', `old/linked.${extension}`, { line: 2, symbol: 'twice', new_name: 'double' });
    for (const [name, content] of Object.entries(files)) expect(text(name)).toBe(content);
  });
});

describe.each([
  ['TypeScript 5', typescript],
  ['TypeScript 7', typescript7],
])('%s', (_, server) => {
  const start = servedBy(server);

  test('answers every question, the first right after its start', async () => {
    const { ask, places } = start();
    expect((await ask('find_references', 'shape.ts', { line: 5, symbol: 'double' })).text).toBe(
      `a [b]/é.ts:1:10: import { double, type Shape } from '../shape';
a [b]/é.ts:4:33: return '😀😀 double'.length + double(1);
shape.ts:5:17: export function double(side: number): number {`,
    );
    for (const aim of [{ character: 33 }, { symbol: 'double' }, { symbol: 'double()', character: 30 }]) {
      expect(await places('go_to_definition', 'a [b]/é.ts', { line: 4, ...aim })).toEqual(['shape.ts:5:17']);
    }
    expect((await ask('hover', 'shape.ts', { symbol: 'double' })).text).toMatch(/side: number.*Doubles a side/s);
    expect(await places('go_to_implementation', 'shape.ts', { line: 2, symbol: 'Shape.size' })).toEqual([
      'a [b]/é.ts:3:3',
    ]);
    expect((await ask('document_symbol', 'a [b]/é.ts')).text).toBe(
      `a [b]/é.ts:2:14: [class Square] export class Square implements Shape {
  a [b]/é.ts:3:3: [method size] size() {`,
    );
    expect(await places('workspace_symbol', undefined, { query: 'Square' })).toEqual(['a [b]/é.ts:2:14']);
    expect(await places('prepare_call_hierarchy', 'shape.ts', { symbol: 'double' })).toEqual(['shape.ts:5:17']);
    expect((await ask('incoming_calls', 'shape.ts', { symbol: 'double' })).data.locations).toMatchObject([
      { path: 'a [b]/é.ts', line: 4, character: 33, name: 'size' },
    ]);
    expect(await places('outgoing_calls', 'a [b]/é.ts', { symbol: 'size' })).toEqual(['shape.ts:5:17']);
    expect((await ask('diagnostics', 'shape.ts')).text).toBe('No errors or warnings.');
    // The standard library is outside of what may be read.
    const library = await ask('go_to_definition', 'a [b]/é.ts', { line: 4, symbol: 'length' });
    expect(library.text).toMatch(/^\/.*lib\.es5\.d\.ts:\d+:\d+:$/);
  });

  test.each([
    ['with no tsconfig.json', {}],
    ['across packages', { 'lib/tsconfig.json': '{}', 'app/tsconfig.json': '{}', 'tool/tsconfig.json': '{}' }],
  ])('a TypeScript rename from one use reaches the declaration and every other use, %s', async (_, configuration) => {
    const sources = (name) => {
      const user = `import { ${name} } from '../lib/a';\n${name}();\n`;
      return { 'lib/a.ts': `export function ${name}() {}\n`, 'app/b.ts': user, 'tool/c.ts': user };
    };
    const { ask, text } = lspProject({ ...configuration, ...sources('old') }, { '.ts': server });
    await ask('rename', 'app/b.ts', { line: 2, symbol: 'old', new_name: 'fresh' });
    for (const [path, content] of Object.entries(sources('fresh'))) expect(text(path)).toBe(content);
  });

  test('a `$` is a part of the name that is renamed', async () => {
    const sources = (name) => {
      const user = `import { ${name} } from '../lib/a';\n${name}();\n`;
      return { 'lib/a.ts': `export function ${name}() {}\n`, 'app/b.ts': user, 'tool/c.ts': user };
    };
    const { ask, text } = lspProject(sources('$old$'), { '.ts': server }, { lsp: { checkEdits: false } });
    await ask('rename', 'app/b.ts', { line: 2, symbol: '$old$', new_name: 'fresh' });
    for (const [path, content] of Object.entries(sources('fresh'))) expect(text(path)).toBe(content);
  });

  test("a rename and its locations keep to `read`'s lines, where JavaScript has more", async () => {
    const source = (name) =>
      `import { ${name} } from './shape'; export const a = '\u2028';\n// one\u2029${name}(1);\n${name}(2);\n`;
    const { ask, places, text, edit } = start({ 'odd.ts': source('double') });
    const uses = async () =>
      (await places('find_references', 'shape.ts', { symbol: 'double' })).filter((place) => place.startsWith('odd'));
    expect(await uses()).toEqual(['odd.ts:1:10', 'odd.ts:2:8', 'odd.ts:3:1']);
    expect(await places('go_to_definition', 'odd.ts', { line: 3, symbol: 'double' })).toEqual(['shape.ts:5:17']);
    expect(await edit('odd.ts', '(2)', '(true)')).toMatch(/introduced 1 error:\nodd\.ts:3:8: /);
    expect(await edit('odd.ts', '(true)', '(2)')).toEndWith('no new errors.');
    expect(await uses()).toEqual(['odd.ts:1:10', 'odd.ts:2:8', 'odd.ts:3:1']);
    await ask('rename', 'shape.ts', { symbol: 'double', new_name: 'twice' });
    expect(text('odd.ts')).toBe(source('twice'));
  });

  test('a rename that cannot be made whole, or could mean two symbols, changes nothing', async () => {
    const files = {
      'pair.ts': 'export const one = { size: 1 }, size = one.size;\n',
      'locked.ts': "import { size } from './pair';\n",
    };
    const { fails, tree, path } = start(files, { denyWrite: ['a*/**'] });
    chmodSync(path('locked.ts'), 0o444);
    const before = tree();
    const rename = (code, file_path, aim) =>
      fails(code, 'lsp', { operation: 'rename', file_path, new_name: 'other', ...aim });
    expect(await rename('denied', 'shape.ts', { symbol: 'double' })).toContain('denyWrite');
    expect(await rename('denied', 'pair.ts', { line: 1, character: 33 })).toContain('read-only');
    expect(await rename('ambiguous', 'pair.ts', { line: 1, symbol: 'size' })).toContain('at 1:22, 1:33.');
    expect(await rename('no-match', 'shape.ts', { line: 4, symbol: 'double' })).toContain('`line` that has it: 5');
    await rename('no-match', 'shape.ts', { line: 4, symbol: 'Doubles' });
    await rename('invalid-input', 'shape.ts', { symbol: 'double', new_name: 'a\nb' });
    expect(tree()).toEqual(before);
  });

  test('a qualified name means the member of that class, and no other', async () => {
    const { ok, fails, text } = start({
      'pets.ts': 'export class Cat {\n  run() {}\n}\nexport class Fox {\n  run() {}\n}\n',
    });
    const rename = (symbol) => ({ operation: 'rename', file_path: 'pets.ts', symbol, new_name: 'dash' });
    await fails('no-match', 'lsp', rename('Dog.run'));
    await ok('lsp', rename('Fox.run'));
    expect(text('pets.ts').match(/run|dash/g)).toEqual(['run', 'dash']);
  });

  test("renaming an installed package's name gives the import an alias", async () => {
    const typings = 'export declare function lib(): void;\n';
    const { ok, text } = start({
      'node_modules/lib/index.d.ts': typings,
      'use.ts': "import { lib } from 'lib';\nlib();\n",
    });
    await ok('lsp', { operation: 'rename', file_path: 'use.ts', line: 2, symbol: 'lib', new_name: 'own' });
    expect([text('node_modules/lib/index.d.ts'), text('use.ts')]).toEqual([
      typings,
      "import { lib as own } from 'lib';\nown();\n",
    ]);
  });

  test('deleting a file reports the imports that it breaks', async () => {
    const { ok } = start();
    await ok('lsp', { operation: 'diagnostics', file_path: 'a [b]/é.ts' });
    await ok('read', { file_path: 'shape.ts' });
    expect(
      (await ok('apply_patch', { patch: '*** Begin Patch\n*** Delete File: shape.ts\n*** End Patch' })).text,
    ).toContain('error 2307');
  });

  test('symbols are found in every package', async () => {
    const files = {};
    for (const name of ['app', 'lib', 'tool']) {
      files[`${name}/tsconfig.json`] = TYPESCRIPT['tsconfig.json'];
      files[`${name}/a.ts`] = `export class ${name}Widget {}\n`;
    }
    const { places } = lspProject(files, { '.ts': server });
    for (let round = 0; round < 2; round++) {
      const found = await places('workspace_symbol', undefined, { query: 'Widget' });
      expect(found.sort()).toEqual(['app/a.ts:1:14', 'lib/a.ts:1:14', 'tool/a.ts:1:14']);
    }
  });

  test("every kind of location in a file that was never opened is on `read`'s line", async () => {
    const odd = `import { double } from './shape'; // \u2028\n// \r\r\nexport function caller() {\n  double(1);\n}\n`;
    const { places } = start({ 'odd.ts': odd, 'use.ts': "import { caller } from './odd';\ncaller();\n" });
    expect(await places('go_to_definition', 'use.ts', { line: 2, symbol: 'caller' })).toEqual(['odd.ts:3:17']);
    expect(await places('incoming_calls', 'shape.ts', { symbol: 'double' })).toContain('odd.ts:4:3');
    expect(await places('workspace_symbol', 'shape.ts', { query: 'caller' })).toContain('odd.ts:3:17');
  });
});

test('a tsserver that was killed is replaced, and not taken to have found nothing', async () => {
  const { places, root } = inTypeScript();
  const definition = () => places('go_to_definition', 'a [b]/é.ts', { line: 1, symbol: 'double' });
  await definition();
  const isOwn = ({ pid, commandLine }) => commandLine.includes('tsserver.js') && cwdOfProcess(pid) === root;
  const own = processes().filter(isOwn);
  expect(own).toHaveLength(1);
  const [{ pid }] = own;
  process.kill(pid, 'SIGKILL');
  await eventually(() => !existsSync(`/proc/${pid}`));
  expect(await definition()).toEqual(['shape.ts:5:17']);
});

test('an edit that is sent along with a rename sees its result', async () => {
  const { ask, edit, text } = inTypeScript({}, { lsp: { checkEdits: false } });
  await Promise.all([
    ask('rename', 'shape.ts', { symbol: 'double', new_name: 'twice' }),
    edit('shape.ts', 'function twice', 'function  twice'),
  ]);
  expect(text('shape.ts')).toContain('function  twice(');
});

describe('setting servers up', () => {
  const question = { operation: 'document_symbol', file_path: 'shape.py' };

  test("'auto' finds the servers on PATH, and asks each that has files", async () => {
    const env = { PATH: `${programs}:${process.env.PATH}` };
    const { ok, workspace } = project({ ...TYPESCRIPT, ...PYTHON }, { lsp: 'auto', env });
    expect(workspace.tools()).toHaveProperty('lsp');
    const { locations } = (await ok('lsp', { operation: 'workspace_symbol', query: 'double' })).data;
    expect(locations.map(({ path }) => path)).toEqual(expect.arrayContaining(['shape.ts', 'shape.py']));
  });

  test('`warm` starts the servers that have files, and no missing one stops it', async () => {
    const own = (root) =>
      processes().filter(
        ({ pid, commandLine }) => /tsserver\.js|pyright-langserver/.test(commandLine) && cwdOfProcess(pid) === root,
      );
    const servers = { '.c': { command: 'no-such-server' }, '.py': pyright, '.ts': typescript };
    const { workspace, root } = lspProject({ ...TYPESCRIPT, 'a.c': '' }, servers, { lsp: { checkEdits: false } });
    expect(own(root)).toEqual([]);
    await workspace.warm();
    expect(own(root).map(({ commandLine }) => commandLine)).toEqual([expect.stringContaining('tsserver.js')]);
  });

  test('a tool made by itself takes its own servers', async () => {
    const tool = createLsp({ cwd: folder(PYTHON), servers: { '.py': pyright }, limits: { lspIdleTime: 1 } });
    expect(succeeded(await tool.execute(question)).text).toStartWith('shape.py:1:5: [function double]');
  });

  test('a missing server names the cure, and does not stop an edit', async () => {
    const env = { PATH: folder() };
    const missing = lspProject(PYTHON, { '.py': { command: 'pyright-langserver' } }, { env });
    for (const { fails } of [missing, lspProject(PYTHON, 'auto', { env })]) {
      expect(await fails('unavailable', 'lsp', question)).toContain('npm install -g pyright');
    }
    expect(await missing.edit('shape.py', '* 2', '* 3')).toContain('[Not checked for errors. The language server');
    expect(await inTypeScript(PYTHON).fails('unavailable', 'lsp', question)).toContain('only for .ts');
    const { workspace } = project(PYTHON);
    expect(workspace.tools()).not.toHaveProperty('lsp');
    expect(failed(await workspace.call('lsp', question), 'unavailable')).toContain("'auto'");
  });

  test('the example in docs/guide/language-servers.md lists the references', async () => {
    const env = { ...process.env, PATH: `${programs}:${process.env.PATH}` };
    expect(await runExample('docs/guide/language-servers.md', { files: TYPESCRIPT, env })).toMatch(
      /^(.*\.ts:\d+:\d+: .*\n){3}$/,
    );
  });

  test('the default set stays within its budget with servers and the network', () => {
    const definitions = createWorkspace({ lsp: 'auto', network: true }).definitions();
    expect(definitions.map(({ name }) => name)).toEqual(expect.arrayContaining(['lsp', 'web_fetch']));
    expect(Buffer.byteLength(JSON.stringify(definitions))).toBeLessThanOrEqual(10_000);
  });

  test('a wrong option is named at once', () => {
    for (const servers of ['all', { ts: typescript }, { '.ts': { command: '' } }, { '.ts': { cmd: 'x' } }]) {
      expect(() => createWorkspace({ lsp: { servers } })).toThrow('`lsp.servers`');
    }
    expect(() => createWorkspace({ lsp: 'all' })).toThrow('`lsp`');
  });
});
