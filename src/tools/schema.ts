import type { JsonObject } from '../../machines/json.js';
import { describeSchema, type StandardSchema } from './describe-schema.js';
import { droppedArguments, misspeltArguments } from './dropped-arguments.js';
import { inputValidator } from './input-validator.js';
import { fromJsonSchema } from './json-schema.js';
import { standardValidator } from './standard-schema.js';
import type { Schema } from './tool.js';
import { copy, guarded } from './validator.js';

type NotAValidator = { readonly '~standard'?: never; readonly validate?: never };
export type JsonSchema = NotAValidator & (object | { readonly [keyword: string]: unknown });

/** What `input` and `output` accept. */
export type SchemaSource<T = unknown> = StandardSchema<T> | Schema<T> | JsonSchema;

export const isSchema = (value: unknown): value is Schema =>
  typeof value === 'object' &&
  value !== null &&
  'jsonSchema' in value &&
  typeof (value as Schema).validate === 'function' &&
  !(Symbol.for('vercel.ai.schema') in value);

const isStandard = (value: unknown): value is StandardSchema =>
  typeof (value as Partial<StandardSchema> | undefined)?.['~standard']?.validate === 'function';

/**
 * Puts any accepted kind of schema behind one face. `io` says which side of a transform `jsonSchema` describes;
 * an `input` schema also refuses arguments that would not reach the tool as they were sent.
 * Throws, with the end of a sentence that begins with the schema's name, if `source` is no usable schema.
 */
export function toSchema(source: unknown, io: 'input' | 'output'): Schema {
  if (isStandard(source)) {
    let described: JsonObject | undefined;
    const describe = () => (described ??= describeSchema(source, io));
    const validator = standardValidator(source);
    const validate = (value: unknown) => validator(() => copy(value));
    return {
      get jsonSchema() {
        return describe();
      },
      validate: guarded(
        io === 'input' ? inputValidator(describe, validate, droppedArguments(guarded(validator))) : validate,
      ),
    };
  }
  if (isSchema(source)) return source;
  if (typeof source !== 'object' || source === null || Array.isArray(source)) {
    throw new Error('must be a zod schema, another Standard Schema or a JSON Schema, such as z.object({})');
  }
  if (Symbol.for('vercel.ai.schema') in source) {
    throw new Error("is an AI SDK schema. Pass the JSON Schema itself, or use aiSdkTools from 'planchart/ai-sdk'");
  }
  if ('safeParse' in source && typeof source.safeParse === 'function') {
    throw new Error('is a schema of zod 3.23 or older, which cannot be read. Upgrade to zod 4, or to 3.24 at least');
  }
  if (Object.values(source).some(isStandard)) throw new Error('is an object of schemas. Wrap it in z.object(...)');
  const { jsonSchema, validate } = fromJsonSchema(source);
  return {
    jsonSchema,
    validate: guarded(io === 'input' ? inputValidator(() => jsonSchema, validate, misspeltArguments) : validate),
  };
}
