// A bar chart of times, as SVG.

import { figure } from '../harness.mjs';

const COLOURS = ['#0969da', '#bf8700', '#8c959f'];
const WIDTH = 760;
const LEFT_MARGIN = 200;
const RIGHT_MARGIN = 70;
const TOP_MARGIN = 62;
const BAR_HEIGHT = 13;
const GROUP_GAP = 12;

/** @param {string} text */
const escaped = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');

/**
 * The scale is logarithmic, since the times differ a thousandfold.
 * @param {string} title
 * @param {string[]} series
 * @param {{ label: string, times: number[] }[]} groups Milliseconds, one for each of the series.
 */
export function chart(title, series, groups) {
  const powers = groups.flatMap(({ times }) => times.map(Math.log10));
  const low = Math.floor(Math.min(...powers) - 0.1);
  const high = Math.ceil(Math.max(...powers));
  const x = (ms) =>
    Math.round(LEFT_MARGIN + ((Math.log10(ms) - low) / (high - low)) * (WIDTH - LEFT_MARGIN - RIGHT_MARGIN));
  const step = series.length * BAR_HEIGHT + GROUP_GAP;
  const bottom = TOP_MARGIN + groups.length * step;
  const text = (left, top, content, more = '') => `<text x="${left}" y="${top}" ${more}>${escaped(content)}</text>`;
  const box = (left, top, width, index) =>
    `<rect x="${left}" y="${top}" width="${width}" height="${BAR_HEIGHT - 2}" fill="${COLOURS[index]}"/>`;

  const legend = series.map(
    (name, index) => box(LEFT_MARGIN + index * 90, 34, 11, index) + text(LEFT_MARGIN + index * 90 + 16, 44, name),
  );
  const grid = Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index)).map(
    (ms) =>
      `<path d="M${x(ms)} ${TOP_MARGIN - 6}V${bottom}" stroke="#d8dee4"/>` +
      text(x(ms), bottom + 14, `${figure(ms)} ms`, 'text-anchor="middle"'),
  );
  const bars = groups.flatMap(({ label, times }, group) => [
    text(
      LEFT_MARGIN - 8,
      TOP_MARGIN + group * step + (step - GROUP_GAP) / 2 + 3,
      label,
      'text-anchor="end" font-family="monospace"',
    ),
    ...times.map((ms, index) => {
      const top = TOP_MARGIN + group * step + index * BAR_HEIGHT;
      return (
        box(LEFT_MARGIN, top, x(ms) - LEFT_MARGIN, index) + text(x(ms) + 4, top + 10, figure(ms), 'font-size="11"')
      );
    }),
  ]);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 26}" font-family="sans-serif" font-size="12">`,
    `<title>${escaped(title)}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(WIDTH / 2, 20, title, 'text-anchor="middle" font-size="14" font-weight="bold"'),
    ...legend,
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}
