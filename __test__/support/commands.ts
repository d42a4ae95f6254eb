// Helpers for the tests of commands.

import { onTestFinished } from 'bun:test';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { project } from './project.ts';

/** The `sandbox` option for each way of running a command. */
export const SANDBOX_MODES = { namespaces: { tier: 'namespaces' }, landlock: { tier: 'landlock' }, unconfined: false };

/** A project with shorthands for `bash` and `job`. */
export function shell(files = {}, options = {}) {
  const base = project(files, options);
  return {
    ...base,
    run: (command, more = {}) => base.ok('bash', { command, ...more }),
    /** The standard output of a command that must exit with 0. */
    async out(command) {
      const { data, text } = await base.ok('bash', { command });
      if (data.exitCode !== 0) throw new Error(`${command}\n${text}`);
      return data.stdout;
    },
    start: async (command, more = {}) =>
      (await base.ok('bash', { command, run_in_background: true, ...more })).data.jobId,
    job: (action, id, more = {}) => base.ok('job', { action, id, ...more }),
  };
}

let sleepTimeCount = 0;

/** A long duration for `sleep` that no other process uses, so that `sleepers` finds only this test's processes. */
export const uniqueSleepTime = () => `9${process.pid}.${1000 + sleepTimeCount++}`;

/** `undefined` once the process has gone. */
export function cwdOfProcess(pid) {
  try {
    return readlinkSync(`/proc/${pid}/cwd`);
  } catch {
    return undefined;
  }
}

/** The live processes of this machine, as `{ pid, parent, commandLine }`. */
export function processes() {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const [state, parent] = readFileSync(`/proc/${pid}/stat`, 'latin1').split(') ').pop().split(' ');
        const commandLine = readFileSync(`/proc/${pid}/cmdline`, 'latin1').replaceAll('\0', ' ');
        return state === 'Z' ? [] : [{ pid: Number(pid), parent: Number(parent), commandLine }];
      } catch {
        return [];
      }
    });
}

/** The running `sleep` processes with this duration. */
export const sleepers = (mark) => processes().filter(({ commandLine }) => commandLine.startsWith(`sleep ${mark}`));

/** The supervisors that the process `host` has started. */
export const supervisors = (host = process.pid) =>
  processes().filter(({ parent, commandLine }) => parent === host && commandLine.includes('haft-supervisor'));

/** Polls until `condition` holds, for something that another process does. It throws after 20 seconds. */
export async function eventually(condition) {
  const deadline = Date.now() + 20_000;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`This never came true: ${condition}`);
    await Bun.sleep(10);
  }
}

/** Repeats `attempt` with a longer timeout until `hasBegun` holds, since a busy machine may start a command slowly. */
export async function withShortTimeout(attempt, hasBegun) {
  for (let timeout = 250; ; timeout *= 4) {
    const result = await attempt(timeout);
    if (hasBegun(result) || timeout > 10_000) return { ...result, timeout };
  }
}

/** Listens on loopback until the test ends, and gives the port. */
export async function listen(server) {
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    server.close();
  });
  return server.address().port;
}

/** A port that nothing listens on, and that is not one of `others`. */
export async function freePort(...others) {
  const server = createServer();
  const port = await listen(server);
  await new Promise((resolve) => server.close(resolve));
  return others.includes(port) ? freePort(...others) : port;
}

/** Sets variables of the host until the test ends. */
export function setHostEnv(variables) {
  for (const [name, value] of Object.entries(variables)) {
    const before = process.env[name];
    process.env[name] = value;
    onTestFinished(() => {
      if (before === undefined) delete process.env[name];
      else process.env[name] = before;
    });
  }
}

export const GIT_IDENTITY = '-c user.name=test -c user.email=test@example.com';
