import type { Session } from './session.js';
import type { CallOptions } from './types.js';

/** Resolves when the pooled parts are ready. It rejects on an abort, and they then go on starting in the background. */
export async function warmIndex<Context>(session: Session<Context>, options?: CallOptions<Context>): Promise<void> {
  const request = session.settingsFor(options?.context as Context);
  const result = await session.start(session.native.warmer(), {}, request, options).result;
  if (result.status === 'error') throw new Error(`@haft/tools: ${result.text}`);
}
