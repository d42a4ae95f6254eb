import * as haft from '../index.js';
import { object, text } from '../mapping/schema.js';
import { type BaseToolConfig, pick } from './config.js';
import { type AgentoolTool, dropIn, READY } from './tool.js';

/** A longer schema would cost more on every request than it saves. */
const MAX_DESCRIBED = 20_000;

export type JsonSchema = Record<string, unknown> | boolean;

export interface OutputValidatorConfig
  extends BaseToolConfig,
    Pick<haft.OutputValidatorOptions, 'schemaId' | 'example' | 'errorMode'> {
  schema?: JsonSchema | undefined;
  /** `allErrors`, `discriminator` and `validateFormats` count. The rest do not. */
  ajvOptions?: Record<string, unknown> | undefined;
}

export function outputValidatorPrompt({ schema, schemaId, example }: OutputValidatorConfig = {}): string {
  const json = JSON.stringify(schema) ?? '';
  const id = schemaId ?? (typeof schema === 'object' ? (schema?.$id ?? schema?.id ?? schema?.title) : undefined);
  return [
    "Validate your exact final JSON response against the application's JSON Schema before you give it. Pass all of it as `content`. Correct every error and validate again, then answer with exactly the JSON that passed.",
    id && `Schema id: ${id}`,
    json && json.length <= MAX_DESCRIBED && `Schema: ${json}`,
    example !== undefined && `Example: ${JSON.stringify(example)}`,
  ]
    .filter(Boolean)
    .join('\n');
}

export function createOutputValidator(config: OutputValidatorConfig = {}): AgentoolTool<haft.OutputValidatorInput> {
  return dropIn<'output_validator', haft.OutputValidatorInput>(config, {
    name: 'output-validator',
    description: outputValidatorPrompt(config),
    schema: object({}, { content: text('Your whole final answer, as JSON text. Always give it.') }),
    factory: haft.createOutputValidator,
    options: pick(config, ['schema', 'schemaId', 'ajvOptions', 'errorMode']),
    input: (input) => (typeof input.content === 'string' ? input : {}),
    output({ data }) {
      // Text that is not JSON breaks no keyword, and its error has these fields all the same.
      const errors = data.errors?.map((error) => ({
        ...error,
        schemaPath: error.schemaPath ?? '#',
        params: error.params ?? {},
      }));
      return JSON.stringify({ ...data, errors }, null, 2);
    },
  });
}

export const outputValidator = createOutputValidator(READY);
