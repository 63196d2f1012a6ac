// Makes steps of what a script asks for. Nothing from inside the engine is trusted.
import * as z from 'zod';
import { getOwn, isObject, type Json, type JsonObject } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import type { Validation } from '../../machines/plan/arguments.js';
import { undoProblem } from '../../machines/plan/check.js';
import { exceeds, higherRisk } from '../../machines/plan/plan.js';
import { callOptions } from '../../machines/plan/schema.js';
import { builtins, type ProposedStep } from '../../machines/plan/script.js';
import { literal } from '../../machines/plan/values.js';
import { asEarlier } from '../../machines/run/history.js';
import type { Policy } from '../../machines/run/policy.js';
import { callerOf, findStep } from '../../machines/run/queries.js';
import type { RunState } from '../../machines/run/state.js';
import { brief, clip } from '../../machines/text.js';
import type { ToolSpec } from '../models/roles.js';
import { nearest } from '../tools/nearest.js';
import type { Request } from './turn.js';

/** What a script's runner needs of the agent. */
export interface ScriptHost {
  policy: Policy;
  specs(): ToolSpec[];
  outputSchema(tool: string): Json | undefined;
  validate(tool: string, args: Json): Validation | Promise<Validation>;
}

/** The tool and arguments of the step that a request stands for. */
export function callOf({ kind, name = '', args = null }: Request): { tool: string; args: JsonObject } {
  if (kind === 'call') return { tool: name, args: literal(args) as JsonObject };
  if (kind === 'sleep') return { tool: builtins.sleep, args: { ms: args } };
  if (kind === 'undo') return { tool: builtins.undo, args: { stepId: args } };
  const [instruction = null, data = null] = Array.isArray(args) ? args : [];
  return { tool: builtins.derive, args: { value: { $derive: instruction }, data: { $literal: data } } };
}

/** Why a call at this risk may not be made in this run, if it may not. It carries on from "Line 3". */
export const riskProblem = ({ maxRisk }: Policy, tool: string, risk: ProposedStep['risk']): string | undefined =>
  exceeds(risk, maxRisk)
    ? `calls ${tool} at ${risk} risk, but no more than ${maxRisk} risk was approved for this task.`
    : undefined;

function toolStep({ policy, validate }: ScriptHost, request: Request): ProposedStep | string {
  const { name = '', args = null } = request;
  const facts = getOwn(policy.tools, name);
  if (!facts) {
    const near = nearest(name, Object.keys(policy.tools));
    return `calls the tool "${clip(name)}", which does not exist.${near ? ` Did you mean "${near}"?` : ''}`;
  }
  if (!isObject(args)) return `gives ${name} ${brief(args, 40)}, but a tool takes one object of named arguments.`;
  // As in `ids.map(getOrder)`, a second argument that is no object was not meant as options.
  const options = isObject(request.options) ? callOptions.safeParse(request.options) : undefined;
  if (options?.error)
    return `has bad options for ${name}. They are again, expect, risk and files. ${z.prettifyError(options.error)}`;
  const step: ProposedStep = {
    ...options?.data,
    ...callOf(request),
    effect: facts.effect,
    risk: higherRisk(options?.data.risk ?? 'low', facts.risk),
  };
  if (facts.concurrent) step.concurrent = true;
  if (facts.inner) step.inner = true;
  // Arguments that are bad, or whose schema is asynchronous, are left for the step's own turn.
  const validation = validate(name, args);
  if (!(validation instanceof Promise) && !validation.issues) {
    step.known = true;
    step.risk = higherRisk(step.risk, validation.risk ?? 'low');
    if (validation.value !== args) step.input = literal(validation.value);
  }
  return riskProblem(policy, name, step.risk) ?? step;
}

function builtinStep({ policy }: ScriptHost, run: RunState, request: Request): ProposedStep | string {
  const { kind, args } = request;
  const step: ProposedStep = { ...callOf(request), builtin: true, effect: 'read', risk: 'low' };
  if (kind === 'sleep') {
    const isFine = typeof args === 'number' && args >= 0 && args <= limits.sleepMs;
    return isFine ? step : `calls sleep with ${brief(args, 40)}, but it takes a number of milliseconds, up to a year.`;
  }
  if (kind === 'derive') {
    if (!policy.canDerive) return 'uses derive, but the agent has no model for it.';
    return Array.isArray(args) && typeof args[0] === 'string'
      ? step
      : 'calls derive without an instruction as its first argument.';
  }
  const found = typeof args === 'string' ? findStep(run, args) : undefined;
  const target = found && found.position < (run.script?.first ?? 0) ? callerOf(run, found) : undefined;
  const problem = undoProblem(target && asEarlier(run, target), policy.tools);
  if (problem || !target) return `cannot undo ${brief(args, 40)}: ${problem}.`;
  return { ...step, known: true, undoes: target.spec.id, risk: target.risk };
}

export const placeOf = (line: number | undefined): string => (line ? `Line ${line}` : 'The script');

/** The step for a request, or what is wrong with it. */
export function stepFor(host: ScriptHost, run: RunState, request: Request): ProposedStep | string {
  const { kind, name = kind, line, exceeded } = request;
  if (exceeded) return `${placeOf(line)} gives ${clip(name)} an argument that ${exceeded}.`;
  const step = kind === 'call' ? toolStep(host, request) : builtinStep(host, run, request);
  if (typeof step === 'string') return `${placeOf(line)} ${step}`;
  if (line) step.line = line;
  return step;
}
