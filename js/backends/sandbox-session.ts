// A workspace as AI SDK 7's sandbox object. It is built on two internal tools in crates/haft: one for files, one for commands.

import { errorWithCode, fromBase64, toBuffer } from '../binding/bytes.js';
import { start } from '../binding/call.js';
import type { HostHandlers } from '../binding/host-requests.js';
import { pack } from '../binding/long-strings.js';
import type { NativeTool } from '../binding/native.js';
import type { WorkspaceCore } from '../workspace-core.js';
import { type Launcher, runProcess, spawnProcess } from './sandbox-process.js';
import type { SandboxPath, SandboxSession } from './sandbox-types.js';

interface FileChunk {
  /** In base64. */
  content: string;
  /** The offset of the next chunk, or `null` after the last. */
  next: number | null;
  /** Changes if another file takes this one's place. */
  identity: string;
}

export function sandboxSession<Context>(core: WorkspaceCore<Context>, context: Context): SandboxSession {
  const [files, commands] = core.native.sessionTools();
  const settings = core.settingsFor(context);
  async function call<Data>(
    tool: NativeTool,
    input: object,
    signal?: AbortSignal,
    ownHandlers?: HostHandlers,
  ): Promise<Data> {
    const handlers = ownHandlers ?? core.backEnds.handlers(undefined);
    const request = tool === commands ? { ...settings, ...core.envFor(context) } : settings;
    const result = await start<Data>(tool, pack(input), request, signal, handlers).result;
    if (result.status === 'ok') return result.data;
    if (result.code === 'aborted' && signal?.aborted) throw signal.reason;
    throw errorWithCode(result.code, result.text);
  }
  const fileAction = <Data>(action: string, { path, abortSignal }: SandboxPath, more?: object): Promise<Data> =>
    call(files, { action, path, ...more }, abortSignal);
  const launch: Launcher = (input, signal, handlers) => call(commands, input, signal, handlers);

  const sandbox: SandboxSession = {
    description: core.native.sandboxDescription(settings.cwd),
    async readFile(options) {
      let chunk = await fileAction<FileChunk | null>('read', options);
      if (chunk === null) return null;
      const { identity } = chunk;
      let offset = 0;
      return new ReadableStream({
        async pull(controller) {
          chunk ??= await fileAction<FileChunk | null>('read', options, { offset });
          if (chunk?.identity !== identity)
            throw errorWithCode('stale', `${options.path} was replaced while it was read`);
          if (chunk.content !== '') controller.enqueue(new Uint8Array(fromBase64(chunk.content)));
          if (chunk.next === null) controller.close();
          offset = chunk.next ?? 0;
          chunk = null;
        },
      });
    },
    async readBinaryFile(options) {
      const stream = await sandbox.readFile(options);
      return stream && new Uint8Array(await collect(stream));
    },
    async readTextFile({ encoding = 'utf-8', startLine = 1, endLine, ...options }) {
      const bytes = await sandbox.readBinaryFile(options);
      const text = bytes && toBuffer(bytes, 'the file').toString(encoding as BufferEncoding);
      if (text === null || (startLine <= 1 && endLine === undefined)) return text;
      return linesOf(text, Math.max(startLine, 1), endLine);
    },
    writeFile: async (options) =>
      sandbox.writeBinaryFile({ ...options, content: await collect(options.content, options.abortSignal) }),
    async writeBinaryFile(options) {
      await fileAction('write', options, { content: toBuffer(options.content, '`content`').toString('base64') });
    },
    writeTextFile: async ({ content, encoding = 'utf-8', ...options }) =>
      sandbox.writeBinaryFile({ ...options, content: Buffer.from(content, encoding as BufferEncoding) }),
    stat: (options) => fileAction('stat', options),
    listDirectory: (options) => fileAction('list', options),
    deleteFile: async (options) => (await fileAction<boolean | null>('delete', options)) === true,
    spawn: ((options) => spawnProcess(launch, options)) as SandboxSession['spawn'],
    run: (options) => runProcess(launch, options),
  };
  // With a `cwd` function, this sandbox covers only one folder, so it cannot stand for the whole workspace.
  if (settings.cwd === undefined) core.backEnds.ownSandboxes.add(sandbox);
  return sandbox;
}

/** As in the SDK's own sandboxes, a range that reaches `endLine` leaves out its last line ending. */
function linesOf(text: string, startLine: number, endLine: number | undefined): string {
  const lines = text.split(/(?<=\n|\r(?!\n))/).slice(startLine - 1, endLine);
  const reachesEndLine = lines.length === (endLine ?? Number.POSITIVE_INFINITY) - startLine + 1;
  const range = lines.join('');
  return reachesEndLine ? range.replace(/\r?\n$|\r$/, '') : range;
}

async function collect(stream: ReadableStream<Uint8Array>, signal?: AbortSignal): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  const sink = new WritableStream<Uint8Array>({
    write(chunk) {
      chunks.push(chunk);
    },
  });
  await stream.pipeTo(sink, signal && { signal });
  return Buffer.concat(chunks);
}
