// An agent that may read and test freely, and asks at the terminal before anything else. Run it with `npx tsx`.

import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createWorkspace, rules } from '@haft/tools';
import { generateText, stepCountIs } from 'ai';
import { chooseModel } from './demo/model.mjs';
import { Terminal } from './terminal.mjs';

const cwd = mkdtempSync(join(tmpdir(), 'haft-approval-'));
cpSync(fileURLToPath(new URL('demo/project', import.meta.url)), cwd, { recursive: true });
const terminal = new Terminal();
const { model } = chooseModel(process.env);

const workspace = createWorkspace({
  cwd,
  gate: rules({ allow: ['npm test', 'git status', 'git diff'], deny: ['git push'] }),
  async onEvent(event) {
    if (event.type === 'suspended') workspace.resolve(event.id, await terminal.approve(event));
  },
});

try {
  const mark = await workspace.checkpoint();
  const prompt = 'A test of this project fails. Find the fault, fix it, and run the tests.';
  await generateText({ model, tools: workspace.tools(), stopWhen: stepCountIs(30), prompt });
  console.log(
    (await workspace.changes(mark)).files.length > 0 ? '\nThe file was changed.' : '\nThe file is as it was.',
  );
} finally {
  terminal.close();
  await workspace.close();
  rmSync(cwd, { recursive: true, force: true });
}
