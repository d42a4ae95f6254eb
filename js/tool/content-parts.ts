// The parts of a tool result that holds media, in the shapes of AI SDK 5, 6 and 7.

import { isRecord } from '../options.js';

/**
 * A list of parts that turns into plain text when it is stringified on its own.
 *
 * A provider that takes only text from a tool sends `JSON.stringify(parts)`, which would fill the prompt with base64.
 * Only in that case does `toJSON` get the key `''`. Inside a request body or a stored history the list has another key,
 * and stays whole. It is a subclass because the SDK copies the list with `map`, which keeps the class.
 */
export class ContentParts<Part> extends Array<Part> {
  toJSON(key: string): string | Part[] {
    const parts = [...this];
    return key === '' ? parts.map(describePart).join('\n') : parts;
  }
}

/** The type of a part that holds an image or another file; `undefined` for any other part. */
export function mediaTypeOf(part: unknown): string | undefined {
  if (!isRecord(part) || part.data === undefined) return undefined;
  return typeof part.mediaType === 'string' ? part.mediaType : undefined;
}

/** A part as text, for a model that cannot be sent its media. */
export function describePart(part: unknown): string {
  const mediaType = mediaTypeOf(part);
  if (mediaType !== undefined) return `[The ${mediaType} content is left out: this model gets only text from tools.]`;
  return isRecord(part) && typeof part.text === 'string' ? part.text : JSON.stringify(part);
}
