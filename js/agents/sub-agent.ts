// How a tool learns that a sub-agent, and not the conversation, is calling it.

/** Marks the `agent` tool, so that a sub-agent is not given one under any name. */
export const STARTS_AGENTS = Symbol.for('haft.startsAgents');
/** A key of `execute`'s options. */
export const SUB_AGENT = Symbol.for('haft.subAgent');

export interface SubAgent {
  id: string;
  /** The gatekeeper of the `agent` tool's workspace. Every call of the sub-agent passes it, even to another workspace's tool. */
  gatekeeper: object | undefined;
  /** The workspaces that hold a read state for it. */
  workspaces: Set<{ forgetReads(reader: string): void }>;
}

export const subAgentOf = (options: object): SubAgent | undefined => (options as { [SUB_AGENT]?: SubAgent })[SUB_AGENT];

export function forgetReadsOf({ id, workspaces }: SubAgent): void {
  for (const workspace of workspaces) workspace.forgetReads(id);
}
