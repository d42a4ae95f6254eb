// Turns the JSON Schema that schemars writes into TypeScript types.

/** @typedef {Record<string, unknown>} Schema */

const SCALARS = { string: 'string', integer: 'number', number: 'number', boolean: 'boolean', null: 'null' };

/** @param {string | undefined} text */
export const docComment = (text) => (text ? `/** ${text.replaceAll('\n', ' ').replaceAll('*/', '*\\/')} */\n` : '');

/**
 * @param {Schema | boolean} schema
 * @returns {string[]} The members of a union.
 */
export function unionMembers(schema) {
  if (typeof schema === 'boolean') return [schema ? 'unknown' : 'never'];
  if (schema.tsType) return [schema.tsType];
  if (schema.$ref) return [schema.$ref.split('/').pop()];
  if ('const' in schema) return [JSON.stringify(schema.const)];
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value));
  const branches = schema.oneOf ?? schema.anyOf;
  // A flattened enum: each branch also has the fields that all share.
  if (branches && schema.properties) return branches.map((branch) => objectType(mergeObjectSchemas(schema, branch)));
  if (branches) return branches.flatMap(unionMembers);
  return [schema.type ?? []]
    .flat()
    .map((type) => singleType(type, schema))
    .concat(schema.type ? [] : ['unknown']);
}

/** @param {Schema} schema */
export const typeOf = (schema) => unionMembers(schema).join(' | ');

/**
 * @param {Schema} first
 * @param {Schema} second
 */
export function mergeObjectSchemas(first, second) {
  const required = [...(first.required ?? []), ...(second.required ?? [])];
  return { type: 'object', properties: { ...first.properties, ...second.properties }, required };
}

/**
 * @param {string} type
 * @param {Schema} schema
 */
function singleType(type, schema) {
  if (type === 'object') return objectType(schema);
  if (type !== 'array') return SCALARS[type];
  const items = unionMembers(schema.items ?? true);
  return items.length > 1 ? `(${items.join(' | ')})[]` : `${items[0]}[]`;
}

/** @param {Schema} schema */
function objectType(schema) {
  if (!schema.properties) return `Record<string, ${typeOf(schema.additionalProperties ?? true)}>`;
  const fields = Object.entries(schema.properties).map(([name, field]) => {
    const isRequired = schema.required?.includes(name);
    // Rust's `Option` allows null, but results leave such fields out and options refuse it.
    const types = isRequired
      ? unionMembers(field)
      : [...unionMembers(field).filter((type) => type !== 'null'), 'undefined'];
    return `${docComment(field.description)}${name}${isRequired ? '' : '?'}: ${types.join(' | ')};\n`;
  });
  return `{\n${fields.join('')}}`;
}
