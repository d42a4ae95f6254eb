// The drop-in ignores unknown keys, as agentool does. One that was meant to confine a tool must not pass in silence.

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
  let at = 0;
  while (typed[at] === name[at]) at++;
  const restFits = (inTyped: number, inName: number): boolean =>
    isWithinTypos(typed.slice(at + inTyped), name.slice(at + inName), typos - 1);
  const isSwap = typed[at] === name[at + 1] && typed[at + 1] === name[at];
  return restFits(1, 0) || restFits(0, 1) || restFits(1, 1) || (isSwap && restFits(2, 2));
}
