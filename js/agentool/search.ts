// grep and glob.

import * as haft from '../index.js';
import { withoutMiddle } from '../mapping/output.js';
import { choice, flag, number, object, text } from '../mapping/schema.js';
import { type BaseToolConfig, MAX_TEXT } from './config.js';
import { type AgentoolTool, dropIn, pathWords, READY } from './tool.js';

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
  "Search file contents with a regex in ripgrep's syntax. `output_mode` gives the files that match (files_with_matches, newest first), the lines (content) or a count for each file. It gives 250 results by default; page with `head_limit` and `offset`.";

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

function contentRows({ matches = [], context }: haft.GrepData, input: GrepInput): string[] {
  const hasNumbers = input['-n'] !== false;
  const rank = new Map([...new Set(matches.map(({ path }) => path))].map((path, index) => [path, index]));
  const lines = [
    ...matches.map((found) => ({ ...found, mark: ':' })),
    ...(context ?? []).map((found) => ({ ...found, mark: '-' })),
  ];
  lines.sort((a, b) => (rank.get(a.path) ?? 0) - (rank.get(b.path) ?? 0) || a.line - b.line);
  return lines.flatMap(({ path, line, text, mark }, index) => {
    const previous = lines[index - 1];
    const isApart = context && previous && (previous.path !== path || previous.line !== line - 1);
    return [...(isApart ? ['--'] : []), [path, ...(hasNumbers ? [line] : []), text].join(mark)];
  });
}

function grepRows(data: haft.GrepData, input: GrepInput): string[] {
  if (data.counts === undefined) return data.files ?? contentRows(data, input);
  const total = data.counts.reduce((sum, { count }) => sum + count, 0);
  const rows = data.counts.map(({ path, count }) => `${path}:${count}`);
  return rows.length === 0 ? [] : [...rows, '', `Total: ${total} matches in ${rows.length} files`];
}

export function createGrep(config: GrepConfig = {}): AgentoolTool<GrepInput> {
  return dropIn<'grep', GrepInput>(config, {
    name: 'grep',
    description: grepPrompt(config),
    schema: GREP_SCHEMA,
    factory: haft.createGrep,
    options: { globList: true },
    signature: { names: { ignore_case: '-i', after: '-A', before: '-B', literal: false, include_ignored: false } },
    input: ({ '-C': context, '-n': _, ...rest }) => ({ context, ...rest }),
    output({ data }, input) {
      const rows = grepRows(data, input);
      if (rows.length === 0) return 'No matches found';
      // A caller that set the limit knows of it.
      if (data.truncated && input.head_limit === undefined) {
        const shown = (data.files ?? data.matches ?? data.counts ?? []).length;
        rows.push('', `[Results truncated. Continue with \`offset\` ${Number(input.offset ?? 0) + shown}.]`);
      }
      return withoutMiddle(rows.join('\n'), MAX_TEXT);
    },
    usualWords: pathWords,
  });
}

export interface GlobConfig extends BaseToolConfig {
  /** Default: `'absolute'`. A file outside `cwd` is absolute either way. */
  pathStyle?: 'relative' | 'absolute' | undefined;
}
export interface GlobInput {
  pattern: string;
  path?: string | undefined;
}

export const globPrompt = ({ pathStyle = 'absolute' }: GlobConfig = {}): string =>
  `Find files by a glob pattern, such as "**/*.ts". It gives up to 100 ${pathStyle} paths, sorted by modification time, newest first.`;

export function createGlob(config: GlobConfig = {}): AgentoolTool<GlobInput> {
  return dropIn<'glob', GlobInput>(config, {
    name: 'glob',
    description: globPrompt(config),
    schema: object({ pattern: text('A glob pattern.') }, { path: PATH }),
    factory: haft.createGlob,
    signature: { names: { head_limit: false, include_ignored: false } },
    output({ data: { files, truncated } }, _, absolute) {
      if (files.length === 0) return 'No files found';
      const note = truncated ? ' (results truncated: narrow `pattern` or `path`)' : '';
      const paths = config.pathStyle === 'relative' ? files : files.map((path) => absolute(path));
      return [`Found ${files.length} files${note}`, ...paths].join('\n');
    },
    usualWords: pathWords,
  });
}

export const grep = createGrep(READY);
export const glob = createGlob(READY);
