import type { Plan, Step } from './plan.js';
import { callKey } from './repeats.js';

export type StepChange =
  | { change: 'kept' | 'changed'; before: Step; after: Step }
  | { change: 'removed'; before: Step; after?: undefined }
  | { change: 'added'; before?: undefined; after: Step };

/** Compares two plans by their calls, not their ids: the same call is `kept`, the same tool with other arguments `changed`. */
export function diffPlans(before: Plan, after: Plan): StepChange[] {
  const unmatched = new Set(before.steps);
  const changes = new Map<Step, StepChange>();
  const pair = (change: 'kept' | 'changed', keyOf: (step: Step) => string) => {
    const byKey = new Map<string, Step[]>();
    for (const step of [...unmatched].reverse()) {
      const key = keyOf(step);
      if (!byKey.get(key)?.push(step)) byKey.set(key, [step]);
    }
    for (const step of after.steps) {
      const match = changes.has(step) ? undefined : byKey.get(keyOf(step))?.pop();
      if (match && unmatched.delete(match)) changes.set(step, { change, before: match, after: step });
    }
  };
  pair('kept', (step) => callKey(step.tool, step.args ?? {}));
  pair('changed', (step) => step.tool);
  return [
    ...Array.from(unmatched, (step): StepChange => ({ change: 'removed', before: step })),
    ...after.steps.map((step): StepChange => changes.get(step) ?? { change: 'added', after: step }),
  ];
}
