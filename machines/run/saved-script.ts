// A run that had scripts, as one script.
import { isObject, type Json } from '../json.js';
import { keyOfToken } from '../plan/pointer.js';
import { calleeOf, nextScript } from '../plan/script.js';
import { hasMarkers, needsOf, templateParts } from '../plan/values.js';
import { callerOf, findStep, isFinished, stepsOfPlan } from './queries.js';
import type { RunState, ScriptState, StepState } from './state.js';

const variableOf = (run: RunState, step: StepState): string => `step${callerOf(run, step).position + 1}`;

/** The code for a value of a list of steps, where each step's output is in a variable. */
function codeOf(run: RunState, step: StepState, value: Json): string {
  const read = (reference: string) => {
    const [id = '', ...tokens] = reference.split('/');
    const keys = tokens.map((token) => `[${JSON.stringify(keyOfToken(token))}]`);
    return variableOf(run, findStep(run, id) as StepState) + keys.join('');
  };
  const code = (part: Json) => codeOf(run, step, part);
  if (Array.isArray(value)) return `[${value.map(code).join(', ')}]`;
  if (!isObject(value) || !hasMarkers(value)) return JSON.stringify(value);
  if ('$literal' in value) return JSON.stringify(value.$literal);
  if ('$from' in value) return read(String(value.$from));
  if ('$derive' in value)
    return `await derive(${code(String(value.$derive))}, [${step.spec.dependsOn?.map(read).join(', ')}])`;
  if (!('$template' in value))
    return `{ ${Object.entries(value)
      .map(([key, field]) => `${code(key)}: ${code(field)}`)
      .join(', ')} }`;
  const parts = templateParts(String(value.$template)).map((part, index) =>
    index % 2 ? read(part.trim()) : code(part),
  );
  return `[${parts.join(', ')}].map((part) => (typeof part === 'string' ? part : JSON.stringify(part))).join('')`;
}

/** The calls, by the position of the step that made each, that a later part of the saved plan makes. */
type Later = Set<number>;

/** A script that ran to its end is kept whole. Of one that failed, later ones may build on the lines that ran well. */
function keptOf(run: RunState, { source, ending }: ScriptState, steps: StepState[], later: Later): string {
  if (!ending) return '';
  const lines = ending.kind === 'failed' ? (ending.ranTo ?? 0) : Infinity;
  const within = steps.filter(({ spec }) => (spec.line ?? 0) <= lines);
  const isReplaced = (step: StepState) =>
    later.has(callerOf(run, step).position) ||
    step.phase === 'undone' ||
    step.phase === 'dropped' ||
    (ending.kind === 'failed' && ending.stepId === step.spec.id);
  if (ending.kind === 'failed' && within.some(isReplaced)) return '';
  for (const step of within) later.add(callerOf(run, step).position);
  return source.split('\n').slice(0, lines).join('\n');
}

/** The calls of a list that stand. One whose output an earlier list gave is left to that list. */
function codeOfList(run: RunState, steps: StepState[], later: Later): string {
  const isListed = ({ position }: StepState) =>
    run.plans.findLast(({ first }) => first <= position)?.plan.script === undefined;
  const leftOut = new Set<string>();
  const lines = steps.flatMap((step) => {
    const caller = callerOf(run, step);
    const { id, tool, written, args = {} } = step.spec;
    if (step.spec.builtin || !isFinished(step) || !isFinished(caller) || (caller !== step && isListed(caller)))
      return [];
    if (later.has(caller.position) || needsOf(step.spec).some((need) => leftOut.has(need))) {
      leftOut.add(id);
      return [];
    }
    later.add(caller.position);
    return `const ${variableOf(run, step)} = await ${calleeOf(tool)}(${codeOf(run, step, written ?? args)})`;
  });
  return lines.join('\n');
}

/** From the last plan back, so that a change which several plans list is made once. */
export function savedScript(run: RunState): string {
  const scripts = [...run.pastScripts, ...(run.script ? [run.script] : [])];
  const later: Later = new Set();
  const parts: string[] = [];
  for (let number = run.plans.length - 1; number >= 0; number--) {
    const script = run.plans[number]?.plan.script === undefined ? undefined : scripts.pop();
    const steps = stepsOfPlan(run, number);
    parts.push(script ? keptOf(run, script, steps, later) : codeOfList(run, steps, later));
  }
  return parts.filter(Boolean).reverse().join(nextScript);
}
