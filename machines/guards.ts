// Every decision of the chart, one named predicate each. A guard may count on those before it in its state being false.
import type { AgentContext, Opened, Reviewed } from './context.js';
import { limits } from './limits.js';
import { reuseProblem } from './run/changes.js';
import type { Reason } from './run/events.js';
import { lastProgress } from './run/history.js';
import { factsOf } from './run/policy.js';
import { answerOf, findStep, hasTurns, type StepState, stepToUndo } from './run/state.js';
import {
  askFailuresOf,
  awaitsVerifier,
  exhausted,
  faultOf,
  inHand,
  isWorthAsking,
  nextStep,
  obstacle,
  remaining,
  returnOf,
  undoableSteps,
  unsettledMs,
} from './situation.js';

type Guard = (context: AgentContext) => boolean;
type Guards<Output> = Record<string, (context: AgentContext, output: Output) => boolean>;

const onlyBackoffLeft: Guard = (context) => {
  const { run } = context;
  return (
    (run.sleeping > 0 || run.planning.asking === 'sleeping') && !run.busy && !inHand(context) && !nextStep(context)
  );
};

const awaitsObserver: Guard = (context) => {
  const step = inHand(context);
  const isUnjudged = step?.more.verdict === undefined && !context.run.abort;
  return context.policy.observer !== 'none' && returnOf(step) !== undefined && isUnjudged;
};

const outputIsUnexpected: Guard = (context) =>
  returnOf(inHand(context))?.objection !== undefined || typeof inHand(context)?.more.verdict === 'string';

/** Trying again might help, and could not repeat an effect. */
function isRetryable(step: StepState | undefined): boolean {
  const fault = faultOf(step);
  if (!step || !fault || step.spec.inner) return false;
  if (fault.kind === 'refused') return fault.transient === true;
  return step.effect !== 'write' && (fault.kind === 'lost' || fault.transient === true);
}

const attemptsSpent = ({ attempts, more }: StepState, { policy }: AgentContext): boolean =>
  attempts - (more.excused ?? 0) >= policy.retry.maxAttempts;

const findingsOf = (context: AgentContext, kind: string): number =>
  inHand(context)?.more.findings?.filter((finding) => finding.kind === kind).length ?? 0;

const canReconcile: Guard = (context) => {
  const facts = factsOf(context.policy, inHand(context) as StepState);
  const isHopeless = findingsOf(context, 'unsure') > 0 || findingsOf(context, 'early') > 1;
  return !!facts?.reconcilable && !isHopeless && findingsOf(context, 'unreachable') < context.policy.retry.maxAttempts;
};

/** The run must stop, and nobody has been asked yet. What is in doubt is settled first. */
const isHalting: Guard = ({ run }) =>
  !!run.halting && !run.requests.some(({ kind, stepId }) => kind === 'doubt' || (kind === 'halted' && !stepId));

