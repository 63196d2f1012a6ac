// What each event about a plan does to the run.

import { equal, getOwn, type Json } from '../json.js';
import { knownInput } from '../plan/calls.js';
import { type CheckedStep, plainPlan } from '../plan/plan.js';
import { needsOf } from '../plan/values.js';
import { describeScope, proposalOf } from './approvals.js';
import { type EventOf, type Replan, type RunEvent, triggers } from './events.js';
import { appended, emptyList } from './list.js';
import { must, note, release, stopPlan } from './phases.js';
import { answerOf, findStep, hasTurns, isFinished, isReplacing, outputsOf } from './queries.js';
import type { Planning, RunState, StepState } from './state.js';
import { phases } from './step-chart.js';
import type { InheritedStep } from './thread.js';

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

/** The one way for a step to enter a run. A step may need finished ones, and those before it in the same batch. */
export function addSteps(run: RunState, specs: readonly CheckedStep[]): StepState[] {
  const first = run.steps.size;
  const steps = specs.map((spec, index): StepState & { dependants: number[] } => ({
    spec,
    position: first + index,
    phase: 'pending',
    dueAt: 0,
    waitingOn: 1,
    dependants: [],
    effect: spec.effect,
    risk: spec.risk,
    input: undefined,
    approved: false,
    attempts: 0,
    errors: none,
    outcome: undefined,
    finishedAt: 0,
    more: noDetails,
  }));
  run.steps = appended(run.steps, steps);
  for (const step of steps) {
    const { spec, position } = step;
    must(findStep(run, spec.id) === step, 'a step id is used twice');
    for (const id of needsOf(spec)) {
      const need = findStep(run, id) ?? step;
      must(
        need.position < first ? isFinished(need) : need.position < position,
        'a step needs one that cannot come first',
      );
      const waiters = steps[need.position - first]?.dependants;
      if (waiters && waiters.at(-1) !== position && waiters.push(position)) step.waitingOn++;
    }
    if (spec.known) step.input = knownInput(spec, outputsOf(run));
    if (spec.reuses) run.reusing = appended(run.reusing, [position]);
  }
  return steps;
}

const isIdle = (run: RunState): boolean =>
  !(run.busy || run.sleeping || run.inbox.length || hasTurns(run) || run.undoing);

export const mustBeIdle = (run: RunState): void => must(isIdle(run), 'steps are still under way');

/** Steps that come from now on are not the script's. */
function closeScript(run: RunState): void {
  if (run.script && run.script.end === undefined)
    run.script = { ...run.script, end: run.steps.size, builtinsAfter: run.builtins };
}

export const planHandlers = {
  'steps.inherited'(run, { steps: inherited, answers = [] }) {
    mustBeIdle(run);
    closeScript(run);
    addSteps(
      run,
      inherited.map(({ spec }) => spec),
    ).forEach((step, index) => {
      const { phase, outcome, errors = none, effects, undoFailure } = inherited[index] as InheritedStep;
      must(step.spec.inherited && phases[phase].over, 'only a step that is over can be inherited');
      // Its life was lived in another run. Of two, the later is undone first.
      Object.assign(step, { phase, outcome, errors, finishedAt: index - inherited.length });
      note(step, {
        ...(effects && { effects }),
        ...(undoFailure?.certain === false && { undoFailure }),
        partial: phase === 'failed',
      });
      if (step.spec.builtin) run.builtins++;
      else if (phase === 'failed') run.partials = [...run.partials, step.position];
    });
    updatePlanning(run, {
      // What a fork starts with was not borrowed for a plan.
      hasBorrowed: !run.about.forkOf || run.seq > 2,
      answers: [...run.planning.answers, ...answers.map((given) => ({ ...given, position: 0 }))],
    });
  },

  'answer.checked'(run, { value }) {
    must(answerOf(run)?.value !== undefined, 'there is no answer');
    updatePlanning(run, { checked: { value } });
  },

  'answer.refused'(run, { problems }) {
    const { value: answer } = answerOf(run) ?? {};
    must(answer !== undefined, 'there is no answer');
    const misfits = (run.planning.misfits ?? 0) + 1;
    updatePlanning(run, { misfits, repair: { count: 0, problems, repeated: false, refused: { steps: [], answer } } });
    stopPlan(run);
  },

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
    const request = {
      id,
      kind: 'approval',
      plan: plainPlan(plan),
      scope,
      calls,
      complete: plan.script === undefined,
    } as const;
    run.requests = [...run.requests, { ...request, message: message ?? describeScope(scope) }];
    updatePlanning(run, { drafts: undefined, repair: undefined, proposal: plan, approved: false });
  },

  'plan.accepted'(run, { plan, approved = false, at }) {
    const { drafts, proposal } = run.planning;
    mustBeIdle(run);
    must(!run.abort && !run.requests.length, 'the run is aborting or waiting');
    must(approved === (run.planning.approved ?? false), 'nobody approved the plan');
    must(drafts || (approved && equal(plan as unknown as Json, proposal as unknown as Json)), 'it was not reviewed');
    const { replans, answers, misfits, consents = {} } = run.planning;
    const first = run.steps.size;
    const replaces = isReplacing(run) || (approved && !proposal);
    run.plans = [...run.plans, { plan, first, replaces }];
    closeScript(run);
    if (run.script) run.pastScripts = [...run.pastScripts, run.script];
    const { script: source } = plan;
    run.script =
      source === undefined
        ? source
        : { source, startedAt: at, first, builtinsBefore: run.builtins, results: emptyList, grants: none };
    Object.assign(run, {
      released: first,
      open: 0,
      reusing: emptyList,
      stopped: false,
      hasChanged: false,
      hasGaps: false,
    });
    for (const step of addSteps(run, plan.steps)) {
      const consent = getOwn(consents, step.spec.id);
      step.approved = consent === 'approved' || (approved && step.input !== undefined);
      if (consent === 'skipped') note(step, { skipped: true });
    }
    release(run, first);
    queueUndo(run, plan.undo ?? []);
    run.planning = {
      reason: 'continue',
      modelFailures: none,
      triggers: none,
      replans,
      answers,
      ...(misfits && { misfits }),
    };
  },

  'plan.failed'(run, { trigger, stepId, message }) {
    addTrigger(run, { trigger, ...(stepId !== undefined && { stepId }), message });
  },

  'replan.started'(run, { trigger, stepId, message }) {
    mustBeIdle(run);
    must(run.planning.triggers[0]?.trigger === trigger, 'no such trigger was recorded');
    const replan = { trigger, ...(stepId !== undefined && { stepId }), message, position: run.steps.size };
    // What a person said is never lost behind another trigger.
    const steers = run.planning.triggers.slice(1).filter((other) => other.trigger === 'steered');
    const replans = [
      ...run.planning.replans,
      replan,
      ...steers.map((steer) => ({ ...steer, position: replan.position })),
    ];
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
