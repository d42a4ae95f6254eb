import { types } from 'node:util';

/** Text as UTF-8, or bytes without a copy. */
export function toBuffer(content: unknown, what: string): Buffer {
  if (typeof content === 'string') return Buffer.from(content);
  if (ArrayBuffer.isView(content)) return Buffer.from(content.buffer, content.byteOffset, content.byteLength);
  if (types.isAnyArrayBuffer(content)) return Buffer.from(content);
  throw new TypeError(`${what} is neither text nor bytes`);
}

export const fromBase64 = (text: unknown): Buffer => Buffer.from(text as string, 'base64');

/** A file for Rust, or `null` for none. */
export function fileAnswer(content: unknown, maxBytes: unknown = Number.POSITIVE_INFINITY): string | null {
  if (content == null) return null;
  const bytes = toBuffer(content, 'what it gave');
  if (bytes.length > (maxBytes as number)) throw withCode('EFBIG', `the file is over ${maxBytes} bytes`);
  return bytes.toString('base64');
}

export const withCode = (code: string, message: string): Error => Object.assign(new Error(message), { code });
