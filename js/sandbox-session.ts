// A workspace as AI SDK 7's sandbox object. src/tools/session is the other end.

import { fromBase64, toBuffer, withCode } from './bytes.js';
import { start } from './call.js';
import type { NativeTool } from './native.js';
import type { Answerers } from './questions.js';
import { type Launcher, runProcess, spawnProcess } from './sandbox-process.js';
import type { SandboxPath, SandboxSession } from './sandbox-types.js';
import type { Session } from './session.js';
import { pack } from './transport.js';

interface Piece {
  content: string;
  /** The offset of the next one. */
  next: number | null;
  identity: string;
}

export function sandboxSession<Context>(session: Session<Context>, context: Context): SandboxSession {
  const [files, commands] = session.native.session();
  const settings = session.settingsFor(context);
  async function call<Data>(tool: NativeTool, input: object, signal?: AbortSignal, own?: Answerers): Promise<Data> {
    const answerers = own ?? session.backEnds.answerers(undefined);
    const request = tool === commands ? { ...settings, ...session.envFor(context) } : settings;
    const result = await start<Data>(tool, pack(input), request, signal, answerers).result;
    if (result.status === 'ok') return result.data;
    throw result.code === 'aborted' && signal?.aborted ? signal.reason : withCode(result.code, result.text);
  }
  const act = <Data>(action: string, { path, abortSignal }: SandboxPath, more?: object): Promise<Data> =>
    call(files, { action, path, ...more }, abortSignal);
  const launch: Launcher = (input, signal, answerers) => call(commands, input, signal, answerers);

  const sandbox: SandboxSession = {
    description: session.native.sandboxDescription(settings.cwd),
    async readFile(options) {
      let piece = await act<Piece | null>('read', options);
      if (piece === null) return null;
      const { identity } = piece;
      let offset = 0;
      return new ReadableStream({
        async pull(controller) {
          piece ??= await act<Piece | null>('read', options, { offset });
          if (piece?.identity !== identity) throw withCode('stale', `${options.path} was replaced while it was read`);
          if (piece.content !== '') controller.enqueue(new Uint8Array(fromBase64(piece.content)));
          if (piece.next === null) controller.close();
          [offset, piece] = [piece.next ?? 0, null];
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
      const lines = text.split(/(?<=\n|\r(?!\n))/).slice(Math.max(startLine, 1) - 1, endLine);
      // As in the SDK's own sandboxes, the range stops short of its last line ending.
      return lines.length === (endLine ?? Number.POSITIVE_INFINITY) - Math.max(startLine, 1) + 1
        ? lines.join('').replace(/\r?\n$|\r$/, '')
        : lines.join('');
    },
    writeFile: async (options) =>
      sandbox.writeBinaryFile({ ...options, content: await collect(options.content, options.abortSignal) }),
    async writeBinaryFile(options) {
      await act('write', options, { content: toBuffer(options.content, '`content`').toString('base64') });
    },
    writeTextFile: async ({ content, encoding = 'utf-8', ...options }) =>
      sandbox.writeBinaryFile({ ...options, content: Buffer.from(content, encoding as BufferEncoding) }),
    stat: (options) => act('stat', options),
    listDirectory: (options) => act('list', options),
    deleteFile: async (options) => (await act<boolean | null>('delete', options)) === true,
    spawn: ((options) => spawnProcess(launch, options)) as SandboxSession['spawn'],
    run: (options) => runProcess(launch, options),
  };
  // With a folder for each call, it is only one of the workspace's folders.
  if (settings.cwd === undefined) session.backEnds.ownSandboxes.add(sandbox);
  return sandbox;
}

async function collect(stream: ReadableStream<Uint8Array>, signal?: AbortSignal): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  await stream.pipeTo(new WritableStream({ write: (chunk) => void chunks.push(chunk) }), signal && { signal });
  return Buffer.concat(chunks);
}
