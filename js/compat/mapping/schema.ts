// Builds the input schemas of other suites, and checks input against them.

import type { Schema } from 'ai' with { 'resolution-mode': 'import' };
import { isRecord } from '../../options.js';
import { lenientSchema } from '../../tool/sdk-schema.js';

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
  /** A check that is kept out of the JSON Schema, since not every provider accepts it. It returns what is wrong. */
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

/** Drops null and unknown fields, at any depth. If a required field is missing, it returns an error message instead. */
export function knownFields(schema: Field, input: unknown): Record<string, unknown> | string {
  const names = Object.keys(schema.properties ?? {});
  const given = isRecord(input) ? input : {};
  const missing = schema.required?.find((name) => given[name] == null);
  if (missing !== undefined)
    return `\`${missing}\` is required, and missing. The fields are \`${names.join('`, `')}\`.`;
  return pruned(schema, given) as Record<string, unknown>;
}

/** Finds the choice that differs from `value` only in letter case or separators. With no such choice it returns `value`. */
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

/** Returns the value without the keys that the schema lacks, and adds whatever is wrong with it to `issues`. */
export function validate(field: Field, value: unknown, issues: InputIssue[], path: InputIssue['path'] = []): unknown {
  const message = problemWith(field, value);
  if (message !== undefined) {
    issues.push({ path, message });
    return undefined;
  }
  const { items, properties, required, additionalProperties } = field;
  if (items && Array.isArray(value)) return value.map((item, index) => validate(items, item, issues, [...path, index]));
  if (!isRecord(value) || additionalProperties === true) return value;
  const names = Object.keys(properties ?? value).filter(
    (name) => value[name] !== undefined || required?.includes(name),
  );
  const validateProperty = (name: string): unknown =>
    validate(properties?.[name] ?? (additionalProperties as Field), value[name], issues, [...path, name]);
  return Object.fromEntries(names.map((name) => [name, validateProperty(name)]));
}

function typeNameOf(value: unknown): string {
  if (Array.isArray(value)) return 'array';
  if (value === null || Number.isNaN(value)) return String(value);
  return typeof value;
}

function problemWith(field: Field, value: unknown): string | undefined {
  if (value === undefined) return 'Required';
  const type = typeNameOf(value);
  if (type !== field.type) return `Expected ${field.type}, received ${type}`;
  if (field.enum?.includes(value as string) === false) return `Expected one of ${field.enum.join(', ')}`;
  if (field.minimum !== undefined && (value as number) < field.minimum) return `Expected at least ${field.minimum}`;
  return field[RULE]?.(value as never);
}
