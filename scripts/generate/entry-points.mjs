// The ESM entry and the subpaths. All lead to the one CommonJS bundle, so a program that mixes them has one Workspace.

import { namesOf } from './names.mjs';

/** What subpaths export besides a tool. */
const HELPERS = {
  'context-compaction': [
    'compactMessages',
    'compactionStep',
    'combineSteps',
    'CompactionError',
    'type CompactMessagesOptions',
    'type CompactSummarizer',
    'type CompactionOptions',
    'type CompactionReport',
  ],
  'tool-search': ['deferTools', 'rankTools', 'combineSteps', 'type DeferOptions', 'type DeferredTools'],
  'output-validator': ['checkOutputValidatorUsage', 'type OutputValidatorUsage'],
};

/**
 * @param {string[]} tools
 * @param {string[]} exported The bundle's exports.
 * @returns {Record<string, string>}
 */
export function entryPoints(tools, exported) {
  const files = {
    'dist/index.mjs': `import haft from './index.js';\nexport const { ${exported.join(', ')} } = haft;\n`,
    'dist/index.d.mts': "export * from '../index.js';\n",
  };
  const subpaths = { ...HELPERS };
  for (const { instance, type, factory, subpath } of tools.map(namesOf)) {
    const types = ['Input', 'Data', 'Options'].map((part) => `type ${type}${part}`);
    subpaths[subpath] = [factory, instance, ...types, ...(HELPERS[subpath] ?? [])];
  }
  for (const [subpath, names] of Object.entries(subpaths)) {
    const values = names.filter((name) => !name.startsWith('type ')).join(', ');
    const typings = `export { ${names.join(', ')} } from '../../index.js';\n`;
    const base = `dist/tools/${subpath}`;
    files[`${base}.js`] = `const { ${values} } = require('../index.js');\nmodule.exports = { ${values} };\n`;
    files[`${base}.mjs`] = `export { ${values} } from '../index.mjs';\n`;
    files[`${base}.d.ts`] = typings;
    files[`${base}.d.mts`] = typings;
  }
  return files;
}
