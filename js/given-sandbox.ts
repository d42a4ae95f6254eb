// Runs a call in the AI SDK sandbox that it was given. crates/haft-fs builds a file system from these few operations.

import type { RunRequest, RunResult } from './back-end-types.js';
import { encodeFile, fromBase64 } from './bytes.js';
import { runnerAnswerers } from './given-runner.js';
import type { Answerers } from './questions.js';
import type { SandboxSession } from './sandbox-types.js';

/** `bash`'s description promises `$TMPDIR`. If it were unset, `rm -r $TMPDIR/*` would start at the root. */
const WITH_TMPDIR = '[ -n "$TMPDIR" ] || export TMPDIR=/tmp; ';

export function sandboxAnswerers(sandbox: SandboxSession): Answerers {
  return {
    'sandbox.run': async ([command], abortSignal) => {
      const { exitCode, stdout, stderr } = await sandbox.run({ command: command as string, abortSignal });
      return { exitCode, stdout, stderr };
    },
    'sandbox.readBinaryFile': async ([path], abortSignal) =>
      encodeFile(await sandbox.readBinaryFile({ path: path as string, abortSignal })),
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
  const kill = async (): Promise<void> => {
    try {
      await child.kill();
    } catch {
      // The process may have exited already.
    }
  };
  if (signal.aborted) kill();
  signal.addEventListener('abort', kill);
  // `wait` rejects after an abort. That is not a failure here, so the output until then is kept.
  const exitCode = Promise.resolve(child.wait()).then(
    (exit) => exit.exitCode,
    (error) => (signal.aborted ? null : Promise.reject(error)),
  );
  return { exitCode, stdout: child.stdout, stderr: child.stderr };
}
