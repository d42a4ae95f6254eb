// Files that are costly to parse, and many large reads at once. The memory is the host's: a parser's process has a cap.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { crc32, deflateSync } from 'node:zlib';
import {
  handmadePdf,
  inflatingTo,
  label,
  scatteredLabels,
  stream,
  strokes,
} from '../../__test__/support/handmade-pdf.mjs';
import { ok } from '../harness.mjs';
import { callJob, listOf } from './shapes.mjs';

/** @typedef {import('./shapes.mjs').Job} Job */

const FILE = { file_path: 'f' };

/** @type {(width: number, height: number) => Buffer} */
function blackPng(width, height) {
  /** @type {(type: string, data: Buffer) => Buffer} */
  const chunk = (type, data) => {
    const whole = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    whole.writeUInt32BE(data.length);
    whole.writeUInt32BE(crc32(whole.subarray(4, -4)), whole.length - 4);
    return whole;
  };
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 2, 0, 0, 0]);
  header.writeUInt32BE(width, 0);
  header.writeUInt32BE(height, 4);
  const rows = deflateSync(Buffer.alloc((width * 3 + 1) * height));
  const signature = Buffer.from('\x89PNG\r\n\x1a\n', 'latin1');
  return Buffer.concat([signature, chunk('IHDR', header), chunk('IDAT', rows), chunk('IEND', Buffer.alloc(0))]);
}

/** @type {(count: number, content: Buffer | string) => Job} */
function readsAtOnce(count, content) {
  writeFileSync('f', content);
  return { run: (workspace) => Promise.all(listOf(count, async () => ok(await workspace.call('read', FILE)))) };
}

/** @type {Record<string, (scale: number) => Job>} */
export const JOBS = {
  'read, a PDF whose font inflates to 300 MB': (scale) => {
    const extra = stream(inflatingTo(300 * scale));
    writeFileSync('f', handmadePdf([label('Title')], { extra, font: '/ToUnicode 4 0 R' }));
    return { run: async (workspace) => assert.equal((await workspace.call('read', FILE)).code, 'too-large') };
  },
  'read, a PDF page of 34,000 strokes': (scale) => {
    writeFileSync('f', handmadePdf([strokes(34_000 * scale) + label('Title')]));
    return callJob('read', FILE);
  },
  'read, a PDF page of 10,000 scattered labels, aborted after 50 ms': (scale) => {
    writeFileSync('f', handmadePdf([scatteredLabels(10_000 * scale)]));
    const read = (workspace) => workspace.call('read', FILE, { abortSignal: AbortSignal.timeout(50) });
    return { run: async (workspace) => assert.equal((await read(workspace)).code, 'aborted') };
  },
  'read, 3 at once of a 24-megapixel PNG': (scale) => readsAtOnce(3 * scale, blackPng(6000, 4000)),
  'read, 10 at once of a 28 MB text': (scale) => readsAtOnce(10 * scale, `${'x'.repeat(69)}\n`.repeat(400_000)),
};
