import { type $ZodType, config, type ParsePayload, util } from 'zod/v4/core';
import { type JsonObject, setOwn } from '../../machines/json.js';
import { describeSchema, type StandardSchema } from './describe-schema.js';
import { failureOf } from './faults.js';
import { fromJsonSchema } from './json-schema.js';
import type { Issue, Schema, Validated } from './tool.js';

/** An issue as the Standard Schema gives it, with the fields that zod adds. */
interface StandardIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
  readonly code?: string | undefined;
  readonly keys?: readonly string[];
  readonly expected?: unknown;
  readonly errors?: readonly (readonly StandardIssue[])[];
}
type StandardResult<T> =
  { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly StandardIssue[] };

type NotAValidator = { readonly '~standard'?: never; readonly validate?: never };
export type JsonSchema = NotAValidator & (object | { readonly [keyword: string]: unknown });

/** What `input` and `output` accept. */
export type SchemaSource<T = unknown> = StandardSchema<T> | Schema<T> | JsonSchema;

type Later<T> = T | Promise<T>;
const after = <T, U>(value: Later<T>, next: (value: T) => Later<U>): Later<U> =>
  value instanceof Promise ? value.then(next) : next(value);

const pathOf = ({ path = [] }: StandardIssue): Issue['path'] =>
  Array.from(path, (part) => (typeof part === 'object' ? part.key : part)).map((key) =>
    typeof key === 'number' ? key : String(key),
  );

function toIssues(issue: StandardIssue): Issue[] {
  const path = pathOf(issue);
  if (issue.code === 'unrecognized_keys' && issue.keys) {
    return issue.keys.map((key) => ({ path: [...path, key], message: 'Not allowed here' }));
  }
  if (issue.expected === 'date') {
    return [
      { path, message: 'Expected a date such as 2030-01-31, or a time with its zone such as 2030-01-31T09:00:00Z' },
    ];
  }
  // zod says only "Invalid input" of a union, which gives a planner nothing to mend.
  const branches = issue.code === 'invalid_union' ? (issue.errors ?? []) : [];
  const reasons = branches.flatMap((branch) => branch.flatMap(toIssues).slice(0, 1)).slice(0, 5);
  const told = reasons.map((reason) => [reason.path.join('/'), reason.message].filter(Boolean).join(': '));
  return [{ path, message: told.length > 0 ? `Fits none of its forms: ${told.join('; ')}` : issue.message }];
}

/** A plan is JSON, so a date or a bigint arrives as text. Converts, in `holder`, those that the schema asked for. */
function revive(holder: Record<string, unknown>, base: Issue['path'], issues: readonly StandardIssue[]): boolean {
  const revived = issues.map((issue) => {
    const path = [...base, ...pathOf(issue)];
    if (issue.code === 'invalid_union') return revive(holder, path, issue.errors?.flat() ?? []);
    const key = String(path.pop());
    const parent = path.reduce((value, part) => value?.[part] as typeof holder, holder);
    const given = parent?.[key];
    const text = typeof given === 'string' || Number.isSafeInteger(given) ? String(given) : '';
    const day = /^\d{4}-\d\d-(\d\d)(?=$|T.*(Z|[+-]\d\d:\d\d)$)/.exec(text);
    // `Date` would turn 30 February into a day in March.
    const isDate = day && new Date(day[0]).getUTCDate() === Number(day[1]) && !Number.isNaN(Date.parse(text));
    if (issue.expected === 'date' && isDate) setOwn(parent, key, new Date(text));
    else if (issue.expected === 'bigint' && /^-?\d+$/.test(text)) setOwn(parent, key, BigInt(text));
    else return false;
    return true;
  });
  return revived.includes(true);
}

function runner(source: StandardSchema): (value: unknown) => Later<StandardResult<unknown>> {
  if (!('_zod' in source)) return (value) => source['~standard'].validate(value) as Later<StandardResult<unknown>>;
  // zod's public calls either always return a promise, or try without one first: that runs an asynchronous
  // refinement twice, and leaves the first run's rejection unhandled.
  const { _zod: zod } = source as unknown as $ZodType;
  const finish = ({ value, issues }: ParsePayload): StandardResult<unknown> =>
    issues.length === 0 ? { value } : { issues: issues.map((issue) => util.finalizeIssue(issue, {}, config())) };
  return (value) => after(zod.run({ value, issues: [] }, { async: true }), finish);
}

/** Copies arrays and plain objects, each once: a tool's raw output may hold cycles, shared parts and instances. */
function copy(value: unknown, copies?: Map<unknown, unknown>): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) return value;
  if (copies?.has(value)) return copies.get(value);
  const made = (Array.isArray(value) ? value.slice() : { ...value }) as Record<string, unknown>;
  let known = copies?.set(value, made);
  for (const key of Object.keys(made)) {
    if (typeof made[key] !== 'object') continue;
    known ??= new Map([[value, made]]);
    setOwn(made, key, copy(made[key], known));
  }
  return made;
}

function standardValidator(source: StandardSchema): Schema['validate'] {
  const run = runner(source);
  const report = (result: StandardResult<unknown>): Validated<unknown> =>
    result.issues ? { issues: Array.from(result.issues).flatMap(toIssues) } : { value: result.value };
  return (value) => {
    // A copy, because a transform may write on what it is given.
    const holder = { value: copy(value) };
    return after(run(holder.value), (result) => {
      if (!result.issues) return report(result);
      holder.value = copy(value);
      return revive(holder, ['value'], Array.from(result.issues)) ? after(run(holder.value), report) : report(result);
    });
  };
}

/** Validation never throws: a refinement or transform that does has refused the value. */
function guarded<T>(validate: Schema<T>['validate']): Schema<T>['validate'] {
  const refuse = (error: unknown) => ({ issues: [{ path: [], message: failureOf(error).message }] });
  return (value) => {
    try {
      const result = validate(value);
      return result instanceof Promise ? result.catch(refuse) : result;
    } catch (error) {
      return refuse(error);
    }
  };
}

export const isSchema = (value: unknown): value is Schema =>
  typeof value === 'object' &&
  value !== null &&
  'jsonSchema' in value &&
  typeof (value as Schema).validate === 'function' &&
  !(Symbol.for('vercel.ai.schema') in value);

const isStandard = (value: unknown): value is StandardSchema =>
  typeof (value as Partial<StandardSchema> | undefined)?.['~standard']?.validate === 'function';

/**
 * Puts any accepted kind of schema behind one face. `io` says which side of a transform `jsonSchema` describes.
 * Throws, with the end of a sentence that begins with the schema's name, if `source` is no usable schema.
 */
export function toSchema(source: unknown, io: 'input' | 'output' = 'input'): Schema {
  if (isStandard(source)) {
    let described: JsonObject | undefined;
    return {
      get jsonSchema() {
        described ??= describeSchema(source, io);
        return described;
      },
      validate: guarded(standardValidator(source)),
    };
  }
  if (isSchema(source)) return source;
  if (typeof source !== 'object' || source === null || Array.isArray(source)) {
    throw new Error('must be a zod schema, another Standard Schema or a JSON Schema, such as z.object({})');
  }
  if (Symbol.for('vercel.ai.schema') in source) {
    throw new Error("is an AI SDK schema. Pass the JSON Schema itself, or use aiSdkTools from 'planchart/ai-sdk'");
  }
  if (Object.values(source).some(isStandard)) throw new Error('is an object of schemas. Wrap it in z.object(...)');
  const { jsonSchema, validate } = fromJsonSchema(source);
  return { jsonSchema, validate: guarded(validate) };
}
