// Installs the packed packages as a user would, and runs the programs in __test__/installed/ with them.

import assert from 'node:assert/strict';
import { cpSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from '../run.mjs';
import { consumer } from './consumer.mjs';
import { serveRegistry } from './registry.mjs';
import { tool } from './tools.mjs';

const node = process.execPath;
const INSTALLS = {
  npm: ['npm', ['install', '@haft/tools']],
  pnpm: [tool('pnpm'), ['add', '--store-dir', '.cache/pnpm', '--config.cache-dir=.cache/pnpm-data', '@haft/tools']],
  bun: [tool('bun'), ['add', '@haft/tools']],
};
const STRICT = '--strict --exactOptionalPropertyTypes --module nodenext --target es2022 --types node --skipLibCheck';

/** @param {string} folder Holds the tarballs of the root and of this machine's platform. */
export async function tryPackages(folder) {
  const registry = await serveRegistry(folder);
  const scratch = mkdtempSync(join(tmpdir(), 'haft-trial-'));
  try {
    for (const [manager, install] of Object.entries(INSTALLS)) {
      const cwd = join(scratch, manager);
      const { output, addTestPrograms } = consumer(cwd, registry.url);
      /** Each program ends by printing `passed`. */
      const passes = async (what, ...command) => {
        assert.match(await output(...command), /passed\s*$/, what);
        console.log(`${manager}: ${what} passed`);
      };
      await output(...install);
      addTestPrograms();

      const sources = ['main-job.mts', 'main-job.cts'];
      for (const source of sources) cpSync(join(cwd, 'main-job.ts'), join(cwd, source));
      await output(join(root, 'node_modules/.bin/tsc'), [...STRICT.split(' '), ...sources]);
      const runtime = manager === 'bun' ? tool('bun') : node;
      await passes('the main job in ESM, from strict TypeScript', runtime, ['main-job.mjs']);
      await passes('the main job in CommonJS, from strict TypeScript', runtime, ['main-job.cjs']);
      await passes('the tools', runtime, ['tools.cjs']);
      if (process.platform === 'win32') await passes("Windows' own ways", runtime, ['windows.cjs']);

      const bundle = ['sandboxed.mjs', '--bundle', '--platform=node', '--format=esm', '--outfile=out/bundle.mjs'];
      await output(join(root, 'node_modules/.bin/esbuild'), [...bundle, '--external:@haft/tools']);
      await passes('a bundle of esbuild', node, ['out/bundle.mjs']);

      await output(tool('bun'), ['build', '--compile', 'sandboxed.mjs', '--outfile', 'out/program.exe']);
      if (manager === 'npm') await buildWithNext(cwd, output);
      rmSync(join(cwd, 'node_modules'), { recursive: true });
      await passes("Bun's compiled program, with no node_modules", join(cwd, 'out/program.exe'), []);
      if (manager === 'npm') await passes('a standalone build of Next.js', node, ['ask-next.mjs']);
    }
  } finally {
    registry.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}

/**
 * Leaves a server that has only the files which Next.js has traced.
 * @param {string} cwd
 * @param {ReturnType<typeof consumer>['output']} output
 */
async function buildWithNext(cwd, output) {
  await output('npm', ['install', '--prefix', 'next-app', '--userconfig', '.npmrc', '@haft/tools']);
  await output(node, ['node_modules/next/dist/bin/next', 'build'], { cwd: join(cwd, 'next-app') });
  renameSync(join(cwd, 'next-app/.next/standalone'), join(cwd, 'out/next'));
  rmSync(join(cwd, 'next-app'), { recursive: true });
}
