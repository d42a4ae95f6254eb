import { start } from './call.js';
import type { Session } from './session.js';
import { pack } from './transport.js';
import type { CallOptions } from './types.js';

/** Resolves when the pooled parts are ready. It rejects on an abort, and they then go on starting in the background. */
export async function warmIndex<Context>(session: Session<Context>, options?: CallOptions<Context>): Promise<void> {
  const request = session.settingsFor(options?.context as Context);
  const result = await start(session.native.warmer(), pack({}), request, options?.abortSignal).result;
  if (result.status === 'error') throw new Error(`@haft/tools: ${result.text}`);
}
