// How the fold moves a step through its chart. Each function changes `run`, the fold's own fresh copy, and never what it shares.
import { getOwn } from '../json.js';
import { runsAlone } from '../plan/order.js';
import { emptyList, itemAt, withItem } from './list.js';
import { currentSteps, findStep, isScriptRunning, isUnderWay, outputOf, stepAt } from './queries.js';
import type { Queue, RunState, StepDetails, StepState } from './state.js';
import { type Move, type Phase, phases } from './step-chart.js';

export function must(condition: unknown, breach: string): asserts condition {
  if (!condition) throw new Error(breach);
}

/** Puts a copy of the step in the run, and returns it to be changed. */
export function edit(run: RunState, position: number): StepState {
  const step = { ...stepAt(run, position) };
  run.steps = withItem(run.steps, position, step, run.unshared);
  return step;
}

/** Like `edit`, for the step that an event names, which must be in `phase` if one is given. */
export function take(run: RunState, id: string | undefined, phase?: Phase): StepState {
  const step = id === undefined ? undefined : findStep(run, id);
  if (!step) throw new Error(`no accepted plan has a step "${id}"`);
  if (phase && step.phase !== phase) throw new Error(`step "${id}" is ${step.phase}, not ${phase}`);
  return edit(run, step.position);
}

export function note(step: StepState, details: StepDetails): void {
  step.more = { ...step.more, ...details };
}

export function setIdle(run: RunState, step: StepState, idle: boolean): void {
  run.idle += Number(idle) - Number(!!step.more.idle);
  note(step, { idle });
}

/** Counts a step into the run's tallies for its phase, or out of them. */
function count(run: RunState, step: StepState, sign: 1 | -1): void {
  const { phase, position, outcome, spec } = step;
  const { busy, backoff, choices } = phases[phase];
  if (busy) run.busy += sign;
  if (backoff) run.sleeping += sign;
  if (phase === 'unapproved') run.unapproved += sign;
  if (choices.length && phase !== 'ready') {
    run.inbox = sign > 0 ? [...run.inbox, position] : run.inbox.filter((other) => other !== position);
  }
  if (phase === 'retrying' && outcome?.kind !== 'returned' && outcome?.retryAfterMs) {
    run.throttled = { ...run.throttled, [spec.tool]: (getOwn(run.throttled, spec.tool) ?? 0) + sign * step.attempts };
  }
}

/** The queue without the steps at its head that have had their turn. */
function advanced(run: RunState, queue: Queue): Queue {
  let { head } = queue;
  while (head < queue.items.size && stepAt(run, itemAt(queue.items, head) as number).phase !== 'ready') head++;
  if (head === queue.head) return queue;
  return head < queue.items.size ? { items: queue.items, head } : { items: emptyList, head: 0 };
}

/** Makes a move of the step's chart, and keeps the run's queues and counts in line with it. */
export function move(run: RunState, step: StepState, name: Move): void {
  const { phase: from, position } = step;
  const to = phases[from].on[name]?.target;
  if (!to) throw new Error(`step "${step.spec.id}" is ${from}, which has no move ${name}`);
  if (step.more.idle) setIdle(run, step, false);
  count(run, step, -1);
  step.phase = to;
  count(run, step, 1);
  if (from === 'ready') {
    run.due = advanced(run, run.due);
    run.ready = advanced(run, run.ready);
  } else if (to === 'ready') {
    const queue = from === 'pending' ? 'ready' : 'due';
    const { items, head } = run[queue];
    run[queue] = { items: withItem(items, items.size, position, run.unshared), head };
  }
  if ((step.more.partial || (step.more.skipped && step.input !== undefined)) && phases[to].over)
    run.partials = [...run.partials, position];
}

/** In a plan that has stopped there are no turns: a step is dropped, once it is known not to have happened. */
function dropIfStopped(run: RunState, step: StepState): void {
  if (step.phase !== 'ready' || !run.stopped || isUnderWay(step)) return;
  move(run, step, step.more.unknown ? 'markUnknown' : 'dropStep');
}

const resumption = (step: StepState): Move => (outputOf(step) === undefined ? 'resume' : 'rejudge');

/** Takes a step back to where it was before it had to wait. */
export function wake(run: RunState, step: StepState): void {
  move(run, step, resumption(step));
  dropIfStopped(run, step);
}

function unblock(run: RunState, step: StepState): void {
  if (--step.waitingOn === 0) move(run, step, 'unblock');
}

/** Keeps the order of effects: a step that runs alone waits for all before it, and all after it wait for it. */
export function release(run: RunState, firstNew = run.steps.size): void {
  for (; run.released < run.steps.size; run.released++) {
    const { spec, phase } = stepAt(run, run.released);
    // A sleep has no place in the order.
    if (phase !== 'pending') continue;
    if (run.open && (run.alone || runsAlone(spec))) return;
    run.open++;
    run.alone = runsAlone(spec);
    // Nobody else has seen a new step, so it needs no copy.
    unblock(run, (run.released < firstNew ? edit : stepAt)(run, run.released));
  }
}

/** Ends a step in a way that its plan may go on from, and readies those that waited only for it. */
export function finish(run: RunState, step: StepState, name: Move): void {
  const wasSleeping = step.phase === 'sleeping';
  step.finishedAt = run.seq;
  move(run, step, name);
  const { script } = run;
  if (script && isScriptRunning(run)) {
    run.script = { ...script, results: withItem(script.results, script.results.size, step.position, run.unshared) };
  }
  if (run.stopped || wasSleeping) return;
  for (const position of step.dependants) {
    const dependant = edit(run, position);
    if (step.phase === 'failed') note(dependant, { skipped: true });
    unblock(run, dependant);
  }
  run.open--;
  release(run);
}

/** Drops every step that has yet to be called, or called again. An abort also stops waiting for people and models. */
export function stopPlan(run: RunState): void {
  if (run.stopped && !run.abort) return;
  run.stopped = true;
  const woken = new Set<string | undefined>();
  for (const before of currentSteps(run)) {
    const { phase, position, spec } = before;
    const { parked, on } = phases[phase];
    const awaitsTurn = on[resumption(before)]?.target === 'ready' && !isUnderWay(before);
    if (phase === 'pending' || phase === 'sleeping' || phase === 'undoing') move(run, edit(run, position), 'dropStep');
    else if (phase === 'ready') dropIfStopped(run, edit(run, position));
    else if (parked && (awaitsTurn || run.abort)) {
      const step = edit(run, position);
      // The provider may be able to tell by now.
      if (step.more.findings) note(step, { findings: [] });
      wake(run, step);
      woken.add(spec.id);
    }
  }
  run.requests = run.abort ? [] : run.requests.filter(({ stepId }) => !woken.has(stepId));
}
