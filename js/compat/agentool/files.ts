// read, write, edit, multi-edit and diff.

import * as haft from '../../index.js';
import { withoutMiddle } from '../mapping/output.js';
import { flag, list, number, object, text } from '../mapping/schema.js';
import { type BaseToolConfig, toInteger } from './config.js';
import { type AgentoolTool, dropIn, errorText, pathErrorPrefix, READY_CONFIG } from './tool.js';

const FILE_PATH = text('Absolute, or relative to the working directory.');
const REPLACEMENT = { old_string: text('The exact text to replace.'), new_string: text('The text to put there.') };
/** agentool treats curly quotes as straight ones, and otherwise needs an exact match. */
const MATCHERS: haft.Matcher[] = ['exact', 'unicode'];
const MAX_ECHOED_CHARS = 2000;
/** How much of a file is shown when an edit finds no match. */
const START_LINES = 20;

/** The path as the call gave it. Haft's own has its links resolved, so it is used only to expand a `~`. */
const pathAsGiven = ({ file_path }: { file_path: string }, { path }: { path: string }): string =>
  String(file_path).startsWith('~') ? path : String(file_path);

export interface ReadConfig extends BaseToolConfig {
  /** Lines in a result when the call gives no `limit`. Default: 2000. */
  maxLines?: number | undefined;
}
export interface ReadInput {
  file_path: string;
  offset?: number | undefined;
  limit?: number | undefined;
}

export const readPrompt = ({ maxLines = 2000 }: ReadConfig = {}): string =>
  `Read a text file. Each line comes as its line number, a tab and the line. It gives up to ${maxLines} lines; for a longer file, read on with \`offset\` and \`limit\`.`;

export function createRead(config: ReadConfig = {}): AgentoolTool<ReadInput> {
  return dropIn<'read', ReadInput>(config, {
    name: 'read',
    description: readPrompt(config),
    schema: object({ file_path: FILE_PATH }, { offset: number('Lines to skip.'), limit: number('Lines to give.') }),
    factory: haft.createRead,
    options: { notes: false },
    signature: { range: 'skip', names: { column: false, pages: false } },
    input: (input) => ({ limit: toInteger(config.maxLines), ...input }),
    output: ({ text, data }) =>
      data.kind === 'folder'
        ? errorText('read', `Failed to read file: EISDIR: ${data.path} is a directory. Name a file inside it.`)
        : text,
    errorPrefix: (error) => `Failed to read file: ${pathErrorPrefix(error) ?? ''}`.trim(),
  });
}

export type WriteConfig = BaseToolConfig;

export const writePrompt = (_: WriteConfig = {}): string =>
  'Write a file: create it, with its parent directories, or overwrite all of its content.';

export function createWrite(config: WriteConfig = {}): AgentoolTool<haft.WriteInput> {
  return dropIn<'write', haft.WriteInput>(config, {
    name: 'write',
    description: writePrompt(config),
    schema: object({ file_path: FILE_PATH, content: text('The whole content, with nothing left out.') }),
    factory: haft.createWrite,
    createsCwd: true,
    output: ({ data }, input, absolute) =>
      `${data.created ? 'Created' : 'Updated'} file: ${absolute(pathAsGiven(input, data))} (${data.bytesWritten} bytes)`,
    errorPrefix: (error) => `Failed to write file: ${pathErrorPrefix(error) ?? ''}`.trim(),
  });
}

export type EditConfig = BaseToolConfig;

export const editPrompt = (_: EditConfig = {}): string =>
  'Edit a file by exact string replacement. `old_string` must be unique in the file: add nearby lines to it, or set `replace_all`. Keep the indentation, and leave out line numbers.';

function editErrorPrefix(error: haft.ErrorResult): string | undefined {
  return error.code === 'ambiguous' ? 'The text is not unique.' : pathErrorPrefix(error);
}

/** Makes a separate `read` call, so that the gate and the policy decide whether the model may see the text. */
async function startOfFile(config: EditConfig, file_path: string, call: haft.ExecuteOptions): Promise<string> {
  let excerpt = '';
  const read = dropIn<'read', ReadInput>(config, {
    name: 'read',
    description: '',
    schema: object({ file_path: FILE_PATH }),
    factory: haft.createRead,
    options: { notes: false, lineNumbers: false },
    input: (input) => ({ ...input, limit: START_LINES }),
    output({ text }) {
      excerpt = `\nThe file starts with:\n${withoutMiddle(text, MAX_ECHOED_CHARS)}`;
      return excerpt;
    },
  });
  // If the call fails, `output` does not run, and nothing is added to the edit's error.
  await read.execute({ file_path }, call);
  return excerpt;
}

