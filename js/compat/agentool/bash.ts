import * as haft from '../../index.js';
import { exitCodeOf, withoutMiddle } from '../mapping/output.js';
import { number, object, text } from '../mapping/schema.js';
import { NO_TIME_LIMIT, pick, type TimeoutConfig, toInteger } from './config.js';
import { type AgentoolTool, dropIn, pathErrorPrefix, READY_CONFIG } from './tool.js';

const TIMEOUT = 120_000;
const OUTPUT_CHARS = 30_000;
/** agentool has no tool that stops a background command, so they add up. */
const MAX_BACKGROUND_COMMANDS = 1000;

export interface BashConfig extends TimeoutConfig {
  /** Default: bash. */
  shell?: string | undefined;
  /** Longer output loses its middle. Default: 30,000. */
  maxOutputChars?: number | undefined;
}
export type BashInput = Pick<haft.BashInput, 'command' | 'timeout' | 'description'>;

export const bashPrompt = ({
  shell = '/bin/bash',
  timeout = TIMEOUT,
  maxOutputChars = OUTPUT_CHARS,
}: BashConfig = {}): string =>
  `Execute a shell command with ${shell}, and get its stdout, stderr and exit code. Each call is a new shell in the working directory, with no input. The default timeout is ${timeout}ms (${Number((timeout / 60_000).toFixed(2))} minutes). Output over ${maxOutputChars} characters is truncated in the middle.`;

const truncationMarker = (missing: string): string => `... [output truncated - ${missing} left out]`;
/** The line that Haft puts in place of cut output. It appears only if a workspace's limits are below `maxOutputChars`. */
const HAFT_TRUNCATION_MARKER = /^\[… (.+) left out …\]$/gm;

function formatResult(data: haft.BashData, maxChars: number): string {
  const exitCode = exitCodeOf(data);
  const streams = [data.stdout, data.stderr && `STDERR:\n${data.stderr}`].filter(Boolean).join('\n');
  const marked = data.truncated
    ? streams.replace(HAFT_TRUNCATION_MARKER, (_, missing) => truncationMarker(missing))
    : streams;
  const output = withoutMiddle(marked, maxChars, truncationMarker('the middle'));
  const timeout =
    data.timedOut && `The command timed out after ${data.timeoutMs}ms. Raise \`timeout\` if it needs longer.`;
  const parts = [output, timeout, exitCode !== 0 && `Exit code: ${exitCode}`];
  return parts.filter(Boolean).join('\n') || 'Command completed with exit code 0';
}

export function createBash(config: BashConfig = {}): AgentoolTool<BashInput> {
  const maxChars =
    config.maxOutputChars !== undefined && config.maxOutputChars > 0
      ? Math.min(Math.ceil(config.maxOutputChars), 1e8)
      : OUTPUT_CHARS;
  // Haft keeps enough bytes for `maxChars` four-byte characters at each end, so that only `formatResult` cuts the output.
  const bytes = maxChars * 8 + 1000;
  return dropIn<'bash', BashInput>(config, {
    name: 'bash',
    description: bashPrompt(config),
    schema: object(
      { command: text('The shell command.') },
      { timeout: number('In milliseconds.'), description: text('What it does, in a few words.') },
    ),
    factory: haft.createBash,
    options: pick(config, ['shell']),
    signature: { names: { run_in_background: false, tty: false } },
    limits: {
      maxTextBytes: bytes,
      maxOutputBytes: bytes,
      maxOutputLines: bytes,
      maxCommandTimeout: NO_TIME_LIMIT,
      maxJobs: MAX_BACKGROUND_COMMANDS,
    },
    // Haft takes the environment when a tool is made, and agentool when a command starts.
    cacheKey: () => JSON.stringify(process.env),
    input: (input) => ({ ...input, timeout: toInteger(input.timeout || config.timeout || undefined) }),
    output: ({ data }) => formatResult(data, maxChars),
    errorPrefix: pathErrorPrefix,
  });
}

export const bash = createBash(READY_CONFIG);
