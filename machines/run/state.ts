import type { Json } from '../json.js';
import type { CheckedPlan, CheckedStep, Effect, Risk } from '../plan/plan.js';
import { type Outputs, type Resolved, tryResolve } from '../plan/values.js';
import { type Budget, noUsage, type Usage } from './budget.js';
import type {
  AskFailure,
  Draft,
  EventOf,
  Failure,
  Fault,
  Finding,
  Outcome,
  Outstanding,
  Reason,
  Replan,
  RunRequest,
  RunResponse,
  ScriptEnding,
  Trigger,
} from './events.js';
import type { Grants } from './grants.js';
import { emptyList, itemAt, itemsOf, type List, type Unshared } from './list.js';
import { type Phase, phases } from './step-chart.js';
import type { Turn } from './turns.js';

export interface StepState {
  spec: CheckedStep;
  /** Its place among all the steps of the run. */
  position: number;
  phase: Phase;
  dueAt: number;
  /** How many steps it still needs, plus one until its place in the order has come; and which ones need it. */
  waitingOn: number;
  dependants: readonly number[];
  effect: Effect;
  risk: Risk;
  input: Json | undefined;
  /** A person approved this very input. */
  approved: boolean;
  attempts: number;
  errors: readonly Failure[];
  outcome: Outcome | undefined;
  /** The `seq` at which it finished. */
  finishedAt: number;
  /** What few steps need is kept apart, so that the rest stay cheap to copy. */
  more: Readonly<StepDetails>;
}

export interface StepDetails {
  derived?: Json[];
  verdict?: true | string;
  modelFailures?: readonly AskFailure[];
  /** Attempts that a pause cut short. */
  excused?: number;
  /** An attempt may have had its effect. No later failure clears this. */
  unknown?: boolean;
  /** An attempt's outcome was unknown once, even if that has been settled since. */
  wasUnknown?: boolean;
  /** An attempt reported a failure, and may have had part of its effect. */
  partial?: boolean;
  /** By `steadyTime`: when the call was last known to be running, the last event before a crash, and when the look in hand and the last finished one began. */
  ranUntil?: number;
  crashedAfter?: number | undefined;
  lookingSince?: number;
  lookedAt?: number;
  /** A person left out this call, or one that it needs. */
  skipped?: boolean;
  /** A person left out some calls that looked like this one, and it is not known whether it was among them. */
  mayBeSkipped?: boolean;
  /** Its call goes on elsewhere, and has yet to end. */
  suspended?: boolean;
  /** Why it failed, for a script that may yet catch that. */
  failure?: { trigger: Trigger; message: string };
  /** An attempt may still be running in another process. */
  lingering?: boolean;
  findings?: readonly Finding[];
  /** The backoff since the last finding has been waited out. */
  rested?: boolean;
  /** The position of the step whose output stands in for this call. */
  reuses?: number;
  /** The number of plans that the run had when this step's output was last reused. */
  lentTo?: number;
  undoFailure?: { certain: boolean };
  /** Of an inner run: what it has spent, last said, left in place, and is to be told. */
  usage?: Usage;
  progress?: string;
  idle?: boolean;
  effects?: Outstanding[];
  response?: { requestId: string; response: RunResponse } | undefined;
}

export interface PlanRecord {
  plan: CheckedPlan;
  /** The position of its first step. */
  first: number;
  /** It followed a failure or an edit. */
  replaces: boolean;
}

export interface ScriptState {
  source: string;
  startedAt: number;
  /** Its steps are those from `first` on, and up to `end` once another plan has followed. */
  first: number;
  end?: number;
  /** How many builtin steps came before it. */
  builtinsBefore: number;
  builtinsAfter?: number;
  /** The positions of its steps, in the order that their results reach it. */
  results: List<number>;
  grants: readonly Grants[];
  ending?: ScriptEnding;
}

export interface Undoing {
  /** Positions, newest effect first. Those before `head` are over. */
  queue: readonly number[];
  head: number;
  phase: 'due' | 'calling' | 'faulted' | 'sleeping';
  attempts: number;
  /** The position of the script's step that asked for it. */
  by?: number;
  fault?: Fault;
  dueAt?: number;
}

