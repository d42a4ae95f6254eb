// Which server `lsp: 'auto'` starts, and that each folder has its own.

import { describe, expect, test } from 'bun:test';
import { chmodSync, cpSync, existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createWorkspace } from '../dist/index.mjs';
import { cwdOfProcess, processes, SANDBOX_MODES } from './support/commands.ts';
import { haft } from './support/haft.ts';
import { lspProject, packages, programs, typescript, typescript7 } from './support/language.ts';
import { output } from './support/program.ts';
import { failed, folder, link, put, succeeded } from './support/project.ts';

const CONFIGURATION = '{ "compilerOptions": { "strict": true, "lib": ["es5"], "types": [] } }';
const SOURCES = { 'tsconfig.json': CONFIGURATION, 'a.ts': 'export const a: string = 1;\n' };
const DIAGNOSE = { operation: 'diagnostics', file_path: 'a.ts' };
const NODE = dirname(output('node', ['-p', 'process.execPath']).trim());

/** A `PATH` with Node, the system's programs and these folders, and so with no server but theirs. */
const pathWith = (...folders) => ({ PATH: [...folders, NODE, '/usr/bin', '/bin'].join(':') });

/** The package of the tests, linked into `node_modules` as npm would install it. */
const installed = (name, at = '') => ({
  [`${at}node_modules/typescript`]: link(join(packages, name)),
  [`${at}node_modules/.bin/tsc`]: link('../typescript/bin/tsc'),
});

/** Puts a real copy of TypeScript 7 into the folder. */
function installTypeScript7(root) {
  cpSync(join(packages, 'typescript7'), join(root, 'node_modules/typescript'), { recursive: true });
  cpSync(join(packages, '@typescript'), join(root, 'node_modules/@typescript'), { recursive: true });
  put(root, { 'node_modules/.bin/tsc': link('../typescript/bin/tsc') });
}

function putProgram(root, name, text) {
  put(root, { [name]: text });
  chmodSync(join(root, name), 0o755);
}

/** A launcher for the scripted server, which answers a hover with the value of `expression`. */
function putServer(root, name, expression) {
  cpSync(join(import.meta.dir, 'support/scripted-server.mjs'), join(root, `${name}.mjs`));
  putProgram(root, name, `#!/bin/sh\nexec node "$(readlink -f "$0").mjs" 'hover(() => ${expression})'\n`);
}
const hoverIn = (file_path) => ({ operation: 'hover', file_path, line: 1, character: 1 });

/** The TypeScript servers that run in the folder. */
function serversIn(root) {
  const lines = processes()
    .filter(({ pid }) => cwdOfProcess(pid) === root)
    .map(({ commandLine }) => commandLine);
  return lines.flatMap((line) => /tsserver\.js|(?<=\/lib\/)tsc --lsp --stdio/.exec(line)?.[0] ?? []);
}

test("the tests' `tsc` is still TypeScript 5", () => {
  expect(realpathSync(join(programs, 'tsc'))).toBe(join(packages, 'typescript/bin/tsc'));
});

