// What a model is told when its `timeout` is too long, or so short that it may have meant seconds.

import { expect, test } from 'bun:test';
import { createAgent } from '../dist/index.mjs';
import { shell } from './support/commands.ts';
import { succeeded } from './support/project.ts';
import { responding } from './support/sub-agents.ts';

const LOWERED = '`timeout` was lowered to the maximum of';

test('a timeout above the maximum is lowered, and the result says so', async () => {
  const { run } = shell();
  const { text, data } = await run('echo ran', { timeout: 600_001 });
  expect([data.stdout, data.timeoutMs]).toEqual(['ran\n', undefined]);
  expect(text).toContain(`${LOWERED} 600000 ms.`);
  expect((await run('echo ran', { timeout: 600_000 })).text).toBe('ran');
});

test('a command that reaches the maximum is not told to raise its timeout', async () => {
  const { run } = shell({}, { limits: { maxCommandTimeout: 50 } });
  const { text, data } = await run('sleep 60', { timeout: 9_000_000 });
  expect(data).toMatchObject({ timedOut: true, timeoutMs: 50 });
  expect(text).toContain(`${LOWERED} 50 ms.`);
  expect(text).not.toMatch(/Raise|milliseconds/);
});

test("a wait for a job is lowered too, but not a background job's own timeout", async () => {
  const { start, job } = shell({}, { limits: { maxCommandTimeout: 50 } });
  const id = await start('sleep 60', { timeout: 9_000_000 });
  const { text, data } = await job('wait', id, { timeout: 9_000_000 });
  expect(text).toContain(`${LOWERED} 50 ms.`);
  expect(data.running).toBe(true);
});

test("a sub-agent's time is lowered, and the result says so", async () => {
  const agent = createAgent({ model: responding(() => 'done') });
  for (const action of ['start', 'wait']) {
    const { text } = succeeded(await agent.execute({ action, prompt: 'Go.', timeoutMs: 9_000_000 }));
    expect(text).toContain('`timeoutMs` was lowered to the maximum of 3600000 ms.');
  }
});

test('a tiny timeout that runs out is said to be in milliseconds', async () => {
  const { run, start, job } = shell();
  const hint = '`timeout` is in milliseconds: for 30 seconds, give 30000.';
  expect((await run('sleep 60', { timeout: 30 })).text).toContain(hint);
  expect((await job('wait', await start('sleep 60', { timeout: 30 }))).text).toContain(hint);
  expect((await job('wait', await start('sleep 60'), { timeout: 30 })).text).toContain(hint);
});

test("the unit is not named for the program's own timeout, or where the model counts seconds", async () => {
  const byDefault = await shell({}, { limits: { commandTimeout: 30 } }).run('sleep 60');
  const inSeconds = await shell({}, { bash: { signature: { timeoutUnit: 's' } } }).run('sleep 60', { timeout: 0.03 });
  for (const { text, data } of [byDefault, inSeconds]) {
    expect(data.timedOut).toBe(true);
    expect(text).not.toContain('milliseconds');
  }
});
