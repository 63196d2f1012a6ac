// A number that JavaScript cannot hold travels through a run as a string of its digits. A server's schema still says
// "integer", so such a string counts as a number wherever the schema wants one.
import { getOwn, isObject, type Json, type JsonObject, mapValues } from '../../../machines/json.js';
import { readNumber } from '../parse-json.js';
import type { Issue, Schema } from '../tool.js';
import { bareNumber } from './wire.js';

const jsonNumber = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const isLongNumber = (text: string) => jsonNumber.test(text) && typeof readNumber(text) === 'string';

const child = (parent: Json | undefined, key: string | number): Json | undefined =>
  typeof parent === 'object' && parent !== null ? getOwn(parent as JsonObject, String(key)) : undefined;

/** The schemas, with all that they refer to, combine or choose from. */
function spread(schemas: (Json | undefined)[], root: JsonObject): JsonObject[] {
  const found = new Set(schemas.filter(isObject));
  for (const { $ref, allOf, anyOf, oneOf } of found) {
    const keys = typeof $ref === 'string' && /^#(\/|$)/.test($ref) ? $ref.split('/').slice(1) : undefined;
    const target = keys
      ?.map((key) => decodeURIComponent(key).replaceAll('~1', '/').replaceAll('~0', '~'))
      .reduce(child, root);
    for (const part of [target, allOf, anyOf, oneOf].flat()) if (isObject(part)) found.add(part);
  }
  return [...found];
}

function inside(schema: JsonObject, key: string | number): Json | undefined {
  const { properties, additionalProperties, prefixItems, items } = schema;
  if (typeof key === 'string') return child(properties, key) ?? additionalProperties;
  return child(prefixItems, key) ?? (Array.isArray(items) ? items[key] : items);
}

type Change = (digits: string, place: { path: Issue['path']; takesInteger: boolean }) => Json;

/** A copy of `value` in which `change` has replaced each long number whose place takes a number and no string. */
function mapLongNumbers(value: unknown, root: JsonObject, change: Change): Json {
  const path: Issue['path'] = [];
  const visitAt = (item: Json, key: string | number): Json => {
    path.push(key);
    const made = visit(item);
    path.pop();
    return made;
  };
  const visit = (item: Json): Json => {
    if (Array.isArray(item)) return item.map(visitAt);
    if (isObject(item)) return mapValues(item, visitAt);
    if (typeof item !== 'string' || !isLongNumber(item)) return item;
    let schemas = spread([root], root);
    for (const key of path) {
      const inner = schemas.map((schema) => inside(schema, key));
      schemas = spread(inner, root);
    }
    const types = new Set(schemas.flatMap(({ type }) => type));
    const takesInteger = types.has('integer');
    if (types.has('string') || !(takesInteger || types.has('number'))) return item;
    return change(item, { path: [...path], takesInteger });
  };
  return visit(value as Json);
}

/** The nearest number, which is near enough to check a type or a bound. */
const nearest = (digits: string) => Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, Number(digits)));

/** A server's input schema. Its `validate` must be synchronous, as a JSON Schema's is. */
export function inputTakingLongNumbers({ jsonSchema, validate }: Schema): Schema {
  return {
    jsonSchema,
    validate(value) {
      const issues: Issue[] = [];
      const view = mapLongNumbers(value, jsonSchema, (digits, { path, takesInteger }) => {
        const isWhole = /^-?\d+$/.test(digits);
        // Servers in every language read a "number" as a double, and a rounded id names another record.
        if (isWhole && !takesInteger) {
          issues.push({
            path,
            message: `The server reads this as a floating-point number, which would round ${digits}`,
          });
        }
        return nearest(digits);
      });
      const result = validate(view);
      if (issues.length > 0) return { issues };
      return 'value' in result ? { value } : result;
    },
  };
}

/** An output as its schema should see it. */
export const withNearestNumbers = (output: unknown, schema: JsonObject): Json =>
  mapLongNumbers(output, schema, nearest);

/** Arguments as they go to the server. */
export const toArguments = (input: unknown, schema: JsonObject): Json => mapLongNumbers(input, schema, bareNumber);
