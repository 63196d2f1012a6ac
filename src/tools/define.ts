import { PlanchartError } from '../../machines/errors.js';
import { getOwn, isObject, type JsonObject, setFields } from '../../machines/json.js';
import { longestDelayMs } from '../../machines/limits.js';
import { type Effect, type Risk, risks } from '../../machines/plan/plan.js';
import type { RetryPolicy } from '../../machines/run/backoff.js';
import { isSchema, type SchemaSource, toSchema } from './schema.js';
import type { CallContext, PreviewContext, Reconciled, Schema, Tool, ToolContext } from './tool.js';

/** What a tool does about its effects; the part of a definition that can be laid over a tool from elsewhere. */
export interface ToolBehaviour<Input, Output, Context = unknown> {
  /** `read` changes nothing; `idempotent` may be repeated with the same input and key; `write` is anything else. */
  effect: Effect;
  /** A `high` call needs approval. A function says it of each call. Default: `low` for a read, else `medium`. */
  risk?: Risk | ((input: Input) => Risk);
  /** Lets a call that is not a read overlap with other steps. Default: false. */
  concurrent?: boolean;
  /** Holds even if `execute` ignores its signal. Default: 60,000 ms. */
  timeoutMs?: number;
  /** The tool makes one request, so a 4xx or a connection never made shows that nothing happened. Default: false. */
  atomic?: boolean;
  /** How long the provider may take to commit a call whose reply was lost. Default: `timeoutMs`. */
  settleMs?: number;
  /** A sentence or a diff that shows an approver what the call would do. It must change nothing. */
  preview?: (input: Input, context: PreviewContext<Context>) => string | Promise<string>;
  /** Laid over the agent's `retry`. */
  retry?: Partial<RetryPolicy>;
  /** Returns `true`, or a sentence that says what is wrong with the output. */
  check?: (output: Output, input: Input) => true | string | Promise<true | string>;
  /** Finds out whether a call with an unknown outcome happened. Returns `undefined` if it cannot tell. */
  reconcile?: (input: Input, context: CallContext<Context>) => Reconciled<Output> | Promise<Reconciled<Output>>;
  /** Takes back a call that happened. `output` is all that it returned, as JSON. */
  undo?: (output: Output, context: CallContext<Context> & { input: Input }) => unknown;
}

/** The type of the `output` schema if there is one, else what `execute` returns. */
type OutputOf<Result, Declared> = [Declared] extends [never] ? Result : Declared;

export interface ToolDefinition<Input = JsonObject, Result = unknown, Declared = never, Context = unknown>
  extends ToolBehaviour<NoInfer<Input>, NoInfer<OutputOf<Result, Declared>>, Context> {
  /** Tells the planner what the tool does and when to use it. */
  description: string;
  /** The arguments: a zod schema, another Standard Schema or a JSON Schema, of an object. */
  input: SchemaSource<Input>;
  /** Tells the planner what it can refer to. An output that does not fit makes the step `unexpected`. */
  output?: SchemaSource<Declared>;
  execute: (input: Input, context: ToolContext<Context>) => Result | PromiseLike<Result>;
}

const effects = ['read', 'idempotent', 'write'];
const isFunction = (value: unknown) => typeof value === 'function';

const isRetry = (retry: unknown) =>
  isObject(retry) &&
  Object.entries(setFields(retry)).every(([name, value]) =>
    name === 'maxAttempts'
      ? Number.isInteger(value) && Number(value) >= 1
      : /^(base|max)Ms$/.test(name) && Number.isFinite(value) && Number(value) >= 0,
  );

const rules: Record<string, { required?: true; fits(value: unknown): boolean; wanted: string }> = {
  description: {
    required: true,
    fits: (value) => typeof value === 'string' && value.trim() !== '',
    wanted: 'a sentence that tells the planner what the tool does',
  },
  input: { required: true, fits: () => true, wanted: 'a zod schema or a JSON Schema; z.object({}) for no arguments' },
  output: { fits: () => true, wanted: 'a zod schema or a JSON Schema' },
  effect: {
    required: true,
    fits: (value) => effects.some((effect) => effect === value),
    wanted: "'read' (changes nothing), 'idempotent' (safe to repeat) or 'write' (anything else)",
  },
  execute: { required: true, fits: isFunction, wanted: 'a function: (input, { key, signal }) => output' },
  risk: {
    fits: (value) => isFunction(value) || risks.some((risk) => risk === value),
    wanted: "'low', 'medium' or 'high', or a function of the input that returns one",
  },
  preview: { fits: isFunction, wanted: 'a function: (input) => a sentence or a diff' },
  check: { fits: isFunction, wanted: 'a function: (output, input) => true or a sentence' },
  reconcile: { fits: isFunction, wanted: 'a function: (input, { key }) => ({ happened, output })' },
  undo: { fits: isFunction, wanted: 'a function: (output, { input, key }) => void' },
  concurrent: { fits: (value) => typeof value === 'boolean', wanted: 'true or false' },
  retry: {
    fits: isRetry,
    wanted: '{ maxAttempts?, baseMs?, maxMs? }, with a whole number of attempts from 1, and milliseconds from 0',
  },
  atomic: { fits: (value) => typeof value === 'boolean', wanted: 'true or false' },
  server: {
    fits: (value) => isObject(value) && typeof value.name === 'string' && typeof value.instructions === 'string',
    wanted: '{ name, instructions }, both text',
  },
  settleMs: {
    fits: (value) => typeof value === 'number' && value >= 0 && value <= longestDelayMs,
    wanted: `a number of milliseconds from 0 to ${longestDelayMs}`,
  },
  timeoutMs: {
    fits: (value) => typeof value === 'number' && value > 0 && value <= longestDelayMs,
    wanted: `a number of milliseconds above 0 and at most ${longestDelayMs}`,
  },
};

