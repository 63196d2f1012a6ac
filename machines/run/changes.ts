// The changes that a run has made, as the rule for repeats sees them.
import { type Change, callKey, callKeys, hiddenChange, isSameCall, judgeRepeat, type Repeat } from '../plan/repeats.js';
import { tryResolve } from '../plan/values.js';
import { itemsOf } from './list.js';
import type { Policy } from './policy.js';
import { callerOf, currentSteps, findStep, hasEffect, outputsOf, stepAt, stepIndex } from './queries.js';
import type { RunState, StepState } from './state.js';

const knownKeys = new WeakMap<StepState, string[]>();

export function keysOf(run: RunState, step: StepState): string[] {
  const { tool, written, args = {} } = step.spec;
  const make = () =>
    callKeys(tool, step.input ?? null, tryResolve(written ?? args, outputsOf(run), step.more.derived).value);
  return knownKeys.get(step) ?? (knownKeys.set(step, make()).get(step) as string[]);
}

/** To ask for the same thing in another turn of a conversation is no repeat. */
const isOfAnotherTurn = ({ spec }: StepState) => spec.inherited?.kind === 'turn';

const asChange = (run: RunState, step: StepState): Change => ({
  id: step.spec.id,
  tool: step.spec.tool,
  keys: keysOf(run, step),
  reusable: step.phase === 'succeeded' && step.more.undoFailure?.certain !== false,
  partial: step.more.partial === true,
  later: step.spec.inherited?.kind === 'later',
});

/** Files a change under its keys, and under those of the calls that its inner run left in effect. */
function addChange(index: Map<string, number[]>, run: RunState, step: StepState): Map<string, number[]> {
  const inner = (step.more.effects ?? []).map(({ tool, input }) => callKey(tool, input));
  // Also one that was undone: the index is shared with earlier states of the run, in which it stands.
  const isFiled = (hasEffect(step) || step.phase === 'undone') && !step.more.partial && !isOfAnotherTurn(step);
  for (const key of isFiled ? [...keysOf(run, step), ...inner] : []) {
    if (!index.get(key)?.push(step.position)) index.set(key, [step.position]);
  }
  return index;
}

const earlierChanges = stepIndex<number[]>(addChange);

type PartialIndex = { of: readonly number[]; steps: StepState[]; byKey: Map<string, StepState[]> };
const partialIndexes = new WeakMap<object, PartialIndex>();

/** The run's partial steps by key, as a loop may leave thousands. It is a cache that grows with them, and no part of the state. */
function partialsByKey(run: RunState): Map<string, StepState[]> | undefined {
  const { partials } = run;
  if (partials[0] === undefined) return undefined;
  const { spec } = stepAt(run, partials[0]);
  const known = partialIndexes.get(spec);
  if (known?.of === partials) return known.byKey;
  const isStart = known?.steps.every(
    (step, at) => step.position === partials[at] && step === stepAt(run, step.position),
  );
  const { steps, byKey }: Omit<PartialIndex, 'of'> = known && isStart ? known : { steps: [], byKey: new Map() };
  for (const position of partials.slice(steps.length)) {
    const step = stepAt(run, position);
    steps.push(step);
    for (const key of keysOf(run, step)) if (!byKey.get(key)?.push(step)) byKey.set(key, [step]);
  }
  partialIndexes.set(spec, { of: partials, steps, byKey });
  return byKey;
}

/** The failed calls, of any plan, that made this call and may have had part of its effect. */
export function partlyMade(run: RunState, keys: readonly string[]): Change[] {
  const byKey = partialsByKey(run);
  const positions = new Set(keys.flatMap((key) => byKey?.get(key) ?? []).map(({ position }) => position));
  return [...positions].sort((a, b) => a - b).map((position) => asChange(run, stepAt(run, position)));
}

/** Finds the changes, oldest first, that made a call: those of all plans, or of all but the newest. */
export function changeFinder(
  run: RunState,
  policy: Policy,
  withNewest: boolean,
): (keys: readonly string[]) => Change[] {
  // The newest plan is not cached, as its calls may still be in the making.
  const newest = (withNewest ? currentSteps(run) : []).reduce(
    (index, step) => addChange(index, run, step),
    new Map<string, number[]>(),
  );
  const indexes = [earlierChanges(run, run.plans.at(-1)?.first ?? 0), newest];
  return (keys) => {
    const positions = new Set(indexes.flatMap((index) => keys.flatMap((key) => index?.get(key) ?? [])));
    const steps = [...positions].sort((a, b) => a - b).map((position) => stepAt(run, position));
    const made = steps.filter(hasEffect).map((step) => asChange(run, step));
    const outside = (run.about.earlier ?? []).filter(({ tool, input }) => keys.includes(callKey(tool, input)));
    return [
      ...outside.map(({ stepId: id, tool }) => ({ id, tool, keys, reusable: false, partial: false })),
      // An inner run's answer is not the output of a call that it made.
      ...made.map((change) => (isSameCall(change.keys, keys) ? change : { ...change, reusable: false })),
      // Where a person can be asked, that is who decides.
      ...(policy.approval === 'never' ? partlyMade(run, keys) : []),
    ];
  };
}

/** The changes of the steps before `end`, newest first. */
export function* changesBefore(run: RunState, end: number): Generator<Change> {
  for (let position = end - 1; position >= 0; position--) {
    const step = stepAt(run, position);
    if (hasEffect(step) && !isOfAnotherTurn(step)) yield asChange(run, step);
  }
}

/** What is wrong with the reuse in the newest plan, if it now calls `nextTool` to make a new change, or ends. */
export function reuseProblem(run: RunState, nextTool?: string): string | undefined {
  if (!run.reusing.size) return undefined;
  const reused = itemsOf(run.reusing)
    .sort((a, b) => a - b)
    .map((position) => stepAt(run, position))
    .map((step) => asChange(run, findStep(run, step.spec.reuses ?? '') ?? callerOf(run, step)));
  return hiddenChange(reused, changesBefore(run, run.plans.at(-1)?.first ?? 0), nextTool);
}

/** What the rule makes of a step whose turn has come. */
export function repeatOf(run: RunState, policy: Policy, step: StepState): Repeat | undefined {
  const { id, tool, reuses, again, undoes } = step.spec;
  if (undoes && findStep(run, undoes)?.more.lentTo === run.plans.length) {
    const way = 'Undo it first, or set again: true on the repeat.';
    return {
      problem: `The script repeated the call of "${undoes}", so that was reused. Undoing it now would leave neither. ${way}`,
    };
  }
  if (reuses) return { reuses: asChange(run, findStep(run, reuses) as StepState) };
  const plan = run.plans.at(-1);
  const hasHistory = plan?.first || run.partials.length || run.about.earlier;
  if (!hasHistory || step.effect === 'read' || step.attempts || step.input === undefined) return undefined;
  const isFree = (change: Change) =>
    !!plan?.replaces && !run.hasChanged && findStep(run, change.id)?.more.lentTo !== run.plans.length;
  const repeat = judgeRepeat(id, again ? [] : changeFinder(run, policy, false)(keysOf(run, step)), isFree);
  const problem = repeat ? undefined : reuseProblem(run, tool);
  return problem ? { problem } : repeat;
}
