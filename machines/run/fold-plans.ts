// What each event about a plan does to the run.
import { equal, getOwn, type Json } from '../json.js';
import { callsOf } from '../plan/calls.js';
import { effectOrder } from '../plan/order.js';
import { type CheckedPlan, plainPlan } from '../plan/plan.js';
import { needsOf } from '../plan/values.js';
import { describeScope, proposalOf } from './approvals.js';
import { type EventOf, type Replan, type RunEvent, triggers } from './events.js';
import { appended, emptyList } from './list.js';
import { must, stopPlan } from './phases.js';
import {
  findStep,
  hasTurns,
  isFinished,
  outputsOf,
  type Planning,
  positionOf,
  type RunState,
  type StepState,
  stepAt,
} from './state.js';

/** Each handler changes `run`, the fold's own fresh copy. */
export type Handlers = { [Type in RunEvent['type']]: (run: RunState, event: EventOf<Type>, before: RunState) => void };

export function updatePlanning(run: RunState, changes: Partial<Planning>): void {
  run.planning = { ...run.planning, ...changes };
}

export function addTrigger(run: RunState, trigger: Replan): void {
  must(triggers.includes(trigger.trigger), 'there is no such trigger');
  if (run.abort) return;
  updatePlanning(run, { triggers: [...run.planning.triggers, trigger] });
  stopPlan(run);
}

export function queueUndo(run: RunState, ids: readonly string[]): void {
  const steps = ids.map((id) => findStep(run, id));
  must(
    steps.every((step): step is StepState => step !== undefined && isFinished(step)),
    'only a finished step can be undone',
  );
  const queue = steps.sort((a, b) => b.finishedAt - a.finishedAt).map(({ position }) => position);
  run.undoing = queue.length ? { queue, head: 0, phase: 'due', attempts: 0 } : undefined;
}

const none = Object.freeze([]);
const noDetails = Object.freeze({});

function addSteps(run: RunState, plan: CheckedPlan, approved: boolean): void {
  const first = run.steps.size;
  const calls = callsOf(plan, outputsOf(run));
  const replaces = run.planning.reason === 'replan' || (approved && !run.planning.proposal);
  run.plans = [...run.plans, { plan, first, replaces }];
  const dependants = calls.map((): number[] => []);
  const ready: number[] = [];

  const steps = effectOrder(plan.steps).map((after, index): StepState => {
    const { step: spec, input } = calls[index] as (typeof calls)[number];
    const position = first + index;
    must(positionOf(run, spec.id) === position, 'a step id is used twice');
    let waitingOn = after.length;
    for (const before of after) dependants[before]?.push(position);
    for (const id of needsOf(spec)) {
      const need = positionOf(run, id) ?? position;
      must(need < first ? isFinished(stepAt(run, need)) : need < position, 'a step needs one that cannot come first');
      const waiters = dependants[need - first];
      if (!waiters || waiters.at(-1) === position) continue;
      waiters.push(position);
      waitingOn++;
    }
    if (!waitingOn) ready.push(position);
    const consent = getOwn(run.planning.consents ?? {}, spec.id);
    return {
      spec,
      position,
      phase: waitingOn ? 'pending' : 'ready',
      resumeAs: 'due',
      dueAt: 0,
      waitingOn,
      dependants: dependants[index] as number[],
      effect: spec.effect,
      risk: spec.risk,
      input,
      approved: consent === 'approved' || (approved && input !== undefined),
      attempts: 0,
      errors: none,
      outcome: undefined,
      finishedAt: 0,
      more: consent === 'skipped' ? { skipped: true } : noDetails,
    };
  });
  run.steps = appended(run.steps, steps);
  run.ready = appended(emptyList, ready);
  run.head = 0;
  run.reusing = appended(
    emptyList,
    steps.flatMap(({ spec, position }) => (spec.reuses ? position : [])),
  );
}

const isIdle = (run: RunState): boolean =>
  !(run.busy || run.sleeping || run.inbox.length || hasTurns(run) || run.undoing);

export const mustBeIdle = (run: RunState): void => must(isIdle(run), 'steps are still under way');

export const planHandlers = {
  'plan.refused'(run, { problems, repeated = false }) {
    const [draft] = run.planning.drafts ?? [];
    must(draft, 'there is no plan to refuse');
    const refused = 'decision' in draft ? draft.decision : draft.text;
    const count = (run.planning.repair?.count ?? 0) + 1;
    updatePlanning(run, { drafts: undefined, approved: false, repair: { count, problems, repeated, refused } });
  },

  'plan.proposed'(run, { requestId: id, plan, message, previews = {} }) {
    must(run.planning.drafts, 'no plan was drafted');
    const { scope, calls } = proposalOf(run, plan);
    for (const call of calls)
      if (Object.hasOwn(previews, call.stepId ?? '')) call.preview = previews[call.stepId ?? ''];
    const request = { id, kind: 'approval', plan: plainPlan(plan), scope, calls, complete: true } as const;
    run.requests = [...run.requests, { ...request, message: message ?? describeScope(scope) }];
    updatePlanning(run, { drafts: undefined, repair: undefined, proposal: plan, approved: false });
  },

  'plan.accepted'(run, { plan, approved = false }) {
    const { drafts, proposal } = run.planning;
    mustBeIdle(run);
    must(!run.abort && !run.requests.length, 'the run is aborting or waiting');
    must(approved === (run.planning.approved ?? false), 'nobody approved the plan');
    must(drafts || (approved && equal(plan as unknown as Json, proposal as unknown as Json)), 'it was not reviewed');
    addSteps(run, plan, approved);
    queueUndo(run, plan.undo ?? []);
    run.stopped = false;
    run.hasChanged = false;
    run.hasGaps = false;
    const { replans, answers } = run.planning;
    run.planning = { reason: 'continue', askFailures: none, triggers: none, replans, answers };
  },

  'plan.failed'(run, { trigger, stepId, message }) {
    addTrigger(run, { trigger, ...(stepId !== undefined && { stepId }), message });
  },

  'replan.started'(run, { trigger, stepId, message }) {
    mustBeIdle(run);
    must(run.planning.triggers[0]?.trigger === trigger, 'no such trigger was recorded');
    const replan = { trigger, ...(stepId !== undefined && { stepId }), message, position: run.steps.size };
    const replans = [...run.planning.replans, replan];
    updatePlanning(run, {
      reason: 'replan',
      triggers: none,
      replans,
      drafts: undefined,
      approved: false,
      waived: false,
    });
  },
} satisfies Partial<Handlers>;
