// Agent Dev Lab's `bash`, and its `grep` and `glob`, which in that suite run `rg` and give what it printed.

import type { FoundLine, GlobData } from '../index.js';
import { exitCodeOf, isPartOfLine, withinCap } from '../mapping/output.js';
import { type StreamingLabTool, streaming } from './agent-dev-lab-tool.js';
import type { Kit } from './kit.js';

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

const GREP =
  'Search the content of files for a fixed string, which is no regex, and get the lines that hold it. Hidden, ignored and binary files are left out. If `truncated`, narrow the search.';
const GLOB =
  'Find files by name pattern, newest first. Hidden and ignored files are left out. If `truncated`, narrow the search.';

/** Progress holds the last 2,000 bytes of output, less a part of a line. Under half of that, it holds all. */
const WHOLE_PROGRESS_BYTES = 1000;

export function bash(kit: Kit): LabBash {
  return streaming<'bash', { command: string }, LabCommand>(
    kit.tool('bash'),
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

export function grep(kit: Kit): LabGrep {
  const tool = kit.tool('grep', { outputMode: 'content', literal: true, skipHidden: true, description: GREP });
  return streaming(tool, ({ data }, input, call) => {
    const { matches = [] } = data;
    const searched = kit.absolute(String(input.path ?? ''), call);
    const row = ({ path, line, text }: FoundLine): string => {
      const file = kit.absolute(path, call);
      // `rg` does not name the file if it was given only that one.
      return file === searched ? `${line}:${text}` : `${file}:${line}:${text}`;
    };
    return printed(matches.map(row), { ...data, truncated: data.truncated || matches.some(isPartOfLine) });
  });
}

export function glob(kit: Kit): LabGlob {
  return streaming(kit.tool('glob', { skipHidden: true, description: GLOB }), ({ data }, _, call) => {
    const rows = data.files.map((path) => kit.absolute(path, call));
    return printed(rows, data);
  });
}

function printed(rows: string[], found: Omit<GlobData, 'files'>): LabSearch {
  const { unreadable = [], hint } = found;
  const shown = withinCap(rows);
  const warnings = unreadable.map((path) => `${path}: cannot be read`).concat(hint ?? []);
  const lines = (texts: string[]): string => texts.map((text) => `${text}\n`).join('');
  let exitCode = rows.length > 0 ? 0 : 1;
  if (unreadable.length > 0) exitCode = 2;
  const truncated = found.truncated || shown.length < rows.length;
  return { done: true, stdout: lines(shown), stderr: lines(warnings), exitCode, truncated };
}
