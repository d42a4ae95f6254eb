// An agent that may read and test freely, and asks at the terminal before anything else. Run it with `npx tsx`.

import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { createWorkspace, type PendingCall, rules } from '@haft/tools';
import { generateText, stepCountIs } from 'ai';
import { chooseModel } from './demo/model.mjs';

const cwd = mkdtempSync(join(tmpdir(), 'haft-approval-'));
cpSync(fileURLToPath(new URL('demo/project', import.meta.url)), cwd, { recursive: true });
const terminal = createInterface({ input: process.stdin });
const answers = terminal[Symbol.asyncIterator]();
const { model, media } = chooseModel(process.env);

let questions = Promise.resolve();
const workspace = createWorkspace({
  cwd,
  media,
  gate: rules({ allow: ['npm test', 'git status', 'git diff'], deny: ['git push'] }),
  // One at a time, so that each preview shows the file as the answers before it left it.
  onEvent: (event) => {
    if (event.type === 'suspended') questions = questions.then(() => ask(event));
  },
});

async function ask(call: PendingCall): Promise<void> {
  const preview = await call.preview();
  const shown = preview.status === 'ok' ? preview.data.diff : JSON.stringify(call.input, null, 2);
  // What a model wrote must not move the cursor, or it could hide a line.
  const safe = `${call.toolName}: ${call.reason}\n${shown}`.replace(/[^\P{Cc}\n\t]|\p{Cf}/gu, '�');
  process.stdout.write(`\n${safe}\nAllow? [y/N] `);
  const isAllowed = (await answers.next()).value?.trim().toLowerCase() === 'y';
  workspace.resolve(call.id, isAllowed ? { action: 'allow' } : { action: 'deny', reason: 'the user said no' });
}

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