/** What changes only between steps. */
export interface Planning {
  /** What the planner is asked for next. */
  reason: 'start' | 'continue' | 'replan';
  /** How many candidates it was last asked for. */
  calls?: number;
  /** Replies that await the check. */
  drafts?: Draft[] | undefined;
  /** A checked plan that awaits approval, or has it. */
  proposal?: CheckedPlan | undefined;
  /** A person approved the proposal, or wrote the draft. */
  approved?: boolean;
  /** What the approval said of each call, by step id. */
  consents?: Record<string, 'approved' | 'skipped' | undefined>;
  /** A person said to go on, whatever the triggers are, or with a plan that does not fit the budget. */
  waived?: boolean;
  /** The plan that a person last turned down. */
  rejected?: CheckedPlan | undefined;
  /** The decisions refused in a row, and the last of them. */
  repair?: { count: number; problems: string[]; repeated: boolean; refused: Json | undefined } | undefined;
  /** The failures in a row of the planner or the verifier, and what is being done about the last. */
  modelFailures: readonly AskFailure[];
  modelCall?: 'failed' | 'backoff' | undefined;
  dueAt?: number;
  verified?: boolean;
  /** The answer as `output` has passed it, and how many answers that has turned down. */
  checked?: { value: Json };
  misfits?: number;
  /** The steps of earlier turns that the drafts need have been fetched. */
  hasBorrowed?: boolean;
  /** Recorded, and not yet taken up by a replan. */
  triggers: readonly Replan[];
  /** `position`: how many steps the run had by then. */
  replans: readonly (Replan & { position: number })[];
  answers: readonly { question: string; text: string; position: number }[];
}

/** Positions of steps. Those before `head` have had their turn. */
export interface Queue {
  items: List<number>;
  head: number;
}

/** A run's state: `fold(events)`. Immutable, and plain data. */
export interface RunState {
  about: Pick<
    EventOf<'run.started'>,
    | 'id'
    | 'goal'
    | 'mode'
    | 'nonce'
    | 'meta'
    | 'parent'
    | 'earlier'
    | 'timeZone'
    | 'thread'
    | 'forkOf'
    | 'output'
    | 'attachments'
  >;
  seq: number;
  at: number;
  /** The sum of the clock's jumps. */
  skewMs: number;
  status: 'running' | 'paused' | 'waiting' | 'done' | 'aborted';
  /** The limits of the last session, for display. */
  budget: Budget;
  usage: Usage;
  /** How many texts of its inbox it has taken. */
  steers: number;
  /** The number of the last pause at which the script had nothing left to react to. */
  asleepAt?: number;
  /** Where the run stood when a person last said to continue. Budgets count from there. */
  allowance: { usage: Usage; replans: number; position: number };
  planning: Planning;
  plans: readonly PlanRecord[];
  /** The newest plan, if it is a script; and the scripts before it. */
  script: ScriptState | undefined;
  pastScripts: readonly ScriptState[];
  steps: List<StepState>;
  builtins: number;
  /** For the planner's prompts; no decision of the chart reads it. */
  turns: List<Turn>;
  /** How many steps the order of effects has let through, and how many of those are not over. */
  released: number;
  open: number;
  /** The last of them runs alone. */
  alone: boolean;
  /** The steps that await their first turn; and those that await another, which comes before any first one. */
  ready: Queue;
  due: Queue;
  /** The steps that have news for the chart to decide on. */
  inbox: readonly number[];
  busy: number;
  /** Those of the busy steps whose inner runs only wait. */
  idle: number;
  sleeping: number;
  unapproved: number;
  /** For each tool, the attempts made by those of its steps that now wait out a `Retry-After`. */
  throttled: Readonly<Record<string, number>>;
  /** The steps whose calls need approval to be made again: they may have had part of their effect, or were left out. */
  partials: readonly number[];
  /** The steps of this plan that reuse an output, until it makes a change of its own; and whether it has. */
  reusing: List<number>;
  hasChanged: boolean;
  /** A step of this plan failed, and the plan went on without it. */
  hasGaps: boolean;
  /** Nothing new starts, because the run is about to replan or abort. */
  stopped: boolean;
  undoing: Undoing | undefined;
  requests: readonly RunRequest[];
  /** Set only while `fold` is at work. */
  unshared?: Unshared;
  /** Why the run must stop, until a person has said what becomes of it. Nothing new starts meanwhile. */
  halting: Reason | undefined;
  /** `effects`: what becomes of them, if that is not left to `undoOnAbort`. */
  abort: { reason: Reason; effects: 'keep' | 'undo' | undefined } | undefined;
}

