// A step's input is JSON in the journal, and whatever its schema makes of that (a Date, a URL) in the tool.

import { clone, equal, getOwn, isObject, type Json, type JsonObject, mapValues } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import { describeIssues, inputValue, type Validation } from '../../machines/plan/arguments.js';
import { type Risk, risks } from '../../machines/plan/plan.js';
import { tryResolve } from '../../machines/plan/values.js';
import type { Failure, Report } from '../../machines/run/events.js';
import { outputsOf } from '../../machines/run/queries.js';
import type { RunState, StepState } from '../../machines/run/state.js';
import { toJson } from '../tools/to-json.js';
import type { Issue, Tool, Validated } from '../tools/tool.js';
import type { Session } from './session.js';
import { Task } from './task.js';

const bounds = { chars: limits.outputChars, depth: limits.outputDepth + limits.planDepth };

/** A risk function that throws, or returns anything else, has not shown the call to be harmless. */
function riskOf(risk: (input: unknown) => Risk, input: unknown): Risk {
  try {
    const given = risk(input);
    return risks.includes(given) ? given : 'high';
  } catch {
    return 'high';
  }
}

function asJson({ risk }: Tool, args: Json, validated: Validated<unknown>): Validation {
  if (validated.issues) return validated;
  const { json, exceeded } = toJson(validated.value, bounds);
  return exceeded
    ? { issues: [{ path: [], message: `the input ${exceeded}` }] }
    : {
        value: equal(json, args) ? args : json,
        ...(typeof risk === 'function' && { risk: riskOf(risk, validated.value) }),
      };
}

/** An asynchronous schema is user code like any other: it has the tool's timeout, and the run can stop it. */
function watched<T>(validating: Promise<T>, tool: Tool, task: Task): Promise<T | { issues: Issue[] }> {
  return task
    .watch(validating, tool.timeoutMs, 'Their validation')
    .catch(({ message }: Error) => ({ issues: [{ path: [], message }] }));
}

/** Validates arguments, and gives the result as JSON. Returns a promise only if the schema is asynchronous. */
export function validateArguments(tool: Tool, args: Json): Validation | Promise<Validation> {
  const validated = tool.input.validate(clone(args));
  return validated instanceof Promise
    ? validated.then((result) => asJson(tool, args, result))
    : asJson(tool, args, validated);
}

/** Like `validateArguments`, under the tool's timeout. */
export function validateWithin(tool: Tool, args: Json, task: Task): Validation | Promise<Validation> {
  const validation = validateArguments(tool, args);
  return validation instanceof Promise ? watched(validation, tool, task) : validation;
}

export const badArguments = ({ spec }: StepState, issues: NonNullable<Validation['issues']>): Failure => ({
  message: `Step "${spec.id}" has bad arguments for "${spec.tool}": ${describeIssues(issues)}`,
});

const resolveArguments = (run: RunState, { spec, more }: StepState) =>
  tryResolve(spec.args ?? {}, outputsOf(run), more.derived);

/** Resolves and validates the arguments of a step whose references have just become known. */
export async function prepare(
  session: Pick<Session, 'run' | 'setup' | 'tasks'>,
  tool: Tool,
  step: StepState,
): Promise<Report> {
  const report = { type: 'step.prepared', stepId: step.spec.id } as const;
  const { value: resolved, problem } = resolveArguments(session.run, step);
  if (problem !== undefined) return { ...report, error: { message: `Step "${step.spec.id}" ${problem}` } };
  let validation = validateArguments(tool, resolved);
  if (validation instanceof Promise) {
    const task = new Task(session.setup.clock, false);
    session.tasks.running.add(task);
    validation = await watched(validation, tool, task);
    session.tasks.running.delete(task);
  }
  if (validation.issues) return { ...report, error: badArguments(step, validation.issues) };
  const prepared = { ...report, ...(validation.risk && { risk: validation.risk }) };
  if (validation.value === resolved) return prepared;
  return { ...prepared, input: inputValue(step.spec.args ?? {}, resolved, validation.value) };
}

/**
 * The recorded input, with the live objects of a fresh validation put back in their places. So the tool gets what was
 * shown and approved even when a default is random, or has changed since.
 */
function revive(recorded: Json, fresh: unknown, misfits: unknown[]): unknown {
  const isSame = (value: unknown) => equal(toJson(value, bounds).json, recorded);
  const fields = (source: object) =>
    mapValues(recorded as JsonObject, (value, key) => revive(value, getOwn(source as JsonObject, key), misfits));
  if (Array.isArray(recorded) && Array.isArray(fresh))
    return recorded.map((item, i) => revive(item, fresh[i], misfits));
  if (typeof recorded === 'string') {
    if (fresh instanceof Date) return new Date(recorded);
    if (fresh instanceof URL && URL.canParse(recorded)) return new URL(recorded);
    if (typeof fresh === 'bigint' && /^-?\d+$/.test(recorded)) return BigInt(recorded);
    // JSON has no Infinity or NaN, so they were recorded as text.
    if (typeof fresh === 'number' && String(fresh) === recorded && !Number.isFinite(fresh)) return fresh;
  }
  if (typeof fresh === 'function') return fresh;
  if (typeof fresh !== 'object' || fresh === null) return clone(recorded);
  const prototype = Object.getPrototypeOf(fresh);
  if (!prototype || prototype === Object.prototype || prototype === Array.prototype) {
    return isObject(recorded) && isObject(fresh) ? fields(fresh) : clone(recorded);
  }
  if (isSame(fresh)) return fresh;
  // An instance that keeps all in its own fields can be made again with the recorded ones.
  const keys = Object.keys(fresh);
  if (isObject(recorded) && keys.length > 0) {
    const own = Object.entries(fields(fresh)).filter(([key]) => keys.includes(key));
    const copy = Object.assign(Object.create(prototype), Object.fromEntries(own));
    if (isSame(copy)) return copy;
  }
  misfits.push(fresh);
  return fresh;
}

/** `issues`: the schema no longer takes the arguments. `changed`: it makes something else of them, which is this. */
export type LiveInput = { input: unknown; issues?: Issue[]; changed?: Json };

/** What the tool is handed, given the input as it was recorded and the arguments as they were written. */
export function reviveInput(tool: Tool, recorded: Json, written: Json | undefined, task: Task) {
  function finish({ issues, ...validated }: Validated<unknown>): LiveInput {
    if (issues) return { input: clone(recorded), issues };
    const misfits: unknown[] = [];
    const input = revive(recorded, (validated as { value: unknown }).value, misfits);
    return misfits.length ? { input, changed: toJson(input, bounds).json } : { input };
  }
  const validated = tool.input.validate(clone(written));
  return validated instanceof Promise ? watched(validated, tool, task).then(finish) : finish(validated);
}

export const liveInput = (tool: Tool, run: RunState, step: StepState, task: Task): LiveInput | Promise<LiveInput> =>
  reviveInput(tool, step.input ?? null, resolveArguments(run, step).value, task);
