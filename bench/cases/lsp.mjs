// A question to a warm language server, against starting a server for that question. The answers must be equal.

import { deepStrictEqual } from 'node:assert';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createWorkspace } from '../../dist/index.mjs';
import { median, ok, race, report, scratchFolder } from '../harness.mjs';

const FILES = 1000;
const LANGUAGES = [
  {
    program: 'typescript-language-server',
    extension: '.ts',
    /** @param {number} n */
    sourceOf: (n) =>
      `import { f${n >> 1} } from './m${n >> 1}';\nexport const f${n} = (): number => f${n >> 1}() + 1;\n`,
    firstSource: 'export const f0 = (): number => 0;\n',
  },
  {
    program: 'pyright-langserver',
    extension: '.py',
    /** @param {number} n */
    sourceOf: (n) => `from m${n >> 1} import f${n >> 1}\ndef f${n}() -> int: return f${n >> 1}() + 1\n`,
    firstSource: 'def f0() -> int: return 0\n',
  },
];

for (const { program, extension, sourceOf, firstSource } of LANGUAGES) {
  const command = fileURLToPath(new URL(`../node_modules/.bin/${program}`, import.meta.url));
  const lsp = { servers: { [extension]: { command, args: ['--stdio'] } } };
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'tsconfig.json'), '{ "compilerOptions": { "types": [] } }');
  for (let n = 0; n < FILES; n++) writeFileSync(join(cwd, `m${n}${extension}`), n === 0 ? firstSource : sourceOf(n));
  const file_path = `m${FILES - 1}${extension}`;
  const question = { operation: 'go_to_definition', file_path, line: 2, symbol: `f${(FILES - 1) >> 1}` };
  const expected = [`m${(FILES - 1) >> 1}${extension}`];
  /** @param {import('../../index.js').Workspace} workspace */
  const ask = async (workspace) => {
    const { locations } = ok(await workspace.call('lsp', question)).data;
    deepStrictEqual(
      locations.map(({ path }) => path),
      expected,
    );
  };

  const starts = [];
  for (let round = 0; round < 3; round++) {
    const fresh = createWorkspace({ cwd, lsp });
    const start = performance.now();
    await ask(fresh);
    starts.push(performance.now() - start);
    await fresh.close();
  }
  const peer = median(starts);
  const workspace = createWorkspace({ cwd, lsp, readBeforeWrite: false });
  const [haft] = await race(100, () => ask(workspace));
  report({ work: `go_to_definition, ${program}`, haft, peerName: 'a new server', peer, goal: 50 });

  /** @param {number} round */
  const edit = async (round) => {
    const input = { file_path, old_string: `+ ${round + 1}`, new_string: `+ ${round + 2}` };
    deepStrictEqual(ok(await workspace.call('edit', input)).text.endsWith('no new errors.'), true);
  };
  const [checked] = await race(10, edit);
  report({ work: `an edit with its check, ${program}`, haft: checked, peerName: 'a new server', peer });
  await workspace.close();
}
