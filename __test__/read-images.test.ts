import { describe, expect, test } from 'bun:test';
import { crc32 } from 'node:zlib';
import sharp from 'sharp';
import { picture, sent } from './support/pictures.ts';
import { project } from './support/project.ts';
import { seeded } from './support/random.ts';

const read = (bytes, input = {}, options = {}) =>
  project({ 'a.png': bytes }, options).ok('read', { file_path: 'a.png', ...input });
const refused = (code, bytes, options = {}) =>
  project({ 'a.png': bytes }, options).fails(code, 'read', { file_path: 'a.png' });

function noise(width, height) {
  const { below } = seeded(1);
  return sharp(
    Buffer.alloc(width * height * 3).map(() => below(256)),
    { raw: { width, height, channels: 3 } },
  );
}

/** Two by two, red. */
function bmp() {
  const bytes = Buffer.alloc(54 + 16);
  bytes.write('BM');
  for (const [at, value] of [
    [2, 70],
    [10, 54],
    [14, 40],
    [18, 2],
    [22, 2],
    [26, 0x180001],
  ])
    bytes.writeUInt32LE(value, at);
  for (const at of [56, 59, 64, 67]) bytes[at] = 255;
  return bytes;
}

test.each(['png', 'jpeg', 'webp'])('a small %s goes unchanged, typed by its bytes and not its name', async (format) => {
  const bytes = await picture(64, 48).toFormat(format).toBuffer();
  const { media, data, text } = await read(bytes);
  expect(media).toEqual([{ mediaType: `image/${format}`, data: bytes.toString('base64') }]);
  expect(data).toEqual({ path: 'a.png', kind: 'image', mediaType: `image/${format}`, width: 64, height: 48, tiles: 1 });
  expect(text).toBe(`a.png is an image (image/${format}, 64×48).`);
});

test.each([
  ['a GIF', () => picture(64, 48).gif().toBuffer()],
  ['a TIFF', () => picture(64, 48).removeAlpha().tiff({ compression: 'lzw' }).toBuffer()],
  ['a BMP', bmp],
  ['a CMYK JPEG', () => picture(64, 48).toColourspace('cmyk').jpeg().toBuffer()],
  [
    'an animated WebP',
    async () =>
      sharp([await picture(64, 48).png().toBuffer(), await picture(64, 48, '#0f0').png().toBuffer()], {
        join: { animated: true },
      })
        .webp()
        .toBuffer(),
  ],
])('%s is encoded anew, since providers refuse it', async (_, make) => {
  const bytes = await make();
  const result = await read(bytes);
  const image = await sent(result);
  expect(result.media[0].data).not.toBe(bytes.toString('base64'));
  expect(['image/png', 'image/jpeg']).toContain(image.type);
  expect([result.media[0].mediaType, image.colourAt(0.9, 0.9)]).toEqual([image.type, 'f00']);
});

test('text named .png is text', async () => {
  expect((await read('not a picture')).text).toBe('1\tnot a picture');
});

describe('is fitted', () => {
  test.each([
    [8000, 6000, 'jpeg', {}, [1440, 1080]],
    [2001, 3001, 'jpeg', { progressive: true }, [1080, 1620]],
    [3840, 1600, 'png', {}, [1920, 800]],
  ])('%i×%i, as %s %j, with both sizes in the text', async (width, height, format, options, size) => {
    const result = await read(await picture(width, height).toFormat(format, options).toBuffer());
    const image = await sent(result);
    expect([image.size, image.colourAt(0.05, 0.05), image.colourAt(0.95, 0.95)]).toEqual([size, '00f', 'f00']);
    expect(result.text).toContain(`${width}×${height}), shown at ${size.join('×')}`);
  });

  test('in grey', async () => {
    const image = await sent(await read(await picture(2400, 2400, '#fff').toColourspace('b-w').jpeg().toBuffer()));
    expect([image.size, image.colourAt(0.1, 0.1), image.colourAt(0.9, 0.9)]).toEqual([[1080, 1080], '000', 'fff']);
  });

  test.each([
    [3, [64, 48], 0.9, 0.9],
    [6, [48, 64], 0.9, 0.1],
    [8, [48, 64], 0.1, 0.9],
  ])('upright, from orientation %i', async (orientation, size, x, y) => {
    const image = await sent(await read(await picture(64, 48).withMetadata({ orientation }).jpeg().toBuffer()));
    expect([image.size, image.colourAt(x, y), image.orientation]).toEqual([size, '00f', undefined]);
  });

  test('on white', async () => {
    const image = await sent(await read(await picture(64, 48, '#0000').png().toBuffer()));
    expect([image.colourAt(0.1, 0.1), image.colourAt(0.9, 0.9)]).toEqual(['00f', 'fff']);
  });

  test('within 5 MB of base64', async () => {
    const { media } = await read(await noise(1920, 1080).png().toBuffer());
    expect(media[0].data.length).toBeLessThan(5_000_000);
  });

  test('in legible tiles that next walks, if it is very tall', async () => {
    const footer = {
      input: { create: { width: 1200, height: 100, channels: 3, background: '#0f0' } },
      top: 19_900,
      left: 0,
    };
    const tall = await sharp(await picture(1200, 20_000).png().toBuffer())
      .composite([footer])
      .png()
      .toBuffer();
    const { ok, fails } = project({ f: tall });
    // Each tile decodes the whole image, so only both ends of the walk are taken.
    const first = await ok('read', { file_path: 'f' });
    const ninth = await ok('read', { file_path: 'f', pages: 9 });
    const last = await ok('read', ninth.data.next);
    expect([first.data.tiles, first.data.next.pages, last.data.next]).toEqual([10, '2', undefined]);
    const images = await Promise.all([first, ninth, last].map(sent));
    expect(images.map(({ size }) => size)).toEqual([...Array(2).fill([1080, 1920]), [1080, 1260]]);
    expect([images[0].colourAt(0.1, 0.1), images[2].colourAt(0.5, 0.99)]).toEqual(['00f', '0f0']);
    await fails('invalid-input', 'read', { file_path: 'f', pages: 11 });
  });
});