export const emptyRun: RunState = {
  about: { id: '', goal: '', mode: 'plan', nonce: '' },
  seq: 0,
  at: 0,
  skewMs: 0,
  status: 'running',
  budget: {},
  usage: noUsage,
  steers: 0,
  allowance: { usage: noUsage, replans: 0, position: -1 },
  planning: { reason: 'start', modelFailures: [], triggers: [], replans: [], answers: [] },
  plans: [],
  script: undefined,
  pastScripts: [],
  steps: emptyList,
  builtins: 0,
  turns: emptyList,
  released: 0,
  open: 0,
  alone: false,
  ready: { items: emptyList, head: 0 },
  due: { items: emptyList, head: 0 },
  inbox: [],
  busy: 0,
  idle: 0,
  sleeping: 0,
  unapproved: 0,
  throttled: {},
  partials: [],
  reusing: emptyList,
  hasChanged: false,
  hasGaps: false,
  stopped: false,
  undoing: undefined,
  requests: [],
  halting: undefined,
  abort: undefined,
};

export const hasEnded = (run: RunState): boolean => run.status === 'done' || run.status === 'aborted';

/** The time of the last event, on a clock that does not jump. */
export const steadyTime = (run: RunState): number => run.at - run.skewMs;

/** Time that passes now is no work: the run only waits out backoffs. */
export const onlyWaits = (run: RunState): boolean =>
  run.busy === run.idle &&
  !run.inbox.length &&
  (run.idle + run.sleeping > 0 || run.planning.modelCall === 'backoff' || run.undoing?.phase === 'sleeping');

export const stepAt = (run: RunState, position: number): StepState => itemAt(run.steps, position) as StepState;

/** The step whose undo is in hand. */
export const stepToUndo = (run: RunState, { queue, head }: Undoing): StepState => stepAt(run, queue[head] as number);

/** The next plan takes the place of what went before, so it may list that again. Any other plan goes on from it. */
export const isReplacing = ({ planning, about, plans }: RunState): boolean =>
  planning.reason === 'replan' || !!planning.misfits || (!!about.forkOf && !plans.length);

/** Some step awaits its first turn, or another. */
export const hasTurns = (run: RunState): boolean => run.due.items.size + run.ready.items.size > 0;

/** The steps of one plan, by its number from 0. */
export function stepsOfPlan(run: RunState, plan: number): StepState[] {
  const [first = run.steps.size, end = run.steps.size] = [run.plans[plan]?.first, run.plans[plan + 1]?.first];
  return Array.from({ length: end - first }, (_, offset) => stepAt(run, first + offset));
}

/** The steps of the newest plan. */
export const currentSteps = (run: RunState): StepState[] => itemsOf(run.steps, run.plans.at(-1)?.first);

/**
 * An index of a run's first `end` steps: a cache, and no part of its state. Each plan hands it on to the next, so that a
 * step is added once. It may also hold steps that came after this state of the run.
 */
export function stepIndex<Value>(add: (index: Map<string, Value>, run: RunState, step: StepState) => void) {
  const caches = new WeakMap<object, { index: Map<string, Value>; size: number }>();
  return (run: RunState, end: number): Map<string, Value> | undefined => {
    // Steps that are inherited can come before any plan.
    const plan = run.plans.at(-1) ?? run.about;
    let cache = caches.get(plan);
    if (!cache) {
      const heir = run.plans.findLast((earlier) => caches.has(earlier));
      cache = heir && caches.get(heir);
      if (heir) caches.delete(heir);
      if (!cache || cache.size > (run.plans.at(-1)?.first ?? 0)) cache = { index: new Map(), size: 0 };
      caches.set(plan, cache);
    }
    while (cache.size < end) add(cache.index, run, stepAt(run, cache.size++));
    return cache.index;
  };
}

