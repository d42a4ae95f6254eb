// Turns the `schema` option of `output_validator` into JSON Schema. A library's schema object, such as Zod's, would
// otherwise be read as a JSON Schema that accepts anything.

import { isRecord } from '../options.js';

interface StandardSchema {
  jsonSchema?: { input(options: { target: string }): unknown };
}

export function plainValidatorOptions(options: Record<string, unknown>): Record<string, unknown> {
  const { schema } = options;
  if (typeof schema !== 'function' && !isRecord(schema)) return options;
  const given = schema as { '~standard'?: StandardSchema; _def?: unknown; jsonSchema?: unknown };
  const isSdkSchema = Symbol.for('vercel.ai.schema') in given;
  if (!isSdkSchema && !('~standard' in given) && !('_def' in given)) return options;
  const plain = isSdkSchema ? given.jsonSchema : given['~standard']?.jsonSchema?.input({ target: 'draft-2020-12' });
  if (isRecord(plain) && !('then' in plain)) return { ...options, schema: plain };
  throw new TypeError('`outputValidator.schema` must be JSON Schema, or a schema that can give that at once');
}
