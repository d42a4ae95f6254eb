// Compares the public API with api.txt, and fails if they differ. `npm run api` records additions.
// It never removes a line. A line that no longer holds is a breaking change, and only a person may decide to accept it.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { typingsFacts } from './api/typings.mjs';
import { root, run } from './run.mjs';

const SNAPSHOT = process.env.HAFT_API_SNAPSHOT ?? join(root, 'api.txt');

/** @returns {[entry: string, typings: string][]} */
function entryPoints() {
  const inFolder = (folder, prefix) =>
    readdirSync(join(root, 'dist', folder))
      .filter((name) => name.endsWith('.d.ts'))
      .map((name) => [`${prefix}/${name.replace('.d.ts', '')}`.replace('/index', ''), `dist/${folder}/${name}`]);
  return [
    ['.', 'index.d.ts'],
    ...inFolder('tools', '.'),
    ...inFolder('agentool', './agentool'),
    ...inFolder('presets', './presets'),
  ];
}

function commandFacts() {
  const program = join(root, JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).bin.haft);
  return ['mcp', 'call', 'doctor'].flatMap((verb) => {
    const help = run(process.execPath, [program, verb, '--help'], { stdio: 'pipe' });
    return [...help.matchAll(/^ +(?:-\w, )?(--[\w-]+(?: <)?)/gm)].map(
      ([, flag]) => `haft ${verb} ${flag.replace(' <', ' VALUE')}`,
    );
  });
}

const ofEntry = ([entry, typings]) => typingsFacts(join(root, typings)).map((fact) => `${entry} ${fact}`);
const current = new Set([...entryPoints().flatMap(ofEntry), ...commandFacts()]);
const recorded = new Set(readFileSync(SNAPSHOT, 'utf8').split(/\r?\n/).filter(Boolean));
const broken = [...recorded].filter((fact) => !current.has(fact));
const added = [...current].filter((fact) => !recorded.has(fact));

if (process.argv.includes('--record')) {
  writeFileSync(SNAPSHOT, `${[...recorded, ...added].sort().join('\n')}\n`);
} else if (added.length > 0) {
  console.error(`These are new. Record them with \`npm run api\`:\n${added.join('\n')}`);
  process.exitCode = 1;
}
if (broken.length > 0) {
  console.error(`These no longer hold, so programs may break:\n${broken.join('\n')}`);
  process.exitCode = 1;
}
