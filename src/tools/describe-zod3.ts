// zod 3 has no converter of its own, and shows a schema's kind only in `_def`, which no longer changes. The one library
// that does this is retired, and would load all of zod 3 into every app.
import { mapValues } from '../../machines/json.js';

export const dateTime = { type: 'string', format: 'date-time' };
export const bigInteger = { type: 'string', pattern: '^-?\\d+$' };

/** The parts of a zod 3 schema that say what it accepts. */
export interface Zod3 {
  description?: string;
  _def: Partial<Record<'innerType' | 'schema' | 'in' | 'type' | 'valueType' | 'left' | 'right', Zod3>> & {
    typeName: string;
    checks?: { kind: string; value?: number; inclusive?: boolean; regex?: RegExp }[];
    value?: unknown;
    values?: Record<string, unknown>;
    options?: Zod3[];
    items?: Zod3[];
    unknownKeys?: string;
    catchall?: Zod3;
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

/** What this leaves out is still enforced, by the schema itself. */
export function fromZod3(schema: Zod3 | undefined, ancestors: Zod3[] = []): object {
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
      ...(def.unknownKeys === 'passthrough' && { additionalProperties: {} }),
      ...(def.catchall?._def.typeName !== 'ZodNever' && { additionalProperties: inner(def.catchall) }),
    }),
    intersection: () => ({ allOf: [inner(def.left), inner(def.right)] }),
    nullable: () => ({ anyOf: [inner(def.innerType), { type: 'null' }] }),
    default: () => ({ ...inner(def.innerType), default: def.defaultValue?.() }),
  };
  const wrapped = def.innerType ?? def.schema ?? def.in ?? def.type ?? def.getter?.();
  const form = forms[kind]?.() ?? (def.options ? { anyOf: def.options.map(inner) } : inner(wrapped));
  return schema.description ? { ...form, description: schema.description } : form;
}
