// Things that are rebuilt from a journal rather than stored in it.

import type { Json } from '../json.js';
import { type Plan, plainPlan, type Step } from '../plan/plan.js';
import { markersOf, renameSources, sourcesOf } from '../plan/values.js';
import type { Role, RunEvent } from './events.js';
import { fold } from './fold.js';
import { itemsOf } from './list.js';
import { callerOf, findStep, isFinished } from './queries.js';
import { savedScript } from './saved-script.js';
import type { StepState } from './state.js';

/**
 * The calls of a run that stand, over all its plans, as one plan that `run(goal, { plan })` repeats with no planner.
 * Steps that failed, were dropped or were undone are left out. So is a fixed answer that was written with their outputs
 * in view, which would tell of this run in place of the next.
 */
export function savedPlan(events: Iterable<RunEvent>): Plan {
  const run = fold(events);
  if (run.script || run.pastScripts.length) return { script: savedScript(run) };
  const callerId = (id: string) => callerOf(run, findStep(run, id) as StepState).spec.id;
  const kept = itemsOf(run.steps).filter(
    (step) => isFinished(step) && !step.spec.builtin && step.more.reuses === undefined,
  );
  const keptIds = new Set(kept.map(({ spec }) => spec.id));
  const { steps: plain = [] } = plainPlan({
    steps: kept.map(({ spec }) => ({ ...spec, args: (spec.written as Step['args']) ?? spec.args })),
  });
  const steps = plain.map(
    ({ again, ...step }): Step => ({
      ...step,
      ...(step.args && { args: renameSources(step.args, callerId) as Record<string, Json> }),
      ...(step.dependsOn && { dependsOn: step.dependsOn.map(callerId).filter((id) => keptIds.has(id)) }),
    }),
  );
  const answer = run.status === 'done' ? run.plans.at(-1)?.plan.answer : undefined;
  const isStale = run.plans.length > 1 && !markersOf(answer).some((marker) => sourcesOf(marker).length > 0);
  return { steps, ...(answer !== undefined && !isStale && { answer: renameSources(answer, callerId) }) };
}

/** The whole prompts of the model calls that the event numbered `seq` reports. */
export function promptsAt(events: Iterable<RunEvent>, seq: number): string[] {
  const last = new Map<Role, string>();
  for (const event of events) {
    if (event.type !== 'ask.ended') continue;
    const prompts = (event.traces ?? []).map(({ prompt: { keep, add } }) => {
      last.set(event.role, (last.get(event.role) ?? '').slice(0, keep) + add);
      return last.get(event.role) as string;
    });
    if (event.seq === seq) return prompts;
  }
  return [];
}
