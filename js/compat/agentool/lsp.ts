import { basename, extname } from 'node:path';
import * as haft from '../../index.js';
import { choice, number, object, text } from '../mapping/schema.js';
import { isRemote, MAX_TEXT, pick, type TimeoutConfig, toInteger, workspaceOptions } from './config.js';
import { type AgentoolTool, dropIn, errorText, type Mapping, pathErrorPrefix, READY_CONFIG } from './tool.js';

const OPERATIONS = {
  goToDefinition: 'go_to_definition',
  findReferences: 'find_references',
  hover: 'hover',
  documentSymbol: 'document_symbol',
  workspaceSymbol: 'workspace_symbol',
  goToImplementation: 'go_to_implementation',
  prepareCallHierarchy: 'prepare_call_hierarchy',
  incomingCalls: 'incoming_calls',
  outgoingCalls: 'outgoing_calls',
} as const satisfies Record<string, haft.LspOperation>;
const OPERATION_NAMES = Object.keys(OPERATIONS);

export type LspOperation = keyof typeof OPERATIONS;
export type LspServerConfig = haft.LanguageServer;

export interface LspConfig extends TimeoutConfig {
  /** By extension, such as `.ts`. */
  servers?: Record<string, LspServerConfig> | undefined;
}
export interface LspInput {
  operation: LspOperation;
  filePath: string;
  line: number;
  character: number;
}

export const lspPrompt = (_: LspConfig = {}): string =>
  `Ask a language server (LSP) for code intelligence, and get its answer as JSON. Operations: ${OPERATION_NAMES.join(', ')}. \`line\` and \`character\` are 1-based; positions in the answer count from 0.`;

const SERVER_KEYS = ['command', 'args', 'languageId', 'initializationOptions', 'settings'] as const;

/** Whether the server is working, and has answered the request with an error. */
const isServerError = ({ reason }: haft.ErrorResult): boolean =>
  reason === 'lsp-refused' || reason === 'lsp-method-not-found';

/** The key of `servers` for a file. One with no extension goes by its name: `.Makefile`. */
const serverKeyFor = (filePath: string): string => extname(filePath) || `.${basename(filePath)}`;

function lspErrorPrefix(error: haft.ErrorResult, { operation }: LspInput): string {
  if (error.code === 'timeout') return `${operation} timed out.`;
  return `${isServerError(error) ? 'Server error.' : ''} ${operation} failed. ${pathErrorPrefix(error) ?? ''}`.trim();
}

export function createLsp(config: LspConfig = {}): AgentoolTool<LspInput> {
  return dropIn(config, lspMapping(config));
}

function lspMapping(config: LspConfig): Mapping<'lsp', LspInput> {
  if (isRemote(config))
    throw new TypeError(
      "@haft/tools: a caller cannot name a remote workspace's language servers. Use its `tools(['lsp'])`",
    );
  const servers = Object.entries(config.servers ?? {}).map(
    ([extension, server]) => [extension.replace(/^\.?/, '.'), pick(server, SERVER_KEYS)] as const,
  );
  const position = (description: string) => ({ ...number(description), minimum: 1 });
  return {
    name: 'lsp',
    description: lspPrompt(config),
    schema: object({
      operation: choice(OPERATION_NAMES, 'What to ask.'),
      filePath: text('Absolute, or relative to the working directory.'),
      line: position('From 1.'),
      character: position('From 1.'),
    }),
    factory: haft.createLsp,
    options: { servers: Object.fromEntries(servers), raw: true },
    signature: { names: { file_path: 'filePath', symbol: false, query: false, new_name: false } },
    limits: config.timeout ? { lspTimeout: toInteger(config.timeout) } : {},
    input({ operation, ...rest }) {
      if (servers.length === 0)
        return errorText('lsp', 'No LSP servers configured. Tell the user to give createLsp() its `servers`.');
      if (!OPERATION_NAMES.includes(operation))
        return errorText('lsp', `Unknown operation. Use one of ${OPERATION_NAMES.join(', ')}.`);
      const filePath = String(rest.filePath);
      if (!servers.some(([extension]) => `.${basename(filePath)}`.endsWith(extension))) {
        const known = servers.map(([extension]) => extension).join(', ');
        return errorText('lsp', `No LSP server configured for ${serverKeyFor(filePath)} files. Available: ${known}.`);
      }
      return { operation: OPERATIONS[operation], ...rest };
    },
    output({ data }) {
      // A cut would leave text that is not JSON.
      const json = JSON.stringify(data.answer ?? null, null, 2);
      if (json.length <= MAX_TEXT) return json;
      return errorText('lsp', `The answer is over ${MAX_TEXT} characters. Ask a narrower question.`);
    },
    errorPrefix: lspErrorPrefix,
  };
}

/**
 * Asks one question of a server that is started for it. `line` and `character` count from 0. It resolves to an error
 * string if the server refuses, and rejects if there is no answer.
 */
export async function executeLspOperation(
  server: LspServerConfig,
  { operation, filePath, line, character, cwd }: LspInput & { cwd?: string | undefined },
  timeoutMs?: number,
): Promise<string> {
  const workspace = haft.createWorkspace(
    workspaceOptions({ cwd }, timeoutMs ? { lspTimeout: toInteger(timeoutMs) } : {}),
  );
  try {
    const config = { workspace, servers: { [serverKeyFor(filePath)]: server } };
    let serverAnsweredWithError = false;
    const tool = dropIn(config, {
      ...lspMapping(config),
      async afterFailure({ error, message }) {
        serverAnsweredWithError = isServerError(error);
        return message;
      },
    });
    const answer = await tool.execute({ operation, filePath, line: line + 1, character: character + 1 });
    const hasFailed = answer.startsWith(errorText('lsp', ''));
    if (hasFailed && !serverAnsweredWithError) throw new Error(answer);
    return answer;
  } finally {
    await workspace.close();
  }
}

export const lsp = createLsp(READY_CONFIG);
