// The text editor and the shell that Anthropic's models were trained on.

import type { BashData, FinalResult, ToolData, ToolResult, ToolRun } from '../../index.js';
import { asOptions, isRecord } from '../../options.js';
import { approvalOf, failure, type MappedTool, type Route, type Target } from '../mapping/route.js';
import { choice, flag, knownFields, list, number, object, sdkSchema, text } from '../mapping/schema.js';
import { enabledTools, hidden, type InContext, PresetBuilder, type Signatures } from './builder.js';
import { type ProviderPresetOptions, providerTool, sdkVersion } from './provider-tool.js';

const EDITOR = 'str_replace_based_edit_tool';

export interface TextEditorInput {
  command: 'view' | 'create' | 'str_replace' | 'insert';
  path: string;
  view_range?: number[];
  file_text?: string;
  old_str?: string;
  new_str?: string;
  insert_line?: number;
  insert_text?: string;
}

type EditorResult = FinalResult<ToolData<'read' | 'write' | 'edit' | 'insert'>>;

export type AnthropicTools = {
  [EDITOR]: MappedTool<TextEditorInput, EditorResult>;
  bash: MappedTool<{ command?: string; restart?: boolean }, ToolResult<BashData>, ToolRun<BashData>>;
};

/** Error messages call each of the editor's commands by its own name, such as `view`. */
const SIGNATURES: Signatures = {
  read: {
    name: 'view',
    range: 'pair',
    names: { file_path: 'path', line_range: 'view_range', ...hidden('column', 'pages') },
  },
  write: { name: 'create', names: { file_path: 'path', content: 'file_text' } },
  edit: {
    name: 'str_replace',
    names: { file_path: 'path', old_string: 'old_str', new_string: 'new_str', replace_all: false },
  },
  insert: { names: { file_path: 'path', after_line: 'insert_line', text: 'insert_text' } },
  bash: { names: hidden('timeout', 'description', 'run_in_background', 'tty') },
};

/** `str_replace_based_edit_tool` and `bash`, for Anthropic's provider. */
export function anthropicTools<Context = unknown>(
  options: ProviderPresetOptions<Context> = {},
): InContext<AnthropicTools, Context> {
  const { sdk, ...rest } = asOptions(options);
  const version = sdkVersion(sdk);
  const builder = new PresetBuilder(rest, {}, SIGNATURES);
  return enabledTools<AnthropicTools>({
    [EDITOR]: Object.values(COMMANDS).some((name) => builder.has(name)) && {
      ...providerTool('anthropic.text_editor_20250728', EDITOR, version),
      ...editor(builder),
    },
    bash: builder.has('bash') && {
      ...providerTool('anthropic.bash_20250124', 'bash', version),
      ...bash(builder.tool('bash')),
    },
  });
}

const COMMANDS = { view: 'read', create: 'write', str_replace: 'edit', insert: 'insert' } as const;

const EDITOR_SCHEMA = object(
  { command: choice(Object.keys(COMMANDS), 'What to do.'), path: text('A file; for view, also a folder.') },
  {
    view_range: list('For view: the first line and the last, which is -1 for the end.', { type: 'number' }),
    file_text: text('For create.'),
    old_str: text('For str_replace: text that appears once.'),
    new_str: text('For str_replace.'),
    insert_line: number('For insert: the line that the text will follow; 0 for the start.'),
    insert_text: text('For insert.'),
  },
);

function editor(builder: PresetBuilder): AnthropicTools[typeof EDITOR] {
  const enabledCommands = Object.entries(COMMANDS).filter(([, name]) => builder.has(name));
  const tools = new Map(
    enabledCommands.map(([command, name]) => [command, builder.tool(name, {}, { name: EDITOR }) as Target]),
  );
  // The first tool shapes every result for the model. That is `view` unless it is off, and only `view` returns images.
  const first = [...tools.values()][0] as Target;
  /** Returns the inner call, or an error message. */
  const route = (raw: unknown): Route | string => {
    const fields = knownFields(EDITOR_SCHEMA, raw);
    if (typeof fields === 'string') return fields;
    const { command, path, view_range, file_text, old_str, new_str, insert_line, insert_text } = fields;
    const tool = tools.get(command as string);
    if (tool === undefined)
      return `\`command\` must be one of ${[...tools.keys()].join(', ')}. Correct it and call again.`;
    const inputs: Record<string, object> = {
      view: { view_range },
      create: { file_text },
      str_replace: { old_str, new_str: new_str ?? '' },
      // Earlier versions of the tool took the text in `new_str`.
      insert: { insert_line, insert_text: insert_text ?? new_str },
    };
    return { tool, input: { path, ...inputs[command as string] } };
  };
  return {
    ...approvalOf(first, (input) => [route(input)].filter((routed) => typeof routed !== 'string')),
    description: 'View, create and edit files.',
    inputSchema: sdkSchema(EDITOR_SCHEMA),
    strict: false,
    async execute(input, options) {
      const routed = route(input);
      if (typeof routed === 'string') return failure(EDITOR, 'invalid-input', routed);
      return (await routed.tool.execute(routed.input, options)) as EditorResult;
    },
    toModelOutput: first.toModelOutput,
  };
}

const NEW_SHELL_NOTE = 'Each command runs in a new shell, in the working folder: `cd` and variables do not carry over.';
/** The model expects one lasting shell, and cannot be given a description that says otherwise. */
const CHANGES_SHELL_STATE = /(?:^|[\n;&|])\s*(?:cd|pushd|export|source|\.) /;

function bash(tool: Target<'bash'>): AnthropicTools['bash'] {
  const isRestart = (input: unknown): boolean => isRecord(input) && input.restart === true && !input.command;
  const mapped = (input: unknown) => ({ command: isRecord(input) ? input.command : undefined });
  return {
    ...approvalOf(tool, (input) => (isRestart(input) ? [] : [{ tool, input: mapped(input) }])),
    description: tool.description,
    inputSchema: sdkSchema(object({}, { command: text('The command.'), restart: flag('Start a new shell.') })),
    strict: false,
    execute(input, options) {
      if (isRestart(input)) return withNote(Promise.resolve(RESTARTED), [RESTARTED], NEW_SHELL_NOTE);
      const run = tool.execute(mapped(input), options);
      return CHANGES_SHELL_STATE.test(String(input?.command)) ? withNote(run, run, NEW_SHELL_NOTE) : run;
    },
    toModelOutput: tool.toModelOutput,
  };
}

const RESTARTED: FinalResult<BashData> = {
  status: 'ok',
  text: 'The tool has been restarted.',
  data: { exitCode: 0, signal: null, stdout: '', stderr: '', timedOut: false, truncated: false },
};

/** The run, with a note below its result. */
function withNote(
  last: Promise<FinalResult<BashData>>,
  updates: AsyncIterable<ToolResult<BashData>> | ToolResult<BashData>[],
  note: string,
): ToolRun<BashData> {
  const addNote = <Result extends ToolResult<BashData>>(result: Result): Result =>
    result.status === 'ok' ? { ...result, text: `${result.text}\n[${note}]` } : result;
  async function* follow(): AsyncGenerator<ToolResult<BashData>> {
    for await (const update of updates) yield addNote(update);
  }
  return Object.assign(last.then(addNote), { [Symbol.asyncIterator]: follow });
}
