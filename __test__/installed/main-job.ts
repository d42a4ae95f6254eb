// An agent repairs the demo's project. This is compiled twice: as an ES module, and as CommonJS.

import { equal, match, notEqual } from 'node:assert/strict';
import { cpSync, existsSync, mkdtempSync } from 'node:fs';
import { createWorkspace } from '@haft/tools';
import { createRead } from '@haft/tools/read';
import { generateText, stepCountIs } from 'ai';

async function main(): Promise<void> {
  const { chooseModel } = await import('./demo/model.mjs');
  const cwd = mkdtempSync('project-');
  cpSync('demo/project', cwd, { recursive: true });
  const sandbox = process.platform !== 'win32';
  const workspace = createWorkspace({ cwd, sandbox });
  const { steps } = await generateText({
    model: chooseModel({}).model,
    tools: { ...workspace.tools(), read: createRead({ workspace }) },
    stopWhen: stepCountIs(30),
    prompt: 'A test fails. Fix it.',
  });
  const exitCodes: (number | null)[] = [];
  for (const result of steps.flatMap((step) => step.staticToolResults)) {
    equal(result.output.status, 'ok', result.output.text);
    if (result.toolName === 'bash' && result.output.status === 'ok') exitCodes.push(result.output.data.exitCode);
  }
  match(exitCodes.join(), /^1,0$/);

  if (sandbox) {
    notEqual((await workspace.capabilities()).tier, null);
    await workspace.call('bash', { command: 'echo > ../escaped.txt' });
    equal(existsSync('escaped.txt'), false);
  }
  await workspace.close();
  console.log('passed');
}

void main();
