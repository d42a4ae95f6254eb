// Generates the ESM entry and the subpaths. All of them load the one CommonJS bundle, so a program that mixes them
// gets a single `Workspace` class.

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

const AGENTOOL_HELPERS = {
  agent: ['type ManagedAgentDefinition'],
  'context-compaction': ['compactMessages', 'type CompactMessagesOptions', 'type CompactSummarizer'],
  lsp: ['executeLspOperation', 'type LspOperation', 'type LspServerConfig'],
  'output-validator': ['checkOutputValidatorUsage', 'type JsonSchema', 'type OutputValidatorUsage'],
};

/**
 * @param {string[]} tools
 * @param {string[]} exported The bundle's exports.
 * @returns {Record<string, string>}
 */
export function entryPoints(tools, exported) {
  const files = {
    ...esmEntry('dist', exported),
    'dist/index.d.mts': "export * from '../index.js';\n",
  };
  const subpaths = { ...HELPERS };
  for (const { instance, type, factory, subpath } of tools.map(namesOf)) {
    const types = ['Input', 'Data', 'Options'].map((part) => `type ${type}${part}`);
    subpaths[subpath] = [factory, instance, ...types, ...(HELPERS[subpath] ?? [])];
  }
  return { ...files, ...subpathFiles('dist/tools', subpaths, '../index', '../../index.js') };
}

/**
 * The entry points of a bundle that imitates another suite's tools, in `dist/<folder>`.
 * @param {string} folder
 * @param {string[]} exported
 * @returns {Record<string, string>}
 */
export function mappingEntryPoints(folder, exported) {
  const subpaths = {};
  for (const prompt of exported.filter((name) => name.endsWith('Prompt'))) {
    const tool = prompt.replace(/Prompt$/, '').replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    const { instance, type, factory, subpath } = namesOf(tool);
    subpaths[subpath] = [factory, instance, prompt, `type ${type}Config`];
  }
  for (const [subpath, names] of Object.entries(folder === 'agentool' ? AGENTOOL_HELPERS : {})) {
    subpaths[subpath] = [...(subpaths[subpath] ?? []), ...names];
  }
  return {
    ...esmEntry(`dist/${folder}`, exported),
    [`dist/${folder}/index.d.mts`]: "export * from './index.js';\n",
    ...subpathFiles(`dist/${folder}`, subpaths, './index', './index.js'),
  };
}

/**
 * Node scans a CommonJS file for its exports when an ES module imports it, which for the bundle takes longer than
 * running it. The scan follows `module.exports = require(…)`, but not a variable, so it stops at the bridge.
 * @param {string} folder
 * @param {string[]} exported
 */
function esmEntry(folder, exported) {
  return {
    [`${folder}/bridge.cjs`]: "const bundle = require('./index.js');\nmodule.exports = bundle;\n",
    [`${folder}/index.mjs`]: `import haft from './bridge.cjs';\nexport const { ${exported.join(', ')} } = haft;\n`,
  };
}

/**
 * @param {string} folder
 * @param {Record<string, string[]>} subpaths
 * @param {string} bundle With no extension.
 * @param {string} types
 */
function subpathFiles(folder, subpaths, bundle, types) {
  const files = {};
  for (const [subpath, names] of Object.entries(subpaths)) {
    const values = names.filter((name) => !name.startsWith('type ')).join(', ');
    const typings = `export { ${names.join(', ')} } from '${types}';\n`;
    const base = `${folder}/${subpath}`;
    files[`${base}.js`] = `const { ${values} } = require('${bundle}.js');\nmodule.exports = { ${values} };\n`;
    files[`${base}.mjs`] = `export { ${values} } from '${bundle}.mjs';\n`;
    files[`${base}.d.ts`] = typings;
    files[`${base}.d.mts`] = typings;
  }
  return files;
}
