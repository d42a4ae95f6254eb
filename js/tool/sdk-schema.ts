import type { Schema } from 'ai' with { 'resolution-mode': 'import' };

/** None where the context has no type, since AI SDK 7's `tool()` refuses a schema of `unknown`. */
export type ContextSchema<Context> = unknown extends Context ? never : Schema<Context>;

/** The SDK recognises a schema by these symbols, so Haft can make one without importing the SDK. */
export const SCHEMA_MARKS = {
  [Symbol.for('vercel.ai.schema')]: true,
  [Symbol.for('vercel.ai.validator')]: true,
  _type: undefined,
};

/** A schema that accepts any input. For wrong input, the tool's own error tells the model more than the SDK's would. */
export function lenientSchema(jsonSchema: object): object {
  return { ...SCHEMA_MARKS, jsonSchema, validate: (value: unknown) => ({ success: true, value }) };
}
