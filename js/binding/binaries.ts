// Finds this platform's addon and programs.

import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { installed } from '../generated/installed.js';
import { platformName } from './platform.js';

const SUPERVISOR = 'haft-supervisor';
const BUILD_ADVICE = 'build it from a clone, with Rust on PATH: run npm ci and npm pack there, and install the tarball';

export interface Binaries {
  load(): unknown;
  /** The supervisor's path. Windows has no supervisor, but needs the path to find the document parser beside it. */
  supervisor: string;
}

/** The binaries inside an executable that `bun build --compile` made. */
interface EmbeddedBinaries extends Pick<Binaries, 'load'> {
  /** Each program's path inside the executable, by file name. */
  programs: Record<string, string>;
}

/** Looks inside a Bun executable first, then for a build beside this file, then in the platform's package. */
export function findBinaries(): Binaries {
  const platform = platformName();
  const embedded = findEmbedded(platform);
  if (embedded) return embedded;
  const local = join(__dirname, `haft.${platform}.node`);
  const [path] = existsSync(local) ? [local] : (installed[platform]?.() ?? []);
  if (path === undefined) throw new Error(`@haft/tools has no binary for ${platform}. ${installAdvice(platform)}.`);
  return { load: () => load(path), supervisor: join(dirname(path), SUPERVISOR) };
}

function installAdvice(platform: string): string {
  if (!(platform in installed)) return `There is no package for this platform: ${BUILD_ADVICE}`;
  return (
    `Install @haft/tools-${platform}, which is left out when optional dependencies are omitted or node_modules ` +
    `comes from another system. In a bundle, keep @haft/tools external. Or ${BUILD_ADVICE}`
  );
}

function load(path: string): unknown {
  try {
    return createRequire(path)(path);
  } catch (cause) {
    const next = `Reinstall @haft/tools on this machine, or ${BUILD_ADVICE}`;
    throw new Error(`@haft/tools cannot load ${path} (${String(cause)}). ${next}.`, { cause });
  }
}

function findEmbedded(platform: string): Binaries | undefined {
  const { Bun } = globalThis as { Bun?: { main: string } };
  const isCompiledByBun = /^\/\$bunfs\/|^B:[\\/]~BUN[\\/]/.test(Bun?.main ?? '');
  if (!isCompiledByBun) return undefined;
  const table: Record<string, () => EmbeddedBinaries | undefined> = require('#embedded');
  const found = table.local?.() ?? table[platform]?.();
  return found && { load: found.load, supervisor: join(extractPrograms(found.programs), SUPERVISOR) };
}

/** Copies the programs to a temporary folder, and returns that folder. Only a real file can be started. */
function extractPrograms(programs: EmbeddedBinaries['programs']): string {
  const folder = mkdtempSync(join(tmpdir(), 'haft-program-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  for (const [name, embedded] of Object.entries(programs))
    writeFileSync(join(folder, name), readFileSync(embedded), { mode: 0o700 });
  return folder;
}
