import { cpSync } from 'node:fs';
import { folder, link, repository } from './project.ts';

/** A user's folder, with the package installed and the demo's project in `my-project`. */
export function consumer(files = {}) {
  const cwd = folder({
    ...files,
    'node_modules/@haft/tools': link(repository),
    'node_modules/ai': link(`${repository}/node_modules/ai`),
    'node_modules/@ai-sdk/openai': link(`${repository}/node_modules/@ai-sdk/openai`),
    // The demo's scripted model stands in for the hosted one.
    'node_modules/@ai-sdk/anthropic/index.js': `import { chooseModel } from '${repository}/examples/demo/model.mts';
      export const anthropic = () => chooseModel({}).model;`,
  });
  cpSync(`${repository}/examples/demo/project`, `${cwd}/my-project`, { recursive: true });
  return cwd;
}
