import * as haft from '../../index.js';
import { object, text } from '../mapping/schema.js';
import { type BaseToolConfig, pick } from './config.js';
import { type AgentoolTool, dropIn, READY_CONFIG } from './tool.js';

/** A longer schema would cost more on every request than it saves. */
const MAX_DESCRIBED_SCHEMA_CHARS = 20_000;

export type JsonSchemaValue = unknown;
export type JsonSchemaObject = Record<string, JsonSchemaValue>;
export type JsonSchema = JsonSchemaObject | boolean;
/** What the tool's string holds, as JSON. */
export type OutputValidationResult = haft.OutputValidatorData;
export type OutputValidationError = haft.ValidationError;
export type OutputValidatorTurnLike = haft.OutputValidatorTurn;
export type OutputValidatorUsageOptions = NonNullable<Parameters<typeof haft.checkOutputValidatorUsage>[1]>;
export type OutputValidatorUsageResult = haft.OutputValidatorUsage;

export interface OutputValidatorConfig
  extends BaseToolConfig,
    Pick<haft.OutputValidatorOptions, 'schemaId' | 'example' | 'errorMode'> {
  schema?: JsonSchema | undefined;
  /** `allErrors`, `discriminator` and `validateFormats` count. Any other that could change a verdict is an error. */
  ajvOptions?: Record<string, unknown> | undefined;
}

/** Empty for a circular value. Making the tool must not throw: its calls say what is wrong with the schema. */
function asJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? '';
  } catch {
    return '';
  }
}

export function outputValidatorPrompt({ schema, schemaId, example }: OutputValidatorConfig = {}): string {
  const json = asJson(schema);
  const id = schemaId ?? (typeof schema === 'object' ? (schema?.$id ?? schema?.id ?? schema?.title) : undefined);
  return [
    "Validate your exact final JSON response against the application's JSON Schema before you give it. Pass all of it as `content`. Correct every error and validate again, then answer with exactly the JSON that passed.",
    id && `Schema id: ${id}`,
    json && json.length <= MAX_DESCRIBED_SCHEMA_CHARS && `Schema: ${json}`,
    asJson(example) && `Example: ${asJson(example)}`,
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
      // An error about text that is not JSON has no `schemaPath` or `params`, but agentool's programs expect both.
      const errors = data.errors?.map((error) => ({
        ...error,
        schemaPath: error.schemaPath ?? '#',
        params: error.params ?? {},
      }));
      return JSON.stringify({ ...data, errors }, null, 2);
    },
  });
}

export const outputValidator = createOutputValidator(READY_CONFIG);
