// `env` as a function.

import { expect, test } from 'bun:test';
import { chmodSync } from 'node:fs';
import { SANDBOX_MODES, shell } from './support/commands.ts';
import { folder } from './support/project.ts';

test.each(Object.entries(SANDBOX_MODES))('it is asked at each command, with the context (%s)', async (_, sandbox) => {
  let asked = 0;
  const { ok, out } = shell({ f: '' }, { sandbox, env: (user) => ({ COUNT: String(++asked), TOKEN: user }) });
  const command = 'touch $TMPDIR/$COUNT; echo $COUNT $TOKEN';
  expect((await ok('bash', { command }, { context: 'secret' })).text).toBe('1 secret');
  await ok('read', { file_path: 'f' });
  expect(await out(command)).toBe('2\n');
  expect(await out('ls $TMPDIR')).toBe('1\n2\n');
});

test('a program on the PATH that it gives can be run', async () => {
  const tools = folder({ 'bin/greet': '#!/bin/sh\necho hello' });
  chmodSync(`${tools}/bin/greet`, 0o755);
  const { ok } = shell({}, { env: (PATH) => ({ PATH }) });
  const greet = async (context) => (await ok('bash', { command: `${tools}/bin/greet` }, { context })).data.stdout;
  const withTools = `${tools}/bin:/usr/bin:/bin`;
  expect([await greet(undefined), await greet(withTools), await greet(undefined)]).toEqual(['', 'hello\n', '']);
});

test("the program's runner and `sandboxSession()` get its variables", async () => {
  const env = (context) => ({ TOKEN: context });
  const seen = [];
  const runner = {
    id: 'recorder',
    run: async (request) => {
      seen.push(request.env);
      return { exitCode: 0 };
    },
  };
  await shell({}, { env, runner }).ok('bash', { command: 'true' }, { context: 'one' });
  expect(seen).toEqual([{ TOKEN: 'one' }]);
  const session = shell({}, { env }).workspace.sandboxSession({ context: 'two' });
  expect((await session.run({ command: 'echo $TOKEN' })).stdout).toBe('two\n');
});

test.each([
  ['throws', () => JSON.parse('')],
  ['is async', async () => ({})],
  ['gives a number as a value', () => ({ A: 1 })],
  ['gives a wrong name', () => ({ 'A=B': 'c' })],
])('if it %s, the command does not run', async (_, env) => {
  const { fails, tree } = shell({}, { env });
  expect(await fails('invalid-input', 'bash', { command: 'touch ran' })).toContain('settings for this call');
  expect(tree()).toEqual({});
});
