import type { Schema } from 'ai' with { 'resolution-mode': 'import' };

/** None where the context has no type, since AI SDK 7's `tool()` refuses a schema of `unknown`. */
export type ContextSchema<Context> = unknown extends Context ? never : Schema<Context>;

/** The SDK knows a schema by these symbols, so nothing of it need be imported. */
export const SCHEMA_MARKS = {
  [Symbol.for('vercel.ai.schema')]: true,
  [Symbol.for('vercel.ai.validator')]: true,
  _type: undefined,
};

/** Wrong input passes, as it does for every tool here: the tool's own error tells the model more. */
export function lenientSchema(jsonSchema: object): object {
  return { ...SCHEMA_MARKS, jsonSchema, validate: (value: unknown) => ({ success: true, value }) };
}