describe('TypeScript 7', () => {
  test("is the server of a project that has it, before PATH's", async () => {
    const { ask, root } = lspProject(SOURCES, 'auto', { env: pathWith(programs) });
    installTypeScript7(root);
    expect((await ask('diagnostics', 'a.ts')).data.diagnostics).toMatchObject([{ line: 1, code: '2322' }]);
    expect(serversIn(root)).toEqual(['tsc --lsp --stdio']);
    const { checks } = JSON.parse(haft(['doctor', '--json', '--lsp'], { cwd: root }).stdout);
    expect(checks.find(({ name }) => name === 'lsp .ts').text).toContain(`${root}/node_modules/typescript/bin/tsc`);
  });

  test("is found behind pnpm's launchers, in packages below the working folder, which share one server", async () => {
    const { ask, root, put } = lspProject({}, 'auto', { env: pathWith(), allowRead: ['.', packages] });
    for (const name of ['one', 'two']) {
      put({
        [`${name}/tsconfig.json`]: CONFIGURATION,
        [`${name}/src/a.ts`]: SOURCES['a.ts'],
        [`${name}/node_modules/typescript`]: link(join(packages, 'typescript7')),
      });
      const launcher = '#!/bin/sh\nexec node "$(dirname "$0")/../typescript/bin/tsc" "$@"\n';
      putProgram(root, `${name}/node_modules/.bin/tsc`, launcher);
    }
    expect((await ask('diagnostics')).data.diagnostics).toMatchObject([
      { path: 'one/src/a.ts' },
      { path: 'two/src/a.ts' },
    ]);
    expect(serversIn(root)).toEqual(['tsc --lsp --stdio']);
  });

  test('on PATH serves a project with no TypeScript, but not one on an older version', async () => {
    const env = pathWith(folder({ tsc: link(typescript7.command) }), programs);
    const bare = lspProject(SOURCES, 'auto', { env });
    await bare.ok('lsp', DIAGNOSE);
    expect(serversIn(bare.root)).toEqual(['tsc --lsp --stdio']);
    const older = lspProject({ ...SOURCES, ...installed('typescript') }, 'auto', { env, allowRead: ['.', packages] });
    await older.ok('lsp', DIAGNOSE);
    expect(serversIn(older.root)).toEqual(['tsserver.js']);
  });
});

describe("the project's own server", () => {
  test.each([
    ['node_modules/.bin/typescript-language-server', 'a.ts'],
    ['node_modules/.bin/pyright-langserver', 'a.py'],
    ['.venv/bin/pylsp', 'a.py'],
    ['venv/bin/basedpyright-langserver', 'a.py'],
  ])("%s comes before PATH's", async (program, file) => {
    const files = { [file]: 'a', '.venv/pyvenv.cfg': '', 'venv/pyvenv.cfg': '' };
    const { ok, root } = lspProject(files, 'auto', { env: pathWith(programs) });
    putServer(root, program, '"own"');
    expect((await ok('lsp', hoverIn(file))).text).toBe('own');
  });

  test("pyright finds the packages of the project's virtual environment", async () => {
    const { ask, root, put } = lspProject({ 'a.py': 'from extra import one\nprint(one)\n' }, 'auto', {
      env: pathWith(programs),
    });
    output('python3', ['-m', 'venv', '--without-pip', '.venv'], { cwd: root });
    const site = output(join(root, '.venv/bin/python'), ['-c', 'import site; print(site.getsitepackages()[0])']).trim();
    put({ [join(site.slice(root.length + 1), 'extra.py')]: 'one = 1\n' });
    expect((await ask('diagnostics', 'a.py')).data.diagnostics).toEqual([]);
  });

  test('is taken from above the working folder in a monorepo, and not from an application around it', async () => {
    const root = folder({ '.gitignore': 'node_modules\nusers\n', 'package.json': '{}' });
    put(root, { 'packages/a/package.json': '{}', 'packages/a/a.ts': 'a', 'users/1/a.ts': 'a' });
    putServer(root, 'node_modules/.bin/typescript-language-server', '"above"');
    output('sh', ['-c', 'git init -q && git add .'], { cwd: root });
    const hover = async (cwd) => {
      await using workspace = createWorkspace({ cwd: join(root, cwd), lsp: 'auto', env: pathWith() });
      return await workspace.call('lsp', hoverIn('a.ts'));
    };
    expect(succeeded(await hover('packages/a')).text).toBe('above');
    expect(failed(await hover('users/1'), 'unavailable')).toContain('was not found');
  });

  test.each(['namespaces', 'landlock'])('can do no more than a command, under %s', async (mode) => {
    const outside = folder({ 'secret.txt': 'secret' });
    const { ok, root } = lspProject({ 'a.py': 'a' }, 'auto', { sandbox: SANDBOX_MODES[mode] });
    const attempts = [
      'fs.readFileSync("a.py")',
      `fs.readFileSync("${outside}/secret.txt")`,
      `fs.writeFileSync("${outside}/new.txt", "")`,
    ].map((act) => `(() => { try { ${act}; return "done" } catch { return "refused" } })()`);
    putServer(root, 'node_modules/.bin/pyright-langserver', `[${attempts}]`);
    expect((await ok('lsp', hoverIn('a.py'))).text).toBe('done,refused,refused');
    expect(existsSync(join(outside, 'new.txt'))).toBe(false);
  });

  test('opens no folder by being a link, also where the project is read-only', async () => {
    const other = folder({ 'node_modules/private/secret.txt': 'secret' });
    putServer(other, 'node_modules/server/run', `fs.existsSync("${other}/node_modules/private/secret.txt")`);
    const files = { 'a.py': 'a', 'node_modules/.bin/pyright-langserver': link(`${other}/node_modules/server/run`) };
    const start = (allowRead) => lspProject(files, 'auto', { env: pathWith(), allowRead, allowWrite: [] });
    expect(await start(['.']).fails('unavailable', 'lsp', hoverIn('a.py'))).toContain('was not found');
    expect((await start(['.', `${other}/node_modules/server`]).ok('lsp', hoverIn('a.py'))).text).toBe('false');
  });
});

