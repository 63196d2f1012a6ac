// What a run knows of other runs: the earlier turns of its thread, or the run that it is a fork of.
import type { Json } from '../json.js';
import { limits } from '../limits.js';
import type { CheckedStep, Effect, Plan } from '../plan/plan.js';
import { literal, markersOf, needsOf, sourcesOf, tryResolve } from '../plan/values.js';
import { clip, shortened } from '../text.js';
import type { Failure, Outcome, Outstanding, Reason } from './events.js';
import { itemsOf } from './list.js';
import {
  callerOf,
  changedSomething,
  findStep,
  hasEffect,
  isFinished,
  isUnderWay,
  keyOf,
  outputsOf,
} from './queries.js';
import { type RunStatus, resultOf, type StepStatus } from './result.js';
import type { RunState, StepState } from './state.js';

/** One run of a thread, in brief. */
export interface ThreadTurn {
  /** From 1. */
  number: number;
  runId: string;
  goal: string;
  status: RunStatus;
  answer?: Json;
  reason?: Reason;
  /** Its changes, and then as many of its reads as there is room for. An id that a later turn has too ends in `@number`. */
  steps: { id: string; tool: string; effect: Effect; status: StepStatus; input: Json }[];
  moreSteps?: number;
  /** The thread's count of tool calls before it and after it. Scripts number their calls on from there. */
  calls: [number, number];
}

/** A step of another run, as this one holds it. */
export interface InheritedStep {
  spec: CheckedStep;
  phase: 'succeeded' | 'unexpected' | 'failed' | 'undone';
  outcome: Outcome;
  errors?: Failure[];
  effects?: Outstanding[];
  undoFailure?: { certain: boolean };
}

const bounded = (value: Json, chars: number): Json => {
  const text = JSON.stringify(value);
  if (text.length <= chars) return value;
  const short = shortened(value, typeof value === 'string' ? chars : chars / 10);
  return typeof value === 'string' || JSON.stringify(short).length <= chars ? short : clip(text, chars);
};

export function turnOf(run: RunState): ThreadTurn {
  const { id: runId, goal, status, answer, reason, steps: results } = resultOf(run, false);
  const made = results
    .filter(({ attempts }) => attempts > 0)
    .map(({ id, tool, status, input = null }) => ({
      id,
      tool,
      effect: findStep(run, id)?.effect ?? 'read',
      status,
      input,
    }));
  const changesFirst = [
    ...made.filter(({ effect }) => effect !== 'read'),
    ...made.filter(({ effect }) => effect === 'read'),
  ];
  const steps = changesFirst.slice(0, limits.turnSteps).map((step) => ({ ...step, input: bounded(step.input, 300) }));
  const before = run.about.thread?.turns.at(-1);
  const first = before?.calls[1] ?? 0;
  return {
    number: (before?.number ?? 0) + 1,
    runId,
    goal: clip(goal, 4000),
    status,
    ...(answer !== undefined && { answer: bounded(answer, 6000) }),
    ...(reason && { reason: { ...reason, message: clip(reason.message, 500) } }),
    steps,
    ...(made.length > steps.length && { moreSteps: made.length - steps.length }),
    calls: [first, first + run.steps.size - run.builtins],
  };
}

const ownId = (id: string, { number }: ThreadTurn) =>
  id.endsWith(`@${number}`) ? id.slice(0, id.lastIndexOf('@')) : id;

/**
 * The turns that the next run of a thread is told of: the latest that fit. `last` is the run before it, and `reread` holds
 * earlier ones that had not ended when `last` began.
 */
export function turnsAfter(last: RunState, reread: RunState[]): ThreadTurn[] {
  const runs = [...reread, last];
  const fresh = new Map(runs.map((run) => [run.about.id, turnOf(run)]));
  const steps = runs.flatMap((run) => itemsOf(run.steps));
  const undone = new Set(
    steps.flatMap(({ spec, phase }) =>
      phase === 'undone' && spec.inherited ? `${spec.inherited.runId} ${spec.inherited.stepId}` : [],
    ),
  );
  const taken = new Set<string>();
  const kept: ThreadTurn[] = [];
  let chars = 0;
  for (const stale of [...(last.about.thread?.turns ?? []), turnOf(last)].slice(-limits.turns).reverse()) {
    const turn = fresh.get(stale.runId) ?? stale;
    chars += JSON.stringify(turn).length;
    if (kept.length && chars > limits.threadChars) break;
    const named = turn.steps.map((step) => {
      const id = ownId(step.id, turn);
      return {
        ...step,
        id: taken.has(id) ? `${id}@${turn.number}` : id,
        ...(undone.has(`${turn.runId} ${id}`) && { status: 'undone' as const }),
      };
    });
    for (const { id } of named) taken.add(id);
    kept.unshift({ ...turn, steps: named });
  }
  return kept;
}

/** Steps of an earlier turn that a plan needs: each id as the plan has it, and as that run has it. With none, all. */
export interface Borrowing {
  runId: string;
  ids?: [here: string, there: string][];
}

