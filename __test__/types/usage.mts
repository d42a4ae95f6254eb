// Compiled, never run, against each version of `ai`. An unused @ts-expect-error fails too.

import {
  createAgent,
  createEdit,
  createWorkspace,
  type ErrorCode,
  type ReadInput,
  rules,
  toolMediaMiddleware,
} from '@haft/tools';
import { createMultiEdit, multiEdit } from '@haft/tools/multi-edit';
import { generateText, type LanguageModel, type StopCondition, stepCountIs, streamText, wrapLanguageModel } from 'ai';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function exactly<Expected>(): <Actual>(
  value: Actual,
  ...proof: Same<Actual, Expected> extends true ? [] : [never]
) => void;
declare const model: LanguageModel;

await using workspace = createWorkspace({ cwd: '.', edit: { matchers: ['exact'] }, limits: { readLines: 5 } });
const { toolResults } = await generateText({ model, tools: workspace.tools(), prompt: '' });
for (const result of toolResults) {
  if (result.dynamic) continue;
  if (result.output.status === 'error') exactly<ErrorCode>()(result.output.code);
  if (result.toolName === 'read' && result.output.status === 'ok') {
    exactly<ReadInput>()(result.input);
    exactly<ReadInput | undefined>()(result.output.data.next);
    if (result.output.data.kind === 'image') exactly<number>()(result.output.data.width);
    // @ts-expect-error: that is edit's.
    result.output.data.replacements;
  }
  if (result.toolName === 'grep' && result.output.status === 'ok')
    exactly<string[] | undefined>()(result.output.data.files);
  // @ts-expect-error: it is not in the default set.
  if (result.toolName === 'apply_patch') break;
}

streamText({ model, tools: { multiEdit, mine: createMultiEdit({ workspace }) }, prompt: '' });
exactly<'diff' | 'ls'>()('' as keyof ReturnType<typeof workspace.tools<'diff' | 'ls'>>);

const written = await workspace.call('write', { file_path: 'a', content: '' });
exactly<'ok' | 'error'>()(written.status);
if (written.status === 'ok') exactly<boolean>()(written.data.created);
for await (const update of workspace.call('bash', { command: '' }))
  exactly<'ok' | 'error' | 'running'>()(update.status);

const online = createWorkspace({ network: { allowedDomains: ['example.com'] }, lsp: 'auto' });
exactly<string>()(online.tools().web_fetch.description + online.tools().lsp.description);
createEdit({ workspace: online });
// @ts-expect-error: the network is off.
workspace.tools().web_fetch;

const fewer = createWorkspace({
  network: true,
  webFetch: false,
  bash: false,
  multiEdit: false,
  job: {},
  cwd: () => '.',
});
const kept = fewer.tools();
exactly<'read' | 'write' | 'edit' | 'ls' | 'glob' | 'grep' | 'job'>()('' as keyof typeof kept);
createEdit({ workspace: fewer });

const renamed = createWorkspace({
  gate: rules({ allow: ['git status'] }),
  read: { signature: { name: 'view', range: 'lines', names: { file_path: 'path' } } },
  multiEdit: { matchers: ['exact'], signature: { names: { 'edits.old_string': 'oldText' } } },
  agent: { model, agents: { explorer: { tools: workspace.tools(['read']), stopWhen: stepCountIs(3) } } },
  needsApproval: ({ readOnly }) => !readOnly,
});
await generateText({
  model,
  tools: { ...renamed.tools(), agent: createAgent({ workspace: renamed, model }) },
  prompt: '',
});
renamed.tools().view.execute({ path: 'a', end_line: 2 });
renamed.call('multi_edit', { file_path: 'a', edits: [{ oldText: '', new_string: '' }] });
const viewed = await renamed.call('view', { path: 'a' });
if (viewed.status === 'ok') exactly<string>()(viewed.data.path);
createEdit({ signature: { names: { file_path: 'path' } } }).execute({ path: 'a', old_string: '', new_string: '' });
// @ts-expect-error: it has another name.
renamed.tools().read;
// @ts-expect-error: so has the field.
renamed.call('view', { file_path: 'a' });
// @ts-expect-error: there is no such option.
createWorkspace({ cwdd: '.' });
// @ts-expect-error: nor such an option of the tool's.
createWorkspace({ edit: { matcher: [] } });

createWorkspace({
  gate({ tool, input }) {
    exactly<unknown>()(input.file_path);
    if (tool === 'bash') exactly<string | undefined>()(input.command);
    if (tool === 'multi_edit') exactly<string | undefined>()(input.edits?.[0]?.old_string);
    if (tool === 'read') exactly<unknown>()(input.path);
    return { action: 'rewrite', input: { ...input } };
  },
  needsApproval: async (intent) =>
    intent.tool === 'write' && !!intent.input.content?.length && !!(await intent.preview({ experimental_sandbox: {} })),
  onEvent: (event) => event.type === 'suspended' && event.tool === 'bash' && event.input.command?.trim(),
});
// @ts-expect-error: it takes no input.
workspace.call('describe_env', { verbose: true });

const policy = { allow: ['ls'], denyRead: ['.env'] } as const;
createWorkspace({ gate: rules({ allow: policy.allow }), denyRead: policy.denyRead });

const moving = createWorkspace({ cwd: (context: { folder: string }) => context.folder });
moving.call('ls', {}, { context: { folder: '.' } });
// @ts-expect-error: the context has another shape.
moving.call('ls', {}, { context: 5 });
// @ts-expect-error: a field is missing.
workspace.call('write', { file_path: 'a' });
// @ts-expect-error: there is no such tool.
workspace.tools(['reed']);
// @ts-expect-error: there is no such option.
createEdit({ matcher: [] });
// @ts-expect-error: nor such an option of the network's.
createWorkspace({ network: { allowedDomains: [], deniedDomain: [] } });
// @ts-expect-error: only `lsp` has a shorthand.
createWorkspace({ bash: 'auto' });
// @ts-expect-error: the network is off.
createWorkspace({ network: false }).tools().web_fetch;

const loose = { name: 'view' };
const ran = await createWorkspace({ read: { signature: loose } }).call('bash', { command: '' });
if (ran.status === 'ok') exactly<string>()(ran.data.stdout);

createWorkspace({ fs: { stat: () => null, readFile: (path) => path.trim(), readDir: () => [] } });
declare const stop: StopCondition<typeof kept>;
createAgent({ model, stopWhen: [stop, ({ steps }) => steps.at(-1)?.text === 'done'] });

declare const unwrapped: Parameters<typeof wrapLanguageModel>[0]['model'];
wrapLanguageModel({ model: unwrapped, middleware: toolMediaMiddleware() });

for (const definition of workspace.definitions()) {
  exactly<boolean>()(await definition.needsApproval({}));
  await definition.execute({}, { approved: true });
}
