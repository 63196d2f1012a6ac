// What each transition writes in the journal. Each is a pure function from the context to an event.
import type { AgentContext, ExecutorEvent, Opened, Replied, Reviewed } from './context.js';
import { ambiguousRepeat } from './plan/check.js';
import { backoffMs } from './run/backoff.js';
import type { AskFailure, EventBody, EventOf, Fault, Reason, Replan, RunRequest, Trigger } from './run/events.js';
import { repeatOf } from './run/history.js';
import { factsOf } from './run/policy.js';
import { keyOf, type StepState, stepToUndo, type Undoing } from './run/state.js';
import {
  askFailuresOf,
  awaitsDerive,
  exhausted,
  faultOf,
  inHand,
  isConcluding,
  nextStep,
  remaining,
  returnOf,
  type Spend,
  undoableSteps,
} from './situation.js';
import { clip, counted, sentence } from './text.js';

type Decide<Cause = unknown> = (context: AgentContext, cause: Cause) => EventBody | EventBody[];

// The guard that chose the transition has seen to it that each of these is there.
const held = (context: AgentContext) => inHand(context) as StepState;
const next = (context: AgentContext) => nextStep(context) as StepState;
const trigger = ({ run }: AgentContext) => run.planning.triggers[0] as Replan;
const undoing = ({ run }: AgentContext) => run.undoing as Undoing;
const undoneId = (context: AgentContext) => stepToUndo(context.run, undoing(context)).spec.id;

const abort = (code: Reason['code'], message: string): EventBody => ({
  type: 'run.aborting',
  reason: { code, message },
});

const cancelled = (): EventBody => abort('cancelled', 'The run was cancelled.');

function overBudget(context: AgentContext, kind: Spend = 'activeMs'): EventBody {
  const isOwn = (context.policy.budget[kind] ?? Infinity) <= (context.ceiling[kind] ?? Infinity);
  const budget = isOwn ? `its ${kind} budget of ${context.policy.budget[kind]}` : `the outer run's ${kind} budget`;
  const reason = { code: 'budget', message: `The run used up ${budget}.` } as const;
  return { type: 'run.aborting', reason, ...(isConcluding(context) && { concluding: true }) };
}

const requestId = ({ run }: AgentContext): string => `r${run.seq + 1}-${run.about.nonce.slice(0, 6)}`;

function request(context: AgentContext, kind: RunRequest['kind'], message: string, step?: StepState) {
  return {
    type: 'request.opened',
    requestId: requestId(context),
    kind,
    message,
    ...(step && { stepId: step.spec.id }),
  } satisfies EventBody;
}

function backoff(
  { now, policy, run }: AgentContext,
  of: EventOf<'backoff.started'>['of'],
  stepId: string | undefined,
  failures: number,
  retryAfterMs = 0,
): EventBody {
  const seed = `${run.about.nonce}${run.seq}`;
  const dueAt = now + (failures ? backoffMs(policy.retry, failures, seed, retryAfterMs) : retryAfterMs);
  return { type: 'backoff.started', of, ...(stepId !== undefined && { stepId }), dueAt };
}

function fail(context: AgentContext, why: Trigger): EventBody {
  const step = held(context);
  return { type: 'step.failed', stepId: step.spec.id, trigger: why, message: (faultOf(step) as Fault).error.message };
}

const describe = ({ spec }: StepState): string => `"${spec.id}" (${spec.tool})`;
const describeTrigger = ({ trigger, stepId, message }: Replan): string =>
  `${trigger}${stepId === undefined ? '' : ` at step "${stepId}"`}: ${sentence(clip(message, 1000))}`;

