// What asks, backoffs, requests and undo do to the run.
import type { Json } from '../json.js';
import { consentOf } from './approvals.js';
import { addTokens } from './budget.js';
import type { Reason, RunRequest, RunResponse } from './events.js';
import { addTrigger, type Handlers, mustBeIdle, queueUndo, updatePlanning } from './fold-plans.js';
import { addError, clear, settle } from './fold-steps.js';
import { edit, move, must, note, park, stopPlan, take, wake } from './phases.js';
import { responseProblem } from './responses.js';
import { effectsInPlace } from './result.js';
import { currentSteps, isUnderWay, type RunState, type StepState, stepToUndo, type Undoing } from './state.js';

export function abort(run: RunState, reason: Reason, effects?: 'keep' | 'undo'): void {
  run.abort = { reason, effects };
  run.halting = undefined;
  updatePlanning(run, { drafts: undefined, proposal: undefined, asking: undefined, triggers: [] });
  // An undo that has begun is carried through; whether the rest follow is decided afresh.
  const { undoing } = run;
  run.undoing = undoing?.attempts ? { ...undoing, queue: undoing.queue.slice(0, undoing.head + 1) } : undefined;
  stopPlan(run);
}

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

type Approval = Extract<RunRequest, { kind: 'approval' }>;

/** Wakes the steps that were set aside for a person, but for those that a request is still open about. */
function wakeHeld(run: RunState): void {
  const awaited = new Set(run.requests.map(({ stepId }) => stepId));
  for (const { phase, spec, position } of currentSteps(run)) {
    if (phase === 'held' && !awaited.has(spec.id)) wake(run, edit(run, position));
  }
}

function approve(run: RunState, { calls, stepId }: Approval, response: RunResponse & { type: 'approve' }): void {
  const consents = calls.map(consentOf(response));
  if (stepId === undefined) {
    const byId = Object.fromEntries(calls.map((call, index) => [call.stepId, consents[index]]));
    return updatePlanning(run, { approved: true, consents: byId });
  }
  for (const [index, call] of calls.entries()) {
    const step = take(run, call.stepId, 'pending', 'ready', 'due', 'held');
    if (consents[index] === 'skipped') note(step, { skipped: true });
    step.approved = consents[index] === 'approved';
    // What was shown is what runs, even if a default is random.
    if (!call.pending) step.input = call.input;
  }
  wakeHeld(run);
}

function renewAllowance(run: RunState): void {
  run.allowance = { usage: { ...run.usage }, replans: run.planning.replans.length, position: run.steps.size };
}

function carryOn(run: RunState, { message }: RunRequest, feedback: string | undefined): void {
  const { answers, drafts, proposal, triggers, reason } = run.planning;
  // A plan that only did not fit is weighed again.
  const kept =
    run.halting?.code === 'budget' && !feedback ? { drafts, proposal } : { drafts: undefined, proposal: undefined };
  run.halting = undefined;
  renewAllowance(run);
  updatePlanning(run, { ...kept, repair: undefined, asking: undefined, askFailures: [], waived: triggers.length > 0 });
  wakeHeld(run);
  if (!feedback) return;
  updatePlanning(run, { answers: [...answers, { question: message, text: feedback, position: run.steps.size }] });
  if (reason === 'continue' && !triggers.length) addTrigger(run, { trigger: 'steered', message: feedback });
}

function answer(run: RunState, request: RunRequest, response: RunResponse, step: StepState | undefined): void {
  const { proposal, answers } = run.planning;
  switch (response.type) {
    case 'approve':
      return approve(run, request as Approval, response);
    case 'continue':
      return carryOn(run, request, response.feedback?.trim());
    case 'keep':
    case 'undo':
      return abort(run, run.halting as Reason, response.type);
    case 'edit': {
      const drafts = [{ decision: response.plan as unknown as Json }];
      updatePlanning(run, { proposal: undefined, drafts, approved: true, consents: {} });
      return stopPlan(run);
    }
    case 'reject': {
      const message = response.feedback?.trim();
      const what = step ? `The call of step "${step.spec.id}"` : 'The plan';
      if (!message) return abort(run, { code: 'rejected', message: `${what} was rejected.` });
      updatePlanning(run, { proposal: undefined, rejected: proposal });
      return addTrigger(run, { trigger: 'plan-rejected', ...(step && { stepId: step.spec.id }), message });
    }
    case 'answer': {
      const given = { question: request.message, text: response.text, position: run.steps.size };
      return updatePlanning(run, { answers: [...answers, given] });
    }
    default:
      must(step, 'the doubt is about no step');
      if (response.type === 'not-happened') return clear(run, step);
      return settle(run, step, { kind: 'returned', output: response.output ?? null });
  }
}

