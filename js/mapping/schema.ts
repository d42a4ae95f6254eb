// Input schemas that other suites have fixed, and a check for programs that ask a schema directly.

import type { Schema } from 'ai' with { 'resolution-mode': 'import' };
import { isRecord } from '../options.js';
import { lenientSchema } from '../sdk-schema.js';

export const RULE = Symbol('rule');

export interface Field {
  type: 'string' | 'number' | 'boolean' | 'array' | 'object';
  description?: string;
  enum?: readonly string[];
  minimum?: number;
  items?: Field;
  properties?: Record<string, Field>;
  required?: string[];
  additionalProperties?: boolean | Field;
  /** A rule that not every provider takes in a schema. It gives what is wrong. */
  [RULE]?(value: never): string | undefined;
}

export const text = (description: string): Field => ({ type: 'string', description });
export const flag = (description: string): Field => ({ type: 'boolean', description });
export const number = (description: string): Field => ({ type: 'number', description });
export const choice = (values: readonly string[], description: string): Field => ({
  ...text(description),
  enum: values,
});
export const list = (description: string, items: Field = { type: 'string' }): Field => ({
  type: 'array',
  description,
  items,
});
export const record = (description: string, values: Field | true = true): Field => ({
  type: 'object',
  description,
  additionalProperties: values,
});

export function object(required: Record<string, Field>, optional: Record<string, Field> = {}): Field {
  const names = Object.keys(required);
  const properties = { ...required, ...optional };
  return { type: 'object', properties, ...(names.length > 0 && { required: names }), additionalProperties: false };
}

export const sdkSchema = <Input>(jsonSchema: Field): Schema<Input> =>
  lenientSchema(structuredClone(jsonSchema)) as Schema<Input>;

/** The fields that the schema has, at any depth, but for those that are null; or else a sentence on what is missing. */
export function knownFields(schema: Field, input: unknown): Record<string, unknown> | string {
  const names = Object.keys(schema.properties ?? {});
  const given = isRecord(input) ? input : {};
  const missing = schema.required?.find((name) => given[name] == null);
  if (missing !== undefined)
    return `\`${missing}\` is required, and missing. The fields are \`${names.join('`, `')}\`.`;
  return pruned(schema, given) as Record<string, unknown>;
}

/** The choice that `value` spells in another letter case or with other separators; or else `value` itself. */
export function repairedChoice(choices: readonly string[], value: unknown): unknown {
  if (typeof value !== 'string' || choices.includes(value)) return value;
  return choices.find((choice) => bareName(choice) === bareName(value)) ?? value;
}

/** In lower case, and without separators. */
export const bareName = (name: string): string => name.toLowerCase().replace(/[\s_.-]/g, '');

function pruned({ items, properties, enum: choices }: Field, value: unknown): unknown {
  if (choices) return repairedChoice(choices, value);
  if (items && Array.isArray(value)) return value.map((item) => pruned(items, item));
  if (!properties || !isRecord(value)) return value;
  const given = Object.entries(properties).filter(([name]) => value[name] != null);
  return Object.fromEntries(given.map(([name, field]) => [name, pruned(field, value[name])]));
}

export type InputIssue = {
  path: (string | number)[];
  message: string;
};

/** The value without the keys that the schema lacks. What is wrong with it is added to `issues`. */
export function checked(field: Field, value: unknown, issues: InputIssue[], path: InputIssue['path'] = []): unknown {
  const message = complaint(field, value);
  if (message !== undefined) return void issues.push({ path, message });
  const { items, properties, required, additionalProperties: others } = field;
  if (items && Array.isArray(value)) return value.map((item, index) => checked(items, item, issues, [...path, index]));
  if (!isRecord(value) || others === true) return value;
  const names = Object.keys(properties ?? value).filter(
    (name) => value[name] !== undefined || required?.includes(name),
  );
  const inner = (name: string) =>
    checked(properties?.[name] ?? (others as Field), value[name], issues, [...path, name]);
  return Object.fromEntries(names.map((name) => [name, inner(name)]));
}

function complaint(field: Field, value: unknown): string | undefined {
  const type = Array.isArray(value) ? 'array' : value === null || Number.isNaN(value) ? String(value) : typeof value;
  if (type !== field.type) return value === undefined ? 'Required' : `Expected ${field.type}, received ${type}`;
  if (field.enum?.includes(value as string) === false) return `Expected one of ${field.enum.join(', ')}`;
  if (field.minimum !== undefined && (value as number) < field.minimum) return `Expected at least ${field.minimum}`;
  return field[RULE]?.(value as never);
}
