// Finds this platform's addon and supervisor.

import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { installed } from './generated/installed.js';
import { platformName } from './platform.js';

const SUPERVISOR = 'haft-supervisor';

export interface Binaries {
  load(): unknown;
  /** The path of the program that starts commands. */
  supervisor: string;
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
  const build = 'install @haft/tools from git, with Rust on PATH and its prepare script allowed';
  if (!(platform in installed)) return `There is no package for this platform: ${build}`;
  return (
    `Install @haft/tools-${platform}, which is left out when optional dependencies are omitted or node_modules ` +
    `comes from another system. In a bundle, keep @haft/tools external. Or ${build}`
  );
}

function load(path: string): unknown {
  try {
    return createRequire(path)(path);
  } catch (cause) {
    const next = 'Reinstall @haft/tools on this machine, or build it here by installing it from git';
    throw new Error(`@haft/tools cannot load ${path} (${String(cause)}). ${next}.`, { cause });
  }
}

function findEmbedded(platform: string): Binaries | undefined {
  const { Bun } = globalThis as { Bun?: { main: string } };
  if (!/^\/\$bunfs\/|^B:[\\/]~BUN[\\/]/.test(Bun?.main ?? '')) return undefined;
  const table: Record<string, () => (Pick<Binaries, 'load'> & Partial<Binaries>) | undefined> = require('#embedded');
  const found = table.local?.() ?? table[platform]?.();
  return found && { load: found.load, supervisor: found.supervisor ? unpack(found.supervisor) : SUPERVISOR };
}

/** Only a real file can be started. */
function unpack(embedded: string): string {
  const folder = mkdtempSync(join(tmpdir(), 'haft-program-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  writeFileSync(join(folder, SUPERVISOR), readFileSync(embedded), { mode: 0o700 });
  return join(folder, SUPERVISOR);
}
