// What each event about a step does to the run.
import { higherRisk } from '../plan/plan.js';
import { resolve } from '../plan/values.js';
import { addUsage, noUsage } from './budget.js';
import { keysOf, partlyMade } from './changes.js';
import type { Failure, Outcome, Outstanding } from './events.js';
import { addTrigger, type Handlers } from './fold-plans.js';
import { appended, emptyList } from './list.js';
import { edit, finish, move, must, note, setIdle, take, wake } from './phases.js';
import { findStep, isFinished, isUnderWay, outputOf, outputsOf, steadyTime } from './queries.js';
import type { RunState, StepState } from './state.js';

export function addError(step: StepState, error: Failure): void {
  step.errors = [...step.errors, error];
}

export function noteEffects(step: StepState, effects: Outstanding[] | undefined): void {
  must(!effects?.some(({ stepId }) => typeof stepId !== 'string'), 'an effect names no step');
  if (effects) note(step, { effects });
}

/** Puts an attempt's outcome in the inbox. */
export function settle(run: RunState, step: StepState, outcome: Outcome): void {
  must(outcome.kind === 'returned' ? outcome.output !== undefined : outcome.error?.message !== undefined, 'no outcome');
  step.outcome = outcome;
  if (outcome.kind === 'returned') {
    if (step.more.unknown || step.more.partial) note(step, { unknown: false, partial: false });
    return move(run, step, 'return');
  }
  addError(step, outcome.error);
  if (outcome.kind !== 'refused' && step.effect !== 'read') {
    const doubt = outcome.kind === 'reported' ? { partial: true } : { unknown: true, wasUnknown: true };
    note(step, { ...doubt, ranUntil: steadyTime(run), crashedAfter: undefined });
  }
  move(run, step, 'fault');
}

/** A call is found to have had no effect. If its outcome was unknown, that makes it a transient failure. */
export function clear(run: RunState, step: StepState): void {
  const { outcome } = step;
  must(outcome && outcome.kind !== 'returned', 'the step has no failure');
  step.outcome = { ...outcome, kind: 'refused', transient: outcome.kind !== 'reported' || outcome.transient };
  note(step, { unknown: false, partial: false, lingering: false, findings: [] });
  move(run, step, 'clearStep');
}

