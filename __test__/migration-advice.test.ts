// What the migration page tells the users of the suites that have no preset.

import { describe, expect, test } from 'bun:test';
import { project } from './support/project.ts';

describe('better-fs-tools', () => {
  test('a timeout in seconds above the maximum is clamped, and the result says so', async () => {
    const bash = { signature: { timeoutUnit: 's', names: { timeout: 'timeout_seconds' } } };
    const { ok } = project({}, { bash, limits: { maxCommandTimeout: 60_000 } });
    const { text } = await ok('bash', { command: 'echo ran', timeout_seconds: 90 });
    expect(text).toMatch(/^ran\n.*`timeout_seconds` was lowered to the maximum of 60 s/s);
  });

  test('`env` as a function is asked at each command', async () => {
    let asked = 0;
    const { ok } = project({}, { env: () => ({ TURN: String(++asked) }) });
    const turn = async () => Number((await ok('bash', { command: 'echo $TURN' })).text);
    const first = await turn();
    expect(await turn()).toBeGreaterThan(first);
  });
});

describe('agentcore', () => {
  test('a timeout that was meant as seconds is explained, and `timeoutUnit` makes it seconds', async () => {
    const input = { command: 'sleep 0.2; echo ran', timeout: 30 };
    expect((await project().ok('bash', input)).text).toContain('milliseconds');
    expect((await project({}, { bash: { signature: { timeoutUnit: 's' } } }).ok('bash', input)).text).toBe('ran');
  });

  test('ls takes `ignore`, and names node_modules without opening it', async () => {
    const { ok } = project({ 'src/a.js': '', 'src/a.log': '', 'node_modules/left/index.js': '' });
    const { entries } = (await ok('ls', { depth: 3, ignore: ['*.log'] })).data;
    expect(entries.map(({ path }) => path).sort()).toEqual(['node_modules', 'src', 'src/a.js']);
  });
});