export const decisions = {
  // Starting a step.
  startAttempt(context) {
    const step = next(context);
    const { effect, risk } = factsOf(context.policy, step) ?? step;
    const event: EventBody = { type: 'attempt.started', stepId: step.spec.id, attempt: step.attempts + 1 };
    if (effect !== step.effect) event.effect = effect;
    if (risk === 'high' && step.risk !== risk) event.risk = risk;
    return event;
  },
  continueInnerRun: (context) => ({ type: 'attempt.continued', stepId: next(context).spec.id }),
  prepareInput: (context) => ({ type: 'step.preparing', stepId: next(context).spec.id }),
  deriveInput: (context) => ({ type: 'ask.started', role: 'derive', stepId: next(context).spec.id, calls: 1 }),
  reuseOutput(context) {
    const step = next(context);
    return { type: 'step.reused', stepId: step.spec.id, from: String(repeatOf(context.run, step)?.from) };
  },
  failRepeat(context) {
    const stepId = next(context).spec.id;
    const message = ambiguousRepeat(stepId, String(repeatOf(context.run, next(context))?.from));
    return { type: 'step.failed', stepId, trigger: 'tool-error', message };
  },
  askForApproval(context) {
    const step = next(context);
    const message = `Approve high-risk step ${describe(step)} with ${clip(JSON.stringify(step.input), 1000)}?`;
    return request(context, 'approval', message, step);
  },

  // Judging its outcome.
  acceptStep(context) {
    const step = held(context);
    const replan = returnOf(step)?.replan;
    const stepId = step.spec.id;
    return replan === undefined ? { type: 'step.succeeded', stepId } : { type: 'step.succeeded', stepId, replan };
  },
  markUnexpected(context) {
    const step = held(context);
    const objection = returnOf(step)?.objection;
    const why = objection === undefined ? 'observer-dissent' : 'unexpected-observation';
    return {
      type: 'step.unexpected',
      stepId: step.spec.id,
      trigger: why,
      message: objection ?? `${step.more.verdict}`,
    };
  },
  askObserver(context) {
    const calls = context.policy.observer === 'model' ? 1 : 0;
    return { type: 'ask.started', role: 'observer', stepId: held(context).spec.id, calls };
  },
  scheduleRetry(context) {
    const step = held(context);
    return backoff(
      context,
      'attempt',
      step.spec.id,
      step.attempts - (step.more.excused ?? 0),
      faultOf(step)?.retryAfterMs,
    );
  },
  failAsExhausted: (context) => fail(context, 'retries-exhausted'),
  failAsToolError: (context) => fail(context, 'tool-error'),
  dropStep: (context) => ({ type: 'step.dropped', stepId: held(context).spec.id }),

  // Settling an unknown one.
  markUnknown: (context) => ({ type: 'step.unknown', stepId: held(context).spec.id }),
  startReconcile: (context) => ({ type: 'reconcile.started', stepId: held(context).spec.id }),
  scheduleLook: (context) =>
    backoff(context, 'reconcile', held(context).spec.id, held(context).more.findings?.length ?? 1),
  clearStep: (context) => ({ type: 'step.cleared', stepId: held(context).spec.id }),
  abandonStep: (context) => ({ type: 'step.abandoned', stepId: held(context).spec.id }),
  raiseDoubt(context) {
    const step = held(context);
    const finding = step.more.findings?.at(-1);
    const unanswered = finding && 'error' in finding && finding.error;
    const message = [
      `Step ${describe(step)} may or may not have had its effect: ${sentence(clip(step.errors.at(-1)?.message ?? '', 500))}`,
      finding?.kind === 'early' && 'The call may still be running.',
      unanswered && `Its reconcile failed: ${sentence(clip(unanswered.message, 500))}`,
      `Its key was ${keyOf(context.run, step)}.`,
      'Find out, and say whether it happened.',
    ];
    // One id for one attempt, so that the request stays the same if a resume looks again and learns nothing.
    const requestId = `d${step.position + 1}.${step.attempts}-${context.run.about.nonce.slice(0, 6)}`;
    return { ...request(context, 'doubt', message.filter(Boolean).join(' '), step), requestId };
  },

  // Asking the planner and the verifier.
  startReplan: (context) => ({ type: 'replan.started', ...trigger(context) }),
  askPlanner(context) {
    const { reason, repair } = context.run.planning;
    const wanted = reason === 'continue' || repair ? 1 : context.policy.candidates;
    return {
      type: 'ask.started',
      role: 'planner',
      calls: Math.min(wanted, Math.ceil(remaining(context, 'modelCalls'))),
    };
  },
  askVerifier: ({ policy }) => ({ type: 'ask.started', role: 'verifier', calls: policy.verifier === 'model' ? 1 : 0 }),
  scheduleAsk(context) {
    const failures = askFailuresOf(context);
    const { kind, retryAfterMs } = failures.at(-1) as AskFailure;
    // A reply that was cut off, or a prompt that was too long, gains nothing by waiting.
    return backoff(context, 'ask', inHand(context)?.spec.id, kind === 'transient' ? failures.length : 0, retryAfterMs);
  },
  blockRun(context) {
    const message = `${sentence(askFailuresOf(context).at(-1)?.message ?? '')} Fix the cause, then resume the run.`;
    return request(context, 'blocked', message, inHand(context));
  },

  // Undoing.
  listEffects(context) {
    const newestFirst = undoableSteps(context).sort((a, b) => b.finishedAt - a.finishedAt);
    return { type: 'undo.listed', stepIds: newestFirst.map(({ spec }) => spec.id) };
  },
  startUndo: (context) => ({ type: 'undo.started', stepId: undoneId(context), attempt: undoing(context).attempts + 1 }),
  scheduleUndo: (context) =>
    backoff(context, 'undo', undoneId(context), undoing(context).attempts, undoing(context).fault?.retryAfterMs),
  giveUpUndo(context) {
    const { kind, error } = undoing(context).fault as Fault;
    const message = `The undo failed: ${error.message}`;
    return { type: 'undo.failed', stepId: undoneId(context), message, certain: kind === 'refused' };
  },

  // Stopping.
  abortForStepBudget: (context) =>
    overBudget(context, exhausted(context, awaitsDerive(next(context)) ? 'model' : 'tool')),
  abortForModelBudget: (context) => overBudget(context, exhausted(context, 'model')),
  abortForReplans(context) {
    const spent = `The run used up its budget of ${counted(context.policy.budget.replans ?? 0, 'replan')}`;
    return abort('budget', `${spent}, and then met ${describeTrigger(trigger(context))}`);
  },
  abortAsFailed({ run, policy }) {
    const fatal = run.planning.triggers.find(({ trigger }) => !policy.replanOn.includes(trigger)) as Replan;
    return abort('failed', `The run does not replan on ${describeTrigger(fatal)}`);
  },
  abortAsRefused: (context) => abort('refused', askFailuresOf(context).at(-1)?.message ?? ''),
  wait: () => ({ type: 'run.waiting' }),
  endRun: ({ run }) => ({ type: 'run.ended', status: run.abort ? 'aborted' : 'done' }),
} satisfies Record<string, Decide>;