export const guards = {
  // The run as a whole.
  isMidRun: ({ run }) => run.seq > 0 && run.status !== 'waiting',
  canAbort: ({ run }) => run.status === 'running' && !run.abort,
  isWaiting: ({ run }) => run.status === 'waiting',
  isDone: ({ run }) => run.status === 'done',
  isHalting,
  haltNeedsPerson: (context) => isHalting(context) && isWorthAsking(context, context.run.halting as Reason),
  isAborting: ({ run }) => run.abort !== undefined,
  hasCommand: ({ queued, cancelling }) => queued.length > 0 || cancelling,

  // What there is to do among the steps.
  hasOutcome: (context) => inHand(context)?.phase === 'returned' || inHand(context)?.phase === 'faulted',
  hasUnknownOutcome: (context) => inHand(context)?.phase === 'unsure',
  stepAskFailed: (context) => inHand(context)?.phase === 'stalled',
  stepIsCleared: (context) => obstacle(context) === 'none',
  // Calls that the budget did allow get to finish before it ends the run.
  stepHasObstacle: (context) => !!nextStep(context) && !(context.run.busy > 0 && obstacle(context) === 'budget'),
  onlyBackoffLeft,
  hasOtherWork: (context) => !onlyBackoffLeft(context),
  nothingInFlight: ({ run }) => run.busy === 0,

  // What stands between a step and its call.
  innerRunIsUnderWay: (context) => obstacle(context) === 'under-way',
  callWasSkipped: (context) => obstacle(context) === 'skipped',
  repeatIsReusable: (context) => obstacle(context) === 'reusable',
  repeatIsAmbiguous: (context) => obstacle(context) === 'ambiguous',
  stepIsOverBudget: (context) => obstacle(context) === 'budget',
  inputNeedsDeriving: (context) => obstacle(context) === 'derive',
  callNeedsApproval: (context) => obstacle(context) === 'approval',

  // What an outcome means.
  stepSucceeded: (context) => !!returnOf(inHand(context)) && !outputIsUnexpected(context) && !awaitsObserver(context),
  outputIsUnexpected,
  observerIsOverBudget: (context) => awaitsObserver(context) && !!exhausted(context, context.policy.observer),
  awaitsObserver,
  canRetry(context) {
    const step = inHand(context) as StepState;
    return isRetryable(step) && !attemptsSpent(step, context) && !context.run.stopped;
  },
  mayHaveHappened(context) {
    const { unknown, partial } = (inHand(context) as StepState).more;
    return !!unknown || (!!partial && canReconcile(context));
  },
  retriesExhausted: (context) => isRetryable(inHand(context)) && attemptsSpent(inHand(context) as StepState, context),
  retryIsMoot: (context) => isRetryable(inHand(context)) && context.run.stopped,

  // Whether an unknown call happened.
  provedAbsent(context) {
    const step = inHand(context) as StepState;
    return step.more.findings?.at(-1)?.kind === 'absent' && unsettledMs(context, step) <= 0;
  },
  failureWasReported: (context) => !inHand(context)?.more.unknown,
  lookedTooRecently(context) {
    const { findings = [], rested } = (inHand(context) as StepState).more;
    return canReconcile(context) && findings.length > 0 && !rested;
  },
  canReconcile,

  // What a failed ask means.
  modelRefused: (context) => askFailuresOf(context).at(-1)?.kind === 'refused',
  canAskAgain(context) {
    const failures = askFailuresOf(context);
    const kind = failures.at(-1)?.kind;
    const tries = failures.filter((failure) => failure.kind === kind).length;
    return kind === 'transient' ? tries < context.policy.retry.maxAttempts : kind !== 'blocked' && tries < 2;
  },

  // What comes next.
  hasStepsInHand: ({ run }) =>
    run.inbox.length > 0 ||
    run.sleeping > 0 ||
    run.planning.asking === 'sleeping' ||
    (!run.undoing && !run.halting && hasTurns(run)),
  hasUndoInHand: ({ run }) => run.undoing !== undefined,
  abortMustUndo(context) {
    const { abort } = context.run;
    const isWanted = abort?.effects ? abort.effects === 'undo' : context.policy.undoOnAbort !== false;
    return !!abort && isWanted && undoableSteps(context).length > 0;
  },
  hasCallsToApprove: ({ run }) => run.unapproved > 0 && !run.halting,
  reuseHidesChange: ({ run }) => !run.stopped && reuseProblem(run) !== undefined,
  needsPerson: ({ run }) => run.requests.length > 0,
  askFailed: ({ run }) => run.planning.asking === 'stalled',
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
      replans.slice(run.allowance.replans).filter(({ position }) => position > since).length >=
      (policy.budget.replans ?? Infinity)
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
    const isSoon = (undoing?.fault?.retryAfterMs ?? 0) <= Math.max(policy.retry.maxMs, limits.undoWaitMs);
    return !!wasTurnedAway && isSoon && undoing.attempts < policy.retry.maxAttempts;
  },
  undoFailed: ({ run }) => run.undoing?.phase === 'faulted',
  undoIsOver: ({ run }) => run.undoing === undefined,
} satisfies Record<string, Guard>;

/** Guards on what `opening` found. */
export const openingGuards = {
  nothingToDrive: (_, { opening }) => opening.length === 0,
} satisfies Guards<Opened>;

const repairsSpent: Guard = ({ run }) => (run.planning.repair?.count ?? 0) >= limits.repairs;

/** Guards on what the check found. */
export const reviewGuards = {
  choiceFailed: (_, review) => 'failure' in review,
  plannerGaveUp: (_, review) => 'impossible' in review,
  plannerAsks: (_, review) => 'question' in review,
  plannerInsists: (context, review) =>
    'repeated' in review && (context.run.planning.repair?.repeated === true || repairsSpent(context)),
  repairsSpent: (context, review) => 'problems' in review && repairsSpent(context),
  planHasProblems: (_, review) => 'problems' in review,
  planIsOverBudget: (context, review) =>
    'plan' in review && review.plan.steps.filter(({ reuses }) => !reuses).length > remaining(context, 'toolCalls'),
  planNeedsApproval({ run, policy }, review) {
    if (!('plan' in review) || run.planning.approved || policy.approval === 'never') return false;
    const { steps, undo = [] } = review.plan;
    if (policy.approval === 'always') return steps.length > 0 || undo.length > 0;
    const calls = [...steps.filter(({ reuses }) => !reuses), ...undo.map((id) => findStep(run, id) as StepState)];
    return calls.some(({ risk, effect }) => risk === 'high' || (policy.approval === 'changes' && effect !== 'read'));
  },
} satisfies Guards<Reviewed>;
