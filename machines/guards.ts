// Every decision of the chart, one named predicate each. A guard may count on those before it in its state being false.

import type { AgentContext, AnswerChecked, Opened, Reported, Reviewed, Scripted } from './context.js';
import { limits } from './limits.js';
import { keysOf, partlyMade, repeatOf, reuseProblem } from './run/changes.js';
import type { Reason } from './run/events.js';
import { lastProgress } from './run/history.js';
import { steerEvents } from './run/opening.js';
import { factsOf, retryOf } from './run/policy.js';
import {
  answerOf,
  currentSteps,
  findStep,
  hasTurns,
  isScriptRunning,
  isUnderWay,
  onlyWaits,
  stepToUndo,
  wakeTime,
} from './run/queries.js';
import type { StepState } from './run/state.js';
import {
  awaitsDerive,
  awaitsScript,
  awaitsVerifier,
  currentStep,
  exhausted,
  exhaustedFor,
  faultOf,
  isPastPause,
  isWorthAsking,
  modelFailuresOf,
  nextStep,
  remaining,
  returnOf,
  undoableSteps,
  unsettledMs,
} from './selectors.js';

type Guard = (context: AgentContext) => boolean;

// The guards of a step's chart are asked only when it is that step's turn.
const next = (context: AgentContext) => nextStep(context) as StepState;
const repeat = (context: AgentContext) => repeatOf(context.run, context.policy, next(context));

const nothingInFlight: Guard = (context) => context.run.busy === 0 && !awaitsScript(context);

const onlyBackoffLeft: Guard = (context) => {
  const { run } = context;
  return (
    (run.sleeping > 0 || run.planning.modelCall === 'backoff') &&
    nothingInFlight(context) &&
    !currentStep(context) &&
    !nextStep(context)
  );
};

const awaitsObserver: Guard = (context) => {
  const step = currentStep(context);
  const isUnjudged = step?.more.verdict === undefined && !step?.spec.builtin && !context.run.abort;
  return context.policy.observer !== 'none' && returnOf(step) !== undefined && isUnjudged;
};

const outputIsUnexpected: Guard = (context) =>
  returnOf(currentStep(context))?.objection !== undefined || typeof currentStep(context)?.more.verdict === 'string';

/** Trying again might help, and could not repeat an effect. */
function isRetryable(step: StepState | undefined): boolean {
  const fault = faultOf(step);
  if (!step || !fault || step.spec.inner) return false;
  if (fault.kind === 'refused') return fault.transient === true;
  return step.effect !== 'write' && (fault.kind === 'lost' || fault.transient === true);
}

const attemptsSpent = (step: StepState, { policy }: AgentContext): boolean =>
  step.attempts - (step.more.excused ?? 0) >= retryOf(policy, step).maxAttempts;

const findingsOf = (context: AgentContext, kind: string): number =>
  currentStep(context)?.more.findings?.filter((finding) => finding.kind === kind).length ?? 0;

const canReconcile: Guard = (context) => {
  const facts = factsOf(context.policy, currentStep(context) as StepState);
  const isHopeless = findingsOf(context, 'unsure') > 0 || findingsOf(context, 'early') > 1;
  return (
    !!facts?.reconcilable &&
    !isHopeless &&
    findingsOf(context, 'unreachable') < retryOf(context.policy, currentStep(context)).maxAttempts
  );
};

/** The run must stop, and nobody has been asked yet. What is in doubt is settled first. */
const isHalting: Guard = ({ run }) =>
  !!run.halting && !run.requests.some(({ kind, stepId }) => kind === 'doubt' || (kind === 'halted' && !stepId));