type Sent<Type> = Extract<ExecutorEvent, { type: Type }>;
type Found<Key extends string> = Extract<Reviewed, Record<Key, unknown>>;

/** Decisions that need what an actor sent or returned. */
export const reactions = {
  beginDrive: (context, { opening, cancel, run }: Opened) => {
    const isAborting = run.abort || opening.some((event) => event.type === 'run.resumed' && event.revert);
    // A cancel overtakes a response that has yet to be written.
    return (cancel || context.cancelling) && !isAborting ? [...opening.slice(0, 1), cancelled()] : opening;
  },
  recordReport: (_, { report }: Sent<'reported'>) => report,
  recordReply: (_, { reply }: Replied) => reply,
  abortRun: (context, { cause }: Sent<'interrupted'>) => (cause === 'cancel' ? cancelled() : overBudget(context)),

  acceptPlan: ({ run }, { plan }: Found<'plan'>) => ({
    type: 'plan.accepted',
    plan,
    ...(run.planning.approved && { approved: true }),
  }),
  proposePlan: (context, { plan }: Found<'plan'>) => ({ type: 'plan.proposed', requestId: requestId(context), plan }),
  refusePlan: (_, { problems, repeated }: Found<'problems'>) => ({
    type: 'plan.refused',
    problems,
    ...(repeated && { repeated }),
  }),
  askQuestion: (context, { question }: Found<'question'>) => request(context, 'question', question),
  blockOnChoice: (context, { failure }: Found<'failure'>) => request(context, 'blocked', failure),
  abortAsImpossible: (_, { impossible }: Found<'impossible'>) => abort('impossible', impossible),
  abortAsInvalid: (_, { problems }: Found<'problems'>) =>
    abort('invalid-plan', `The planner gave no valid plan. ${problems.join(' ')}`),
  abortAsStuck({ run }) {
    const last = run.planning.replans.at(-1) as Replan;
    return abort('no-progress', `The planner keeps repeating a plan that met ${describeTrigger(last)}`);
  },
} satisfies Record<string, Decide<never>>;
