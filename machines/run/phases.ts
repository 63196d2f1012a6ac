// How the fold moves a step. Each function changes `run`, which is the fold's own fresh copy, and never what it shares.
import { getOwn } from '../json.js';
import { needsOf } from '../plan/values.js';
import { emptyList, itemAt, type List, withItem } from './list.js';
import {
  currentSteps,
  findStep,
  isUnderWay,
  type Phase,
  type RunState,
  type StepDetails,
  type StepState,
  stepAt,
} from './state.js';

export function must(condition: unknown, breach: string): asserts condition {
  if (!condition) throw new Error(breach);
}

const places: Partial<Record<Phase, 'inbox' | 'busy' | 'sleeping' | 'unapproved'>> = {
  preparing: 'busy',
  calling: 'busy',
  judging: 'busy',
  looking: 'busy',
  returned: 'inbox',
  faulted: 'inbox',
  unsure: 'inbox',
  stalled: 'inbox',
  sleeping: 'sleeping',
  unapproved: 'unapproved',
};

/** Puts a copy of the step in the run, and returns it to be changed. */
export function edit(run: RunState, position: number): StepState {
  const step = { ...stepAt(run, position) };
  run.steps = withItem(run.steps, position, step);
  return step;
}

/** Like `edit`, for the step that an event names, which must be in one of these phases. */
export function take(run: RunState, id: string | undefined, ...phases: Phase[]): StepState {
  const step = id === undefined ? undefined : findStep(run, id);
  if (!step) throw new Error(`no accepted plan has a step "${id}"`);
  if (!phases.includes(step.phase)) throw new Error(`step "${id}" is ${step.phase}, not ${phases.join(' or ')}`);
  return edit(run, step.position);
}

export function note(step: StepState, details: StepDetails): void {
  step.more = { ...step.more, ...details };
}

function throttle(run: RunState, { spec: { tool }, attempts, outcome, resumeAs }: StepState, sign: 1 | -1): void {
  if (resumeAs !== 'due' || outcome?.kind === 'returned' || !outcome?.retryAfterMs) return;
  run.throttled = { ...run.throttled, [tool]: (getOwn(run.throttled, tool) ?? 0) + sign * attempts };
}

export function setIdle(run: RunState, step: StepState, idle: boolean): void {
  run.idle += Number(idle) - Number(!!step.more.idle);
  note(step, { idle });
}

/** Changes a step's phase, and keeps the run's queues and counts in line with it. */
export function move(run: RunState, step: StepState, phase: Phase): void {
  const { position, phase: was } = step;
  const from = places[was];
  const to = places[phase];
  step.phase = phase;
  if (step.more.idle) setIdle(run, step, false);
  if (from && from !== 'inbox') run[from]--;
  else if (from && from !== to) run[from] = run[from].filter((other) => other !== position);
  if (to && to !== 'inbox') run[to]++;
  else if (to && from !== to) run[to] = [...run[to], position];
  if (from === 'sleeping') throttle(run, step, -1);
  if (to === 'sleeping') throttle(run, step, 1);

  if (step.more.partial && (phase === 'failed' || phase === 'dropped')) run.partials = [...run.partials, position];
  if (phase === 'ready') run.ready = withItem(run.ready, run.ready.size, position);
  if (phase === 'due') run.due = withItem(run.due, run.due.size, position);
  if (was === 'ready') run.head = firstStill(run, 'ready', run.ready, run.head);
  if (was !== 'due') return;
  run.dueHead = firstStill(run, 'due', run.due, run.dueHead);
  if (run.dueHead < run.due.size) return;
  run.due = emptyList;
  run.dueHead = 0;
}

/** The first place in a queue, from `head` on, whose step still awaits its turn. */
function firstStill(run: RunState, phase: Phase, queue: List<number>, head: number): number {
  let at = head;
  while (at < queue.size && stepAt(run, itemAt(queue, at) as number).phase !== phase) at++;
  return at;
}

/** Sets a step aside until `wake`. */
export function park(run: RunState, step: StepState, phase: Phase, resumeAs: Phase): void {
  step.resumeAs = resumeAs;
  move(run, step, phase);
}

/** Gives a step another turn. In a halted run there are none: it is dropped, once it is known not to have happened. */
export function wake(run: RunState, step: StepState, phase: Phase = step.resumeAs): void {
  if (phase !== 'due' || !run.stopped || isUnderWay(step)) move(run, step, phase);
  else move(run, step, step.more.unknown ? 'unsure' : 'dropped');
}

/** Marks a step as finished, and readies those that waited only for it. */
export function finish(run: RunState, step: StepState, phase: 'succeeded' | 'unexpected' | 'failed'): void {
  step.finishedAt = run.seq;
  move(run, step, phase);
  if (run.stopped) return;
  for (const position of step.dependants) {
    const dependant = edit(run, position);
    if (phase === 'failed' && needsOf(dependant.spec).includes(step.spec.id)) note(dependant, { skipped: true });
    if (--dependant.waitingOn === 0) move(run, dependant, 'ready');
  }
}

/** Drops every step that has yet to be called, or called again. An abort also stops waiting for people and models. */
export function stopPlan(run: RunState): void {
  if (run.stopped && !run.abort) return;
  run.stopped = true;
  const released = new Set<string | undefined>();
  for (const { position, phase, resumeAs, spec } of currentSteps(run)) {
    const isParked = phase === 'stalled' || phase === 'sleeping' || phase === 'held' || phase === 'unapproved';
    const next = isParked ? resumeAs : phase;
    if (next === 'pending' || next === 'ready' || next === 'due') {
      if (!run.abort && isUnderWay(stepAt(run, position))) continue;
      wake(run, edit(run, position), 'due');
      released.add(spec.id);
    } else if (run.abort && isParked && !(phase === 'sleeping' && next === 'unsure')) {
      const step = edit(run, position);
      // The provider may be able to tell by now.
      note(step, { findings: [] });
      wake(run, step);
    }
  }
  run.requests = run.abort ? [] : run.requests.filter(({ stepId }) => !released.has(stepId));
}
