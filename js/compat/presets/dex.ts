// The tools of @dex-ai/tools.

import { basename } from 'node:path';
import type { ErrorResult, FinalResult, FoundLine, OkResult, ReadData, ToolData, ToolName } from '../../index.js';
import { isRecord } from '../../options.js';
import { outputIn } from '../../tool/model-output.js';
import { exitCodeOf, isPartOfLine, itemsThatFit } from '../mapping/output.js';
import { approvalOf, failure, type MappedTool, type Route, type Target } from '../mapping/route.js';
import { choice, flag, knownFields, number, object, sdkSchema, text } from '../mapping/schema.js';
import { enabledTools, hidden, type InContext, PresetBuilder, type PresetOptions, type Signatures } from './builder.js';

export type DexError = { type: 'error-text'; value: string };
export type DexJson<Value> = { type: 'json'; value: Value } | DexError;
export type DexPart =
  | { type: 'text'; text: string }
  | { type: 'image'; image: Uint8Array; mediaType: string }
  | { type: 'file'; data: string; mediaType: string; name: string };
export type DexContent = { type: 'text'; value: string } | { type: 'content'; value: DexPart[] } | DexError;

export interface DexSearchInput {
  mode: 'grep' | 'find';
  pattern: string;
  path?: string;
  maxResults?: number;
  caseInsensitive?: boolean;
}

/** `truncated` is present if `text` is only the part of a long line that is around the match. */
export type DexMatch = FoundLine & { truncated?: true };

export type DexSearch = {
  matches: DexMatch[] | string[];
  truncated: boolean;
  /** Some of the paths that could not be searched. */
  unreadable?: string[];
  /** Why the pattern may have chosen no file. */
  hint?: string;
};

export type DexCommand = {
  stdout: string;
  stderr: string;
  exitCode: number;
  timedOut: boolean;
  /** Present if the output has lost its middle. */
  truncated?: true;
  /** Holds the output that is left out. */
  outputFile?: string;
};

export type DexTools = {
  read: MappedTool<{ path: string; lineStart?: number; lineEnd?: number }, DexContent>;
  read_image: MappedTool<{ path: string }, DexContent>;
  write_file: MappedTool<{ path: string; content: string }, DexJson<{ bytesWritten: number; created: boolean }>>;
  edit_file: MappedTool<
    { path: string; edits: { oldString: string; newString: string; replaceAll?: boolean }[] },
    DexJson<{ appliedEdits: number }>
  >;
  search: MappedTool<DexSearchInput, DexJson<DexSearch>>;
  bash: MappedTool<{ command: string; timeoutMs?: number }, DexJson<DexCommand>>;
};

const MEGABYTE = 1024 * 1024;
const MAX_RESULTS = 100;
const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/webp', 'image/gif'];
const READ_OPTIONS = { verbatim: true, binary: 'attach', imageFormat: 'jpeg', maxFileBytes: 10 * MEGABYTE };
const IMAGE_SIGNATURE = {
  name: 'read_image',
  range: 'offset',
  names: { file_path: 'path', ...hidden('offset', 'limit', 'column', 'pages') },
} as const;
const SEARCH_OPTIONS = { skipFolders: ['node_modules', '.git', 'dist'], includeIgnored: true };
const SEARCH_NAMES = { head_limit: 'maxResults', include_ignored: false } as const;
const EDIT_FILE = {
  name: 'edit_file',
  names: {
    file_path: 'path',
    'edits.old_string': 'oldString',
    'edits.new_string': 'newString',
    'edits.replace_all': 'replaceAll',
  },
};

const SIGNATURES: Signatures = {
  read: {
    range: 'lines',
    names: { file_path: 'path', start_line: 'lineStart', end_line: 'lineEnd', ...hidden('column', 'pages') },
  },
  write: { name: 'write_file', names: { file_path: 'path' } },
  multi_edit: EDIT_FILE,
  // Where a message advises `edit`, it must name `edit_file` too.
  edit: { name: EDIT_FILE.name },
  glob: { name: 'search', names: SEARCH_NAMES },
  grep: {
    name: 'search',
    names: {
      ...SEARCH_NAMES,
      ignore_case: 'caseInsensitive',
      ...hidden('glob', 'type', 'output_mode', 'literal', 'multiline', 'context', 'before', 'after', 'offset'),
    },
  },
  bash: { names: { timeout: 'timeoutMs', ...hidden('description', 'run_in_background', 'tty') } },
};

