// An agent repairs a copy of the small project in ./project, whose test fails.

import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createWorkspace } from '@haft/tools';
import { generateText, stepCountIs } from 'ai';
import { chooseModel } from './model.mjs';

const SHOWN_LINES = 14;

function show(text: string): void {
  const lines = text.split('\n').filter((line) => line.trim() !== '');
  for (const line of lines.slice(0, SHOWN_LINES)) console.log(`    │ ${line}`);
  if (lines.length > SHOWN_LINES) console.log(`    │ … ${lines.length - SHOWN_LINES} more lines`);
}

const cwd = mkdtempSync(join(tmpdir(), 'haft-demo-'));
cpSync(fileURLToPath(new URL('project', import.meta.url)), cwd, { recursive: true });
const { model, label } = chooseModel(process.env);
const workspace = createWorkspace({ cwd });

try {
  console.log(`Model: ${label}`);
  const mark = await workspace.checkpoint();
  let step = 0;
  await generateText({
    model,
    tools: workspace.tools(),
    stopWhen: stepCountIs(30),
    prompt: 'A test of this project fails. Find the fault, fix it, and run the tests.',
    onStepFinish({ text, staticToolResults }) {
      console.log(`\n${++step}. ${text}`);
      for (const { toolName, input, output } of staticToolResults) {
        console.log(`  → ${toolName} ${JSON.stringify(input)}`);
        show(output.text);
      }
    },
  });
  console.log(`\nWhat changed:\n${(await workspace.changes(mark)).diff}`);

  // The verdict is the test's, not the model's. The model may have written the code, so it runs confined.
  const verdict = await workspace.call('bash', { command: 'npm test' });
  const passes = verdict.status === 'ok' && verdict.data.exitCode === 0;
  console.log(passes ? "The project's tests pass." : `The project's tests still fail.\n${verdict.text}`);
  process.exitCode = passes ? 0 : 1;
} finally {
  await workspace.close();
  rmSync(cwd, { recursive: true, force: true });
}
