import { getOwn, isObject, type Json, type JsonObject } from '../../machines/json.js';
import { keyOfToken, type Path } from '../../machines/plan/pointer.js';

export const typeOf = (value: Json): string =>
  value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;

/** A `$ref` should be percent-encoded, but zod writes names as they are. */
function keyOfFragment(token: string): string {
  try {
    return keyOfToken(decodeURIComponent(token));
  } catch {
    return keyOfToken(token);
  }
}

/** What a `$ref` points to, if that is within `root`. */
export const schemaAt = (root: JsonObject, ref: string): Json | undefined =>
  ref.startsWith('#') ? (valueAt(root, ref.split('/').slice(1).map(keyOfFragment)) as Json | undefined) : undefined;

/** A schema with its local `$ref`s, unions and conditions laid out flat. */
function branches(schema: Json | undefined, root: JsonObject, seen: Set<Json>): JsonObject[] {
  if (!isObject(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const dependent = isObject(schema.dependentSchemas) ? Object.values(schema.dependentSchemas) : [];
  const inner = [schema.anyOf, schema.oneOf, schema.allOf, schema.then, schema.else, dependent].flat();
  if (typeof schema.$ref === 'string') inner.push(schemaAt(root, schema.$ref));
  return [schema, ...inner.flatMap((branch) => branches(branch, root, seen))];
}

const tupleOf = ({ prefixItems, items }: JsonObject): Json[] => [prefixItems, items].find(Array.isArray) ?? [];

function child(schema: JsonObject, key: string): Json | undefined {
  const named = isObject(schema.properties)
    ? getOwn(schema.properties, key)
    : tupleOf(schema).find((_, index) => String(index) === key);
  return named ?? schema.items ?? schema.additionalProperties;
}

function typesOf(schema: JsonObject): Json {
  if (schema.type !== undefined) return schema.type;
  if (schema.const !== undefined) return typeOf(schema.const);
  if (Array.isArray(schema.enum)) return schema.enum.map(typeOf);
  return schema.properties ? 'object' : [];
}

/** What a JSON Schema says of one place in a value, over all the forms that the value may take. */
export class SchemaNode {
  /** The JSON types named here, with `integer` as `number`. Empty if the schema does not say. */
  readonly types: ReadonlySet<string>;
  readonly takesInteger: boolean;
  /** The properties that some form declares. */
  readonly names: ReadonlySet<string>;
  /** The properties that every form of an object declares. */
  readonly sharedNames: ReadonlySet<string>;
  /** Whether some form says that it takes properties that it does not list. */
  readonly isOpen: boolean;
  /** Whether some form lists its properties, and none says that it takes others. */
  readonly isClosed: boolean;
  /** Whether some form gives a schema to the properties that it does not list. */
  readonly isMap: boolean;
  private readonly root: JsonObject;
  private readonly schemas: JsonObject[];
  private readonly listed: ReadonlySet<string>;
  private readonly children = new Map<string | undefined, SchemaNode>();

  constructor(root: JsonObject, given: (Json | undefined)[] = [root]) {
    const seen = new Set<Json>();
    const schemas = given.flatMap((schema) => branches(schema, root, seen));
    const forms = schemas.flatMap(({ properties }) => (isObject(properties) ? [properties] : []));
    const others = schemas.flatMap((schema) => schema.patternProperties || schema.additionalProperties || []);
    this.root = root;
    this.schemas = schemas;
    this.types = new Set(schemas.flatMap(typesOf).map((type) => (type === 'integer' ? 'number' : String(type))));
    this.takesInteger = schemas.flatMap(typesOf).includes('integer');
    this.names = new Set(forms.flatMap(Object.keys));
    this.listed = new Set([...this.names, ...schemas.flatMap((schema) => Object.keys(tupleOf(schema)))]);
    this.sharedNames = new Set([...this.names].filter((name) => forms.every((form) => Object.hasOwn(form, name))));
    this.isOpen = others.length > 0;
    this.isClosed = forms.length > 0 && !this.isOpen;
    this.isMap = others.some((other) => isObject(other) && Object.keys(other).length > 0);
  }

  at(key: string | number): SchemaNode {
    // Keys that the schema does not name share one node, so that data cannot make the cache grow.
    const name = this.listed.has(String(key)) ? String(key) : undefined;
    let node = this.children.get(name);
    if (!node) {
      node = new SchemaNode(
        this.root,
        this.schemas.map((schema) => child(schema, String(key))),
      );
      this.children.set(name, node);
    }
    return node;
  }
}

export type Holder = Record<string | number, unknown>;

/** Calls `visit` for each property and item, at any depth. `path` leads to `holder`, and is reused: copy it to keep it. */
export function walk(
  value: unknown,
  node: SchemaNode,
  visit: (holder: Holder, key: string | number, node: SchemaNode, path: Path) => void,
  path: Path = [],
): void {
  if (typeof value !== 'object' || value === null) return;
  const holder = value as Holder;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    visit(holder, key, node, path);
    if (typeof holder[key] !== 'object') continue;
    path.push(key);
    walk(holder[key], node.at(key), visit, path);
    path.pop();
  }
}

export const valueAt = (value: unknown, path: Path): unknown =>
  path.reduce((at, key) => (typeof at === 'object' && at ? getOwn(at as Holder, String(key)) : undefined), value);
