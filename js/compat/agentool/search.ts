// grep and glob.

import * as haft from '../../index.js';
import { itemsThatFit } from '../mapping/output.js';
import { choice, flag, number, object, text } from '../mapping/schema.js';
import { type BaseToolConfig, MAX_TEXT } from './config.js';
import { type AgentoolTool, dropIn, pathErrorPrefix, READY_CONFIG } from './tool.js';

/** The default of `head_limit`. */
const GREP_RESULTS = 250;
const PATH = text('Where to search. Default: the working directory.');

export type GrepConfig = BaseToolConfig;
export interface GrepInput
  extends Omit<haft.GrepInput, 'ignore_case' | 'literal' | 'before' | 'after' | 'include_ignored'> {
  '-i'?: boolean | undefined;
  '-n'?: boolean | undefined;
  '-A'?: number | undefined;
  '-B'?: number | undefined;
  '-C'?: number | undefined;
}

export const grepPrompt = (_: GrepConfig = {}): string =>
  `Search file contents with a regex in ripgrep's syntax. \`output_mode\` gives the files that match (files_with_matches, newest first), the lines (content) or a count for each file. It gives ${GREP_RESULTS} results by default; page with \`head_limit\` and \`offset\`.`;

const GREP_SCHEMA = object(
  { pattern: text('A regular expression.') },
  {
    path: PATH,
    output_mode: choice(['content', 'files_with_matches', 'count'], 'Default: files_with_matches.'),
    glob: text('Only files that match, such as "*.ts" or "*.js,*.{ts,tsx}".'),
    type: text('Only this file type, such as js, py or rust.'),
    '-i': flag('Ignore case.'),
    '-n': flag('Show line numbers. Default: true.'),
    '-A': number('Lines after each match.'),
    '-B': number('Lines before each match.'),
    '-C': number('The same as `context`.'),
    context: number('Lines around each match.'),
    head_limit: number('Most results to give; 0 for all.'),
    offset: number('Results to skip.'),
    multiline: flag('Let a match span lines.'),
  },
);

/** A line of the answer. `offset` counts results, which context lines and separators are not. */
type Row = { text: string; isResult: boolean };

const resultRow = (text: string): Row => ({ text, isResult: true });
const fillerRow = (text: string): Row => ({ text, isResult: false });

function contentRows({ matches = [], context }: haft.GrepData, input: GrepInput): Row[] {
  const hasNumbers = input['-n'] !== false;
  const fileOrder = new Map([...new Set(matches.map(({ path }) => path))].map((path, index) => [path, index]));
  const lines = [
    ...matches.map((found) => ({ ...found, separator: ':' })),
    ...(context ?? []).map((found) => ({ ...found, separator: '-' })),
  ];
  lines.sort((a, b) => (fileOrder.get(a.path) ?? 0) - (fileOrder.get(b.path) ?? 0) || a.line - b.line);
  return lines.flatMap(({ path, line, text, separator }, index) => {
    const previous = lines[index - 1];
    const needsDivider = context && previous && (previous.path !== path || previous.line !== line - 1);
    const row = { text: [path, ...(hasNumbers ? [line] : []), text].join(separator), isResult: separator === ':' };
    return needsDivider ? [fillerRow('--'), row] : [row];
  });
}

function grepRows(data: haft.GrepData, input: GrepInput): Row[] {
  if (data.counts === undefined) return data.files?.map(resultRow) ?? contentRows(data, input);
  const total = data.counts.reduce((sum, { count }) => sum + count, 0);
  const rows = data.counts.map(({ path, count }) => resultRow(`${path}:${count}`));
  return rows.length === 0 ? [] : [...rows, fillerRow(`\nTotal: ${total} matches in ${rows.length} files`)];
}

const unreadableNote = ({ unreadable }: Pick<haft.GlobData, 'unreadable'>): string =>
  unreadable ? `\n\n[Not searched, since they cannot be read: ${unreadable.join(', ')}]` : '';

function grepAnswer(data: haft.GrepData, input: GrepInput): string {
  const rows = grepRows(data, input);
  const skipped = Number(input.offset ?? 0);
  if (rows.length === 0) return skipped > 0 ? `No matches found after \`offset\` ${skipped}` : 'No matches found';
  const lines = itemsThatFit(
    rows.map(({ text }) => text),
    MAX_TEXT,
  );
  if (!data.truncated && lines.length === rows.length) return lines.join('\n');
  const shown = rows.slice(0, lines.length).filter(({ isResult }) => isResult).length;
  return `${lines.join('\n')}\n\n[Results truncated. limit: ${shown}. Continue with \`offset\` ${skipped + shown}.]`;
}

/** Unlike Haft's own default, agentool's does not depend on whether `path` is one file. */
function defaultMode(input: GrepInput): GrepInput['output_mode'] {
  const wantsContext = [input['-A'], input['-B'], input['-C'], input.context].some((lines) => Number(lines) > 0);
  return wantsContext ? 'content' : 'files_with_matches';
}

export function createGrep(config: GrepConfig = {}): AgentoolTool<GrepInput> {
  return dropIn<'grep', GrepInput>(config, {
    name: 'grep',
    description: grepPrompt(config),
    schema: GREP_SCHEMA,
    factory: haft.createGrep,
    options: { globList: true },
    signature: { names: { ignore_case: '-i', after: '-A', before: '-B', literal: false, include_ignored: false } },
    input(input) {
      const { '-C': context, '-n': _, ...rest } = input;
      return { context, output_mode: defaultMode(input), ...rest };
    },
    output: ({ data }, input) => grepAnswer(data, input) + unreadableNote(data),
    errorPrefix: pathErrorPrefix,
  });
}

export interface GlobConfig extends BaseToolConfig {
  /** Default: `'relative'`, to `cwd`. A file outside `cwd` is absolute either way. */
  pathStyle?: 'relative' | 'absolute' | undefined;
}
export interface GlobInput {
  pattern: string;
  path?: string | undefined;
}

export const globPrompt = ({ pathStyle = 'relative' }: GlobConfig = {}): string =>
  `Find files by a glob pattern, such as "**/*.ts". It gives up to 100 ${pathStyle} paths, sorted by modification time, newest first.`;

export function createGlob(config: GlobConfig = {}): AgentoolTool<GlobInput> {
  return dropIn<'glob', GlobInput>(config, {
    name: 'glob',
    description: globPrompt(config),
    schema: object({ pattern: text('A glob pattern.') }, { path: PATH }),
    factory: haft.createGlob,
    signature: { names: { head_limit: false, include_ignored: false } },
    output({ data }, _, absolute) {
      const { files, truncated } = data;
      if (files.length === 0) return `No files found${unreadableNote(data)}`;
      const note = truncated ? ' (results truncated: narrow `pattern` or `path`)' : '';
      const paths = config.pathStyle === 'absolute' ? files.map((path) => absolute(path)) : files;
      return [`Found ${files.length} files${note}`, ...paths].join('\n') + unreadableNote(data);
    },
    errorPrefix: pathErrorPrefix,
  });
}

export const grep = createGrep(READY_CONFIG);
export const glob = createGlob(READY_CONFIG);
