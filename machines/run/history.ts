// What a run's earlier steps mean for a new plan: what it can refer to, which plans are dead, what counts as progress.
import { equal, type Json } from '../json.js';
import { callNamer, callsOf } from '../plan/calls.js';
import type { EarlierStep } from '../plan/link.js';
import type { CheckedPlan } from '../plan/plan.js';
import { isSameCall } from '../plan/repeats.js';
import { tryResolve } from '../plan/values.js';
import { keysOf } from './changes.js';
import type { Fault } from './events.js';
import { itemsOf } from './list.js';
import { callerOf, changedSomething, findStep, isFinished, outputOf, outputsOf, stepsOfPlan } from './queries.js';
import type { RunState, StepState } from './state.js';

export function asEarlier(run: RunState, step: StepState): EarlierStep {
  const caller = callerOf(run, step);
  const mayBeUndone = caller.more.undoFailure?.certain === false;
  return {
    id: caller.spec.id,
    tool: caller.spec.tool,
    output: isFinished(caller) && !mayBeUndone ? outputOf(caller) : undefined,
    status: mayBeUndone ? 'unknown' : caller.phase,
    changedSomething: changedSomething(caller),
    undoFailed: caller.more.undoFailure !== undefined,
  };
}

/** The position of the last success with a tool, input and output not seen before in the run; -1 if there is none. */
export function lastProgress(run: RunState): number {
  const calls = itemsOf(run.steps).filter((step) => outputOf(step) !== undefined && step.more.reuses === undefined);
  // From the end, as the answer is nearly always there: comparing every output with every other would be quadratic.
  const progress = calls.findLast((step, index) => {
    if (step.errors.length && step.phase !== 'succeeded') return false;
    for (let before = index - 1; before >= 0; before--) {
      const other = calls[before] as StepState;
      if (isSameCall(keysOf(run, other), keysOf(run, step)) && equal(outputOf(other), outputOf(step))) return false;
    }
    return true;
  });
  return progress?.position ?? -1;
}

/** Whether a plan would make exactly the calls that an earlier one left undone when it failed, with nothing new since. */
export function repeatsDeadPlan(run: RunState, plan: CheckedPlan, canAsk: boolean): boolean {
  const { replans, answers, repair } = run.planning;
  if (!replans.length || plan.undo?.length || !plan.steps.length) return false;
  const toMake = callsOf(plan, outputsOf(run)).filter(({ step }) => !step.reuses);
  const ends = new Set(replans.map(({ position }) => position));
  const nameOf = callNamer();
  const name = nameOf(toMake);
  // What a person says may change what the same call does.
  const answered = Math.max(answers.at(-1)?.position ?? -1, run.allowance.position);
  // A call that may have had part of its effect is never retried by itself, so it takes `again`, or a person's word.
  const saysAgain = plan.steps.some(({ again }) => again);
  const mayBeRepeated = ({ more, outcome }: StepState) =>
    more.partial && (saysAgain || (canAsk && (repair?.repeated || (outcome as Fault).transient)));
  const endOf = (plan: number) => run.plans[plan + 1]?.first ?? run.steps.size;
  const dead = run.plans.findLastIndex((_, plan) => {
    if (!ends.has(endOf(plan)) || endOf(plan) <= answered) return false;
    const undone = stepsOfPlan(run, plan).filter((step) => outputOf(step) === undefined);
    if (undone.length !== toMake.length || !undone.some(({ phase }) => phase === 'failed')) return false;
    if (undone.some(mayBeRepeated)) return false;
    return nameOf(undone.map((step) => ({ step: step.spec, input: settledInput(run, step) }))) === name;
  });
  return dead >= 0 && lastProgress(run) < endOf(dead);
}

/** Whether this script is one that failed, with nothing new since. One that was stopped for a guess may be sent again. */
export function repeatsDeadScript(run: RunState, source: string): boolean {
  const { planning, allowance, steps } = run;
  const since = Math.max(planning.answers.at(-1)?.position ?? -1, allowance.position);
  const dead = [...run.pastScripts, run.script].findLast((script) => script?.source.trim() === source.trim());
  const ending = dead?.ending;
  if (ending?.kind !== 'failed' || ending.guessed) return false;
  // Its call may have had part of its effect, and then a person may be asked about making it again.
  const failed = ending.stepId === undefined ? undefined : findStep(run, ending.stepId);
  if (failed?.more.partial && (planning.repair?.repeated || (failed.outcome as Fault).transient)) return false;
  const end = dead?.end ?? steps.size;
  return end > since && lastProgress(run) < end;
}

/** A step's input as a new plan could know it: also if the step was dropped before its turn, but not if it is derived. */
function settledInput(run: RunState, { spec, input, more }: StepState): Json | undefined {
  return more.derived ? undefined : (input ?? tryResolve(spec.args ?? {}, outputsOf(run)).value);
}
