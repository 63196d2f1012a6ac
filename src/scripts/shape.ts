import { isObject, type Json } from '../../machines/json.js';
import { clip } from '../../machines/text.js';

/** The shape of a value, with a sample of each leaf: `{ orders: [{ id: "O1", total: 950 }, …50 in all] }`. */
export function shapeOf(value: Json | undefined, depth = 0): string {
  if (Array.isArray(value)) {
    // Its items may differ, so the fields of the first few are put together.
    const sample = value.slice(0, 20).every(isObject) ? Object.assign({}, ...value.slice(0, 20).reverse()) : value[0];
    return value.length
      ? `[${shapeOf(sample, depth + 1)}${value.length > 1 ? `, …${value.length} in all` : ''}]`
      : '[]';
  }
  if (!isObject(value))
    return JSON.stringify(typeof value === 'string' ? clip(value, depth ? 40 : 200) : (value ?? null));
  if (depth > 5) return '{…}';
  const fields = Object.entries(value);
  const shown = fields.slice(0, 40).map(([key, field]) => `${clip(key, 60)}: ${shapeOf(field, depth + 1)}`);
  return clip(`{ ${shown.join(', ')}${fields.length > 40 ? `, …${fields.length} fields in all` : ''} }`, 2000);
}

/** Whether any object in a value, at any depth, has this key. */
export function hasKey(value: Json | undefined, key: string): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return (!Array.isArray(value) && Object.hasOwn(value, key)) || Object.values(value).some((part) => hasKey(part, key));
}

/** Whether a JSON Schema, at any depth, has a property of this name. */
export function declaresKey(schema: Json | undefined, key: string): boolean {
  if (typeof schema !== 'object' || schema === null) return false;
  const isHere = isObject(schema) && isObject(schema.properties) && Object.hasOwn(schema.properties, key);
  return isHere || Object.values(schema).some((part) => declaresKey(part, key));
}
