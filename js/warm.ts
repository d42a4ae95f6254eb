import type { CallOptions } from './types.js';
import type { WorkspaceCore } from './workspace-core.js';

/** Builds the search index and starts the language servers. On an abort it rejects, and they go on in the background. */
export async function warmIndex<Context>(core: WorkspaceCore<Context>, options?: CallOptions<Context>): Promise<void> {
  const request = core.settingsFor(options?.context as Context);
  const result = await core.start(core.native.warmTool(), {}, request, options).result;
  if (result.status === 'error') throw new Error(`@haft/tools: ${result.text}`);
}
