// Runs a call in the AI SDK sandbox that it was given. crates/haft-fs builds a file system from these few operations.

import { encodeFile, fromBase64 } from '../binding/bytes.js';
import type { HostHandlers } from '../binding/host-requests.js';
import { runnerHandlers } from './custom-runner.js';
import type { SandboxSession } from './sandbox-types.js';
import type { RunRequest, RunResult } from './types.js';

/** `bash`'s description promises `$TMPDIR`. If it were unset, `rm -r $TMPDIR/*` would start at the root. */
const WITH_TMPDIR = '[ -n "$TMPDIR" ] || export TMPDIR=/tmp; ';

export function sandboxHandlers(sandbox: SandboxSession): HostHandlers {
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
    ...runnerHandlers({ run: (request) => run(sandbox, request) }),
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
