// The demo's task, for tools of any shape: a failing test, a search, a read, an edit, and a test that passes.

import { expect } from 'bun:test';
import { cpSync, readFileSync } from 'node:fs';
import { script } from '../../examples/demo/script.mts';
import { folder, repository } from './project.ts';
import { SDKS } from './sdk.ts';

/** `translate` has, for each of Haft's tools, a function from its input to `[tool, input]`. */
export async function passesDemo(makeTools, translate) {
  const cwd = folder();
  cpSync(`${repository}/examples/demo/project`, cwd, { recursive: true });
  const { ai, scripted } = SDKS[1];
  // One process, where `npm test` starts three.
  const direct = (input) => (input.command === 'npm test' ? { command: 'node test/cart.test.js' } : input);
  const { model, outputs } = scripted(
    script.map(({ calls = [] }) => calls.map(([tool, input]) => translate[tool](direct(input)))),
  );
  await ai.generateText({ model, tools: makeTools(cwd), stopWhen: ai.stepCountIs(10), prompt: 'Fix the test.' });
  const [failing, files, found, read, , passing] = outputs().map((output) => JSON.stringify(output.value));
  expect(outputs().filter(({ type }) => type.startsWith('error'))).toEqual([]);
  expect(failing).toContain('fail 1');
  expect(files).toContain('cart.test.js');
  expect(found).toContain('function cartTotal');
  expect(read).toContain('subtotal - discountPercent');
  expect(passing).toContain('fail 0');
  expect(readFileSync(`${cwd}/src/cart.js`, 'utf8')).toContain('Math.round');
}

/** For a suite that searches and reads through its shell. */
export const throughShell = (run) => ({
  bash: ({ command }) => run(command),
  glob: ({ pattern }) => run(`find . -name '${pattern}'`),
  grep: ({ pattern }) => run(`grep -rn '${pattern}' .`),
  read: ({ file_path }) => run(`cat ${file_path}`),
});
