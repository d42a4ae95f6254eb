// The patch tool and the shell that OpenAI's models were trained on. Their results are JSON of the provider's form,
// failures too.

import { asOptions, isRecord } from '../../options.js';
import { exitCodeOf, withoutMiddle } from '../mapping/output.js';
import { approvalOf, type MappedTool, type Target } from '../mapping/route.js';
import { choice, list, number, object, repairedChoice, sdkSchema, text } from '../mapping/schema.js';
import { enabledTools, hidden, type InContext, PresetBuilder, type Signatures } from './builder.js';
import { type ProviderPresetOptions, providerTool, sdkVersion } from './provider-tool.js';

export type PatchOperation =
  { type: 'create_file' | 'update_file'; path: string; diff: string } | { type: 'delete_file'; path: string };

export interface ShellOutput {
  stdout: string;
  stderr: string;
  outcome: { type: 'timeout' } | { type: 'exit'; exitCode: number };
}

export type OpenaiTools = {
  apply_patch: MappedTool<
    { callId?: string; operation: PatchOperation },
    { status: 'completed' | 'failed'; output: string }
  >;
  shell: MappedTool<
    { action: { commands: string[]; timeoutMs?: number; maxOutputLength?: number } },
    { output: ShellOutput[]; maxOutputLength?: number }
  >;
};

/** `apply_patch` and `shell`, for OpenAI's Responses API. AI SDK 5 lacks both, and gets function tools of the same form. */
export function openaiTools<Context = unknown>(
  options: ProviderPresetOptions<Context> = {},
): InContext<OpenaiTools, Context> {
  const { sdk, ...rest } = asOptions(options);
  const version = sdkVersion(sdk);
  // Messages must use the name that the model sends. From AI SDK 6 on, the provider renames that to `timeoutMs`.
  const timeoutName = version === 5 ? 'timeoutMs' : 'timeout_ms';
  const signatures: Signatures = {
    apply_patch: {},
    bash: {
      name: 'shell',
      names: { command: 'commands', timeout: timeoutName, ...hidden('description', 'run_in_background', 'tty') },
    },
  };
  const builder = new PresetBuilder(rest, { readBeforeWrite: false }, signatures);
  const providerFields = (name: string): object => (version === 5 ? {} : providerTool(`openai.${name}`, name, version));
  return enabledTools<OpenaiTools>({
    apply_patch: builder.has('apply_patch') && {
      ...providerFields('apply_patch'),
      ...applyPatch(builder.tool('apply_patch')),
    },
    shell: builder.has('bash') && { ...providerFields('shell'), ...shell(builder.tool('bash'), timeoutName) },
  });
}

const VERBS = new Map([
  ['create_file', 'Add'],
  ['update_file', 'Update'],
  ['delete_file', 'Delete'],
]);

const PATCH_SCHEMA = object({
  operation: object(
    { type: choice([...VERBS.keys()], 'What to do.'), path: text('The file.') },
    {
      diff: text(
        'For create_file: each line after a +. For update_file: chunks that start with @@, whose lines start with a space (context), - or +.',
      ),
    },
  ),
});

/** Turns the operation into the input of `apply_patch`, or returns an error message. */
function patchOf(input: unknown): { patch: string } | string {
  const { type, path, diff } =
    isRecord(input) && isRecord(input.operation) ? input.operation : ({} as Record<string, unknown>);
  const verb = VERBS.get(repairedChoice([...VERBS.keys()], type) as string);
  if (verb === undefined || typeof path !== 'string' || /[\r\n]/.test(path)) {
    return `\`operation\` needs a \`type\` (${[...VERBS.keys()].join(', ')}) and a \`path\` on one line. Correct it and call again.`;
  }
  // A patch's header is trimmed, so such a path would name another file.
  if (path !== path.trim()) return '`path` starts or ends with a space. Correct it and call again.';
  if (verb !== 'Delete' && typeof diff !== 'string') return '`diff` is missing. Give it and call again.';
  const lines = verb === 'Delete' ? [] : String(diff).split('\n');
  while (['', '*** End Patch'].includes(lines.at(-1)?.replace(/\r$/, '') as string)) lines.pop();
  // In an update, a space in front makes a line context.
  const isHeader = (line: string) => /^\*\*\* \w+ File: /.test(verb === 'Update' ? line : line.trim());
  if (lines.some(isHeader)) return '`diff` names another file. Send one operation for each file.';
  return { patch: ['*** Begin Patch', `*** ${verb} File: ${path}`, ...lines, '*** End Patch'].join('\n') };
}

function applyPatch(tool: Target<'apply_patch'>): OpenaiTools['apply_patch'] {
  return {
    ...approvalOf(tool, (raw) => {
      const input = patchOf(raw);
      return typeof input === 'string' ? [] : [{ tool, input }];
    }),
    description: 'Create, update or delete one file.',
    inputSchema: sdkSchema(PATCH_SCHEMA),
    strict: false,
    async execute(raw, options) {
      const input = patchOf(raw);
      if (typeof input === 'string') return { status: 'failed', output: `Error [apply_patch:invalid-input]: ${input}` };
      const { status, text } = await tool.execute(input, options);
      return { status: status === 'ok' ? 'completed' : 'failed', output: text };
    },
  };
}

const SHELL_SCHEMA = object({
  action: object(
    { commands: list('They run in turn.') },
    { timeoutMs: number('For each command.'), maxOutputLength: number('Characters of output to give for each.') },
  ),
});

const failedOutput = (stderr: string): ShellOutput => ({ stdout: '', stderr, outcome: { type: 'exit', exitCode: 1 } });

function shell(tool: Target<'bash'>, timeoutName: string): OpenaiTools['shell'] {
  const actionOf = (input: unknown): Record<string, unknown> =>
    isRecord(input) && isRecord(input.action) ? input.action : {};
  const routes = (input: unknown) => {
    const { commands, timeoutMs } = actionOf(input);
    return [commands ?? []]
      .flat()
      .map((command) => ({ tool, input: { commands: command, [timeoutName]: timeoutMs || undefined } }));
  };
  return {
    ...approvalOf(tool, routes),
    description:
      'Run shell commands, each in a new shell in the working folder, with no input. Long output is cut in the middle.',
    inputSchema: sdkSchema(SHELL_SCHEMA),
    strict: false,
    async execute(input, options) {
      const requestedLength = actionOf(input).maxOutputLength;
      const maxChars =
        typeof requestedLength === 'number' && requestedLength > 0 ? Math.ceil(requestedLength) : undefined;
      const cut = (text: string): string => withoutMiddle(text, maxChars ?? text.length);
      const output: ShellOutput[] = [];
      let isRefused = false;
      for (const route of routes(input)) {
        // A later command may rely on one that never ran.
        const result = isRefused ? undefined : await tool.execute(route.input, options);
        if (result?.status !== 'ok') {
          isRefused = true;
          output.push(failedOutput(result?.text ?? 'Not run, because an earlier command could not be.'));
          continue;
        }
        const { stdout, stderr, timedOut, outputFile } = result.data;
        const note = outputFile === undefined ? '' : `\n[More of the output is in ${outputFile}.]`;
        const outcome = timedOut
          ? { type: 'timeout' as const }
          : { type: 'exit' as const, exitCode: exitCodeOf(result.data) };
        output.push({ stdout: cut(stdout), stderr: cut(stderr) + note, outcome });
      }
      if (output.length === 0)
        output.push(failedOutput('Error [shell:invalid-input]: `commands` is empty. Give at least one.'));
      return { output, ...(maxChars !== undefined && { maxOutputLength: maxChars }) };
    },
  };
}
