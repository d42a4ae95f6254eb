// Agent Dev Lab's `bash`, and its `grep` and `glob`, which in that suite run `rg` and give what it printed.

import type { FoundLine, GlobData } from '../../index.js';
import { exitCodeOf, isPartOfLine, itemsThatFit } from '../mapping/output.js';
import { type StreamingLabTool, streaming } from './agent-dev-lab-tool.js';
import type { PresetBuilder } from './builder.js';

export type LabCommand = {
  /** `false` for progress, which has the latest output in `stdout`. */
  done: boolean;
  stdout: string;
  stderr: string;
  exitCode: number | null;
  timedOut: boolean;
  truncated: boolean;
  /** Holds the output that is left out. */
  outputFile?: string;
};

export type LabSearch = {
  done: true;
  /** A line for each file, or `path:line:text` for each match. */
  stdout: string;
  stderr: string;
  /** As from `rg`: 1 if nothing was found, and 2 if something could not be read. */
  exitCode: number;
  truncated: boolean;
};

export type LabBash = StreamingLabTool<{ command: string }, LabCommand>;
export type LabGrep = StreamingLabTool<{ pattern: string; path?: string; glob?: string }, LabSearch>;
export type LabGlob = StreamingLabTool<{ pattern: string; path?: string }, LabSearch>;

const GREP_DESCRIPTION =
  'Search the content of files for a fixed string, which is no regex, and get the lines that hold it. Hidden, ignored and binary files are left out. If `truncated`, narrow the search.';
const GLOB_DESCRIPTION =
  'Find files by name pattern, newest first. Hidden and ignored files are left out. If `truncated`, narrow the search.';

/** Progress holds the last 2,000 bytes of output, less a partial line. So progress shorter than this is all of the output. */
const WHOLE_PROGRESS_BYTES = 1000;

export function bash(builder: PresetBuilder): LabBash {
  return streaming<'bash', { command: string }, LabCommand>(
    builder.tool('bash'),
    ({ data }) => {
      const { stdout, stderr, timedOut, truncated, outputFile } = data;
      const exitCode = exitCodeOf(data);
      return { done: true, stdout, stderr, exitCode, timedOut, truncated, ...(outputFile && { outputFile }) };
    },
    (stdout) => {
      const truncated = Buffer.byteLength(stdout) >= WHOLE_PROGRESS_BYTES;
      return { done: false, stdout, stderr: '', exitCode: null, timedOut: false, truncated };
    },
  );
}

export function grep(builder: PresetBuilder): LabGrep {
  const tool = builder.tool('grep', {
    outputMode: 'content',
    literal: true,
    skipHidden: true,
    description: GREP_DESCRIPTION,
  });
  return streaming(tool, ({ data }, input, call) => {
    const { matches = [] } = data;
    const searchedPath = builder.absolutePath(String(input.path ?? ''), call);
    const row = ({ path, line, text }: FoundLine): string => {
      const file = builder.absolutePath(path, call);
      // `rg` does not name the file if it was given only that one.
      return file === searchedPath ? `${line}:${text}` : `${file}:${line}:${text}`;
    };
    return asRipgrepOutput(matches.map(row), { ...data, truncated: data.truncated || matches.some(isPartOfLine) });
  });
}

export function glob(builder: PresetBuilder): LabGlob {
  return streaming(builder.tool('glob', { skipHidden: true, description: GLOB_DESCRIPTION }), ({ data }, _, call) => {
    const rows = data.files.map((path) => builder.absolutePath(path, call));
    return asRipgrepOutput(rows, data);
  });
}

function asRipgrepOutput(rows: string[], found: Omit<GlobData, 'files'>): LabSearch {
  const { unreadable = [], hint } = found;
  const shown = itemsThatFit(rows);
  const warnings = unreadable.map((path) => `${path}: cannot be read`).concat(hint ?? []);
  const lines = (texts: string[]): string => texts.map((text) => `${text}\n`).join('');
  let exitCode = rows.length > 0 ? 0 : 1;
  if (unreadable.length > 0) exitCode = 2;
  const truncated = found.truncated || shown.length < rows.length;
  return { done: true, stdout: lines(shown), stderr: lines(warnings), exitCode, truncated };
}