/** The ids that a plan mentions and does not itself declare. A script may also work its ids out. */
function mentionedIn(plan: Plan): { ids: string[]; isOpen: boolean } {
  if (plan.script !== undefined) {
    const ids = Array.from(plan.script.matchAll(/(?=["'`]([^"'`\n/]{1,200})["'`])/g), ([, id]) => id as string);
    return { ids, isOpen: /\b(undo|outputOf)\b(?!\(\s*(["'])[^"']*\2\s*\))/.test(plan.script) };
  }
  const declared = new Set(plan.steps.map(({ id }) => id));
  const referred = [...plan.steps.flatMap(needsOf), ...markersOf(plan.answer).flatMap(sourcesOf)];
  return { ids: [...(plan.undo ?? []), ...referred.filter((id) => !declared.has(id))], isOpen: false };
}

/** What a plan needs of the thread's earlier turns that the run does not hold yet. */
export function borrowingsOf(run: RunState, plan: Plan): Borrowing[] {
  const turns = run.about.thread?.turns.filter(({ steps }) => steps.length) ?? [];
  if (!turns.length || run.planning.hasBorrowed) return [];
  const { ids, isOpen } = mentionedIn(plan);
  const byTurn = new Map<ThreadTurn, Borrowing>();
  for (const id of new Set(ids.filter((one) => !findStep(run, one)))) {
    const number = Number(/^s(\d+)$/.exec(id)?.[1]);
    const turn =
      turns.findLast(({ steps }) => steps.some((step) => step.id === id)) ??
      turns.findLast(({ calls }) => number > calls[0] && number <= calls[1]);
    if (turn) byTurn.set(turn, { runId: turn.runId, ids: [...(byTurn.get(turn)?.ids ?? []), [id, ownId(id, turn)]] });
  }
  const latest = turns.at(-1) as ThreadTurn;
  return [...byTurn.values(), ...(isOpen ? [{ runId: latest.runId }] : [])];
}

/** An inner run that is under way has yet to say all that it did. */
const mayHaveEffect = (step: StepState): boolean =>
  hasEffect(step) || (step.phase !== 'undone' && isUnderWay(step) && changedSomething(step));

/** A step as another run is to hold it; nothing if it has neither an output nor an effect. */
export function inheritedOf(
  from: RunState,
  given: StepState,
  id: string,
  kind: 'turn' | 'fork' | 'later',
): InheritedStep[] {
  const step = callerOf(from, given);
  const { spec, phase, outcome, input = null, more } = step;
  const isKnown = isFinished(step) || phase === 'undone';
  if (!isKnown && !mayHaveEffect(step)) return [];
  const written = tryResolve(spec.written ?? spec.args ?? {}, outputsOf(from), more.derived).value ?? input;
  const origin = spec.inherited ?? { runId: from.about.id, stepId: spec.id, key: keyOf(from, step) };
  const inherited: InheritedStep = {
    spec: {
      ...{
        id,
        tool: spec.tool,
        args: literal(written) as CheckedStep['args'],
        known: true,
        effect: step.effect,
        risk: step.risk,
      },
      ...(written !== input && { input: literal(input) }),
      ...(spec.inner && { inner: true }),
      ...(kind === 'turn' && { builtin: true }),
      inherited: { ...origin, kind },
    },
    phase: isKnown ? (phase as InheritedStep['phase']) : 'failed',
    outcome: isKnown && outcome ? outcome : { kind: 'reported', error: { message: 'Its outcome was never settled.' } },
  };
  const { effects, undoFailure } = more;
  return [
    {
      ...inherited,
      ...(step.errors.length > 0 && { errors: step.errors.slice(-1) }),
      ...(effects && { effects }),
      ...(undoFailure && { undoFailure }),
    },
  ];
}

/** What a fork starts with: all that was done before the step, and every change from there on, which is real all the same. */
export function forkedSteps(original: RunState, { position }: StepState): InheritedStep[] {
  return itemsOf(original.steps).flatMap((step) => {
    const isLater = step.position >= position || step.spec.inherited?.kind === 'later';
    if (step.spec.builtin || step.more.reuses !== undefined || (isLater && !mayHaveEffect(step))) return [];
    return inheritedOf(original, step, step.spec.id, isLater ? 'later' : 'fork');
  });
}

/** What people told a run before this step was planned, which its fork must know too. */
export function saidBefore({ planning, about }: RunState, { position, spec }: StepState) {
  // A fork's first replan is the fork itself.
  const own = planning.replans.filter(({ message }) => !about.forkOf || !message.startsWith(forkOpening));
  const directions = own.flatMap(({ trigger, message: text, position }) =>
    (trigger === 'steered' || trigger === 'plan-rejected') && !planning.answers.some((given) => given.text === text)
      ? { question: 'Are there any further directions?', text, position }
      : [],
  );
  return [...planning.answers, ...directions]
    .filter((said) => said.position <= (spec.inherited ? 0 : position))
    .sort((a, b) => a.position - b.position)
    .map(({ question, text }) => ({ question, text }));
}

export const forkOpening = 'Go on afresh from just before step';
