// A workspace on another machine. crates/haft-remote has both ends of the connection.

import { addon, MAKE_NATIVE, type MakeNative, type NativeWorkspace } from './binding/native.js';
import type { DefaultToolName, Signature, ToolOptionsByKey } from './generated/types.js';
import { asOptions, optionsJson } from './options.js';
import type { Reshaping, SignatureSlots } from './tool/signature-types.js';
import type { WorkspaceOptions } from './types.js';
import { type Kept, type SwitchSlots, Workspace } from './workspace.js';

/** The tools that run on the caller's side, and so take all of their options there. */
type NearKey = Extract<
  keyof ToolOptionsByKey,
  'agent' | 'askUser' | 'outputValidator' | 'sleep' | 'toolSearch' | 'webSearch'
>;

type FarToolOptions = {
  [Key in Exclude<keyof ToolOptionsByKey, NearKey>]?:
    | false
    | { description?: string | undefined; signature?: Signature | undefined }
    | undefined;
};

/** The policy is not among these: the flags of `haft mcp` set it. */
export interface ConnectOptions<Context = unknown>
  extends Pick<WorkspaceOptions<Context>, 'gate' | 'needsApproval' | 'onEvent' | NearKey>,
    FarToolOptions {
  /** The program that reaches the far side, such as `ssh`, `docker` or `kubectl`. */
  command: string;
  /** All of its arguments, such as `['host', 'haft', 'mcp', '--cwd', '/srv/app']`. */
  args?: readonly string[] | undefined;
  /** The wait for the far side's first answer, in milliseconds. Default: 30,000. */
  connectTimeout?: number | undefined;
  /** How long the other end may be silent before each end gives the connection up, in milliseconds. Default: 30,000. */
  silenceTimeout?: number | undefined;
}

/**
 * A workspace on another machine, whose `readState()` and `sandboxSession()` throw. Rejects with a `TypeError` that
 * names a wrong option, or with an `Error` that ends with what the command said.
 */
export async function connectWorkspace<Context = unknown, const Signatures = unknown, Switches = unknown>(
  options: ConnectOptions<Context> & SignatureSlots<Signatures, ConnectOptions> & SwitchSlots<Switches>,
): Promise<Workspace<Context, Kept<DefaultToolName, Switches>, Reshaping<Signatures>>> {
  const { command, args, connectTimeout, silenceTimeout, gate, needsApproval, onEvent, ...rest } = asOptions(options);
  // The addon gets the names of all options, so that it can also refuse those that never reach it as JSON.
  const given = Object.entries(rest).flatMap(([name, value]) => (value === undefined ? [] : [name]));
  const transport = optionsJson({ command, args, connectTimeout, silenceTimeout, given, env: process.env });
  let remote: NativeWorkspace | undefined;
  const makeNative: MakeNative = (toolOptions, _, listener) => {
    remote = addon().NativeWorkspace.remote(transport, toolOptions, listener);
    return remote;
  };
  const workspaceOptions = { ...rest, gate, needsApproval, onEvent, [MAKE_NATIVE]: makeNative };
  const workspace = new Workspace<Context, Kept<DefaultToolName, Switches>, Reshaping<Signatures>>(
    workspaceOptions as WorkspaceOptions<Context>,
  );
  const failure = await remote?.connect();
  if (failure !== null) throw new Error(`@haft/tools: ${failure}`);
  return workspace;
}
