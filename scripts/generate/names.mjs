/**
 * Every spelling of a tool's name.
 * @param {string} name Such as `multi_edit`.
 */
export function namesOf(name) {
  const instance = name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const type = instance[0].toUpperCase() + instance.slice(1);
  return { name, instance, type, factory: `create${type}`, subpath: name.replaceAll('_', '-') };
}
