// The drop-in ignores unknown keys, as agentool does. But a misspelt option that should confine a tool must throw.

import { bareName } from '../mapping/schema.js';

/** Names that belong inside an option, or that other suites give it. */
const OTHER_NAMES: Record<string, string[]> = {
  network: ['allowNetwork', 'allowedDomains', 'deniedDomains', 'allowedUrls', 'allowPrivateNetwork'],
  sandbox: ['sandboxed'],
};

/** Throws if a key of `config` is not `known`, and is nearly one of `confining`. */
export function refuseNearMisses(config: object, known: readonly string[], confining: readonly string[]): void {
  for (const [key, value] of Object.entries(config)) {
    if (value === undefined || known.includes(key)) continue;
    const isKey = (name: string): boolean => bareName(name) === bareName(key);
    const meant = confining.find((option) => isNear(key, option) || OTHER_NAMES[option]?.some(isKey));
    if (meant !== undefined) {
      throw new TypeError(
        `@haft/tools: \`${key}\` is unknown, and would restrict nothing. Use the option \`${meant}\``,
      );
    }
  }
}

function isNear(key: string, name: string): boolean {
  // A short name is a letter or two away from ordinary words: `gate` from `date`, `network` from `networkId`.
  let typos = 2;
  if (name.length < 8) typos = 1;
  if (name.length < 5) typos = 0;
  return isWithinTypos(bareName(key), bareName(name), typos);
}

/** A typo adds, drops or changes a letter, or swaps two. */
function isWithinTypos(typed: string, name: string, typos: number): boolean {
  if (typed === name) return true;
  if (typos === 0) return false;
  let firstDifference = 0;
  while (typed[firstDifference] === name[firstDifference]) firstDifference++;
  const restFits = (skipInTyped: number, skipInName: number): boolean =>
    isWithinTypos(typed.slice(firstDifference + skipInTyped), name.slice(firstDifference + skipInName), typos - 1);
  const isSwap =
    typed[firstDifference] === name[firstDifference + 1] && typed[firstDifference + 1] === name[firstDifference];
  return restFits(1, 0) || restFits(0, 1) || restFits(1, 1) || (isSwap && restFits(2, 2));
}
