// One native tool of one workspace, and the calls to it.

import { subAgentOf } from '../agents/sub-agent.js';
import { type CallRequest, type StartedCall, start, toolRun } from '../binding/call.js';
import type { HostHandlers } from '../binding/host-requests.js';
import { type PackedInput, pack, unpack } from '../binding/long-strings.js';
import type { NativeTool } from '../binding/native.js';
import { Gatekeeper, type Starting } from '../gate/gatekeeper.js';
import type { Gate, Intent } from '../gate/types.js';
import type { Inspection, NativeDefinition } from '../generated/messages.js';
import { blamingOptions, isRecord, messageOf, optionsJson } from '../options.js';
import type { ErrorResult, ExecuteOptions, FinalResult, JsonSchema, ToolData, ToolName, ToolRun } from '../types.js';
import type { WorkspaceCore } from '../workspace-core.js';
import { callbackHandlersOf, contextOf, optionKey, plainOptions } from './options.js';

type Definition = Omit<NativeDefinition, 'inputSchema'> & { inputSchema: JsonSchema };

/** A copy of a call, taken when it is made. The program may change its input and settings while the call waits. */
interface CallSnapshot<Context> {
  /** `undefined` if the input is not JSON. */
  input: PackedInput | undefined;
  request: CallRequest;
  options: ExecuteOptions<Context>;
  /** The hashes of the files that the call's last preview read, or `null` if that preview failed. */
  previewHashes?: unknown;
}

export class BoundTool<Name extends ToolName, Context> {
  readonly name: Name;
  readonly definition: Definition;
  readonly core: WorkspaceCore<Context>;
  readonly #native: NativeTool;
  readonly #handlers: ((call: ExecuteOptions) => HostHandlers) | undefined;

  constructor(core: WorkspaceCore<Context>, name: Name, overrides: object = {}) {
    const key = optionKey(name);
    const workspaceLevelOptions = core.options[key];
    this.name = name;
    this.core = core;
    this.#native = blamingOptions(() => core.native.tool(name, optionsJson(plainOptions(key, overrides) as object)));
    this.definition = JSON.parse(this.#native.definition());
    this.#handlers = callbackHandlersOf(
      name,
      { ...(isRecord(workspaceLevelOptions) && workspaceLevelOptions), ...overrides },
      core,
    );
  }