export const waitHandlers = {
  'ask.started'(run, { role, stepId, calls }) {
    run.usage.modelCalls += calls;
    if (role === 'observer') return move(run, take(run, stepId, 'returned'), 'judging');
    if (role === 'derive') return move(run, take(run, stepId, 'ready', 'due'), 'preparing');
    mustBeIdle(run);
    must(!run.abort && !run.planning.triggers.length, 'a trigger or an abort comes first');
    updatePlanning(run, { calls });
  },

  'ask.ended'(run, { role, stepId, usage, calls = 0, result }) {
    if (usage) run.usage = addTokens(run.usage, usage);
    run.usage.modelCalls += calls;
    if (role === 'planner' || role === 'verifier') {
      mustBeIdle(run);
      const askFailures = 'failure' in result ? [...run.planning.askFailures, result.failure] : [];
      updatePlanning(run, { askFailures, asking: askFailures.length ? 'stalled' : undefined });
      if ('drafts' in result) updatePlanning(run, { drafts: result.drafts, approved: false });
      if (!('verdict' in result)) return;
      if (result.verdict === true) return updatePlanning(run, { verified: true });
      return addTrigger(run, { trigger: 'observer-dissent', message: result.verdict });
    }
    const step = take(run, stepId, role === 'observer' ? 'judging' : 'preparing');
    const next = role === 'observer' ? 'returned' : 'due';
    if ('failure' in result) {
      note(step, { askFailures: [...(step.more.askFailures ?? []), result.failure] });
      const isMoot = role === 'observer' ? run.abort : run.stopped;
      return isMoot ? wake(run, step, next) : park(run, step, 'stalled', next);
    }
    if ('missing' in result) return settle(run, step, { kind: 'refused', error: { message: result.missing } });
    must(!('drafts' in result), 'only the planner gives plans');
    note(step, { ...result, askFailures: [] });
    wake(run, step, next);
  },

  'ask.abandoned'(run, { usage }) {
    run.usage = addTokens(run.usage, usage);
  },

  'backoff.started'(run, { stepId, of, dueAt }) {
    if (of === 'undo') {
      run.undoing = { ...undoingOf(run, stepId, 'faulted')[0], phase: 'sleeping', dueAt };
    } else if (stepId === undefined) {
      must(run.planning.asking === 'stalled', 'no ask has failed');
      updatePlanning(run, { asking: 'sleeping', dueAt });
    } else {
      const step = take(run, stepId, of === 'attempt' ? 'faulted' : of === 'ask' ? 'stalled' : 'unsure');
      step.dueAt = dueAt;
      if (of === 'reconcile') note(step, { rested: true });
      park(run, step, 'sleeping', of === 'attempt' ? 'due' : of === 'ask' ? step.resumeAs : 'unsure');
    }
  },

  'backoff.ended'(run, { stepId }) {
    if (run.undoing) {
      run.undoing = { ...undoingOf(run, stepId, 'sleeping')[0], phase: 'due' };
    } else if (stepId === undefined) {
      must(run.planning.asking === 'sleeping', 'no ask is waiting');
      updatePlanning(run, { asking: undefined });
    } else wake(run, take(run, stepId, 'sleeping'));
  },

  'request.opened'(run, event) {
    const { requestId: id, message, stepId } = event;
    must(!run.abort, 'the run is aborting');
    if (event.kind === 'halted') {
      must(run.halting, 'the run is not halting');
      const undoable = new Set(event.undoable);
      const effects = effectsInPlace(run).map((one) => ({
        ...one,
        undoable: undoable.has(one.stepId.split('/')[0] ?? ''),
      }));
      run.requests = [{ id, kind: 'halted', message, reason: run.halting, effects }, ...run.requests];
      return;
    }
    const { kind } = event;
    if (stepId === undefined) {
      must(kind === 'question' || kind === 'blocked', 'the request is about no step');
      run.requests = [...run.requests, { id, kind, message }];
      if (kind === 'question') return updatePlanning(run, { drafts: undefined, repair: undefined });
      return updatePlanning(run, { asking: undefined, askFailures: [] });
    }
    const step =
      kind === 'approval' ? take(run, stepId, 'ready', 'due', 'unapproved') : take(run, stepId, 'unsure', 'stalled');
    const about = { id, message, stepId, tool: step.spec.tool, input: step.input ?? null };
    note(step, { askFailures: [] });
    park(run, step, 'held', kind === 'approval' ? 'due' : kind === 'doubt' ? 'unsure' : step.resumeAs);
    if (event.kind !== 'approval') {
      run.requests = [...run.requests, { ...about, kind: event.kind }];
      return;
    }
    const { calls = [{ stepId, tool: about.tool, input: about.input, risk: step.risk }], complete = true } = event;
    run.requests = [...run.requests, { ...about, kind: 'approval', calls, complete }];
    for (const { phase, position } of currentSteps(run))
      if (phase === 'unapproved') move(run, edit(run, position), 'held');
  },

  'request.answered'(run, { requestId, response }) {
    const request = run.requests.find(({ id }) => id === requestId);
    must(request, 'no such request is open');
    const problem = responseProblem(request, response);
    must(!problem, problem ?? '');
    // `due`: an inner run that was also blocked, which the resume before this event has woken.
    const step = request.stepId === undefined ? undefined : take(run, request.stepId, 'held', 'due');
    // An inner run's other requests come back with it, under the same ids.
    const isInner = step !== undefined && isUnderWay(step);
    run.requests = run.requests.filter((other) => (isInner ? other.stepId !== request.stepId : other !== request));
    // A person's plain no ends the whole job, and not just the inner run, which the planner would only start again.
    const isRefusal = response.type === 'reject' && !response.feedback?.trim();
    if (!isInner || isRefusal) return answer(run, request, response, step);
    // An inner run spends from this one's budget.
    if (response.type === 'continue' && request.kind === 'halted' && request.reason.code === 'budget')
      renewAllowance(run);
    note(step, { response: { requestId, response } });
    wake(run, step);
  },

  'undo.listed'(run, { stepIds }) {
    mustBeIdle(run);
    must(run.abort, 'the run is not aborting');
    queueUndo(run, stepIds);
  },

  'undo.started'(run, { stepId, attempt }) {
    run.undoing = { ...undoingOf(run, stepId, 'due')[0], phase: 'calling', attempts: attempt };
  },

  'undo.ended'(run, { stepId, fault, effects }) {
    const [undoing, step] = undoingOf(run, stepId, 'calling');
    if (effects) note(step, { effects });
    if (fault) {
      run.undoing = { ...undoing, phase: 'faulted', fault };
      return;
    }
    move(run, step, 'undone');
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
