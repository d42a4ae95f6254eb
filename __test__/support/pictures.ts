import sharp from 'sharp';

/** Red, with a blue square in its top left corner. */
export function picture(width, height, background = '#f00') {
  const side = Math.ceil(Math.min(width, height) / 2);
  const corner = { input: { create: { width: side, height: side, channels: 3, background: '#00f' } }, top: 0, left: 0 };
  return sharp({ create: { width, height, channels: 4, background } }).composite([corner]);
}

/** The size, the type and the colours of the one image in a result. */
export async function sent({ media }) {
  const image = sharp(Buffer.from(media[0].data, 'base64'));
  const { format, orientation } = await image.metadata();
  const { data, info } = await image.raw().toBuffer({ resolveWithObject: true });
  const colourAt = (x, y) => {
    const at = (Math.floor(y * info.height) * info.width + Math.floor(x * info.width)) * info.channels;
    return [0, 1, 2].map((channel) => (data[at + channel] > 127 ? 'f' : '0')).join('');
  };
  return { size: [info.width, info.height], type: `image/${format}`, orientation, colourAt };
}
