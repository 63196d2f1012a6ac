import type { RunEvent } from './run/events.js';
import { currentSteps, findStep, type RunState, type StepState, stepToUndo } from './run/state.js';
import { phases } from './run/step-chart.js';

/** What the chart asks of the executor. A job's step always comes from an accepted plan, by way of the fold. */
export type Job =
  | { type: 'prepare' | 'derive' | 'call' | 'observe' | 'reconcile' | 'undo'; step: StepState }
  | { type: 'wake'; stepId: string | undefined; dueAt: number }
  /** Signal the calls in flight. */
  | { type: 'interrupt' }
  /** Report a cancel, with the time. */
  | { type: 'cancel' };

/** The backoffs that a run is waiting out. */
export function backoffsOf(run: RunState): Extract<Job, { type: 'wake' }>[] {
  const { undoing, planning } = run;
  const wake = (step: StepState | undefined, dueAt = 0) => ({ type: 'wake', stepId: step?.spec.id, dueAt }) as const;
  if (undoing?.phase === 'sleeping') return [wake(stepToUndo(run, undoing), undoing.dueAt)];
  if (planning.modelCall === 'backoff') return [wake(undefined, planning.dueAt)];
  const sleepers = run.sleeping ? currentSteps(run).filter(({ phase }) => phases[phase].backoff) : [];
  return sleepers.map((step) => wake(step, step.dueAt));
}

const noJobs: readonly Job[] = [];

const stepJob = (type: Extract<Job, { step: unknown }>['type'], run: RunState, id: string): Job[] => [
  { type, step: findStep(run, id) as StepState },
];

/** The jobs that an event calls for. There is no other way to make one, so nothing is done that is not journaled. */
export function jobsOf(event: RunEvent, run: RunState): readonly Job[] {
  switch (event.type) {
    case 'attempt.started':
    case 'attempt.continued':
      return stepJob('call', run, event.stepId);
    case 'step.preparing':
      return stepJob('prepare', run, event.stepId);
    case 'reconcile.started':
      return stepJob('reconcile', run, event.stepId);
    case 'undo.started':
      return stepJob('undo', run, event.stepId);
    case 'ask.started':
      return event.stepId ? stepJob(event.role === 'derive' ? 'derive' : 'observe', run, event.stepId) : noJobs;
    case 'backoff.started':
      return [{ type: 'wake', stepId: event.stepId, dueAt: event.dueAt }];
    case 'run.resumed':
      return backoffsOf(run);
    case 'run.halting':
      return event.interrupts ? [{ type: 'interrupt' }] : noJobs;
    case 'run.aborting':
      return [{ type: 'interrupt' }];
    default:
      return noJobs;
  }
}