/** `read`, `read_image`, `write_file`, `edit_file`, `search` and `bash`, with that suite's inputs and results. */
export function dexTools<Context = unknown>(options: PresetOptions<Context> = {}): InContext<DexTools, Context> {
  const builder = new PresetBuilder(options, { readBeforeWrite: false }, SIGNATURES);
  return enabledTools<DexTools>({
    read:
      builder.has('read') &&
      reshaped(builder.tool('read', { ...READ_OPTIONS, description: READ_DESCRIPTION }), toDexContent),
    read_image:
      builder.has('read') &&
      reshaped(
        builder.tool('read', { ...READ_OPTIONS, description: READ_IMAGE_DESCRIPTION }, IMAGE_SIGNATURE),
        toDexImage,
      ),
    write_file:
      builder.has('write') &&
      reshaped(builder.tool('write'), ({ data: { bytesWritten, created } }) => json({ bytesWritten, created })),
    edit_file:
      builder.has('multi_edit') &&
      reshaped(
        builder.tool('multi_edit', { matchers: ['exact'], verbatim: true, description: EDIT_DESCRIPTION }),
        ({ data }, input) => json({ appliedEdits: editCount(input) ?? data.replacements }),
      ),
    search:
      builder.has('grep') &&
      builder.has('glob') &&
      search(builder.tool('grep', { ...SEARCH_OPTIONS, outputMode: 'content' }), builder.tool('glob', SEARCH_OPTIONS)),
    bash:
      builder.has('bash') &&
      // In a remote workspace, only the server can choose the shell.
      reshaped(builder.tool('bash', builder.isRemote ? {} : { shell: '/bin/sh' }), ({ data }) => {
        const { stdout, stderr, timedOut, truncated, outputFile } = data;
        const cut = { ...(truncated && { truncated }), ...(outputFile && { outputFile }) };
        return json({ stdout, stderr, exitCode: exitCodeOf(data), timedOut, ...cut });
      }),
  });
}

const READ_DESCRIPTION =
  'Read a text file, an image or a binary file. Text comes whole, up to 10 MB: for a large file, pick lines with `lineStart` and `lineEnd`.';
const READ_IMAGE_DESCRIPTION = 'Read a PNG, JPEG, WebP or GIF image, scaled to fit 1080p. `read` does this too.';
const EDIT_DESCRIPTION =
  'Make edits to one existing file, all or none. Each `oldString` must appear exactly once in the file as it is now, unless `replaceAll` is set, and they must not overlap.';

const json = <Value>(value: Value): DexJson<Value> => ({ type: 'json', value });
const editCount = (input: unknown): number | undefined =>
  isRecord(input) && Array.isArray(input.edits) ? input.edits.length : undefined;
const refusal = (tool: string, code: string, sentences: string): DexError => ({
  type: 'error-text',
  value: `Error [${tool}:${code}]: ${sentences}`,
});

const folderError = (tool: string, path: string): DexError =>
  refusal(tool, 'not-a-regular-file', `${path} is a folder. Name a file inside it.`);

function toDexImage(result: OkResult<ReadData>): DexContent {
  const { data } = result;
  if (data.kind === 'folder') return folderError('read_image', data.path);
  if (data.kind === 'image' && IMAGE_TYPES.includes(data.mediaType)) return toDexContent(result);
  const sentences = `${data.path} is not a PNG, JPEG, WebP or GIF image. Use \`read\`.`;
  return refusal('read_image', 'unsupported-image-type', sentences);
}

/** The suite's own name for a failure, or Haft's code if it has none. */
function dexCodeOf({ code, reason }: ErrorResult): string {
  if (reason === 'outside-allow-read' || reason === 'outside-allow-write') return 'path-outside-cwd';
  if (reason === 'unsupported-image') return 'unsupported-image-type';
  if (code === 'not-found') return 'file-not-found';
  if (code === 'not-a-file') return 'not-a-regular-file';
  return code;
}

function dexError(error: ErrorResult): DexError {
  return { type: 'error-text', value: error.text.replace(`:${error.code}]`, `:${dexCodeOf(error)}]`) };
}

function toDexContent({ text, data, media = [] }: OkResult<ReadData>): DexContent {
  if (data.kind === 'folder') return folderError('read', data.path);
  if (data.kind === 'text') {
    const lines = data.content ?? '';
    // A range that has more after it ends without its line feed, so that ranges can be joined with one.
    return { type: 'text', value: data.next === undefined ? lines : lines.replace(/\n$/, '') };
  }
  if (media.length === 0) return { type: 'text', value: text };
  const parts = media.map(
    ({ mediaType, data: base64 }): DexPart =>
      data.kind === 'binary'
        ? { type: 'file', data: base64, mediaType, name: basename(data.path) }
        : { type: 'image', image: new Uint8Array(Buffer.from(base64, 'base64')), mediaType },
  );
  return { type: 'content', value: [{ type: 'text', text }, ...parts] };
}

