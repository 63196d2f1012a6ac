import { dereference, type OutputUnit, type SchemaDraft, validate } from '@cfworker/json-schema';
import { clone, getOwn, isObject, type Json, type JsonObject, mapValues } from '../../machines/json.js';
import { keyOfToken } from '../../machines/plan/pointer.js';
import { toJson } from './to-json.js';
import type { Issue, Schema } from './tool.js';

const types = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
/** Python's names, which many published tool definitions use. */
const typeAliases: Record<string, string> = {
  dict: 'object',
  list: 'array',
  tuple: 'array',
  str: 'string',
  float: 'number',
  double: 'number',
  int: 'integer',
  bool: 'boolean',
};
const holdsSchemas =
  /^(items|prefixItems|(additional|unevaluated)(Items|Properties)|contains|propertyNames|not|if|then|else|(all|any|one)Of)$/;
const holdsNamedSchemas = /^(properties|patternProperties|\$defs|definitions|dependentSchemas)$/;

function tidyType(type: Json, at: string): string {
  const name = String(type).toLowerCase();
  if (name === 'any' || types.includes(name)) return name;
  const alias = getOwn(typeAliases, name);
  if (alias) return alias;
  throw new Error(`has the type ${JSON.stringify(type)} at ${at}. Use one of: ${types.join(', ')}`);
}

/** The validator reads patterns in Unicode mode, which refuses needless escapes and `[\w-.]`; other dialects allow them. */
function tidyPattern(pattern: string, at: string): string {
  const strict = pattern.replace(/\\[wds]-(?!])|\\./gi, (found) => {
    if (found.length === 3) return `${found.slice(0, 2)}\\x2d`;
    return /[ !"#%&',:;<=>@_`~-]/.test(found) ? `\\x${found.charCodeAt(1).toString(16)}` : found;
  });
  for (const candidate of [pattern, strict]) {
    try {
      RegExp(candidate, 'u');
      return candidate;
    } catch {}
  }
  throw new Error(`has the pattern ${JSON.stringify(pattern)} at ${at}. Write it as a JavaScript regular expression`);
}

/** Rewrites the dialects met in the wild (Python, OpenAPI, drafts 3 and 4), which the validator would silently misjudge. */
function tidy(source: Json, at: string): Json {
  if (typeof source === 'boolean') return source;
  if (!isObject(source)) {
    throw new Error(`has ${JSON.stringify(source)} at ${at}, where a schema such as { "type": "string" } belongs`);
  }
  const each = (schemas: JsonObject, key: string) =>
    mapValues(schemas, (one, name) => tidy(one, `${at}/${key}/${name}`));
  const schema = mapValues(source, (value, key) => {
    if (holdsNamedSchemas.test(key) && isObject(value)) return each(value, key);
    if (!holdsSchemas.test(key)) return value;
    return Array.isArray(value) ? value.map((one, i) => tidy(one, `${at}/${key}/${i}`)) : tidy(value, `${at}/${key}`);
  });
  if (schema.type !== undefined) {
    const names = [schema.type, schema.nullable === true ? 'null' : []].flat().map((type) => tidyType(type, at));
    if (names.includes('any')) delete schema.type;
    else schema.type = names.length === 1 ? String(names) : [...new Set(names)];
  }
  if (typeof schema.pattern === 'string') schema.pattern = tidyPattern(schema.pattern, at);
  // The validator's own idea of a `url` refuses private and loopback addresses.
  if (schema.format === 'url') schema.format = 'uri';
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    const limit = schema[bound];
    if (schema[flag] === true && limit !== undefined) schema[flag] = limit;
    else if (typeof schema[flag] === 'boolean') delete schema[flag];
  }
  // The validator takes any `id` for draft 4's address of a schema.
  if (typeof schema.id !== 'string') delete schema.id;
  if (typeof schema.required === 'boolean') delete schema.required;
  for (const key of ['required', 'enum']) {
    if (key in schema && !Array.isArray(schema[key])) throw new Error(`has a "${key}" at ${at} that must be an array`);
  }
  const flagged = Object.entries(isObject(source.properties) ? source.properties : {})
    .filter(([, property]) => isObject(property) && property.required === true)
    .map(([name]) => name);
  if (flagged.length > 0) schema.required = [...new Set([schema.required ?? [], flagged].flat(2))];
  return schema;
}

