// What model calls, backoffs and undos do to the run.
import { addTokens } from './budget.js';
import { addTrigger, type Handlers, mustBeIdle, queueUndo, updatePlanning } from './fold-plans.js';
import { addError, noteEffects, settle } from './fold-steps.js';
import { edit, finish, move, must, note, take, wake } from './phases.js';
import { stepToUndo } from './queries.js';
import type { RunState, StepState, Undoing } from './state.js';
import { phases } from './step-chart.js';

function undoingOf(run: RunState, stepId: string | undefined, phase: Undoing['phase']): [Undoing, StepState] {
  const { undoing } = run;
  must(undoing?.phase === phase, `no undo is ${phase}`);
  const { position, spec } = stepToUndo(run, undoing);
  must(spec.id === stepId, 'the undo is out of turn');
  return [undoing, edit(run, position)];
}

function nextUndo(run: RunState, { queue, head }: Undoing): void {
  run.undoing = head + 1 < queue.length ? { queue, head: head + 1, phase: 'due', attempts: 0 } : undefined;
}

export const workHandlers = {
  'ask.started'(run, { role, stepId, calls }) {
    run.usage.modelCalls += calls;
    if (role === 'observer' || role === 'derive') {
      return move(run, take(run, stepId), role === 'observer' ? 'askObserver' : 'deriveInput');
    }
    mustBeIdle(run);
    must(!run.abort && !run.planning.triggers.length, 'a trigger or an abort comes first');
    updatePlanning(run, { calls });
  },

  'ask.ended'(run, { role, stepId, usage, calls = 0, result }) {
    if (usage) run.usage = addTokens(run.usage, usage);
    run.usage.modelCalls += calls;
    if (role === 'planner' || role === 'verifier') {
      mustBeIdle(run);
      const modelFailures = 'failure' in result ? [...run.planning.modelFailures, result.failure] : [];
      updatePlanning(run, { modelFailures, modelCall: modelFailures.length ? 'failed' : undefined });
      if ('drafts' in result) updatePlanning(run, { drafts: result.drafts, approved: false, hasBorrowed: false });
      if (!('verdict' in result)) return;
      if (result.verdict === true) return updatePlanning(run, { verified: true });
      return addTrigger(run, { trigger: 'observer-dissent', message: result.verdict });
    }
    const step = take(run, stepId, role === 'observer' ? 'observing' : 'preparing');
    if ('failure' in result) {
      note(step, { modelFailures: [...(step.more.modelFailures ?? []), result.failure] });
      const isMoot = role === 'observer' ? run.abort : run.stopped;
      return isMoot ? wake(run, step) : move(run, step, 'modelFault');
    }
    if ('missing' in result) return settle(run, step, { kind: 'refused', error: { message: result.missing } });
    must(!('drafts' in result), 'only the planner gives plans');
    if (step.spec.builtin && 'derived' in result)
      return settle(run, step, { kind: 'returned', output: result.derived[0] ?? null });
    note(step, { ...result, modelFailures: [] });
    wake(run, step);
  },

  'ask.abandoned'(run, { usage }) {
    run.usage = addTokens(run.usage, usage);
  },

  'backoff.started'(run, { stepId, of, dueAt }) {
    if (of === 'undo') {
      run.undoing = { ...undoingOf(run, stepId, 'faulted')[0], phase: 'sleeping', dueAt };
    } else if (stepId === undefined) {
      must(run.planning.modelCall === 'failed', 'no model call has failed');
      updatePlanning(run, { modelCall: 'backoff', dueAt });
    } else {
      const step = take(run, stepId);
      step.dueAt = dueAt;
      if (of === 'reconcile') note(step, { rested: true });
      move(run, step, of === 'attempt' ? 'scheduleRetry' : of === 'ask' ? 'scheduleAsk' : 'scheduleLook');
    }
  },

  'backoff.ended'(run, { stepId }) {
    if (run.undoing && stepToUndo(run, run.undoing).spec.id === stepId) {
      run.undoing = { ...undoingOf(run, stepId, 'sleeping')[0], phase: 'due' };
    } else if (stepId === undefined) {
      must(run.planning.modelCall === 'backoff', 'no model call is waiting');
      updatePlanning(run, { modelCall: undefined });
    } else {
      const step = take(run, stepId);
      must(phases[step.phase].backoff, 'the step is not waiting');
      if (step.phase === 'sleeping') finish(run, step, 'acceptStep');
      else wake(run, step);
    }
  },

  'undo.listed'(run, { stepIds, stepId }) {
    if (stepId !== undefined) {
      const step = take(run, stepId);
      must(stepIds.length === 1 && stepIds[0] === step.spec.undoes, 'the step undoes no such thing');
      move(run, step, 'undoEarlierStep');
      queueUndo(run, stepIds);
      run.undoing = { ...(run.undoing as Undoing), by: step.position };
      return;
    }
    mustBeIdle(run);
    must(run.abort, 'the run is not aborting');
    queueUndo(run, stepIds);
  },

  'undo.started'(run, { stepId, attempt }) {
    run.undoing = { ...undoingOf(run, stepId, 'due')[0], phase: 'calling', attempts: attempt };
  },

  'undo.ended'(run, { stepId, fault, effects }) {
    const [undoing, step] = undoingOf(run, stepId, 'calling');
    noteEffects(step, effects);
    if (fault) {
      run.undoing = { ...undoing, phase: 'faulted', fault };
      return;
    }
    move(run, step, 'undo');
    if (undoing.by !== undefined && !run.stopped) finish(run, edit(run, undoing.by), 'acceptStep');
    nextUndo(run, undoing);
  },

  'undo.failed'(run, { stepId, message, certain, trigger }) {
    const [undoing, step] = undoingOf(run, stepId, 'faulted');
    addError(step, { message });
    note(step, { undoFailure: { certain } });
    if (!trigger) return nextUndo(run, undoing);
    run.undoing = undefined;
    addTrigger(run, { trigger, stepId, message });
  },
} satisfies Partial<Handlers>;
