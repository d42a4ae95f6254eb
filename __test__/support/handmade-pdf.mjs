// PDFs that are written object by object, in shapes that no library would make. The benchmarks use them too.

import { constants, deflateRawSync, deflateSync } from 'node:zlib';

/** A stream object. `deflated` is its data, compressed. */
export const stream = (deflated, entries = '') =>
  Buffer.concat([
    Buffer.from(`<< ${entries} /Filter /FlateDecode /Length ${deflated.length} >>\nstream\n`),
    deflated,
    Buffer.from('\nendstream'),
  ]);

/** A zlib stream that inflates to that many megabytes of spaces, a thousand times its size. */
export function inflatingTo(megabytes) {
  const block = deflateRawSync(Buffer.alloc(1e6, ' '), { finishFlush: constants.Z_FULL_FLUSH });
  // Adler-32 of the spaces, which is a pair of sums.
  const length = BigInt(megabytes) * 1_000_000n;
  const sums = [length + 16n * length * (length + 1n), 1n + 32n * length].map((sum) => Number(sum % 65521n));
  const end = Buffer.from([3, 0, ...sums.flatMap((sum) => [sum >> 8, sum & 255])]);
  return Buffer.concat([Buffer.from([0x78, 0x9c]), ...Array(megabytes).fill(block), end]);
}

/**
 * A PDF with a page for each content, which is text or a stream. `extra` is object 4, which the font `/F` and the form
 * `/X` of each page may refer to.
 */
export function handmadePdf(contents, { extra = 'null', font = '' } = {}) {
  const resources = '<< /Font << /F 3 0 R >> /XObject << /X 4 0 R >> >>';
  const objects = [
    '<< /Type /Catalog /Pages 2 0 R >>',
    `<< /Type /Pages /Count ${contents.length} /Kids [${contents.map((_, n) => `${5 + n * 2} 0 R`).join(' ')}] >>`,
    `<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica ${font} >>`,
    extra,
    ...contents.flatMap((content, n) => [
      `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources ${resources} /Contents ${6 + n * 2} 0 R >>`,
      typeof content === 'string' ? stream(deflateSync(content)) : content,
    ]),
  ];
  const parts = [Buffer.from('%PDF-1.5\n')];
  let at = parts[0].length;
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [index, object] of objects.entries()) {
    table += `${String(at).padStart(10, '0')} 00000 n \n`;
    parts.push(Buffer.concat([`${index + 1} 0 obj\n`, object, '\nendobj\n'].map((part) => Buffer.from(part))));
    at += parts.at(-1).length;
  }
  const trailer = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R >>\nstartxref\n${at}\n%%EOF\n`;
  return Buffer.concat([...parts, Buffer.from(table + trailer)]);
}

export const label = (text, x = 72, y = 720) => `BT /F 12 Tf ${x} ${y} Td (${text}) Tj ET\n`;

/** The content of a page with that many labels, each at a place of its own. */
export const scatteredLabels = (count) =>
  Array.from({ length: count }, (_, n) =>
    label(`L${n}`, ((n * 7919) % 60_000) / 100, ((n * 104_729) % 78_001) / 100),
  ).join('');

export const strokes = (count) => '10 10 m 20 30 l S\n'.repeat(count);
