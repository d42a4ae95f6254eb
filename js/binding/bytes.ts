import { types } from 'node:util';

/** Encodes text as UTF-8, and wraps bytes without a copy. `what` names the value in the error. */
export function toBuffer(content: unknown, what: string): Buffer {
  if (typeof content === 'string') return Buffer.from(content);
  if (ArrayBuffer.isView(content)) return Buffer.from(content.buffer, content.byteOffset, content.byteLength);
  if (types.isAnyArrayBuffer(content)) return Buffer.from(content);
  throw new TypeError(`${what} is neither text nor bytes`);
}

export const fromBase64 = (text: unknown): Buffer => Buffer.from(text as string, 'base64');

/** Encodes a file's content as base64 for Rust. `null` means that there is no such file. */
export function encodeFile(content: unknown, maxBytes: unknown = Number.POSITIVE_INFINITY): string | null {
  if (content == null) return null;
  const bytes = toBuffer(content, 'what it gave');
  if (bytes.length > (maxBytes as number)) throw errorWithCode('EFBIG', `the file is over ${maxBytes} bytes`);
  return bytes.toString('base64');
}

export const errorWithCode = (code: string, message: string): Error => Object.assign(new Error(message), { code });
