// Random JSON and random JSON Schemas, from so few names and values that a schema often applies to a value.

const NAMES = ['a', 'b', 'c/d', 'é ~', '1'];
const SCALARS = [null, true, false, 0, 1, 2, 3, -4, 2.5, '', 'a', 'ab', 'b1', '🧀🧀', 'long '.repeat(50)];
const TYPES = ['null', 'boolean', 'integer', 'number', 'string', 'array', 'object'];

export function randomValue(random, depth = 2) {
  if (depth === 0 || random.chance(depth === 2 ? 25 : 60)) return random.pick(SCALARS);
  if (random.chance(45)) return random.times(4, () => randomValue(random, depth - 1));
  return Object.fromEntries(random.times(4, () => [random.pick(NAMES), randomValue(random, depth - 1)]));
}

export function randomSchema(random, draft, hasUnions) {
  const pickSome = (items) => [...new Set([random.pick(items), ...random.times(2, () => random.pick(items))])];
  const keyed = (keys, make) => Object.fromEntries(pickSome(keys).map((key) => [key, make()]));
  const count = () => random.below(4);
  const limits = ['maximum', 'minimum', 'exclusiveMaximum', 'exclusiveMinimum'];
  const sizes = ['Length', 'Items', 'Properties'].flatMap((size) => [`max${size}`, `min${size}`]);
  const assertions = [
    () => ({ type: random.pick(TYPES) }),
    () => ({ type: pickSome(TYPES) }),
    () => ({ const: randomValue(random, 1) }),
    () => ({ enum: pickSome(SCALARS.slice(0, -1)) }),
    () => keyed(limits, count),
    () => keyed(sizes, count),
    () => ({ multipleOf: random.pick([2, 0.5]) }),
    () => ({ pattern: random.pick(['^a', '\\d$', '^(?!b)']) }),
    () => ({ required: pickSome(NAMES) }),
    () => ({ uniqueItems: true }),
    () => ({ [draft === 7 ? 'dependencies' : 'dependentRequired']: keyed(NAMES, () => pickSome(NAMES)) }),
  ];

  function schema(depth, references = []) {
    const sub = () => (random.chance(12) ? random.chance(30) : schema(depth - 1, references));
    const list = () => [sub(), ...random.times(2, sub)];
    const tuple = () =>
      draft === 2020 ? { prefixItems: list(), items: sub() } : { items: list(), additionalItems: sub() };
    const applicators = [
      () => ({ properties: keyed(NAMES, sub) }),
      () => ({ properties: keyed(NAMES, sub), additionalProperties: random.chance(50) ? false : sub() }),
      () => ({ patternProperties: keyed(['^a', '\\d', '/'], sub) }),
      () => ({ propertyNames: random.pick(assertions)() }),
      () => ({ [draft === 7 ? 'dependencies' : 'dependentSchemas']: keyed(NAMES, sub) }),
      random.chance(50) ? tuple : () => ({ items: schema(depth - 1, references) }),
      () => ({ contains: schema(0), ...(draft > 7 && random.chance(50) && { minContains: 2, maxContains: 3 }) }),
      () => ({ not: schema(0) }),
      () => ({ allOf: list() }),
      () => Object.fromEntries([['if', schema(0)], ...pickSome(['then', 'else']).map((clause) => [clause, sub()])]),
      ...references.map(($ref) => () => ({ $ref })),
      ...(hasUnions ? [() => ({ anyOf: list() }), () => ({ oneOf: list() })] : []),
    ];
    const part = () => random.pick(depth > 0 && random.chance(60) ? applicators : assertions)();
    return Object.assign(part(), ...random.times(2, part));
  }

  const definitions = { plain: schema(1, []), linked: schema(1, ['#/definitions/plain']) };
  const root = schema(2, ['#/definitions/plain', '#/definitions/linked']);
  return { ...root, definitions, ...(draft > 7 && !hasUnions && random.chance(20) && withUnevaluatedRule(root)) };
}

/** Ajv strays from the standard where a subschema that fails has evaluated a property, so those are left alone. */
function withUnevaluatedRule(root) {
  const isPlain = ['if', '$ref', 'allOf', 'dependentSchemas'].every((keyword) => !(keyword in root));
  return isPlain && { unevaluatedProperties: false };
}
