import type { Json } from '../json.js';
import type { CheckedPlan, CheckedStep, Effect, Risk } from '../plan/plan.js';
import { type Outputs, type Resolved, tryResolve } from '../plan/values.js';
import { type Budget, noUsage, type Usage } from './budget.js';
import type {
  AskFailure,
  Draft,
  Failure,
  Fault,
  Finding,
  Outcome,
  Outstanding,
  Reason,
  Replan,
  RunRequest,
  RunResponse,
} from './events.js';
import { emptyList, itemAt, itemsOf, type List } from './list.js';

export type Phase =
  // Waiting for other steps; for its first turn; for another turn, which comes before any first one.
  | ('pending' | 'ready' | 'due')
  // With the executor.
  | ('preparing' | 'calling' | 'judging' | 'looking')
  // In the inbox, for the chart to decide on. `stalled`: its observer or `$derive` failed.
  | ('returned' | 'faulted' | 'unsure' | 'stalled')
  // Waiting out a backoff; waiting for a person.
  | ('sleeping' | 'held')
  // Over. `abandoned`: its outcome was never learned.
  | ('succeeded' | 'unexpected' | 'failed' | 'dropped' | 'abandoned' | 'undone');

export interface StepState {
  spec: CheckedStep;
  /** Its place among all the steps of the run. */
  position: number;
  phase: Phase;
  /** The phase to go back to after `stalled`, `sleeping` or `held`. */
  resumeAs: Phase;
  dueAt: number;
  /** How many steps it still waits for, and which ones wait for it. */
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
  askFailures?: readonly AskFailure[];
  /** Attempts that a pause cut short. */
  excused?: number;
  /** An attempt may have had its effect. No later failure clears this. */
  unknown?: boolean;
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

export interface Undoing {
  /** Positions, newest effect first. Those before `head` are over. */
  queue: readonly number[];
  head: number;
  phase: 'due' | 'calling' | 'faulted' | 'sleeping';
  attempts: number;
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
  /** The plan that a person last turned down. */
  rejected?: CheckedPlan | undefined;
  /** The decisions refused in a row, and the last of them. */
  repair?: { count: number; problems: string[]; repeated: boolean; refused: Json | undefined } | undefined;
  /** The failures in a row of the planner or the verifier, and what is being done about the last. */
  askFailures: readonly AskFailure[];
  asking?: 'stalled' | 'sleeping' | undefined;
  dueAt?: number;
  verified?: boolean;
  /** Recorded, and not yet taken up by a replan. */
  triggers: readonly Replan[];
  /** `position`: how many steps the run had by then. */
  replans: readonly (Replan & { position: number })[];
  answers: readonly { question: string; text: string; position: number }[];
}

/** A run's state: `fold(events)`. Immutable, and plain data. */
export interface RunState {
  about: { id: string; goal: string; mode: 'plan' | 'incremental'; nonce: string; meta?: Json; parent?: string };
  seq: number;
  at: number;
  status: 'running' | 'paused' | 'waiting' | 'done' | 'aborted';
  /** The limits of the last driver, for display. */
  budget: Budget;
  usage: Usage;
  planning: Planning;
  plans: readonly PlanRecord[];
  steps: List<StepState>;
  /** Positions in the order that they became ready. Those before `head` have had their turn. */
  ready: List<number>;
  head: number;
  /** Likewise for the steps that are due another turn. */
  due: List<number>;
  dueHead: number;
  inbox: readonly number[];
  busy: number;
  sleeping: number;
  /** For each tool, the attempts made by those of its steps that now wait out a `Retry-After`. */
  throttled: Readonly<Record<string, number>>;
  /** The position of the first step of this plan that has changed something, or may have. */
  firstChange: number | undefined;
  /** Nothing new starts, because the run is about to replan or abort. */
  halted: boolean;
  undoing: Undoing | undefined;
  requests: readonly RunRequest[];
  abort: { reason: Reason; concluding: boolean } | undefined;
}

export const emptyRun: RunState = {
  about: { id: '', goal: '', mode: 'plan', nonce: '' },
  seq: 0,
  at: 0,
  status: 'running',
  budget: {},
  usage: noUsage,
  planning: { reason: 'start', askFailures: [], triggers: [], replans: [], answers: [] },
  plans: [],
  steps: emptyList,
  ready: emptyList,
  head: 0,
  due: emptyList,
  dueHead: 0,
  inbox: [],
  busy: 0,
  sleeping: 0,
  throttled: {},
  firstChange: undefined,
  halted: false,
  undoing: undefined,
  requests: [],
  abort: undefined,
};

export const hasEnded = (run: RunState): boolean => run.status === 'done' || run.status === 'aborted';

export const stepAt = (run: RunState, position: number): StepState => itemAt(run.steps, position) as StepState;

/** The step whose undo is in hand. */
export const stepToUndo = (run: RunState, { queue, head }: Undoing): StepState => stepAt(run, queue[head] as number);

/** Some step awaits its first turn, or another. */
export const hasTurns = (run: RunState): boolean => run.due.size > 0 || run.head < run.ready.size;

/** The steps of the newest plan. */
export const currentSteps = (run: RunState): StepState[] => itemsOf(run.steps, run.plans.at(-1)?.first);

/**
 * A cache over a run's plans, and no part of its state. Each plan hands the index on to the next, so a plan costs its own
 * entries and not a copy. `add` is called once for each plan, with its number from 0.
 */
export function planIndex<Value>(add: (index: Map<string, Value>, run: RunState, plan: number) => void) {
  const indexes = new WeakMap<PlanRecord, Map<string, Value>>();
  return (run: RunState): Map<string, Value> | undefined => {
    const { plans } = run;
    const newest = plans.at(-1);
    const cached = newest && indexes.get(newest);
    if (!newest || cached) return cached;
    let known = plans.length - 2;
    while (known >= 0 && !indexes.has(plans[known] as PlanRecord)) known--;
    const index = indexes.get(plans[known] as PlanRecord) ?? new Map<string, Value>();
    indexes.delete(plans[known] as PlanRecord);
    for (let plan = known + 1; plan < plans.length; plan++) add(index, run, plan);
    indexes.set(newest, index);
    return index;
  };
}

const indexOf = planIndex<number>((index, { plans }, number) => {
  const { plan, first } = plans[number] as PlanRecord;
  for (const [offset, { id }] of plan.steps.entries()) index.set(id, first + offset);
});

export const positionOf = (run: RunState, id: string): number | undefined => indexOf(run)?.get(id);

export function findStep(run: RunState, id: string): StepState | undefined {
  const position = positionOf(run, id);
  return position === undefined ? undefined : stepAt(run, position);
}

/** The step that made the call: itself, unless it reused another's output. */
export const callerOf = (run: RunState, step: StepState): StepState =>
  step.more.reuses === undefined ? step : stepAt(run, step.more.reuses);

/** The call happened, and has not been undone. */
export const isFinished = ({ phase }: StepState): boolean => phase === 'succeeded' || phase === 'unexpected';

export const isOver = (step: StepState): boolean =>
  isFinished(step) || ['failed', 'dropped', 'abandoned', 'undone'].includes(step.phase);

export const changedSomething = (step: StepState): boolean =>
  step.effect !== 'read' && step.more.reuses === undefined && step.more.effects?.length !== 0;

/** An inner run that has begun and not ended. Nothing drops it: it is driven to its end, or cancelled. */
export const isUnderWay = (step: StepState): boolean => step.spec.inner === true && step.attempts > 0;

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
    outputOf(findStep(run, id));

/** The newest plan's answer, if it has one and has not been halted. */
export function answerOf(run: RunState): Resolved | undefined {
  const answer = run.plans.at(-1)?.plan.answer;
  return answer === undefined || run.halted ? undefined : tryResolve(answer, outputsOf(run));
}

/** The same over every attempt and restart of a step; different between steps and runs. */
export const keyOf = (run: RunState, step: StepState): string => `${run.about.nonce}-${step.position + 1}`;
