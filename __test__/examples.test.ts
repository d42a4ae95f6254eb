import { expect, test } from 'bun:test';
import { readFileSync } from 'node:fs';
import { consumer } from './support/consumer.ts';
import { output } from './support/program.ts';
import { repository } from './support/project.ts';

const env = { PATH: process.env.PATH, HOME: process.env.HOME };
const run = (example, args, input, more = {}) =>
  output(process.execPath, [`${repository}/examples/${example}`, ...args], { input, env: { ...env, ...more } });
const isFixed = (cwd) => readFileSync(`${cwd}/my-project/src/cart.js`, 'utf8').includes('Math.round');

test.each([
  ['y', /- {2}return subtotal - discountPercent;.*Allow\?.*The file was changed/s],
  ['n', /Allow\?.*The file is as it was/s],
])('the approval example shows the diff, and obeys %s', (answer, printed) => {
  expect(run('approval.mts', [], `${answer}\n`)).toMatch(printed);
});

test('the terminal agent streams, asks, shows its changes, undoes them and compacts', () => {
  const cwd = consumer();
  const input = `Fix it.\ny\n/diff\n/undo\n/undo\n${'And more. '.repeat(2000)}\n/exit\n`;
  expect(run('agent.mts', [`${cwd}/my-project`], input, { HAFT_CONTEXT_TOKENS: '6000' })).toMatch(
    /what fails\?.*→ bash.*Allow\?.*Edited src.cart.js.*percentage\..*\+ +return Math.round.*Restored src.cart.js.*nothing to undo.*\(compacted\)/s,
  );
  expect(isFixed(cwd)).toBe(false);
});

test("the Next.js route streams the demo's task", () => {
  const cwd = consumer({
    'route.ts': readFileSync(`${repository}/examples/next/app/api/chat/route.ts`),
    'main.ts': `import { POST } from './route.ts';
      const body = JSON.stringify({ id: 'a', messages: [{ role: 'user', parts: [{ type: 'text', text: 'Fix it.' }] }] });
      console.log(await (await POST(new Request('http://localhost/', { method: 'POST', body }))).text());`,
  });
  expect(output(process.execPath, ['main.ts'], { cwd, env })).toMatch(/tool-output-available.*\[DONE\]/s);
  expect(isFixed(cwd)).toBe(true);
});
