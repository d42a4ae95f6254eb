// A host that stops in the middle of calls of every kind.

import { expect, test } from 'bun:test';
import { readdirSync, readFileSync } from 'node:fs';
import { eventually, sleepers, uniqueSleepTime } from './support/commands.ts';
import { output } from './support/program.ts';
import { folder, repository } from './support/project.ts';

/** Keeps many calls under way until its thread ends, and calls `busy()` once they are. */
const busyHostSource = (mark) => `
  const { createWorkspace } = require(${JSON.stringify(repository)});
  const workspace = createWorkspace({
    readBeforeWrite: false,
    gate: async () => ({ action: 'allow' }),
    onEvent() {},
    askUser: { onQuestion: () => new Promise(() => {}) },
  });
  const again = async (call) => { for (let n = 0; ; n++) for await (const _ of workspace.call(...call(n))); };
  again((n) => ['write', { file_path: 'file', content: String(n % 10).repeat(100_000) }]);
  again(() => ['grep', { pattern: '1' }]);
  again(() => ['task_create', { subject: 'a', description: '' }]);
  again(() => ['ask_user', { question: 'Well?' }]);
  again(() => ['sleep', { durationMs: 60_000 }]);
  again(() => ['bash', { command: 'yes & sleep ${mark}' }]);
  workspace.call('bash', { command: 'sleep 0.1' }).then(busy);`;

const inWorkers = (mark, busy, end) => `
  const { Worker } = require('node:worker_threads');
  const { once } = require('node:events');
  (async () => {
    for (let round = 0; round < 3; round++) {
      const worker = new Worker(${JSON.stringify(`const busy = () => ${busy};${busyHostSource(mark)}`)}, { eval: true, execArgv: [] });
      worker.on('message', () => ${end});
      await once(worker, 'exit');
    }
    const { status } = await require(${JSON.stringify(repository)}).ls.execute({});
    console.log(status);
  })();`;

const ENDINGS = {
  'process.exit': (mark) => `const busy = () => { console.log('ok'); process.exit(0); };${busyHostSource(mark)}`,
  'a worker that is terminated': (mark) =>
    inWorkers(mark, "require('node:worker_threads').parentPort.postMessage(0)", 'worker.terminate()'),
  'process.exit in a worker': (mark) => inWorkers(mark, 'process.exit(0)', '0'),
};
const CASES = ['node', process.execPath].flatMap((runtime) => Object.keys(ENDINGS).map((ending) => [ending, runtime]));

test.each(CASES)('%s in mid-call causes no crash, hang, damage or leak: %s', async (ending, runtime) => {
  const mark = uniqueSleepTime();
  const TMPDIR = folder();
  const cwd = folder({ file: '0'.repeat(100_000), 'main.cjs': ENDINGS[ending](mark) });
  expect(output(runtime, ['main.cjs'], { cwd, env: { ...process.env, TMPDIR }, timeout: 30_000 })).toBe('ok\n');
  expect(readFileSync(`${cwd}/file`, 'latin1')).toMatch(/^(\d)\1{99999}$/);
  expect(JSON.parse(readFileSync(`${cwd}/.haft/tasks.json`, 'utf8')).length).toBeGreaterThan(0);
  await eventually(() => sleepers(mark).length === 0 && readdirSync(TMPDIR).length === 0);
});
