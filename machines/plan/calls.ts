import type { Json } from '../json.js';
import { knownPart } from './arguments.js';
import { runsAlone } from './order.js';
import { type CheckedPlan, type CheckedStep, higherRisk, type Risk, type Scope } from './plan.js';
import { callKey } from './repeats.js';
import { type Outputs, renameSources, resolve } from './values.js';

export const knownInput = (step: CheckedStep, outputs: Outputs): Json =>
  resolve(step.input === undefined ? (step.args ?? {}) : step.input, outputs);

/** Outputs as a checked plan sees them: a reused step already has that of the step that made the call. */
function withReused({ steps }: CheckedPlan, outputs: Outputs): Outputs {
  const sources = new Map(steps.filter((step) => step.reuses).map((step) => [step.id, step.reuses]));
  return (id) => outputs(sources.get(id) ?? id);
}

/** A call to make, with its input if that is known. */
interface PlannedCall {
  step: CheckedStep;
  input: Json | undefined;
}

export function callsOf(plan: CheckedPlan, earlier: Outputs): PlannedCall[] {
  const outputs = withReused(plan, earlier);
  return plan.steps.map((step) => ({ step, input: step.known ? knownInput(step, outputs) : undefined }));
}

/**
 * Names sets of calls by tool and arguments alone, so that rewording a plan, renaming its steps or shuffling those
 * that may overlap gives the same name. Names are comparable only if one namer made them.
 */
export function callNamer(): (calls: readonly PlannedCall[]) => string {
  // A number stands for each call, so that a long chain of references does not make a long name.
  const numbers = new Map<string, number>();
  return (calls) => {
    const named = new Map<string, number>();
    const groups: number[][] = [[]];
    for (const { step, input } of calls) {
      const key = callKey(step.tool, input ?? renameSources(step.args ?? {}, (id) => String(named.get(id) ?? id)));
      if (!numbers.has(key)) numbers.set(key, numbers.size);
      const number = numbers.get(key) as number;
      named.set(step.id, number);
      if (runsAlone(step)) groups.push([number], []);
      else groups.at(-1)?.push(number);
    }
    return groups.map((group) => group.sort((a, b) => a - b).join()).join(';');
  };
}

export function scopeOf(plan: CheckedPlan, earlier: Outputs): Scope {
  const outputs = withReused(plan, earlier);
  const toRun = plan.steps.filter((step) => !step.reuses);
  return {
    steps: callsOf(plan, earlier).map(({ step, input }) => ({
      id: step.id,
      tool: step.tool,
      effect: step.effect,
      risk: step.risk,
      ...(step.description !== undefined && { description: step.description }),
      ...(input === undefined ? knownPart(step.args ?? {}, outputs) : { input }),
      ...(step.reuses && { reuses: step.reuses }),
    })),
    files: [...new Set(toRun.flatMap((step) => step.files ?? []))],
    undo: plan.undo ?? [],
    risk: toRun.reduce<Risk>((risk, step) => higherRisk(risk, step.risk), 'low'),
  };
}
