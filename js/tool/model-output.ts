// Turns a tool's result into the output that the AI SDK sends to the model.

import type { Media } from '../generated/types.js';
import { isRecord } from '../options.js';
import type { ExecuteOptions, ToolResult } from '../types.js';
import { ContentParts } from './content-parts.js';

type ModelOutput = { type: 'text' | 'error-text'; value: string } | { type: 'content'; value: object[] };

/** Some providers refuse a blank text, on that request and every later one. */
export const BLANK = '[The result is blank.]';
const UNFINISHED = '[The call was interrupted before its result. Check what it did before making it again.]';

/** The result inside the argument of `toModelOutput`. AI SDK 5 passes the result itself, and later versions wrap it. */
export const outputIn = (argument: unknown): unknown =>
  isRecord(argument) && 'toolCallId' in argument ? argument.output : argument;

/** Notes whether the caller is AI SDK 7, which only `execute` can tell, and shapes media for it. */
export class OutputShaper {
  // A stored result may be replayed before any call is seen. It gets AI SDK 6's shape, which 7 accepts with a warning.
  #isVersion7 = false;

  observe(options: ExecuteOptions | undefined): void {
    if (options?.toolCallId !== undefined) this.#isVersion7 = 'context' in options;
  }

  /** It must never throw, although a result that is replayed from storage may have any shape. */
  shape(argument: unknown): ModelOutput {
    const result = outputIn(argument);
    if (!isResult(result)) return { type: 'text', value: typeof result === 'string' ? result : 'The result was lost.' };
    if (result.status === 'error') return { type: 'error-text', value: result.text };
    // A stream that was stopped leaves its last progress stored in place of a result.
    if (result.status === 'running') return { type: 'text', value: `${result.text}\n${UNFINISHED}`.trimStart() };
    const media = 'media' in result && Array.isArray(result.media) ? result.media.filter(isMedia) : [];
    const text = result.text.trim() === '' ? BLANK : result.text;
    if (media.length === 0) return { type: 'text', value: text };
    const isVersion5 = result === argument;
    const part = ({ mediaType, data }: Media): object => {
      if (isVersion5) return { type: 'media', mediaType, data };
      if (this.#isVersion7) return { type: 'file', mediaType, data: { type: 'data', data } };
      return { type: mediaType.startsWith('image/') ? 'image-data' : 'file-data', mediaType, data };
    };
    return { type: 'content', value: ContentParts.of<object>({ type: 'text', text }, ...media.map(part)) };
  }
}

function isResult(value: unknown): value is ToolResult<unknown> {
  return isRecord(value) && typeof value.text === 'string';
}

function isMedia(value: unknown): value is Media {
  return isRecord(value) && typeof value.mediaType === 'string' && typeof value.data === 'string';
}