describe('with a `cwd` function', () => {
  const forUsers = (root, options) => createWorkspace({ cwd: (user) => join(root, user), ...options });

  test('each folder gets the server that it has installed', async () => {
    const root = folder({ 'one/a.py': 'a', 'two/a.py': 'a', 'none/a.py': 'a' });
    for (const user of ['one', 'two']) putServer(root, `${user}/node_modules/.bin/pyright-langserver`, `"${user}"`);
    await using workspace = forUsers(root, { lsp: 'auto', env: pathWith() });
    const hover = (context) => workspace.call('lsp', hoverIn('a.py'), { context });
    for (const user of ['one', 'two', 'one']) expect(succeeded(await hover(user)).text).toBe(user);
    failed(await hover('none'), 'unavailable');
  });

  const cases = ['namespaces', 'unconfined'].flatMap((mode) => [
    [mode, 5, typescript],
    [mode, 7, typescript7],
  ]);
  test.each(cases)("no result shows another folder's code, %s, with TypeScript %d", async (mode, _, server) => {
    const source = (user) => `export class ${user}Widget {}\nexport const ${user}Wrong: string = 1;\nparseInt('1');\n`;
    // The application's own tsconfig.json covers every user's files.
    const root = folder({
      'tsconfig.json': CONFIGURATION,
      'alice/alice.ts': source('alice'),
      'bob/bob.ts': source('bob'),
    });
    await using workspace = forUsers(root, {
      lsp: { servers: { '.ts': server } },
      sandbox: SANDBOX_MODES[mode],
      limits: { diagnosticsWait: 60_000 },
    });
    for (const [user, other] of [
      ['alice', 'bob'],
      ['bob', 'alice'],
    ]) {
      const call = async (name, input) => succeeded(await workspace.call(name, input, { context: user }));
      const results = [
        await call('lsp', { operation: 'workspace_symbol', query: 'Widget' }),
        await call('lsp', { operation: 'diagnostics' }),
        await call('lsp', { operation: 'find_references', file_path: `${user}.ts`, line: 3, symbol: 'parseInt' }),
        await call('write', { file_path: 'new.ts', content: `export const ${user}New: string = 2;\n` }),
      ];
      expect(results.map(({ text }) => text)).toEqual(
        [`${user}Widget`, `${user}Wrong`, `${user}.ts:3:1`, 'Checked 2 files'].map((own) =>
          expect.stringContaining(own),
        ),
      );
      expect(JSON.stringify(results)).not.toContain(other);
    }
  });
});
