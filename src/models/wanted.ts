import { getOwn, isObject, type Json, type JsonObject } from '../../machines/json.js';
import { parseJson } from './extract.js';
import { typeOf } from './shape.js';

export const segmentsOf = (path: string): string[] =>
  path.split('/').map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~'));

/** A schema with its local `$ref`s and unions laid out flat. */
function branches(schema: Json | undefined, root: JsonObject, seen = new Set<Json>()): JsonObject[] {
  if (!isObject(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const inner = [schema.anyOf, schema.oneOf, schema.allOf].flat();
  if (typeof schema.$ref === 'string' && schema.$ref.startsWith('#')) {
    const step = (at: Json | undefined, key: string) => (isObject(at) ? getOwn(at, key) : undefined);
    inner.push(segmentsOf(schema.$ref).slice(1).reduce(step, root));
  }
  return [schema, ...inner.flatMap((branch) => branches(branch, root, seen))];
}

function child(schema: JsonObject, key: string): Json | undefined {
  const items = schema.prefixItems ?? schema.items;
  if (Array.isArray(items)) return items[Number(key)] ?? schema.items;
  return (isObject(schema.properties) ? getOwn(schema.properties, key) : items) ?? schema.additionalProperties;
}

/** The JSON types that a tool's schema names at a path. Empty if it does not say. */
export function wantedTypes(root: JsonObject, path: string[]): Set<string> {
  let schemas = branches(root, root);
  for (const key of path) {
    const seen = new Set<Json>();
    schemas = schemas.flatMap((schema) => branches(child(schema, key), root, seen));
  }
  const types = schemas.flatMap((schema) => {
    if (schema.type !== undefined) return schema.type;
    if (schema.const !== undefined) return typeOf(schema.const);
    if (Array.isArray(schema.enum)) return schema.enum.map(typeOf);
    return schema.properties ? 'object' : [];
  });
  return new Set(types.map((type) => (type === 'integer' ? 'number' : String(type))));
}

/**
 * Reads a value that a model wrote as text or as JSON. Models mix the two up for numbers and the like, so where the
 * tool's schema allows only the other reading, that one is taken.
 */
export function readValue(kind: 'text' | 'json', written: Json, types: Set<string>): ReturnType<typeof parseJson> {
  if (typeof written !== 'string') {
    const isMeantAsText = kind === 'text' && types.has('string') && typeof written !== 'object';
    return { value: isMeantAsText ? String(written) : written };
  }
  if (kind === 'text' && (types.size === 0 || types.has('string'))) return { value: written };
  const parsed = parseJson(written);
  const fits = parsed.problem === undefined && types.has(typeOf(parsed.value));
  if (!fits && (kind === 'text' || (types.has('string') && parsed.value != null))) return { value: written };
  if (/^\s*-?\d+\s*$/.test(written) && !Number.isSafeInteger(parsed.value) && parsed.problem === undefined) {
    return { problem: 'a whole number too large to pass on exactly' };
  }
  return parsed;
}
