// Lets a model see tools' images although its provider takes only text from a tool.

import type { LanguageModelMiddleware } from 'ai' with { 'resolution-mode': 'import' };
import { isRecord } from '../options.js';
import { describePart, mediaTypeOf } from './content-parts.js';

/** The parts of a provider's prompt that AI SDK 5, 6 and 7 have in common. */
interface Message {
  role: string;
  content: unknown;
}

interface Call {
  params: { prompt: Message[] };
  model: { provider: string; modelId: string };
}

/** Mistral's models refuse a user message straight after a tool message, whoever serves them. */
const NEEDS_ASSISTANT_AFTER_TOOL = /mistral|mixtral|ministral|magistral|devstral|codestral|pixtral/i;
const ASSISTANT_TURN: Message = { role: 'assistant', content: [{ type: 'text', text: 'I will look at the images.' }] };

/**
 * A middleware for `wrapLanguageModel`. It moves the images of tool results into a user message after them, and
 * describes other attached files. Only the request changes: the history keeps its results as they are.
 */
export function toolMediaMiddleware(): LanguageModelMiddleware {
  const middleware = {
    // The version that AI SDK 6 asks for. 5 and 7 take it too.
    specificationVersion: 'v3',
    transformParams: async ({ params, model }: Call) => ({ ...params, prompt: moveImages(params.prompt, model) }),
  };
  return middleware as unknown as LanguageModelMiddleware;
}

function moveImages(prompt: Message[], { provider, modelId }: Call['model']): Message[] {
  const moved: Message[] = [];
  let userParts: object[] = [];
  for (const [index, message] of prompt.entries()) {
    if (message.role !== 'tool' || !Array.isArray(message.content)) {
      moved.push(message);
      continue;
    }
    const results = message.content.map(splitResult);
    moved.push({ ...message, content: results.map(({ result }) => result) });
    userParts.push(...results.flatMap(({ images }) => images));

    // The results of one step must stay together, so the images follow the last of them.
    if (userParts.length === 0 || prompt[index + 1]?.role === 'tool') continue;
    if (NEEDS_ASSISTANT_AFTER_TOOL.test(`${provider} ${modelId}`)) moved.push(ASSISTANT_TURN);
    moved.push({ role: 'user', content: userParts });
    userParts = [];
  }
  return moved;
}

/** A tool result as plain text, and its images as the parts of a user message. */
function splitResult(result: unknown): { result: unknown; images: object[] } {
  if (!isRecord(result) || !isRecord(result.output)) return { result, images: [] };
  const { type, value: parts } = result.output;
  if (type !== 'content' || !Array.isArray(parts) || !parts.some(mediaTypeOf)) return { result, images: [] };

  const lines: string[] = [];
  const images: object[] = [];
  for (const part of parts) {
    const mediaType = mediaTypeOf(part);
    if (mediaType?.startsWith('image')) {
      lines.push('[The image follows in a user message.]');
      // In every version of the SDK, `data` has the same form in a user's file part as in a tool's.
      images.push({ type: 'file', mediaType, data: part.data });
    } else {
      lines.push(describePart(part));
    }
  }
  const caption = { type: 'text', text: `From the result of the tool call ${result.toolCallId} (${result.toolName}):` };
  return {
    result: { ...result, output: { ...result.output, type: 'text', value: lines.join('\n') } },
    images: images.length > 0 ? [caption, ...images] : [],
  };
}
