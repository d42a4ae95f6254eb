import { spawnSync } from 'node:child_process';
import { dirname, join } from 'node:path';

const vendor = dirname(
  Bun.resolveSync(`@openai/codex-${process.platform}-${process.arch}/package.json`, import.meta.dir),
);
const [binary] = new Bun.Glob('vendor/*/bin/codex').scanSync(vendor);

/** Whether the codex binary, on which the patch format is modelled, applies the patch in `cwd`. */
export function codexApplies(cwd, patch) {
  const { status, error } = spawnSync(join(vendor, binary), ['--codex-run-as-apply-patch', patch], { cwd });
  if (error) throw error;
  return status === 0;
}
