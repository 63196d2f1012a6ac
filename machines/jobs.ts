import type { RunEvent } from './run/events.js';
import { currentSteps, findStep, isScriptRunning, stepToUndo } from './run/queries.js';
import type { RunState, StepState } from './run/state.js';
import { phases } from './run/step-chart.js';

/** What the chart asks of the executor. A job's step always comes from an accepted plan, by way of the fold. */
export type Job =
  | { type: 'prepare' | 'derive' | 'call' | 'observe' | 'reconcile' | 'undo'; step: StepState }
  | { type: 'wake'; stepId: string | undefined; dueAt: number }
  /** Give the script its results, and say what it does next. */
  | { type: 'script' }
  /** Signal the calls in flight. */
  | { type: 'interrupt' }
  /** Report a cancel, with the time. */
  | { type: 'cancel' };

const wake = (step: StepState | undefined, dueAt = step?.dueAt ?? 0) =>
  ({ type: 'wake', stepId: step?.spec.id, dueAt }) as const;

/** The backoffs and sleeps that a run is waiting out. */
export function backoffsOf(run: RunState): Extract<Job, { type: 'wake' }>[] {
  const { undoing, planning } = run;
  if (planning.modelCall === 'backoff') return [wake(undefined, planning.dueAt)];
  const sleepers = run.sleeping ? currentSteps(run).filter(({ phase }) => phases[phase].backoff) : [];
  const undo = undoing?.phase === 'sleeping' ? [wake(stepToUndo(run, undoing), undoing.dueAt)] : [];
  return [...undo, ...sleepers.sort((a, b) => a.dueAt - b.dueAt).map((step) => wake(step))];
}

const noJobs: readonly Job[] = [];

const scriptJobs = (run: RunState): readonly Job[] => (isScriptRunning(run) ? [{ type: 'script' }] : noJobs);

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
    case 'attempt.suspended':
      return event.dueAt === undefined ? noJobs : [wake(findStep(run, event.stepId))];
    case 'run.resumed':
      return [...backoffsOf(run), ...scriptJobs(run)];
    case 'script.called':
      return event.steps.flatMap(({ id, builtin }) => {
        const step = builtin && findStep(run, id);
        return step?.phase === 'sleeping' ? wake(step) : [];
      });
    case 'plan.accepted':
    case 'step.succeeded':
    case 'step.reused':
    case 'step.failed':
    case 'backoff.ended':
    case 'undo.ended':
      return scriptJobs(run);
    case 'run.halting':
      return event.interrupts ? [{ type: 'interrupt' }] : noJobs;
    case 'run.aborting':
      return [{ type: 'interrupt' }];
    default:
      return noJobs;
  }
}
