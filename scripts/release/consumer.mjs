// A new user's project: an empty folder on a machine with no Rust.

import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { root, spawnArguments } from '../run.mjs';

const hasRust = (folder) => ['cargo', 'rustc', 'cargo.exe'].some((name) => existsSync(join(folder, name)));

/**
 * @param {string} cwd
 * @param {string} registry The URL that serves the `@haft` packages.
 */
export function consumer(cwd, registry) {
  // Without what `npm run` passes down, and without what would make the demo call a hosted model.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(path$|npm_|anthropic_|openai_)/i.test(name));
  const PATH = process.env.PATH.split(delimiter).filter((folder) => !hasRust(folder));
  // Each trial has its own caches, since an earlier trial's may hold other tarballs under the same version.
  const caches = { npm_config_cache: join(cwd, '.cache/npm'), BUN_INSTALL_CACHE_DIR: join(cwd, '.cache/bun') };
  const env = { ...Object.fromEntries(inherited), ...caches, NEXT_TELEMETRY_DISABLED: '1', PATH: PATH.join(delimiter) };
  mkdirSync(cwd, { recursive: true });
  writeFileSync(join(cwd, 'package.json'), '{ "private": true }\n');
  writeFileSync(join(cwd, '.npmrc'), `@haft:registry=${registry}\naudit=false\nupdate-notifier=false\n`);

  return {
    /**
     * The output of a command that must succeed. It does not block, since this process is the registry.
     * @param {string} command
     * @param {string[]} args
     */
    async output(command, args, options = {}) {
      try {
        return (await promisify(execFile)(...spawnArguments(command, args, { cwd, env, ...options }))).stdout;
      } catch (error) {
        throw new Error(`${error.message}\n${error.stdout}`);
      }
    },
    /** Adds the programs to try, and links their other dependencies from the checkout. */
    addTestPrograms() {
      cpSync(join(root, '__test__/installed'), cwd, { recursive: true });
      cpSync(join(root, 'examples/demo'), join(cwd, 'demo'), { recursive: true });
      for (const name of ['ai', '@ai-sdk', '@types/node']) {
        mkdirSync(dirname(join(cwd, 'node_modules', name)), { recursive: true });
        symlinkSync(join(root, 'node_modules', name), join(cwd, 'node_modules', name), 'junction');
      }
    },
  };
}
