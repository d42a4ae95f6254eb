// Tools that the model is shown only once it has searched for them.

import { runningLast } from '../../agents/steps.js';
import { asOptions, isRecord, refuseUnknown } from '../../options.js';
import type { HaftTool } from '../../types.js';
import type { WorkspaceOf } from '../../workspace.js';
import { createTool } from '../factory.js';
import { hostedSearch, type Loader, loaderFor, mentionsIn, referencesTo, withDeferral } from './providers.js';

type Tools = Record<string, object>;

export interface DeferOptions<Always extends Tools = Tools> {
  /** The other tools, which the model always sees. `prepareStep` hides any that is neither here nor deferred. */
  always?: Always | undefined;
  /** Whether to use the provider's own deferred loading, where the model has it. Default: `true`. */
  native?: boolean | undefined;
  /** Its gate sees the searches. */
  workspace?: WorkspaceOf<unknown> | undefined;
}

export interface DeferredTools<All> {
  /** For the SDK's `tools`: the deferred ones, those of `always`, and `tool_search`. */
  tools: All;
  /** The same as `tools.tool_search`. */
  toolSearch: HaftTool<'tool_search'>;
  prepareStep(step?: { model?: unknown; messages?: readonly unknown[] }): { activeTools: (keyof All & string)[] };
  /** Shows these tools from the next step on. A name that is not deferred is ignored. */
  activate(names: Iterable<string>): void;
  /** The deferred tools that were found or activated, to pass to `activate` when the conversation resumes. */
  activated(): string[];
}

const SEARCH = 'tool_search';
const HOSTED_SEARCH = 'hosted_tool_search';

/** Make one for each conversation. Throws a `TypeError` that names a wrong option. */
export function deferTools<Deferred extends Tools, Always extends Tools = Record<never, never>>(
  tools: Deferred,
  options: DeferOptions<Always> = {},
): DeferredTools<Deferred & Always & { tool_search: HaftTool<'tool_search'> }> {
  const { always = {}, native = true, workspace } = asOptions(options);
  refuseUnknown(options, ['always', 'native', 'workspace']);
  if (typeof native !== 'boolean') throw new TypeError('@haft/tools: `native` must be a boolean');
  const { deferred, shown } = partitionTools(tools, always);
  const names = Object.keys(deferred);
  const found = new Set<string>();
  const activate = (chosen: Iterable<string>): void => {
    if (typeof chosen === 'string') throw new TypeError('@haft/tools: `activate` takes a list of names');
    for (const name of chosen) {
      if (Object.hasOwn(deferred, name)) found.add(name);
    }
  };
  // `prepareStep` sets these two for the current step: who loads deferred tools, and which tools are sent in full.
  let loader: Loader = 'haft';
  let loaded = new Set<string>();

  const search = createTool(SEARCH, { tools: deferred, ...(workspace && { workspace }) });
  const toolSearch: HaftTool<'tool_search'> = {
    ...search,
    execute(input, call) {
      const run = search.execute(input, call);
      void run.then((result) => activate(namesIn(result)));
      return run;
    },
    toModelOutput(call) {
      const references = loader === 'anthropic' && isRecord(call) ? namesIn(call.output) : [];
      return references.length > 0 ? (referencesTo(references) as never) : search.toModelOutput(call);
    },
  };

  const prepareStep = runningLast(
    ({ model, messages = [] }: { model?: unknown; messages?: readonly unknown[] } = {}) => {
      const { called, referenced } = mentionsIn(messages);
      loader = native ? loaderFor(model) : 'haft';
      if (loader !== 'openai') activate(names.filter((name) => called.has(name) || referenced.has(name)));
      // Anthropic loads a tool only while its reference is in the conversation, and compaction may have taken that.
      loaded = new Set([...found].filter((name) => loader !== 'anthropic' || !referenced.has(name)));
      if (loader === 'openai' && loaded.size === names.length) loader = 'haft';
      const sent = loader === 'haft' ? names.filter((name) => found.has(name)) : names;
      return { activeTools: [...Object.keys(shown), loader === 'openai' ? HOSTED_SEARCH : SEARCH, ...sent] as never[] };
    },
  );

  const deferredEntries = Object.entries(deferred).map(([name, { deferLoading, ...tool }]) => {
    const providerOptions = withDeferral(tool.providerOptions, () => (loaded.has(name) ? undefined : loader));
    return [name, { ...tool, providerOptions }];
  });
  const all = { ...shown, [SEARCH]: toolSearch, ...(native && { [HOSTED_SEARCH]: hostedSearch() }) };
  return {
    tools: { ...all, ...Object.fromEntries(deferredEntries) },
    toolSearch,
    prepareStep,
    activate,
    activated: () => [...found],
  };
}

/** Checks the tools, and splits them into those that the model must search for and those that it always sees. */
function partitionTools(
  tools: Tools,
  always: Tools,
): Record<'deferred' | 'shown', Record<string, Record<string, unknown>>> {
  if (!isRecord(tools) || !isRecord(always)) throw new TypeError('@haft/tools: the tools must be an object, by name');
  const given: [string, unknown][] = [...Object.entries(always), ...Object.entries(tools)];
  const taken = new Set([SEARCH, HOSTED_SEARCH]);
  const all = given.map(([name, tool]) => {
    if (!isRecord(tool)) throw new TypeError(`@haft/tools: \`${name}\` is not a tool`);
    if (taken.has(name)) throw new TypeError(`@haft/tools: two tools would be named \`${name}\``);
    taken.add(name);
    return [name, tool] as const;
  });
  // AI SDK 7's own search keeps the tools that are marked for it. A provider's tool has no description to search.
  const isSdkSearch = (tool: object): boolean => Symbol.for('vercel.ai.toolSearch') in tool;
  const hasSdkSearch = all.some(([, tool]) => isSdkSearch(tool));
  const isShown = ([name, tool]: (typeof all)[number]): boolean =>
    Object.hasOwn(always, name) ||
    String(tool.type).startsWith('provider') ||
    (hasSdkSearch && (isSdkSearch(tool) || tool.deferLoading === true));
  return {
    shown: Object.fromEntries(all.filter(isShown)),
    deferred: Object.fromEntries(all.filter((entry) => !isShown(entry))),
  };
}

/** The names in a `tool_search` result. The result may have any shape, since it may be replayed from storage. */
function namesIn(result: unknown): string[] {
  const tools = isRecord(result) && isRecord(result.data) ? result.data.tools : undefined;
  return Array.isArray(tools) ? tools.flatMap((tool) => (typeof tool?.name === 'string' ? tool.name : [])) : [];
}

/** Haft's ranking, for AI SDK 7's own search: `toolSearch({ search: rankTools })`. */
export async function rankTools(request: {
  query: string;
  tools: readonly { name: string; description?: string | undefined }[];
}): Promise<string[]> {
  const tools = Object.fromEntries(request.tools.map((tool) => [tool.name, tool]));
  const input = { query: request.query, max_results: request.tools.length + 1 };
  return namesIn(await createTool(SEARCH, { tools }).execute(input));
}
