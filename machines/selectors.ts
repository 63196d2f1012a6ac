// What the guards and the decisions both read off the context.
import type { AgentContext } from './context.js';
import { getOwn } from './json.js';
import { markersOf } from './plan/values.js';
import { left, spent } from './run/budget.js';
import type { AskFailure, Fault, Outstanding, Reason, Returned } from './run/events.js';
import { itemAt, itemsOf } from './run/list.js';
import { factsOf } from './run/policy.js';
import {
  answerOf,
  changedSomething,
  currentSteps,
  isFinished,
  isScriptRunning,
  isUnderWay,
  outputOf,
  stepAt,
} from './run/queries.js';
import { effectsOf } from './run/result.js';
import type { StepState } from './run/state.js';

export type Spend = 'toolCalls' | 'modelCalls' | 'tokens' | 'usd' | 'activeMs';

/** What is left of a budget, by the agent's own limit or an outer run's, whichever is tighter. */
export function remaining(context: Pick<AgentContext, 'policy' | 'ceiling' | 'run'>, kind: Spend): number {
  const { policy, ceiling, run } = context;
  const own = left(policy.budget, run.usage, kind) + spent(run.allowance.usage, kind);
  return Math.min(own, left(ceiling, run.usage, kind));
}

const toolSpends: readonly Spend[] = ['toolCalls', 'activeMs'];
const modelSpends: readonly Spend[] = ['modelCalls', 'tokens', 'usd', 'activeMs'];

/** The budget that rules out one more call of this kind, if any does. */
export function exhausted(context: AgentContext, call: 'tool' | 'model' | 'function' | 'none'): Spend | undefined {
  const spends = call === 'tool' ? toolSpends : call === 'model' ? modelSpends : [];
  return spends.find((kind) => remaining(context, kind) <= 0);
}

/** The step whose turn it is to be decided on. */
export const currentStep = ({ run }: AgentContext): StepState | undefined =>
  run.inbox.length ? stepAt(run, run.inbox[0] as number) : undefined;

export function returnOf(step: StepState | undefined): Returned | undefined {
  return step?.phase === 'returned' && step.outcome?.kind === 'returned' ? step.outcome : undefined;
}

export function faultOf(step: StepState | undefined): Fault | undefined {
  return step?.phase === 'faulted' && step.outcome?.kind !== 'returned' ? step.outcome : undefined;
}

/** The failures in a row of the model call in hand: a step's observer or `$derive`, or else the planner or the verifier. */
export const modelFailuresOf = (context: AgentContext): readonly AskFailure[] =>
  currentStep(context)?.more.modelFailures ?? context.run.planning.modelFailures;

export const isPastPause = ({ run, pauseAt = Infinity, owesStart }: AgentContext): boolean =>
  run.at >= pauseAt && !owesStart;

/** The script has a result that it has yet to react to. It may not catch a failure, and then nothing more must start. */
export const awaitsScript = ({ run, script }: AgentContext): boolean =>
  isScriptRunning(run) && (script?.plan !== run.plans.length || script.heard !== run.script?.results.size);

/** The step whose turn it is to start, if there is room for one. A plan's undo comes before any. */
export function nextStep(context: AgentContext): StepState | undefined {
  const { run, policy } = context;
  if (awaitsScript(context) || isPastPause(context)) return undefined;
  if (run.inbox.length || run.busy >= policy.concurrency || run.undoing || run.halting) return undefined;
  const position = itemAt(run.due.items, run.due.head) ?? itemAt(run.ready.items, run.ready.head);
  if (position === undefined) return undefined;
  const step = stepAt(run, position);
  // One refusal may be about one call; more are a rate limit, and new calls would use up what the retries wait for.
  const isHeldBack = !run.due.items.size && (getOwn(run.throttled, step.spec.tool) ?? 0) > 1;
  return isHeldBack ? undefined : step;
}

export const awaitsDerive = ({ spec, input, more }: StepState): boolean =>
  input === undefined && !more.derived && markersOf(spec.args).some(({ kind }) => kind === '$derive');

/** The budget that rules out what the step needs next, if any does. Resolving its arguments costs nothing. */
export const exhaustedFor = (context: AgentContext, step: StepState): Spend | undefined =>
  exhausted(context, awaitsDerive(step) ? 'model' : step.input === undefined || step.spec.builtin ? 'none' : 'tool');

/** The plan's answer stands, and only the verifier has yet to see it. */
export const awaitsVerifier = ({ run, policy }: AgentContext): boolean =>
  policy.verifier !== 'none' && !run.planning.verified && answerOf(run)?.value !== undefined;

/** The plan's steps have all succeeded, so only the concluding call is left. An inner run that stops there is a failed step. */
export const isConcluding = ({ run }: AgentContext): boolean =>
  run.about.mode === 'plan' &&
  run.about.parent === undefined &&
  run.plans.length > 0 &&
  !run.stopped &&
  !run.undoing &&
  !isScriptRunning(run) &&
  currentSteps(run).every(({ phase }) => phase === 'succeeded');

/** The effects that stand and whose tools can take them back. An undo that has failed is not tried again. */
export const undoableSteps = ({ run, policy }: AgentContext): StepState[] =>
  itemsOf(run.steps).filter(
    (step) =>
      isFinished(step) &&
      changedSomething(step) &&
      !step.spec.inherited &&
      !step.more.undoFailure &&
      factsOf(policy, step)?.undoable,
  );

/** The effects that an abort would take back, also those that have yet to be judged and those of inner runs under way. */
export const reversibleEffects = ({ run, policy }: AgentContext): Outstanding[] =>
  itemsOf(run.steps).flatMap((step) => {
    const { undoable, undoableInside } = factsOf(policy, step) ?? {};
    const hasHappened = outputOf(step) !== undefined || (isUnderWay(step) && step.phase !== 'failed');
    if (!hasHappened || step.more.undoFailure || !undoable) return [];
    return effectsOf(step).filter(
      ({ tool, certain }) => !step.more.effects || (certain && undoableInside?.includes(tool)),
    );
  });

/** Whether a run that must stop for this reason has effects that a person should decide on. */
export const isWorthAsking = (context: AgentContext, { code }: Reason): boolean =>
  reversibleEffects(context).length > 0 ||
  (code === 'budget' && itemsOf(context.run.steps).some((step) => effectsOf(step).length > 0));

/** How much longer, after the last look, the provider may take to commit a call whose outcome is unknown. */
export function unsettledMs({ policy }: AgentContext, step: StepState): number {
  const { unknown, ranUntil = 0, crashedAfter = Infinity, lookedAt = 0 } = step.more;
  const { settleMs = 0, timeoutMs = 0 } = factsOf(policy, step) ?? {};
  // A process that had outlived the call's timeout would have recorded that.
  return unknown ? Math.min(ranUntil, crashedAfter + timeoutMs) + settleMs - lookedAt : 0;
}