export const guards = {
  // The run as a whole.
  isMidRun: ({ attached }) => attached,
  canAbort: ({ run }) => run.status === 'running' && !run.abort,
  isWaiting: ({ run }) => run.status === 'waiting',
  isDone: ({ run }) => run.status === 'done',
  isHalting,
  haltNeedsPerson: (context) =>
    isHalting(context) && context.policy.undoOnAbort === 'ask' && isWorthAsking(context, context.run.halting as Reason),
  isAborting: ({ run }) => run.abort !== undefined,
  hasCommand: ({ queued, cancelling }) => queued.length > 0 || cancelling,

  // What there is to do among the steps.
  hasOutcome: (context) => currentStep(context)?.phase === 'returned' || currentStep(context)?.phase === 'faulted',
  hasUnknownOutcome: (context) => currentStep(context)?.phase === 'unknown',
  stepAskFailed: (context) => currentStep(context)?.phase === 'modelFailed',
  hasNextStep: (context) => nextStep(context) !== undefined,
  onlyBackoffLeft,
  hasOtherWork: (context) => !onlyBackoffLeft(context),
  nothingInFlight,

  // What stands between a step and its call.
  innerRunIsUnderWay: (context) => isUnderWay(next(context)),
  callWasSkipped: (context) => next(context).more.skipped === true,
  repeatIsReusable: (context) => repeat(context)?.reuses !== undefined,
  repeatIsAmbiguous: (context) => repeat(context) !== undefined,
  stepIsOverBudget: (context) => exhaustedFor(context, next(context)) !== undefined,
  inputNeedsDeriving: (context) => awaitsDerive(next(context)),
  /** Its arguments have yet to be resolved and validated. */
  stepHasObstacle: (context) => next(context).input === undefined,
  callIsApproved: (context) => next(context).approved,
  callNeedsApproval(context) {
    const { run, policy } = context;
    const step = next(context);
    const isRisky = step.risk === 'high' || factsOf(policy, step)?.risk === 'high';
    return (
      policy.approval !== 'never' &&
      (isRisky ||
        !!step.more.mayBeSkipped ||
        (run.partials.length > 0 && partlyMade(run, keysOf(run, step)).length > 0))
    );
  },
  stepIsAnUndo: (context) => next(context).spec.undoes !== undefined,
  /** The last word before a call, for an app to replace. */
  stepIsCleared: () => true,

  // What an outcome means.
  stepSucceeded: (context) => !outputIsUnexpected(context) && !awaitsObserver(context),
  outputIsUnexpected,
  observerIsOverBudget: (context) => awaitsObserver(context) && !!exhausted(context, context.policy.observer),
  awaitsObserver,
  canRetry(context) {
    const step = currentStep(context) as StepState;
    return isRetryable(step) && !attemptsSpent(step, context) && !context.run.stopped;
  },
  mayHaveHappened(context) {
    const { unknown, partial } = (currentStep(context) as StepState).more;
    return !!unknown || (!!partial && canReconcile(context));
  },
  retriesExhausted: (context) =>
    isRetryable(currentStep(context)) && attemptsSpent(currentStep(context) as StepState, context),
  retryIsMoot: (context) => isRetryable(currentStep(context)) && context.run.stopped,

  // Whether an unknown call happened.
  provedAbsent(context) {
    const step = currentStep(context) as StepState;
    return step.more.findings?.at(-1)?.kind === 'absent' && unsettledMs(context, step) <= 0;
  },
  failureWasReported: (context) => !currentStep(context)?.more.unknown,
  lookedTooRecently(context) {
    const { findings = [], rested } = (currentStep(context) as StepState).more;
    return canReconcile(context) && findings.length > 0 && !rested;
  },
  canReconcile,

  // What a failed model call means.
  modelRefused: (context) => modelFailuresOf(context).at(-1)?.kind === 'refused',
  canAskAgain(context) {
    const failures = modelFailuresOf(context);
    const kind = failures.at(-1)?.kind;
    const tries = failures.filter((failure) => failure.kind === kind).length;
    return kind === 'transient' ? tries < context.policy.retry.maxAttempts : kind !== 'blocked' && tries < 2;
  },

  // What comes next.
  hasStepsInHand: (context) => context.run.inbox.length > 0 || !nothingInFlight(context),
  /** There is more to start, and it is too late for that, or will be by the time that it is due. */
  timeIsUp(context) {
    const { run, pauseAt = Infinity, maxWaitMs = Infinity } = context;
    if (Math.min(pauseAt, maxWaitMs) === Infinity) return false;
    if (run.undoing?.phase === 'calling' || run.undoing?.phase === 'faulted') return false;
    const wakeAt = (run.undoing?.phase !== 'due' && onlyWaits(run) && wakeTime(run)) || 0;
    if (wakeAt > pauseAt) return true;
    // A call that timed out may still be running in this process, and only this process would see it end.
    if (wakeAt > run.at + maxWaitMs && !currentSteps(run).some(({ more }) => more.unknown)) return true;
    return isPastPause(context) && (!!run.undoing || onlyWaits(run) || (hasTurns(run) && !run.halting));
  },
  isPastPause,
  answerIsUnchecked: ({ run }) => !!run.about.output && !run.planning.checked && answerOf(run)?.value !== undefined,
  hasUndoInHand: ({ run }) => run.undoing !== undefined,
  abortMustUndo(context) {
    const { abort } = context.run;
    const isWanted = abort?.effects ? abort.effects === 'undo' : context.policy.undoOnAbort !== false;
    return !!abort && isWanted && undoableSteps(context).length > 0;
  },
  hasCallsToApprove: ({ run }) =>
    run.unapproved > 0 &&
    !run.halting &&
    !run.requests.some(({ stepId = '' }) => findStep(run, stepId)?.phase === 'unapproved'),
  reuseHidesChange: ({ run }) => !run.stopped && reuseProblem(run) !== undefined,
  needsPerson: ({ run }) => run.requests.length > 0,
  askFailed: ({ run }) => run.planning.modelCall === 'failed',
  hasPlanToReview: ({ run }) => (run.planning.drafts ?? run.planning.proposal) !== undefined,
  hasFinalAnswer: (context) => answerOf(context.run)?.value !== undefined && !awaitsVerifier(context),

  // Replan triggers, and the budgets of the planner and the verifier.
  triggerIsFatal: ({ run: { planning }, policy }) =>
    !planning.waived &&
    planning.triggers.some(({ trigger }) => trigger !== 'steered' && !policy.replanOn.includes(trigger)),
  replansSpent({ run, policy }) {
    const { triggers, replans } = run.planning;
    if (!triggers.length || run.planning.waived || triggers[0]?.trigger === 'steered') return false;
    const since = run.about.mode === 'incremental' ? lastProgress(run) : -1;
    return (
      replans.slice(run.allowance.replans).filter(({ position, trigger }) => position > since && trigger !== 'steered')
        .length >= (policy.budget.replans ?? Infinity)
    );
  },
  askIsOverBudget: (context) => !!exhausted(context, awaitsVerifier(context) ? context.policy.verifier : 'model'),
  hasTrigger: ({ run }) => run.planning.triggers.length > 0,
  isMidReplan: ({ run }) => run.planning.reason === 'replan',
  awaitsVerifier,

  // Undo.
  undoIsDue: ({ run }) => run.undoing?.phase === 'due',
  canRetryUndo({ run, policy }) {
    const { undoing } = run;
    if (undoing?.phase !== 'faulted') return false;
    const isSafe = undoing.fault?.kind === 'refused' || stepToUndo(run, undoing).effect === 'idempotent';
    const wasTurnedAway = isSafe && undoing.fault?.transient;
    // Nothing interrupts an undo, so it does not wait out a Retry-After of hours.
    const retry = retryOf(policy, stepToUndo(run, undoing));
    const isSoon = (undoing?.fault?.retryAfterMs ?? 0) <= Math.max(retry.maxMs, limits.undoWaitMs);
    return !!wasTurnedAway && isSoon && undoing.attempts < retry.maxAttempts;
  },
  undoFailed: ({ run }) => run.undoing?.phase === 'faulted',
  undoIsOver: ({ run }) => run.undoing === undefined,
} satisfies Record<string, Guard>;

