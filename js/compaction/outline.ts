// Describes a message of AI SDK 5, 6 or 7 to Rust, in one shape. Of binary data, only the size and the start are sent.

/** The AI SDK's `ModelMessage`, in any of its versions. */
export interface ConversationMessage {
  role: string;
  content: unknown;
}

export type Fields = Record<string, unknown>;

interface Attachment {
  mediaType: string;
  filename?: string | undefined;
  bytes?: number;
  /** The first bytes of an image, in base64. */
  start?: string | undefined;
}

interface Part {
  kind?: 'reasoning' | 'call' | 'result' | 'approval';
  toolName?: string;
  text?: string;
  attachments?: Attachment[];
  /** The id of the tool call or approval request that this part starts. */
  opens?: string;
  /** The id of the earlier part that this one answers. A summary must not separate the two. */
  follows?: string;
  /** Present if the result may be shortened. */
  form?: 'text' | 'json' | undefined;
  isError?: boolean;
}

/** Of a longer text only the two ends are sent, so that no single copy blocks the event loop for long. */
const MAX_CHARS = 2_000_000;
/** Enough of an image to read its width and height from. */
const START_BYTES = 3_072;

export function outline(message: ConversationMessage, detail: 'sizes' | 'text'): { json: string; chars: number } {
  let chars = 0;
  const parts = partsOf(message).map((part) => {
    const { text = '', ...rest } = describe(part, message.role);
    chars += text.length;
    const size = { bytes: Buffer.byteLength(text), chars: text.length };
    return { ...rest, ...size, text: detail === 'text' ? endsOf(text).toWellFormed() : '' };
  });
  const isSummary = 'summary' in message && message.summary === true;
  return { json: JSON.stringify({ role: wellFormedText(message.role), isSummary, parts }), chars };
}

export function partsOf({ content }: ConversationMessage): Fields[] {
  return Array.isArray(content) ? content.map(fieldsOf) : [{ type: 'text', text: content }];
}

export function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : {};
}

function describe(part: Fields, role: string): Part {
  const call = (): string => `call ${wellFormedText(part.toolCallId)}`;
  const approval = (): string => `approval ${wellFormedText(part.approvalId)}`;
  switch (part.type) {
    case 'text':
      return { text: textOf(part.text) };
    case 'reasoning':
      return { kind: 'reasoning', text: textOf(part.text) };
    case 'tool-call':
      return { kind: 'call', toolName: wellFormedText(part.toolName), opens: call(), text: textOf(part.input) };
    case 'tool-result': {
      const output = describeOutput(fieldsOf(part.output));
      // A result in the assistant's own message comes from a tool that the provider ran, and must go back unchanged.
      const form = role === 'tool' ? output.form : undefined;
      return { ...output, kind: 'result', toolName: wellFormedText(part.toolName), follows: call(), form };
    }
    case 'tool-approval-request':
      return { kind: 'approval', opens: approval(), follows: call() };
    case 'tool-approval-response':
      return { kind: 'approval', follows: approval(), text: withReason(part.approved ? 'Given' : 'Denied', part) };
    default:
      return /image|file|media/.test(wellFormedText(part.type)) ? describeFile(part) : { text: textOf(part) };
  }
}

function describeOutput(output: Fields): Part {
  const { type, value } = output;
  if (type === 'execution-denied') return { isError: true, text: withReason('Denied', output) };
  if (type === 'content' && Array.isArray(value)) {
    const parts = value.map((part) => describe(fieldsOf(part), 'tool'));
    return {
      text: parts.flatMap(({ text }) => text ?? []).join('\n'),
      attachments: parts.flatMap(({ attachments }) => attachments ?? []),
      form: value.some((part) => fieldsOf(part).type === 'custom') ? undefined : 'text',
    };
  }
  const isJson = wellFormedText(type).endsWith('json') && typeof value !== 'string';
  return { text: textOf(value), form: isJson ? 'json' : 'text', isError: wellFormedText(type).startsWith('error') };
}

function describeFile(part: Fields): Part {
  const given = part.image ?? part.data;
  const tagged = fieldsOf(given);
  if (tagged.type === 'text') return { text: textOf(tagged.text) };
  const fallback = wellFormedText(part.type).startsWith('image') ? 'image' : 'unknown';
  const mediaType = wellFormedText(part.mediaType ?? fallback);
  const filename = typeof part.filename === 'string' ? wellFormedText(part.filename) : undefined;
  const { bytes, start } = measure(tagged.type === 'data' ? tagged.data : given) ?? {};
  const known = bytes === undefined ? {} : { bytes, start: mediaType.startsWith('image') ? start : undefined };
  return { attachments: [{ mediaType, filename, ...known }] };
}

function measure(data: unknown): { bytes: number; start: string } | undefined {
  if (data instanceof ArrayBuffer) return measure(new Uint8Array(data));
  if (data instanceof Uint8Array) {
    return { bytes: data.length, start: Buffer.from(data.subarray(0, START_BYTES)).toString('base64') };
  }
  if (typeof data !== 'string') return undefined;
  const prefix = /^data:[^,]*,|^\w+:/.exec(data.slice(0, 200))?.[0] ?? '';
  const isUrl = prefix.endsWith(':');
  if (isUrl) return undefined;
  const start = data.slice(prefix.length, prefix.length + (START_BYTES / 3) * 4).toWellFormed();
  return { bytes: Math.floor(((data.length - prefix.length) * 3) / 4), start };
}

function withReason(verdict: string, { reason }: Fields): string {
  return typeof reason === 'string' ? `${verdict}: ${reason}` : verdict;
}

function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  try {
    return JSON.stringify(value) ?? '';
  } catch {
    return '[not JSON]';
  }
}

function wellFormedText(value: unknown): string {
  return textOf(value).toWellFormed();
}

function endsOf(text: string): string {
  return text.length > MAX_CHARS ? text.slice(0, MAX_CHARS / 2) + text.slice(-MAX_CHARS / 2) : text;
}