/** Media goes back through the inner tool's `toModelOutput`, which knows the shape that the SDK in use wants. */
function modelOutput(tool: Pick<Target, 'toModelOutput'>): Target['toModelOutput'] {
  return (argument) => {
    const output = outputIn(argument);
    if (!isRecord(output) || !['text', 'json', 'error-text', 'content'].includes(output.type as string))
      return tool.toModelOutput(argument);
    if (output.type === 'text') return tool.toModelOutput({ status: 'ok', text: output.value });
    if (output.type !== 'content') return output as ReturnType<Target['toModelOutput']>;
    const [first, ...parts] = [output.value].flat().filter(isRecord);
    // Stored as JSON, a Uint8Array comes back as an object of its bytes.
    const bytes = (image: unknown) =>
      ArrayBuffer.isView(image) ? (image as Uint8Array) : (Object.values(image ?? {}) as number[]);
    const media = parts.map(({ mediaType, data, image }) => ({
      mediaType,
      data: data ?? Buffer.from(bytes(image)).toString('base64'),
    }));
    const result = { status: 'ok', text: first?.text, media };
    return tool.toModelOutput(output === argument ? result : { ...(argument as object), output: result });
  };
}

function reshaped<Name extends ToolName, Input, Output>(
  tool: Target<Name>,
  shape: (result: OkResult<ToolData<Name>>, input: Input) => Output,
): MappedTool<Input, Output | DexError> {
  return {
    ...(tool as unknown as MappedTool<Input, Output>),
    async execute(input, options) {
      const result = await tool.execute(input, options);
      return result.status === 'ok' ? shape(result, input) : dexError(result);
    },
    toModelOutput: modelOutput(tool),
  } as MappedTool<Input, Output | DexError>;
}

const SEARCH_SCHEMA = object(
  {
    mode: choice(['grep', 'find'], 'grep searches contents; find searches paths.'),
    pattern: text('For grep, a regex. For find, a glob with *, ** and ?.'),
  },
  {
    path: text('Default: the working folder.'),
    maxResults: number(`Default: ${MAX_RESULTS}.`),
    caseInsensitive: flag('For grep.'),
  },
);

function search(grep: Target<'grep'>, glob: Target<'glob'>): DexTools['search'] {
  /** Returns the inner call, or an error message. */
  const route = (raw: unknown): Route<'grep'> | Route<'glob'> | string => {
    const fields = knownFields(SEARCH_SCHEMA, raw);
    if (typeof fields === 'string') return fields;
    const { mode, caseInsensitive, maxResults, ...rest } = fields;
    const input = { ...rest, maxResults: maxResults || MAX_RESULTS };
    if (mode === 'grep') return { tool: grep, input: { ...input, caseInsensitive } };
    return mode === 'find' ? { tool: glob, input } : '`mode` must be "grep" or "find". Correct it and call again.';
  };
  return {
    ...approvalOf(grep, (input) => [route(input)].filter((routed) => typeof routed !== 'string')),
    description:
      'Search the content of files with a regex, or their paths with a glob. It skips node_modules, .git and dist, unless `path` leads into one. If `truncated`, narrow the search or raise `maxResults`.',
    inputSchema: sdkSchema(SEARCH_SCHEMA),
    strict: false,
    async execute(input, options) {
      const routed = route(input);
      const result: FinalResult<ToolData<'grep'>> =
        typeof routed === 'string'
          ? failure('search', 'invalid-input', routed)
          : await routed.tool.execute(routed.input, options);
      if (result.status === 'error') return dexError(result);
      const { matches, files = [], truncated, unreadable, hint } = result.data;
      const omissions = { ...(unreadable && { unreadable }), ...(hint && { hint }) };
      return json({ ...capMatches(matches?.map(toDexMatch) ?? files, truncated), ...omissions });
    },
    toModelOutput: modelOutput(grep),
  };
}

const toDexMatch = (match: FoundLine): DexMatch => (isPartOfLine(match) ? { ...match, truncated: true } : match);

function capMatches<Items extends unknown[]>(items: Items, truncated: boolean): { matches: Items; truncated: boolean } {
  const matches = itemsThatFit(items) as Items;
  return { matches, truncated: truncated || matches.length < items.length };
}