const positions = stepIndex<number>((index, _, { spec, position }) => index.set(spec.id, position));

export function findStep(run: RunState, id: string): StepState | undefined {
  const position = positions(run, run.steps.size)?.get(id);
  return position === undefined ? undefined : stepAt(run, position);
}

/** The step that made the call: itself, unless it reused another's output. */
export const callerOf = (run: RunState, step: StepState): StepState =>
  step.more.reuses === undefined ? step : stepAt(run, step.more.reuses);

/** The call happened, and has not been undone. */
export const isFinished = ({ phase }: StepState): boolean => phase === 'succeeded' || phase === 'unexpected';

export const isOver = ({ phase }: StepState): boolean => phases[phase].over === true;

export const changedSomething = (step: StepState): boolean =>
  step.effect !== 'read' && step.more.reuses === undefined && step.more.effects?.length !== 0;

/** Its effect stands, or may. */
export function hasEffect(step: StepState): boolean {
  const { effects, partial, unknown, suspended } = step.more;
  if (step.phase === 'undone' || !changedSomething(step)) return false;
  return outputOf(step) !== undefined || !!effects || !!partial || !!unknown || !!suspended;
}

/** An inner run that has begun, or a suspended call. Nothing drops it: it is seen to its end, or cancelled. */
export const isUnderWay = (step: StepState): boolean =>
  (step.spec.inner === true && step.attempts > 0) || step.more.suspended === true;

/** When the first of the backoffs and sleeps ends that a run is waiting out, or of its waits for a result. */
export function wakeTime(run: RunState): number | undefined {
  const { planning, undoing, requests } = run;
  const times = [
    planning.modelCall === 'backoff' ? planning.dueAt : undefined,
    undoing?.phase === 'sleeping' ? undoing.dueAt : undefined,
    ...(run.sleeping ? currentSteps(run) : []).map(({ phase, dueAt }) => (phases[phase].backoff ? dueAt : undefined)),
    ...requests.map((request) => (request.kind === 'result' ? request.dueAt : undefined)),
  ];
  return times.reduce((first, time) => (time === undefined ? first : Math.min(time, first ?? time)), undefined);
}

/** The steps in doubt only because their provider could not be reached, or their call was still running. */
export function passingDoubts(run: RunState): StepState[] {
  const doubted = run.requests.flatMap(({ kind, stepId }) => (kind === 'doubt' && findStep(run, stepId)) || []);
  return doubted.filter(({ more }) => ['unreachable', 'early'].includes(more.findings?.at(-1)?.kind ?? ''));
}

export const outputOf = (step: StepState | undefined): Json | undefined =>
  step?.outcome?.kind === 'returned' ? step.outcome.output : undefined;

export const outputsOf =
  (run: RunState): Outputs =>
  (id) =>
    outputOf(findStep(run, findStep(run, id)?.spec.reuses ?? id));

export const isScriptRunning = ({ script, stopped }: RunState): boolean => !!script && !script.ending && !stopped;

/** The newest plan's answer, if it has one and has not been halted. */
export function answerOf(run: RunState): Resolved | undefined {
  if (run.planning.checked) return run.stopped ? undefined : run.planning.checked;
  const ending = run.script?.ending;
  if (ending?.kind === 'finished') return ending.draft || run.stopped ? undefined : { value: ending.value };
  const answer = run.plans.at(-1)?.plan.answer;
  if (answer === undefined || run.stopped) return undefined;
  return run.hasGaps ? { problem: 'was written before a call was left out.' } : tryResolve(answer, outputsOf(run));
}

/** The same over every attempt and restart of a step; different between steps and runs. */
export const keyOf = (run: RunState, step: StepState): string =>
  step.spec.inherited?.key ?? `${run.about.nonce}-${step.position + 1}`;