export const stepHandlers = {
  'step.preparing': (run, { stepId }) => move(run, take(run, stepId), 'prepareInput'),
  'step.held': (run, { stepId }) => move(run, take(run, stepId), 'holdForApproval'),
  'step.unknown': (run, { stepId }) => move(run, take(run, stepId, 'faulted'), 'markUnknown'),
  'step.cleared': (run, { stepId }) => clear(run, take(run, stepId, 'unknown')),

  'step.prepared'(run, { stepId, input, risk, error }) {
    const step = take(run, stepId, 'preparing');
    if (error) return settle(run, step, { kind: 'refused', error });
    step.input = resolve(input === undefined ? (step.spec.args ?? {}) : input, outputsOf(run), step.more.derived);
    step.risk = higherRisk(step.risk, risk ?? 'low');
    // Whoever approved it before its arguments were known was not told that it is a repeat.
    if (run.partials.length && partlyMade(run, keysOf(run, step)).length) step.approved = false;
    wake(run, step);
  },

  'step.reused'(run, { stepId, from }) {
    const step = take(run, stepId);
    const source = findStep(run, from);
    must(source && isFinished(source), 'the step to reuse has not finished');
    note(edit(run, source.position), { lentTo: run.plans.length });
    note(step, { reuses: source.position });
    if (!step.spec.reuses) run.reusing = appended(run.reusing, [step.position]);
    step.outcome = { kind: 'returned', output: outputOf(source) ?? null };
    finish(run, step, 'reuseOutput');
  },

  'attempt.started'(run, { stepId, attempt, effect, risk }) {
    const step = take(run, stepId);
    must(step.input !== undefined && !run.undoing && !run.stopped, 'the step may not start yet');
    must(attempt === ++step.attempts, 'the attempt is out of turn');
    must(!step.more.unknown || step.effect !== 'write', 'a write is called again while its outcome is unknown');
    step.effect = effect ?? step.effect;
    step.risk = risk ?? step.risk;
    if (step.effect !== 'read') Object.assign(run, { hasChanged: true, reusing: emptyList });
    run.usage.toolCalls++;
    move(run, step, 'startAttempt');
  },

  'attempt.continued'(run, { stepId }) {
    const step = take(run, stepId);
    must(isUnderWay(step), 'the step has no inner run');
    // Those that the inner run still has come back with it.
    run.requests = run.requests.filter((request) => request.stepId !== stepId);
    move(run, step, 'continueInnerRun');
  },

  'attempt.progressed'(run, { stepId, message, usage, idle = false }) {
    const step = take(run, stepId, 'calling');
    run.usage = addUsage(run.usage, usage, step.more.usage ?? noUsage);
    setIdle(run, step, idle);
    note(step, { usage, progress: message || step.more.progress });
  },

  'attempt.suspended'(run, { stepId, requests, effects, dueAt }) {
    const step = take(run, stepId);
    note(step, { suspended: !step.spec.inner, response: undefined });
    noteEffects(step, effects);
    move(run, step, 'suspend');
    if (dueAt !== undefined && !run.abort) return move(run, Object.assign(step, { dueAt }), 'scheduleRetry');
    if (run.abort || !requests.length) return wake(run, step);
    run.requests = [...run.requests, ...requests.map((request) => ({ ...request, stepId }))];
  },

  'attempt.ended'(run, { stepId, outcome, excused, effects, input }) {
    const step = take(run, stepId, 'calling');
    if (input !== undefined) Object.assign(step, { input, approved: false });
    if (step.more.suspended) note(step, { suspended: false, response: undefined });
    if (excused) note(step, { excused: (step.more.excused ?? 0) + 1 });
    noteEffects(step, effects);
    settle(run, step, outcome);
  },

  'step.succeeded'(run, { stepId, replan }) {
    if (replan !== undefined) addTrigger(run, { trigger: 'requested', stepId, message: replan });
    finish(run, take(run, stepId), 'acceptStep');
  },

  'step.unexpected'(run, { stepId, trigger, message }) {
    addTrigger(run, { trigger, stepId, message });
    const step = take(run, stepId);
    addError(step, { message });
    finish(run, step, 'markUnexpected');
  },

  'step.failed'(run, { stepId, trigger, thrown, message }) {
    const step = take(run, stepId);
    if (thrown) note(step, { failure: { trigger: thrown, message } });
    must(!step.more.unknown, 'its outcome is still unknown');
    if (step.phase === 'ready') addError(step, { message });
    const name = step.phase === 'ready' ? 'refuseCall' : 'failAsToolError';
    run.hasGaps ||= !trigger;
    if (!trigger) return finish(run, step, name);
    move(run, step, name);
    addTrigger(run, { trigger, stepId, message });
  },

  'step.dropped'(run, { stepId }) {
    const step = take(run, stepId, 'faulted');
    must(run.stopped && !step.more.unknown, 'the step may not be dropped');
    move(run, step, 'dropStep');
  },

  'reconcile.started'(run, { stepId }) {
    const step = take(run, stepId);
    note(step, { lookingSince: steadyTime(run) });
    move(run, step, 'startReconcile');
  },

  'reconcile.ended'(run, { stepId, finding }) {
    const step = take(run, stepId, 'reconciling');
    if (finding.kind === 'returned') return settle(run, step, finding);
    note(step, { findings: [...(step.more.findings ?? []), finding], rested: false, lookedAt: step.more.lookingSince });
    // Only the process that made the call can see it running, and another may take the next look.
    if (finding.kind === 'early') note(step, { lingering: true, ranUntil: steadyTime(run) });
    if (finding.kind === 'absent' && finding.endedAt) note(step, { ranUntil: finding.endedAt - run.skewMs });
    wake(run, step);
  },

  'step.abandoned'(run, { stepId }) {
    must(run.abort, 'the run is not aborting');
    move(run, take(run, stepId), 'abandonStep');
  },
} satisfies Partial<Handlers>;