describe('is never sent', () => {
  test.each(['png', 'jpeg', 'webp', 'gif', 'tiff'])('a %s that is cut off', async (format) => {
    const bytes = await noise(200, 200)
      .toFormat(format, format === 'tiff' ? { compression: 'lzw' } : {})
      .toBuffer();
    for (const share of [0.001, 0.5, 0.95]) await refused('corrupt', bytes.subarray(0, 20 + bytes.length * share));
  });

  test('past 20 MB, or with too many pixels in its header', async () => {
    const bytes = await picture(8, 8).png().toBuffer();
    await refused('too-large', Buffer.concat([bytes, Buffer.alloc(20_000_000)]));
    for (const at of [16, 20]) bytes.writeUInt32BE(100_000, at);
    bytes.writeUInt32BE(crc32(bytes.subarray(12, 29)), 29);
    expect(await refused('too-large', bytes)).toContain('100000×100000');
  });

  test('as anything but a valid image, whatever bytes are spoilt', async () => {
    const originals = await Promise.all(
      ['png', 'jpeg', 'webp', 'gif', 'tiff'].map((format) => noise(24, 24).toFormat(format).toBuffer()),
    );
    const { workspace, put } = project({}, { limits: { maxImagePixels: 1_000_000 } });
    const outcomes = new Set();
    for (let seed = 0; seed < 600; seed++) {
      const { pick, below } = seeded(seed);
      const bytes = Buffer.from(pick([...originals, bmp()]));
      for (let n = below(3); n >= 0; n--) bytes[below(pick([60, bytes.length]))] = below(256);
      put({ f: bytes });
      const result = await workspace.call('read', { file_path: 'f' });
      expect(result.code, `seed ${seed}: ${result.text}`).not.toBe('internal');
      if (result.media) await sent(result).catch((error) => expect.unreachable(`seed ${seed}: ${error}`));
      outcomes.add(result.code ?? result.data.kind);
    }
    expect([...outcomes]).toEqual(expect.arrayContaining(['image', 'corrupt']));
  });

  test("under media: 'describe'", async () => {
    const result = await read(await picture(64, 48).png().toBuffer(), {}, { media: 'describe' });
    expect(result.media).toBeUndefined();
    expect(result.text).toContain('(image/png, 64×48). Images cannot be shown');
  });
});

test("another binary file is attached under binary: 'attach', up to 10 MB", async () => {
  const bytes = Buffer.from(Bun.gzipSync('hello'));
  const options = { read: { binary: 'attach' } };
  const { media, data } = await read(bytes, {}, options);
  expect([media, data.kind]).toEqual([[{ mediaType: 'application/gzip', data: bytes.toString('base64') }], 'binary']);
  await refused('too-large', Buffer.alloc(10_000_001), options);
});

test('under verbatim a very tall image comes whole', async () => {
  const { ok } = project({ f: await picture(400, 3840).png().toBuffer() }, { read: { verbatim: true } });
  const result = await ok('read', { file_path: 'f' });
  expect([(await sent(result)).size, result.data.next]).toEqual([[200, 1920], undefined]);
});
