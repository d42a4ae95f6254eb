// A bar chart of times, as SVG.

import { figure } from '../harness.mjs';

const COLOURS = ['#0969da', '#bf8700', '#8c959f'];
const [WIDTH, LEFT, RIGHT, TOP, BAR, GAP] = [760, 200, 70, 62, 13, 12];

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
  const [low, high] = [Math.floor(Math.min(...powers) - 0.1), Math.ceil(Math.max(...powers))];
  const x = (ms) => Math.round(LEFT + ((Math.log10(ms) - low) / (high - low)) * (WIDTH - LEFT - RIGHT));
  const step = series.length * BAR + GAP;
  const bottom = TOP + groups.length * step;
  const text = (left, top, content, more = '') => `<text x="${left}" y="${top}" ${more}>${escaped(content)}</text>`;
  const box = (left, top, width, at) =>
    `<rect x="${left}" y="${top}" width="${width}" height="${BAR - 2}" fill="${COLOURS[at]}"/>`;

  const legend = series.map((name, at) => box(LEFT + at * 90, 34, 11, at) + text(LEFT + at * 90 + 16, 44, name));
  const grid = Array.from({ length: high - low + 1 }, (_, at) => 10 ** (low + at)).map(
    (ms) =>
      `<path d="M${x(ms)} ${TOP - 6}V${bottom}" stroke="#d8dee4"/>` +
      text(x(ms), bottom + 14, `${figure(ms)} ms`, 'text-anchor="middle"'),
  );
  const bars = groups.flatMap(({ label, times }, group) => [
    text(LEFT - 8, TOP + group * step + (step - GAP) / 2 + 3, label, 'text-anchor="end" font-family="monospace"'),
    ...times.map((ms, at) => {
      const top = TOP + group * step + at * BAR;
      return box(LEFT, top, x(ms) - LEFT, at) + text(x(ms) + 4, top + 10, figure(ms), 'font-size="11"');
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
