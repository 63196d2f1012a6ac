// A run that had scripts, as one script.
import { isObject, type Json } from '../json.js';
import { keyOfToken } from '../plan/pointer.js';
import { calleeOf, nextScript } from '../plan/script.js';
import { hasMarkers, templateParts } from '../plan/values.js';
import { callerOf, findStep, isFinished, type RunState, type StepState, stepsOfPlan } from './state.js';

/** The code for a value of a list of steps, where each step's output is in a variable. */
function codeOf(run: RunState, step: StepState, value: Json): string {
  const read = (reference: string) => {
    const [id = '', ...tokens] = reference.split('/');
    const keys = tokens.map((token) => `[${JSON.stringify(keyOfToken(token))}]`);
    return `step${callerOf(run, findStep(run, id) as StepState).position + 1}${keys.join('')}`;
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

/** The scripts that ran to their end, and the calls of lists that stand. A script that failed would only fail again. */
export function savedScript(run: RunState): string {
  const scripts = [...run.pastScripts, ...(run.script ? [run.script] : [])];
  const parts = run.plans.flatMap(({ plan }, number) => {
    if (plan.script !== undefined) {
      const kind = scripts.shift()?.ending?.kind;
      return kind === 'finished' || kind === 'returned' ? plan.script : [];
    }
    const kept = stepsOfPlan(run, number).filter((step) => isFinished(step) && step.more.reuses === undefined);
    const lines = kept.map((step) => {
      const { tool, written, args = {} } = step.spec;
      return `const step${step.position + 1} = await ${calleeOf(tool)}(${codeOf(run, step, written ?? args)})`;
    });
    return lines.length ? lines.join('\n') : [];
  });
  return parts.join(nextScript);
}