/** With no draft named, the validator takes the keywords of all of them. `tidy` has brought draft 4 up to 7. */
function draftOf(declared: Json | undefined): SchemaDraft | undefined {
  if (/draft-0[3-7]/.test(String(declared))) return '7';
  return (['2019-09', '2020-12'] as const).find((draft) => String(declared).includes(draft));
}

/** Keywords whose error only introduces the errors that follow it. */
const introduces =
  /^(\$\w*[rR]ef|allOf|properties|(pattern|additional|unevaluated)Properties|propertyNames|dependentSchemas|items|\w+[lx]Items|unevaluatedItems)$/;
/** Keywords that fail as a whole: no one branch is to blame. */
const chooses = /^(anyOf|oneOf|if|contains)$/;

function issueOf({ keyword, instanceLocation, error }: OutputUnit, value: Json): Issue {
  let parent: Json | undefined = value;
  const segments = instanceLocation.split('/').slice(1);
  const path = segments.map((segment) => {
    const key = keyOfToken(decodeURIComponent(segment));
    const indexed = Array.isArray(parent);
    parent = (parent as JsonObject | undefined)?.[key];
    return indexed ? Number(key) : key;
  });
  const missing = /^(required|depend)/.test(keyword) && /not have (?:required property )?"(.*)"\.$/s.exec(error)?.[1];
  if (typeof missing === 'string') return { path: [...path, missing], message: 'Required, but missing' };
  if (keyword === 'false') return { path, message: 'Not allowed here' };
  return { path, message: error.replace(/^Instance (type )?/, 'The value ').replace(/\.$/, '') };
}

function issuesOf(errors: OutputUnit[], value: Json): Issue[] {
  const issues: Issue[] = [];
  let choice: { issue: Issue; within: RegExp; base: string; reasons: number } | undefined;
  for (const unit of errors) {
    const { keyword, keywordLocation } = unit;
    const inside =
      choice &&
      (keyword === 'false' ||
        (keywordLocation.startsWith(choice.base) && choice.within.test(keywordLocation.slice(choice.base.length))));
    if (!inside) choice = undefined;
    if (introduces.test(keyword) || (keyword === 'dependencies' && unit.error.endsWith('schema.'))) continue;
    const issue = issueOf(unit, value);
    if (choice) {
      const where = issue.path.slice(choice.issue.path.length).join('/');
      if (++choice.reasons <= 5) choice.issue.message += `; ${where && `${where}: `}${issue.message}`;
      continue;
    }
    issues.push(issue);
    if (chooses.test(keyword)) {
      const within = new RegExp(`^(${keyword === 'if' ? 'then|else' : keyword})/`);
      choice = { issue, within, base: keywordLocation.slice(0, -keyword.length), reasons: 0 };
    }
  }
  return issues;
}

/** A `Schema` for plain JSON Schema, whose defaults are not filled in. Throws the end of a sentence if it is unusable. */
export function fromJsonSchema(source: object): Schema {
  const jsonSchema = tidy(toJson(source).json, '#') as JsonObject;
  // The validator writes on the schema that it is given.
  const { $schema, ...schema } = clone(jsonSchema);
  const lookup = dereference(schema);
  for (const part of Object.values(lookup)) {
    if (
      typeof part === 'object' &&
      typeof part.$ref === 'string' &&
      lookup[part.__absolute_ref__ ?? ''] === undefined
    ) {
      throw new Error(`refers to "${part.$ref}", which it does not hold. Put that schema under "$defs"`);
    }
  }
  const draft = draftOf($schema);
  return {
    jsonSchema,
    validate(value) {
      const { json } = toJson(value);
      const { valid, errors } = validate(json, schema, draft, lookup, false);
      return valid ? { value } : { issues: issuesOf(errors, json) };
    },
  };
}