  inspect(input: unknown): Inspection {
    return JSON.parse(this.#native.inspect(pack(input, Number.POSITIVE_INFINITY)?.json ?? 'null'));
  }

  /** Returns the input as the tool will take it. Input that cannot be repaired is returned unchanged. */
  repair(input: unknown): unknown {
    const { json = 'null', long = [] } = pack(input) ?? {};
    const repaired = this.#native.repaired(json);
    return repaired === null ? input : { ...JSON.parse(repaired), ...Object.fromEntries(long) };
  }

  /** Describes the call as a gate would see it. Resolves to an error result if the call is not valid. */
  intent(input: unknown, options: ExecuteOptions<Context>): Promise<Intent<Context> | ErrorResult> {
    return this.#intent(this.#snapshot(input, options));
  }

  run(input: unknown, options?: ExecuteOptions<Context>): ToolRun<ToolData<Name>> {
    return toolRun(this.#startThroughGates(this.#snapshot(input, options ?? {})));
  }

  /** Asks `check` before the gate. Calls keep their order, however long each check takes. */
  runAfterCheck(check: Gate<Context>, input: unknown, options: ExecuteOptions<Context>): ToolRun<ToolData<Name>> {
    const checker = new Gatekeeper(check, () => {}, this.core.approvalQueue);
    return toolRun(this.#startThroughGates(this.#snapshot(input, options), checker));
  }

  /** Runs a call that the program makes for itself, such as a preview. No gate is asked. */
  runUngated(
    input: unknown,
    options: ExecuteOptions<Context> | undefined,
    extra: CallRequest = {},
  ): ToolRun<ToolData<Name>> {
    const call = this.#snapshot(input, options ?? {});
    return toolRun(this.core.startInOrder(() => this.#start(call, extra)));
  }

  #snapshot(input: unknown, options: ExecuteOptions<Context>): CallSnapshot<Context> {
    return { input: pack(input), request: this.#request(options), options };
  }

  #request(options: ExecuteOptions<Context>): CallRequest {
    const subAgent = subAgentOf(options);
    subAgent?.workspaces.add(this.core.native);
    try {
      const sandbox = this.core.backEnds.request(options.experimental_sandbox, this.core.native);
      const env = this.name === 'bash' && this.core.envFor(contextOf(options));
      return {
        ...this.core.settingsFor(contextOf(options)),
        ...env,
        ...sandbox,
        ...(subAgent && { reader: subAgent.id }),
      };
    } catch (error) {
      return { mistake: messageOf(error) };
    }
  }

  #start<Data>({ input, request, options }: CallSnapshot<Context>, extra: CallRequest = {}): StartedCall<Data> {
    const backEnd = this.core.backEnds.handlers(options.experimental_sandbox);
    const handlers = this.#handlers ? { ...backEnd, ...this.#handlers(options) } : backEnd;
    const started = start<Data>(this.#native, input, { ...request, ...extra }, options.abortSignal, handlers);
    return this.definition.streams ? started : { result: started.result };
  }

  /** A sub-agent's call passes the gate of the `agent` tool's workspace, and then that of this workspace. */
  #startThroughGates(call: CallSnapshot<Context>, first?: Gatekeeper<Context>): Starting<ToolData<Name>> {
    // A closed workspace refuses the call itself, so no gate is asked.
    if (this.core.isClosed) return this.#start(call);
    const parentGatekeeper = subAgentOf(call.options)?.gatekeeper as Gatekeeper<Context> | undefined;
    const distinct = new Set([first, parentGatekeeper, this.core.gatekeeper]);
    const gatekeepers = [...distinct].filter((gatekeeper) => gatekeeper !== undefined);
    return this.#submitToEach(call, gatekeepers);
  }

  #submitToEach(call: CallSnapshot<Context>, gatekeepers: Gatekeeper<Context>[]): Starting<ToolData<Name>> {
    const [gatekeeper, ...remaining] = gatekeepers;
    if (gatekeeper === undefined) return this.#start(call);
    return gatekeeper.submit<ToolData<Name>>({
      step: call.options.messages,
      abortSignal: call.options.abortSignal,
      intent: () => this.#intent(call),
      refuse: (refusal) => this.#start(call, { refusal }),
      start: (resolution, previewCheck) => {
        const isRewritten = resolution.action === 'rewrite';
        const input = isRewritten ? pack(resolution.input) : call.input;
        const request = { ...call.request };
        if (previewCheck === 'files-must-match' && call.previewHashes !== undefined) {
          request.basis = { files: call.previewHashes, isRewritten };
        }
        return this.#submitToEach({ input, request, options: call.options }, remaining);
      },
    });
  }

  async #intent(call: CallSnapshot<Context>): Promise<Intent<Context> | ErrorResult> {
    const { input, request, options } = call;
    if (input === undefined || request.refusal !== undefined || request.mistake !== undefined) {
      // The call is sure to fail. Starting it has the addon write the error.
      return this.#start(call).result as Promise<ErrorResult>;
    }
    const described = unpack<Intent<Context> | ErrorResult>(
      await this.#native.intent(input.json, input.long, optionsJson(request)),
    );
    if ('status' in described) return described;
    const preview = async (): Promise<FinalResult<{ diff: string }>> => {
      const previewed = await this.#start<{ diff: string }>(call, { isPreview: true, wantsBasis: true }).result;
      const { basis = null, ...result } = previewed as typeof previewed & { basis?: unknown };
      call.previewHashes = basis;
      return result;
    };
    return {
      ...described,
      id: crypto.randomUUID(),
      ...(options.toolCallId !== undefined && { toolCallId: options.toolCallId }),
      ...(request.reader !== undefined && { agentId: request.reader }),
      context: contextOf(options),
      preview,
    };
  }
}
