// Generates the code that finds each platform's binaries. It spells every path out, since bundlers and file tracers
// follow only literal paths.

import { binaryNames, PLATFORMS } from '../platforms.mjs';

/** @param {string} specifier */
const tryRequire = (specifier) => `try { return require('${specifier}'); } catch {}`;

/** @returns {Record<string, string>} */
export function binaryTables() {
  const installed = PLATFORMS.map((platform) => {
    const paths = Object.values(binaryNames(platform)).map(
      (name) => `require.resolve('@haft/tools-${platform}/${name}')`,
    );
    return `  '${platform}': () => { try { return [${paths.join(', ')}]; } catch { return []; } },\n`;
  });
  const embedded = PLATFORMS.map(
    (platform) => `  '${platform}': () => { ${tryRequire(`@haft/tools-${platform}/embedded.mjs`)} },\n`,
  );
  return {
    'js/generated/installed.ts': `export const installed: Record<string, () => string[]> = {\n${installed.join('')}};\n`,
    'dist/embedded.js': `module.exports = {\n  local: () => { ${tryRequire('./embedded.mjs')} },\n${embedded.join('')}};\n`,
    'dist/not-embedded.js': 'module.exports = {};\n',
  };
}

/**
 * The module, beside a platform's binaries, that makes `bun build --compile` take them in.
 * @param {string} platform
 */
export function embedding(platform) {
  const { addon, ...programs } = binaryNames(platform);
  const parts = Object.entries(programs);
  return [
    ...parts.map(([part, name]) => `import ${part} from './${name}' with { type: 'file' };`),
    `export const programs = { ${parts.map(([part, name]) => `'${name}': ${part}`).join(', ')} };`,
    `export const load = () => require('./${addon}');\n`,
  ].join('\n');
}
