/** A seeded random generator, so that a failure can be repeated. `times` makes a list of 0 to `most` items. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  const below = (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % bound;
  };
  return {
    below,
    pick: (items) => items[below(items.length)],
    chance: (percent) => below(100) < percent,
    times: (most, make) => Array.from({ length: below(most + 1) }, (_, index) => make(index)),
  };
}
