// Finds this platform's addon and programs.

import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { installed } from './generated/installed.js';
import { platformName } from './platform.js';

const SUPERVISOR = 'haft-supervisor';
const BUILD = 'build it from a clone, with Rust on PATH: run npm ci and npm pack there, and install the tarball';

export interface Binaries {
  load(): unknown;
  /** The path of the program that starts commands, even on Windows, which has none. The document parser is beside it. */
  supervisor: string;
}

/** What a program compiled by Bun holds. */
interface Embedded extends Pick<Binaries, 'load'> {
  /** The path of each program inside it, by its file's name. */
  programs: Record<string, string>;
}

/** What a program compiled by Bun holds comes first, then a build beside this file, then the platform's package. */
export function findBinaries(): Binaries {
  const platform = platformName();
  const embedded = findEmbedded(platform);
  if (embedded) return embedded;
  const local = join(__dirname, `haft.${platform}.node`);
  const [path] = existsSync(local) ? [local] : (installed[platform]?.() ?? []);
  if (path === undefined) throw new Error(`@haft/tools has no binary for ${platform}. ${cure(platform)}.`);
  return { load: () => load(path), supervisor: join(dirname(path), SUPERVISOR) };
}

function cure(platform: string): string {
  if (!(platform in installed)) return `There is no package for this platform: ${BUILD}`;
  return (
    `Install @haft/tools-${platform}, which is left out when optional dependencies are omitted or node_modules ` +
    `comes from another system. In a bundle, keep @haft/tools external. Or ${BUILD}`
  );
}

function load(path: string): unknown {
  try {
    return createRequire(path)(path);
  } catch (cause) {
    const next = `Reinstall @haft/tools on this machine, or ${BUILD}`;
    throw new Error(`@haft/tools cannot load ${path} (${String(cause)}). ${next}.`, { cause });
  }
}

function findEmbedded(platform: string): Binaries | undefined {
  const { Bun } = globalThis as { Bun?: { main: string } };
  if (!/^\/\$bunfs\/|^B:[\\/]~BUN[\\/]/.test(Bun?.main ?? '')) return undefined;
  const table: Record<string, () => Embedded | undefined> = require('#embedded');
  const found = table.local?.() ?? table[platform]?.();
  return found && { load: found.load, supervisor: join(unpack(found.programs), SUPERVISOR) };
}

/** Only a real file can be started. Gives the folder that holds them. */
function unpack(programs: Embedded['programs']): string {
  const folder = mkdtempSync(join(tmpdir(), 'haft-program-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  for (const [name, embedded] of Object.entries(programs))
    writeFileSync(join(folder, name), readFileSync(embedded), { mode: 0o700 });
  return folder;
}
