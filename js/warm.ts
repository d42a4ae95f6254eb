import { optionsJson, type Session } from './session.js';
import { unpack } from './transport.js';
import type { CallOptions, FinalResult } from './types.js';

/** Resolves when the search index is ready. It rejects on an abort, and the build then goes on in the background. */
export async function warmIndex<Context>(session: Session<Context>, options?: CallOptions<Context>): Promise<void> {
  const signal = options?.abortSignal;
  const request = { ...session.settingsFor(options?.context as Context), isAborted: signal?.aborted === true };
  const [call, pending] = session.native.warmer().start('{}', [], optionsJson(request));
  const abort = (): void => call.cancel();
  signal?.addEventListener('abort', abort, { once: true });
  const result: FinalResult<null> = unpack(await pending);
  signal?.removeEventListener('abort', abort);
  if (result.status === 'error') throw new Error(`@haft/tools: ${result.text}`);
}
