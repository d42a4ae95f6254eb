// 100,000 mixed calls from 50 workspaces at once, with random aborts, on Node and then on Bun.
// `npm run soak -- 5000` makes fewer. It fails on a crash, a hang, a lost update, or anything that keeps growing.

import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

/** @param {string} path */
const pathFromHere = (path) => fileURLToPath(new URL(path, import.meta.url));

for (const runtime of [[process.execPath, '--expose-gc'], [pathFromHere('../__test__/node_modules/.bin/bun')]]) {
  const [program, ...flags] = runtime;
  const { status } = spawnSync(program, [...flags, pathFromHere('soak/run.mjs'), process.argv[2] ?? '100000'], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exitCode = 1;
}