/** What other libraries call these fields. */
const hints: Record<string, string> = {
  name: "A tool's name is its key in `tools`.",
  id: "A tool's name is its key in `tools`.",
  parameters: 'Use "input".',
  schema: 'Use "input".',
  inputSchema: 'Use "input".',
  outputSchema: 'Use "output".',
  timeout: 'Use "timeoutMs".',
  needsApproval: "Use risk: 'high'.",
};

function shown(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 40));
  if (typeof value === 'function') return 'a function';
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}

/** Checks a definition and fills in its defaults. `label` names the tool at the start of an error. */
export function buildTool(definition: object, label: string): Tool {
  const given = definition as Record<string, unknown>;
  const problems: string[] = [];
  for (const key of Object.keys(given).filter((key) => !Object.hasOwn(rules, key))) {
    const hint = getOwn(hints, key) ?? `The fields are: ${Object.keys(rules).join(', ')}.`;
    problems.push(`"${key}" is not a field of a tool. ${hint}`);
  }
  const tool: Record<string, unknown> = { ...given };
  for (const [key, { required, fits, wanted }] of Object.entries(rules)) {
    const value = given[key];
    if (value === undefined) {
      if (required) problems.push(`"${key}" is missing. Give ${wanted}.`);
    } else if (!fits(value)) problems.push(`"${key}" is ${shown(value)}, but must be ${wanted}.`);
    else if (key === 'input' || key === 'output') {
      try {
        tool[key] = key === 'input' ? inputSchema(value) : toSchema(value, key);
      } catch (error) {
        problems.push(`"${key}" ${(error as Error).message}.`);
      }
    } else tool[key] = typeof value === 'function' && !Object.hasOwn(given, key) ? value.bind(given) : value;
  }
  if (problems.length > 0) throw new PlanchartError('invalid-tool', `${label}: ${problems.join(' ')}`);
  tool.risk ??= tool.effect === 'read' ? 'low' : 'medium';
  tool.concurrent ??= false;
  tool.timeoutMs ??= 60_000;
  return tool as unknown as Tool;
}

const rootKeywords = /^(\$.*|type|required|title|description|\w*[pP]roperties|(all|any|one)Of)$/;

/** A step's arguments are always an object, so any other schema could never be met. */
function inputSchema(source: unknown): Schema {
  const schema = toSchema(source, 'input');
  const { type, '~standard': standard } = source as { type?: unknown; '~standard'?: unknown };
  const root = standard || schema === source ? type : schema.jsonSchema.type;
  if (typeof root === 'string' && /^(string|number|integer|boolean|array|tuple|enum|null|date)$/.test(root)) {
    throw new Error(`describes a value of type ${root}, but arguments are named. Wrap it: z.object({ value: ... })`);
  }
  // Without this, `{ city: { type: 'string' } }` would be a schema of unknown keywords that accepts anything.
  const keys = standard || schema === source ? [] : Object.keys(source as object);
  if (keys.length > 0 && !keys.some((key) => rootKeywords.test(key))) {
    throw new Error('lists properties at its top level. Wrap them: { type: "object", properties: { ... } }');
  }
  return schema;
}

/** Defines a tool. Throws a `PlanchartError` with the code `invalid-tool` that names every bad field. */
export function defineTool<Input = JsonObject, Result = unknown, Declared = never, Context = unknown>(
  definition: ToolDefinition<Input, Result, Declared, Context>,
): Tool<Input, OutputOf<Result, Declared>, Context> {
  if (typeof definition !== 'object' || definition === null) {
    throw new PlanchartError('invalid-tool', 'defineTool takes one object: { description, input, effect, execute }.');
  }
  const { description } = definition;
  const label = typeof description === 'string' && description.trim() ? `The tool ${shown(description)}` : 'defineTool';
  return buildTool(definition, label) as Tool<Input, OutputOf<Result, Declared>>;
}

/** Whether a value is what `defineTool` returns. */
export function isTool(value: unknown): value is Tool {
  if (typeof value !== 'object' || value === null) return false;
  const tool = value as Record<string, unknown>;
  const filled = ['description', 'effect', 'execute', 'risk', 'concurrent', 'timeoutMs'];
  return isSchema(tool.input) && filled.every((key) => rules[key]?.fits(tool[key]));
}
