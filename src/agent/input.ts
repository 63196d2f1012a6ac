// A step's input is JSON in the journal, and whatever its schema makes of that (a Date, a URL) in the tool.
import { clone, equal, getOwn, isObject, type Json, mapValues } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import { describeIssues, inputValue, type Validation } from '../../machines/plan/arguments.js';
import { tryResolve } from '../../machines/plan/values.js';
import type { Failure, Report } from '../../machines/run/events.js';
import { outputsOf, type RunState, type StepState } from '../../machines/run/state.js';
import { toJson } from '../tools/to-json.js';
import type { Issue, Tool, Validated } from '../tools/tool.js';
import { Flight } from './flight.js';
import type { Session } from './session.js';

const bounds = { chars: limits.outputChars, depth: limits.outputDepth + limits.planDepth };

function asJson(args: Json, validated: Validated<unknown>): Validation {
  if (validated.issues) return validated;
  const { json, exceeded } = toJson(validated.value, bounds);
  return exceeded
    ? { issues: [{ path: [], message: `the input ${exceeded}` }] }
    : { value: equal(json, args) ? args : json };
}

/** An asynchronous schema is user code like any other: it has the tool's timeout, and the run can stop it. */
function watched<T>(validating: Promise<T>, tool: Tool, flight: Flight): Promise<T | { issues: Issue[] }> {
  return flight
    .watch(validating, tool.timeoutMs, 'Their validation')
    .catch(({ message }: Error) => ({ issues: [{ path: [], message }] }));
}

/** Validates arguments, and gives the result as JSON. Returns a promise only if the schema is asynchronous. */
export function validateArguments(tool: Tool, args: Json): Validation | Promise<Validation> {
  const validated = tool.input.validate(clone(args));
  return validated instanceof Promise ? validated.then((result) => asJson(args, result)) : asJson(args, validated);
}

const badArguments = ({ spec }: StepState, issues: NonNullable<Validation['issues']>): Failure => ({
  message: `Step "${spec.id}" has bad arguments for "${spec.tool}": ${describeIssues(issues)}`,
});

const resolveArguments = (run: RunState, { spec, more }: StepState) =>
  tryResolve(spec.args ?? {}, outputsOf(run), more.derived);

/** Resolves and validates the arguments of a step whose references have just become known. */
export async function prepare(
  session: Pick<Session, 'run' | 'setup' | 'flights'>,
  tool: Tool,
  step: StepState,
): Promise<Report> {
  const report = { type: 'step.prepared', stepId: step.spec.id } as const;
  const { value: resolved, problem } = resolveArguments(session.run, step);
  if (problem !== undefined) return { ...report, error: { message: `Step "${step.spec.id}" ${problem}` } };
  let validation = validateArguments(tool, resolved);
  if (validation instanceof Promise) {
    const flight = new Flight(session.setup.clock, false);
    session.flights.add(flight);
    validation = await watched(validation, tool, flight);
    session.flights.delete(flight);
  }
  if (validation.issues) return { ...report, error: badArguments(step, validation.issues) };
  if (validation.value === resolved) return report;
  return { ...report, input: inputValue(step.spec.args ?? {}, resolved, validation.value) };
}

/**
 * The recorded input, with the live objects of a fresh validation put back in their places. So the tool gets what was
 * shown and approved even when a default is random, or has changed since.
 */
function revive(recorded: Json, fresh: unknown): unknown {
  if (Array.isArray(recorded) && Array.isArray(fresh)) return recorded.map((item, i) => revive(item, fresh[i]));
  if (fresh instanceof Date && typeof recorded === 'string') return new Date(recorded);
  // JSON has no Infinity or NaN, so they were recorded as text.
  if (typeof fresh === 'number' && String(fresh) === recorded && !Number.isFinite(fresh)) return fresh;
  const prototype = isObject(fresh) ? Object.getPrototypeOf(fresh) : null;
  if (prototype !== null && prototype !== Object.prototype) return fresh;
  if (typeof fresh === 'bigint' || typeof fresh === 'function') return fresh;
  if (!isObject(recorded) || !isObject(fresh)) return clone(recorded);
  return mapValues(recorded, (value, key) => revive(value, getOwn(fresh, key)));
}

type LiveInput = { input: unknown; error?: undefined } | { input: Json; error: Failure };

/** What the tool is handed. If its schema no longer takes the arguments, that is the JSON as recorded, and an error. */
export function liveInput(tool: Tool, run: RunState, step: StepState, flight: Flight): LiveInput | Promise<LiveInput> {
  const recorded = step.input ?? null;
  const finish = (validated: Validated<unknown>): LiveInput =>
    validated.issues
      ? { input: clone(recorded), error: badArguments(step, validated.issues) }
      : { input: revive(recorded, validated.value) };
  const validated = tool.input.validate(clone(resolveArguments(run, step).value));
  return validated instanceof Promise ? watched(validated, tool, flight).then(finish) : finish(validated);
}