const repairsSpent: Guard = ({ run, policy }) =>
  !policy.hasPlanner || (run.planning.repair?.count ?? 0) >= limits.repairs;

const reviewGuards = {
  planBorrowsSteps: (_, review) => 'inherited' in review,
  choiceFailed: (_, review) => 'failure' in review,
  plannerGaveUp: (_, review) => 'impossible' in review,
  plannerAsks: (_, review) => 'question' in review,
  plannerInsists: (context, review) =>
    'repeated' in review && (context.run.planning.repair?.repeated === true || repairsSpent(context)),
  repairsSpent: (context, review) => 'problems' in review && repairsSpent(context),
  planHasProblems: (_, review) => 'problems' in review,
  planIsOverBudget: (context, review) =>
    !context.run.planning.waived &&
    'plan' in review &&
    review.plan.steps.filter(({ reuses }) => !reuses).length > remaining(context, 'toolCalls'),
  planIsApproved: ({ run }) => run.planning.approved === true,
  planNeedsApproval({ run, policy }, review) {
    if (!('plan' in review) || policy.approval === 'never') return false;
    const { steps, undo = [] } = review.plan;
    // A script's high-risk calls are asked about when it comes to them, with their real arguments.
    if (review.plan.script !== undefined) return policy.approval !== 'risky';
    if (policy.approval === 'always') return steps.length > 0 || undo.length > 0;
    const calls = [...steps.filter(({ reuses }) => !reuses), ...undo.map((id) => findStep(run, id) as StepState)];
    return calls.some(({ risk, effect }) => risk === 'high' || (policy.approval === 'changes' && effect !== 'read'));
  },
} satisfies Record<string, (context: AgentContext, review: Reviewed) => boolean>;

/** Guards on what an actor sent or returned. */
export const outputGuards = {
  callReturned: (_: AgentContext, { report }: Reported) =>
    report.type === 'attempt.ended' && report.outcome.kind === 'returned' && report.outcome.objection === undefined,
  scriptIsRunning: ({ run }: AgentContext, { plan }: Scripted) => isScriptRunning(run) && plan === run.plans.length,
  canSteer: ({ run }: AgentContext, { inbox }: { inbox: readonly string[] }) =>
    run.status === 'running' && steerEvents(run, inbox).length > 0,
  answerFits: (_: AgentContext, checked: AnswerChecked) => 'value' in checked,
  misfitsSpent: ({ run, policy }: AgentContext) => !policy.hasPlanner || (run.planning.misfits ?? 0) >= limits.repairs,
  nothingToDrive: (_: AgentContext, { opening }: Opened) => opening.length === 0,
  isNewRun: ({ cancelling }: AgentContext, { opening, run, cancel }: Opened) =>
    !run.seq && opening.length === 1 && !cancel && !cancelling,
  ...reviewGuards,
};
