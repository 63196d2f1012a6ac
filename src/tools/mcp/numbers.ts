// A number that JavaScript cannot hold travels through a run as a string of its digits. A server's schema still says
// "integer", so such a string counts as a number wherever the schema wants one.
import { isNumber } from 'lossless-json';
import { isObject, type Json, type JsonObject, mapValues } from '../../../machines/json.js';
import { misspeltArguments } from '../dropped-arguments.js';
import { inputValidator } from '../input-validator.js';
import { fromJsonSchema } from '../json-schema.js';
import { readNumber } from '../parse-json.js';
import { SchemaNode } from '../schema-node.js';
import type { Issue, Schema } from '../tool.js';
import { guarded } from '../validator.js';
import { bareNumber } from './wire.js';

const isLongNumber = (text: string) => isNumber(text) && typeof readNumber(text) === 'string';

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
    const { types, takesInteger } = path.reduce((node, key) => node.at(key), new SchemaNode(root));
    if (types.has('string') || !types.has('number')) return item;
    return change(item, { path: [...path], takesInteger });
  };
  return visit(value as Json);
}

/** The nearest number, which is near enough to check a type or a bound. */
const nearest = (digits: string) => Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, Number(digits)));

/** A server's input schema. */
export function inputTakingLongNumbers({ jsonSchema }: Schema): Schema {
  const { validate } = fromJsonSchema(jsonSchema);
  const validateDigits: Schema['validate'] = (value) => {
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
  };
  return {
    jsonSchema,
    validate: guarded(inputValidator(() => jsonSchema, validateDigits, misspeltArguments, { sendsDigits: true })),
  };
}

/** An output as its schema should see it. */
export const withNearestNumbers = (output: unknown, schema: JsonObject): Json =>
  mapLongNumbers(output, schema, nearest);

/** Arguments as they go to the server. */
export const toArguments = (input: unknown, schema: JsonObject): Json => mapLongNumbers(input, schema, bareNumber);
