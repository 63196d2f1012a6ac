import { type $ZodType, toJSONSchema } from 'zod/v4/core';
import { type JsonObject, mapValues } from '../../machines/json.js';
import { toJson } from './to-json.js';

/** The interface that zod, Valibot, ArkType and others share: https://standardschema.dev */
export interface StandardSchema<T = unknown> {
  readonly '~standard': {
    readonly vendor: string;
    readonly validate: (value: unknown) => unknown;
    readonly types?: { readonly output: T } | undefined;
    readonly jsonSchema?: Record<'input' | 'output', (options: { target: 'draft-2020-12' }) => unknown>;
  };
}

const dateTime = { type: 'string', format: 'date-time' };
const bigInteger = { type: 'string', pattern: '^-?\\d+$' };

/** The parts of a zod 3 schema that say what it accepts. */
interface Zod3 {
  description?: string;
  _def: Partial<Record<'innerType' | 'schema' | 'in' | 'type' | 'valueType' | 'left' | 'right', Zod3>> & {
    typeName: string;
    checks?: { kind: string; value?: number; inclusive?: boolean; regex?: RegExp }[];
    value?: unknown;
    values?: Record<string, unknown>;
    options?: Zod3[];
    items?: Zod3[];
    unknownKeys?: string;
    shape?(): Record<string, Zod3>;
    getter?(): Zod3;
    defaultValue?(): unknown;
  };
}

const isOptional = ({ _def: def }: Zod3): boolean => {
  const inner = def.innerType ?? def.schema ?? def.in;
  return /^Zod(Optional|Default|Catch|Any|Unknown)$/.test(def.typeName) || (inner !== undefined && isOptional(inner));
};

function zod3Checks({ _def: { typeName, checks = [] } }: Zod3): object[] {
  return checks.map(({ kind, value, inclusive, regex }) => {
    if (kind === 'int') return { type: 'integer' };
    if (kind === 'regex') return { pattern: regex?.source };
    if (kind === 'email' || kind === 'uuid' || kind === 'date' || kind === 'url') return { format: kind };
    if (kind === 'datetime') return dateTime;
    if (kind !== 'min' && kind !== 'max') return {};
    if (typeName === 'ZodString') return { [`${kind}Length`]: value };
    return { [inclusive ? `${kind}imum` : `exclusiveM${kind.slice(1)}imum`]: value };
  });
}

/** zod 3 has no converter of its own. What this leaves out is still enforced, by the schema itself. */
function fromZod3(schema: Zod3 | undefined, ancestors: Zod3[]): object {
  // A recursive schema is shown one level deep.
  if (!schema || ancestors.includes(schema) || ancestors.length > 24) return {};
  const def = schema._def;
  const inner = (child: Zod3 | undefined) => fromZod3(child, [...ancestors, schema]);
  const kind = def.typeName.slice(3).toLowerCase();
  const shape = def.shape?.() ?? {};
  const forms: Record<string, () => object> = {
    string: () => Object.assign({ type: kind }, ...zod3Checks(schema)),
    number: () => Object.assign({ type: kind }, ...zod3Checks(schema)),
    boolean: () => ({ type: kind }),
    null: () => ({ type: kind }),
    date: () => dateTime,
    bigint: () => bigInteger,
    literal: () => ({ const: def.value }),
    enum: () => ({ enum: def.values }),
    nativeenum: () => ({
      enum: Object.values(def.values ?? {}).filter((value) => typeof def.values?.[String(value)] !== 'number'),
    }),
    array: () => ({ type: kind, items: inner(def.type) }),
    tuple: () => ({ type: 'array', prefixItems: def.items?.map(inner) }),
    record: () => ({ type: 'object', additionalProperties: inner(def.valueType) }),
    object: () => ({
      type: kind,
      properties: mapValues(shape, inner),
      required: Object.entries(shape).flatMap(([key, field]) => (isOptional(field) ? [] : key)),
      ...(def.unknownKeys === 'strict' && { additionalProperties: false }),
    }),
    intersection: () => ({ allOf: [inner(def.left), inner(def.right)] }),
    nullable: () => ({ anyOf: [inner(def.innerType), { type: 'null' }] }),
    default: () => ({ ...inner(def.innerType), default: def.defaultValue?.() }),
  };
  const wrapped = def.innerType ?? def.schema ?? def.in ?? def.type ?? def.getter?.();
  const form = forms[kind]?.() ?? (def.options ? { anyOf: def.options.map(inner) } : inner(wrapped));
  return schema.description ? { ...form, description: schema.description } : form;
}

function convert(schema: StandardSchema, io: 'input' | 'output'): unknown {
  if ('_zod' in schema) {
    return toJSONSchema(schema as unknown as $ZodType, {
      io,
      unrepresentable: 'any',
      override({ zodSchema, jsonSchema }) {
        const { type } = zodSchema._zod.def;
        if (type === 'date' || type === 'bigint') Object.assign(jsonSchema, type === 'date' ? dateTime : bigInteger);
        // These say nothing to a model that `format` and `integer` do not, and are paid for in every prompt.
        if (/^(email|uuid|date|date-time|ipv[46]|duration)$/.test(jsonSchema.format ?? '')) delete jsonSchema.pattern;
        if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
        if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      },
    });
  }
  const { vendor, jsonSchema } = schema['~standard'];
  if (jsonSchema) return jsonSchema[io]({ target: 'draft-2020-12' });
  return vendor === 'zod' && '_def' in schema ? fromZod3(schema as unknown as Zod3, []) : undefined;
}

/** The JSON Schema that a planner is shown for a Standard Schema. One that offers none is shown as open. */
export function describeSchema(schema: StandardSchema, io: 'input' | 'output'): JsonObject {
  let converted: unknown;
  try {
    converted = convert(schema, io);
  } catch {
    // Libraries throw on types that JSON Schema cannot express; the schema still validates.
  }
  const { $schema: _, ...described } = toJson(converted ?? (io === 'input' ? { type: 'object' } : {}))
    .json as JsonObject;
  return described;
}
