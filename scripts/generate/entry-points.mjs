// The ESM entry and the subpaths. All lead to the one CommonJS bundle, so a program that mixes them has one Workspace.

import { namesOf } from './names.mjs';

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
  for (const { instance, type, factory, subpath } of tools.map(namesOf)) {
    const values = `${factory}, ${instance}`;
    const typings = `export { ${values}, type ${type}Input, type ${type}Data, type ${type}Options } from '../../index.js';\n`;
    const base = `dist/tools/${subpath}`;
    files[`${base}.js`] = `const { ${values} } = require('../index.js');\nmodule.exports = { ${values} };\n`;
    files[`${base}.mjs`] = `export { ${values} } from '../index.mjs';\n`;
    files[`${base}.d.ts`] = typings;
    files[`${base}.d.mts`] = typings;
  }
  return files;
}
