// What a run's earlier steps mean for a new plan: which calls were made, which plans are dead, what counts as progress.
import { equal, type Json } from '../json.js';
import { callKey, callNamer, callsOf } from '../plan/calls.js';
import { canStandIn } from '../plan/check.js';
import type { EarlierStep } from '../plan/link.js';
import type { CheckedPlan } from '../plan/plan.js';
import { tryResolve } from '../plan/values.js';
import { itemsOf } from './list.js';
import {
  callerOf,
  changedSomething,
  isFinished,
  outputOf,
  outputsOf,
  type PlanRecord,
  planIndex,
  type RunState,
  type StepState,
  stepAt,
} from './state.js';

const keys = new WeakMap<StepState, string>();

function keyOfCall(step: StepState): string {
  if (!keys.has(step)) keys.set(step, callKey(step.spec.tool, step.input ?? null));
  return keys.get(step) as string;
}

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

function addCalls(index: Map<string, number[]>, run: RunState, record: PlanRecord | undefined): Map<string, number[]> {
  for (const offset of record?.plan.steps.keys() ?? []) {
    const step = stepAt(run, (record as PlanRecord).first + offset);
    if (outputOf(step) === undefined || step.effect === 'read' || step.more.reuses !== undefined) continue;
    const key = callKey(step.spec.tool, step.input ?? null);
    if (!index.get(key)?.push(step.position)) index.set(key, [step.position]);
  }
  return index;
}

// The newest plan is left out, as its calls are still being made.
const earlierCalls = planIndex<number[]>((index, run, number) => addCalls(index, run, run.plans[number - 1]));

function madeBy(run: RunState, indexes: (Map<string, number[]> | undefined)[], tool: string, input: Json): StepState[] {
  if (!indexes.some((index) => index?.size)) return [];
  const key = callKey(tool, input);
  const steps = indexes.flatMap((index) => index?.get(key) ?? []).map((position) => stepAt(run, position));
  return steps.filter((step) => isFinished(step) && changedSomething(step));
}

/** Finds the steps of all plans so far that made a call, and whose effect stands or may. */
export function callFinder(run: RunState): (tool: string, input: Json) => StepState[] {
  let newest: Map<string, number[]> | undefined;
  return (tool, input) => {
    newest ??= addCalls(new Map(), run, run.plans.at(-1));
    return madeBy(run, [earlierCalls(run), newest], tool, input);
  };
}

/** The earlier plan's call that a step would repeat, and whether its output can stand in. */
export function repeatOf(run: RunState, step: StepState): { from: string; reusable: boolean } | undefined {
  const { reuses, again, tool } = step.spec;
  if (reuses) return { from: reuses, reusable: true };
  const record = run.plans.at(-1);
  if (!record?.first || step.effect === 'read' || again || step.attempts || step.input === undefined) return undefined;
  const made = madeBy(run, [earlierCalls(run)], tool, step.input);
  const free = made.find((one) => one.more.lentTo !== run.plans.length && canStandIn(asEarlier(run, one)));
  const isUnchanged = record.replaces && (run.firstChange ?? step.position) >= step.position;
  if (free && isUnchanged) return { from: free.spec.id, reusable: true };
  return made[0] && { from: made[0].spec.id, reusable: false };
}

/** The position of the last success with a tool, input and output not seen before in the run; -1 if there is none. */
export function lastProgress(run: RunState): number {
  const calls = itemsOf(run.steps).filter((step) => outputOf(step) !== undefined && step.more.reuses === undefined);
  // From the end, as the answer is nearly always there: comparing every output with every other would be quadratic.
  const progress = calls.findLast((step, index) => {
    if (step.errors.length && step.phase !== 'succeeded') return false;
    for (let before = index - 1; before >= 0; before--) {
      const other = calls[before] as StepState;
      if (keyOfCall(other) === keyOfCall(step) && equal(outputOf(other), outputOf(step))) return false;
    }
    return true;
  });
  return progress?.position ?? -1;
}

/** Whether a plan would make exactly the calls that an earlier one left undone when it failed, with nothing new since. */
export function repeatsDeadPlan(run: RunState, plan: CheckedPlan): boolean {
  const { replans, answers } = run.planning;
  if (!replans.length || plan.undo?.length) return false;
  const toMake = callsOf(plan, outputsOf(run)).filter(({ step }) => !step.reuses);
  const ends = new Set(replans.map(({ position }) => position));
  const nameOf = callNamer();
  const name = nameOf(toMake);
  // What a person says may change what the same call does.
  const answered = answers.at(-1)?.position ?? -1;
  const dead = run.plans.findLast(({ first, plan: { steps } }) => {
    const end = first + steps.length;
    if (!ends.has(end) || end <= answered) return false;
    const undone = steps.map((_, index) => stepAt(run, first + index)).filter((step) => outputOf(step) === undefined);
    if (undone.length !== toMake.length || !undone.some(({ phase }) => phase === 'failed')) return false;
    return nameOf(undone.map((step) => ({ step: step.spec, input: settledInput(run, step) }))) === name;
  });
  return dead !== undefined && lastProgress(run) < dead.first + dead.plan.steps.length;
}

/** A step's input as a new plan could know it: also if the step was dropped before its turn, but not if it is derived. */
function settledInput(run: RunState, { spec, input, more }: StepState): Json | undefined {
  return more.derived ? undefined : (input ?? tryResolve(spec.args ?? {}, outputsOf(run)).value);
}
