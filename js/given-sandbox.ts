// The AI SDK sandbox that a call brings. src/fs/stores/sandbox.rs makes a file system of these few answers.

import type { RunRequest, RunResult } from './back-end-types.js';
import { fileAnswer, fromBase64 } from './bytes.js';
import { runnerAnswerers } from './given-runner.js';
import type { Answerers } from './questions.js';
import type { SandboxSession } from './sandbox-types.js';

/** `bash`'s description promises the variable, and without it `rm -r $TMPDIR/*` would start at the root. */
const WITH_TMPDIR = '[ -n "$TMPDIR" ] || export TMPDIR=/tmp; ';

export function sandboxAnswerers(sandbox: SandboxSession): Answerers {
  return {
    'sandbox.run': async ([command], abortSignal) => {
      const { exitCode, stdout, stderr } = await sandbox.run({ command: command as string, abortSignal });
      return { exitCode, stdout, stderr };
    },
    'sandbox.readBinaryFile': async ([path], abortSignal) =>
      fileAnswer(await sandbox.readBinaryFile({ path: path as string, abortSignal })),
    'sandbox.writeBinaryFile': async ([path, content], abortSignal) => {
      await sandbox.writeBinaryFile({
        path: path as string,
        content: new Uint8Array(fromBase64(content)),
        abortSignal,
      });
    },
    ...runnerAnswerers({ run: (request) => run(sandbox, request) }),
  };
}

async function run(sandbox: SandboxSession, { command, cwd, env, signal }: RunRequest): Promise<RunResult> {
  const options = {
    command: WITH_TMPDIR + command,
    workingDirectory: cwd,
    abortSignal: signal,
    ...(Object.keys(env).length > 0 && { env }),
  };
  if (typeof sandbox.spawn !== 'function') return sandbox.run(options);
  const child = await sandbox.spawn(options);
  const kill = (): void => void (async () => child.kill())().catch(() => {});
  if (signal.aborted) kill();
  signal.addEventListener('abort', kill);
  // After an abort `wait` rejects, and what was printed until then still counts.
  const exitCode = Promise.resolve(child.wait()).then(
    (exit) => exit.exitCode,
    (error) => (signal.aborted ? null : Promise.reject(error)),
  );
  return { exitCode, stdout: child.stdout, stderr: child.stderr };
}