export function createEdit(config: EditConfig = {}): AgentoolTool<haft.EditInput> {
  return dropIn<'edit', haft.EditInput>(config, {
    name: 'edit',
    description: editPrompt(config),
    schema: object({ file_path: FILE_PATH, ...REPLACEMENT }, { replace_all: flag('Replace every occurrence.') }),
    factory: haft.createEdit,
    options: { matchers: MATCHERS },
    output: ({ data }, input, absolute) =>
      `Successfully edited "${absolute(pathAsGiven(input, data))}". Replacements: ${data.replacements}. The new text:\n${withoutMiddle(String(input.new_string), MAX_ECHOED_CHARS) || '(deletion)'}`,
    errorPrefix: editErrorPrefix,
    afterFailure: async ({ error, message }, { file_path }, call) =>
      error.code === 'no-match' ? message + (await startOfFile(config, file_path, call)) : message,
  });
}

export type MultiEditConfig = BaseToolConfig;
export interface MultiEditInput {
  file_path: string;
  edits: { old_string: string; new_string: string }[];
}

export const multiEditPrompt = (_: MultiEditConfig = {}): string =>
  'Apply multiple edits to one file atomically: all succeed, or none is made. They apply in order, each to the result of the last, and each `old_string` must be unique by then.';

export function createMultiEdit(config: MultiEditConfig = {}): AgentoolTool<MultiEditInput> {
  return dropIn<'multi_edit', MultiEditInput>(config, {
    name: 'multi-edit',
    description: multiEditPrompt(config),
    schema: object({ file_path: FILE_PATH, edits: list('In the order in which they apply.', object(REPLACEMENT)) }),
    factory: haft.createMultiEdit,
    options: { matchers: MATCHERS, sequence: 'in-turn' },
    signature: { names: { 'edits.replace_all': false } },
    input: (input) => (input.edits.length === 0 ? 'No edits were given. No changes: the file is unchanged.' : input),
    output: ({ data }, input, absolute) =>
      `Successfully applied ${data.replacements} edit${data.replacements === 1 ? '' : 's'} to ${absolute(pathAsGiven(input, data))}`,
    errorPrefix: editErrorPrefix,
  });
}

export type DiffConfig = BaseToolConfig;

export const diffPrompt = (_: DiffConfig = {}): string =>
  'Generate a unified diff of two files, two strings, or a file and a string. Give exactly two of the fields.';

/** The names of the old side and the new. */
function labels({ file_path, other_file_path, old_content }: haft.DiffInput): string[] {
  const files = [file_path, other_file_path].filter((path): path is string => Boolean(path));
  if (files.length === 0) return ['a', 'b'];
  return old_content === undefined ? [...files, 'provided'] : ['provided', ...files];
}

export function createDiff(config: DiffConfig = {}): AgentoolTool<haft.DiffInput> {
  return dropIn<'diff', haft.DiffInput>(config, {
    name: 'diff',
    description: diffPrompt(config),
    schema: object(
      {},
      {
        file_path: text('The old side; or the new side, if `old_content` is given.'),
        other_file_path: text('The new side.'),
        old_content: text('The old side, as text.'),
        new_content: text('The new side, as text.'),
      },
    ),
    factory: haft.createDiff,
    output({ text, data }, input) {
      if (data.diff === '') return 'No differences found.';
      const [before, after] = labels(input);
      return text.replace(/^--- .*\n\+\+\+ .*/, () => `--- ${before}\n+++ ${after}`);
    },
    errorPrefix: (error) =>
      error.code === 'invalid-input' ? 'Insufficient or conflicting parameters.' : pathErrorPrefix(error),
  });
}

export const read = createRead(READY_CONFIG);
export const write = createWrite(READY_CONFIG);
export const edit = createEdit(READY_CONFIG);
export const multiEdit = createMultiEdit(READY_CONFIG);
export const diff = createDiff(READY_CONFIG);
