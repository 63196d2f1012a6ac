import { getOwn, isObject, type Json } from '../../machines/json.js';
import { typeOf } from '../tools/schema-node.js';
import { extractJson } from './extract.js';
import { preview } from './preview.js';

/** The part of JSON Schema that every server's structured output accepts. */
export type Shape =
  | { type: 'string'; enum?: string[] }
  | { type: 'boolean' }
  | { type: 'array'; items: Shape }
  | { type: 'object'; properties: Record<string, Shape>; required: string[]; additionalProperties: false };

export const text: Shape = { type: 'string' };
export const flag: Shape = { type: 'boolean' };
export const choice = (options: readonly string[]): Shape => ({ type: 'string', enum: [...options] });
export const list = (items: Shape): Shape => ({ type: 'array', items });
export const record = (properties: Record<string, Shape>): Shape => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});

/** How far a reply may stray from its shape, by field name: many servers do not enforce one. */
interface Leeway {
  /** A field that tells the reply from other JSON around it. */
  key: string;
  /** Every other field may be absent or null. */
  needed: string[];
  /** These may hold any JSON. */
  free: string[];
}

function* misfits(value: Json, shape: Shape, place: string, leeway: Leeway): Generator<string> {
  const subject = place || 'The reply';
  if (typeOf(value) !== shape.type) {
    yield `${subject} must be a JSON ${shape.type}, not ${preview(value, 80)}.`;
  } else if (shape.type === 'string' && shape.enum && !shape.enum.includes(String(value))) {
    yield `${subject} must be one of ${shape.enum.join(', ')}, not ${preview(value, 80)}.`;
  } else if (shape.type === 'array' && Array.isArray(value)) {
    for (const [i, item] of value.entries()) yield* misfits(item, shape.items, `${place}[${i}]`, leeway);
  } else if (shape.type === 'object' && isObject(value)) {
    for (const [name, field] of Object.entries(shape.properties)) {
      const given = getOwn(value, name);
      const isFree = leeway.free.includes(name);
      if (given === undefined || (given === null && !isFree)) {
        if (leeway.needed.includes(name)) yield `${subject} lacks "${name}".`;
      } else if (!isFree) yield* misfits(given, field, place ? `${place}.${name}` : name, leeway);
    }
    // Inside, a misnamed field such as "arguments" would lose part of a call.
    for (const name of place ? Object.keys(value) : []) {
      if (shape.required.includes(name)) continue;
      yield `${subject} has no field ${preview(name, 80)}; its fields are ${shape.required.join(', ')}.`;
    }
  }
}

/** Reads a model's text as a `Reply`, which must describe `shape`. */
export function readShape<Reply>(
  reply: string,
  shape: Shape,
  leeway: Leeway,
): { reply: Reply; problems?: undefined } | { problems: string[] } {
  const { value, problem } = extractJson(reply, leeway.key);
  if (problem !== undefined) return { problems: [problem] };
  const problems = [...misfits(value, shape, '', leeway)];
  return problems.length > 0 ? { problems } : { reply: value as Reply };
}
