import { isObject, type Json, type JsonObject, setOwn } from '../../machines/json.js';
import type { Value } from '../../machines/plan/plan.js';
import { pointerOf } from '../../machines/plan/pointer.js';
import { hasMarkers, literal, markersOf, sourcesOf } from '../../machines/plan/values.js';
import { preview } from './preview.js';
import { readValue, segmentsOf, typesAt } from './read-value.js';

export const argKinds = ['text', 'json', 'from', 'template', 'derive'] as const;

/** One argument as a model writes it. `name` is a path, as in `to/0`. */
export interface Arg {
  name: string;
  kind: (typeof argKinds)[number];
  value: Json;
}

/** Levels in a path, and in a JSON value. Together they stay within a plan's depth. */
const maxDepth = 28;

type Tree = Map<string, Tree | { value: Value }>;

export const isTooDeep = (value: Json, depth = 0): boolean =>
  depth > maxDepth ||
  (typeof value === 'object' && Object.values(value ?? {}).some((inner) => isTooDeep(inner, depth + 1)));

/** An argument's value, or what is wrong with it. */
function readArg(
  { kind, value }: Arg,
  types: ReadonlySet<string>,
  isStep: (id: string) => boolean,
): { value: Value } | string {
  if (kind === 'text' || kind === 'json') {
    // Sent as it stands, a placeholder for a real step is almost surely a slip, and a write cannot be taken back.
    const source = kind === 'text' && markersOf({ $template: value }).flatMap(sourcesOf).find(isStep);
    if (source)
      return `is text, but refers to {{${source}}}. Use kind "template" to fill it in, or a "json" string to keep it`;
    const read = readValue(kind, value, types);
    if (read.problem !== undefined) return `is ${read.problem}`;
    return isTooDeep(read.value) ? `nests more than ${maxDepth} levels deep` : { value: literal(read.value) };
  }
  if (typeof value !== 'string') return `is of kind "${kind}", so its value must be a string`;
  const reference = /^\{\{([^{}]+)\}\}$/.exec(value)?.[1]?.trim();
  const keepsType = kind === 'from' || (kind === 'template' && types.size > 0 && !types.has('string'));
  return { value: reference && keepsType ? { $from: reference } : { [`$${kind}`]: value } };
}

/** Builds a step's arguments from their paths. `schema` is the tool's; `isStep` knows the ids of the other steps. */
export function readArgs(
  args: Arg[],
  schema: JsonObject,
  isStep: (id: string) => boolean,
  report: (problem: string) => void,
): JsonObject {
  const fault = (name: string, problem: string) => report(`argument ${preview(name, 120)} ${problem}.`);

  function place(root: Tree, arg: Arg): string | undefined {
    const isProperty = isObject(schema.properties) && Object.hasOwn(schema.properties, arg.name);
    const path = isProperty ? [arg.name] : segmentsOf(arg.name.replace(/^\//, ''));
    if (path.length > maxDepth) return `nests more than ${maxDepth} levels deep`;
    if (path.includes('')) return 'has an empty name in its path';
    const reserved = path.find((key) => key === '__proto__' || hasMarkers({ [key]: null }));
    if (reserved) return `has the reserved name ${reserved} in its path`;
    const leaf = readArg(arg, typesAt(schema, path), isStep);
    if (typeof leaf === 'string') return leaf;
    let tree = root;
    for (const [i, key] of path.entries()) {
      const next = tree.get(key) ?? new Map();
      const isLast = i === path.length - 1;
      if (!(next instanceof Map) || (isLast && tree.has(key)))
        return 'overlaps another: give a value whole, or part by part';
      tree.set(key, isLast ? leaf : next);
      tree = next;
    }
    return undefined;
  }

  function objectOf(tree: Tree, path: string[]): JsonObject {
    const object: JsonObject = {};
    for (const [key, node] of tree)
      setOwn(object, key, node instanceof Map ? nested(node, [...path, key]) : node.value);
    return object;
  }

  function nested(tree: Tree, path: string[]): Value {
    const object = objectOf(tree, path);
    if (![...tree.keys()].every((key) => /^(0|[1-9]\d*)$/.test(key))) return object;
    const types = typesAt(schema, path);
    const isDense = [...tree.keys()].every((key) => Number(key) < tree.size);
    if (types.has('object') && !(isDense && types.has('array'))) return object;
    if (!isDense) fault(path.join('/'), 'is a list, so its items must be numbered from 0 with no gaps');
    return Object.values(object);
  }

  const root: Tree = new Map();
  for (const arg of args) {
    const problem = place(root, arg);
    if (problem) fault(arg.name, problem);
  }
  return objectOf(root, []);
}

/** The reverse of `readArgs`, so that a model sees its earlier plan in the notation that it writes. */
export function writeArgs(args: JsonObject | Json[], prefix = ''): JsonObject[] {
  return Object.entries(args).flatMap(([key, value]): JsonObject[] => {
    const name = prefix + pointerOf([key]);
    if (typeof value === 'string') return [{ name, kind: 'text', value }];
    const [marker] = markersOf(value);
    if (marker?.path.length && typeof value === 'object' && value) return writeArgs(value, `${name}/`);
    if (marker && marker.kind !== '$literal') return [{ name, kind: marker.kind.slice(1), value: marker.body }];
    return [{ name, kind: 'json', value: JSON.stringify(marker ? marker.body : value) }];
  });
}
