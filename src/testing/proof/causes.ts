// A chart that did nothing would be safe. So each time that it stops short, the world must have given it reason to.
import { limits } from '../../../machines/limits.js';
import type { EventOf, Reason } from '../../../machines/run/events.js';
import { awaitsUndo, callOf, hasAnswer, isComplete, isOwnEffect, isStopped, mayStand } from './observed.js';
import { earlierCalls, isOutOf, isTooLong, type Occurrence } from './occurrence.js';

const found = ({ review }: Occurrence, key: string): boolean => !!review && key in review;

const insists = (occurrence: Occurrence): boolean =>
  found(occurrence, 'repeated') && occurrence.observed.refusals >= (occurrence.observed.warned ? 1 : limits.repairs);

const specOf = ({ observed, stepId }: Occurrence) => observed.specs.find(({ id }) => id === stepId);

const earlierOf = (occurrence: Occurrence) =>
  earlierCalls(occurrence, callOf(occurrence.step?.tool ?? '', occurrence.input));

/** The model call has failed in a way that may pass, and not too often. */
function mayAskAgain({ observed, policy, stepId = '' }: Occurrence): boolean {
  const failures = observed.failures[stepId] ?? [];
  const kind = failures.at(-1);
  const tries = failures.filter((other) => other === kind).length;
  return kind === 'transient' ? tries < policy.retry.maxAttempts : kind === 'truncated' && tries === 1;
}

/** The step may have had an effect, and its reconcile may yet tell. */
function mayLook({ step, policy }: Occurrence): boolean {
  if (!step || !mayStand(step) || !policy.tools[step.tool]?.reconcilable) return false;
  const count = (kind: string) => step.looks?.filter((look) => look === kind).length ?? 0;
  return !count('unsure') && count('early') < 2 && count('unreachable') < policy.retry.maxAttempts;
}

const isInDoubt = (occurrence: Occurrence): boolean => occurrence.step?.effect === 'maybe' && !mayLook(occurrence);

const hasChanged = ({ observed }: Occurrence) => observed.specs.some(({ id }) => observed.steps[id]?.effect !== 'none');

/** What is to be made of a step if an earlier one made the same call, whose effect stands or may. */
function repeatOf(occurrence: Occurrence): 'reusable' | 'ambiguous' | undefined {
  const isNobodyAsked = occurrence.policy.approval === 'never';
  const earlier = earlierOf(occurrence).find(
    ({ effect }) => effect === 'made' || (effect === 'partial' && isNobodyAsked),
  );
  const isSound = earlier?.effect === 'made' && earlier.undo !== 'called' && earlier.result !== 'odd';
  return earlier && (isSound && !hasChanged(occurrence) ? 'reusable' : 'ambiguous');
}

/** The calls that the plan has reused are not the latest changes of the run, or it would undo one. */
function hidesChange(occurrence: Occurrence): boolean {
  const { specs, steps } = occurrence.observed;
  const reused = specs.flatMap(({ id }) => (steps[id]?.reused ? steps[id].call : []));
  if (reused.includes(steps[specOf(occurrence)?.undoes ?? '']?.call)) return true;
  const latest = Object.values(steps).filter(mayStand).slice(-reused.length);
  return !hasChanged(occurrence) && reused.some((call, index) => latest[index]?.call !== call);
}

const awaitsDerive = (occurrence: Occurrence): boolean =>
  !occurrence.step?.derived && JSON.stringify(specOf(occurrence)).includes('$derive');

const spends = ['toolCalls', 'modelCalls', 'tokens', 'usd', 'activeMs'] as const;

function mustStop(occurrence: Occurrence, { code, message }: Reason): boolean {
  const { observed, policy } = occurrence;
  switch (code) {
    case 'cancelled':
      return occurrence.cancelled;
    case 'budget':
      // The reason must name the budget that ran out.
      if (message.includes('replan'))
        return observed.triggers.length > 0 && !observed.waived && isOutOf(occurrence, 'replans');
      if (message.includes('toolCalls') && isTooLong(occurrence)) return true;
      return spends.some((kind) => message.includes(kind) && isOutOf(occurrence, kind));
    case 'impossible':
      return found(occurrence, 'impossible');
    case 'invalid-plan':
      if (hasAnswer(observed)) return found(occurrence, 'problems') && observed.misfits === limits.repairs;
      return found(occurrence, 'problems') && !found(occurrence, 'repeated') && observed.refusals === limits.repairs;
    case 'no-progress':
      return insists(occurrence);
    case 'refused':
      return Object.values(observed.failures).some((failures) => failures.at(-1) === 'refused');
    default:
      return !observed.waived && observed.triggers.some((trigger) => !policy.replanOn.includes(trigger));
  }
}

/** The run must stop, and has effects that are a person's to decide on. An inner run that is under way may have some. */
function isWorthAsking({ observed, policy }: Occurrence, code = observed.halting): boolean {
  const isAtStake = Object.values(observed.steps).some(
    (step) => step.calling || (awaitsUndo(step, policy) && !step.inherited) || (code === 'budget' && isOwnEffect(step)),
  );
  return !!code && policy.undoOnAbort === 'ask' && isAtStake;
}

function mayAbort(occurrence: Occurrence, { reason }: EventOf<'run.aborting'>): boolean {
  const { aborting, halting } = occurrence.observed;
  if (aborting) return false;
  if (reason.code === 'cancelled') return occurrence.cancelled;
  if (halting) return reason.code === halting && !isWorthAsking(occurrence);
  return mustStop(occurrence, reason);
}

function needsApproval(occurrence: Occurrence): boolean {
  const { step, policy, input } = occurrence;
  const isRepeat = earlierOf(occurrence).some(({ effect, skipped }) => effect === 'partial' || skipped);
  const isCovered = step?.skipped || (step?.approved !== undefined && !(isRepeat && step.approved === 'any'));
  return (
    policy.approval !== 'never' &&
    (specOf(occurrence)?.risk === 'high' || isRepeat) &&
    !isCovered &&
    input !== undefined
  );
}

function mayRequest(occurrence: Occurrence, { kind, stepId = '' }: EventOf<'request.opened'>): boolean {
  if (kind === 'question') return found(occurrence, 'question');
  if (kind === 'doubt') return isInDoubt(occurrence);
  if (kind === 'approval') return needsApproval(occurrence) && !occurrence.observed.halting;
  if (kind === 'halted') return isWorthAsking(occurrence);
  const last = occurrence.observed.failures[stepId]?.at(-1);
  return found(occurrence, 'failure') || (!!last && last !== 'refused' && !mayAskAgain(occurrence));
}

function mayAsk(occurrence: Occurrence, { role }: EventOf<'ask.started'>): boolean {
  const { observed, policy, step } = occurrence;

  if (role === 'derive') return awaitsDerive(occurrence);
  if (role === 'observer')
    return policy.observer !== 'none' && !step?.judged && step?.output !== undefined && step.result !== 'odd';
  if (observed.halting) return false;

  if (role === 'verifier') return policy.verifier !== 'none' && hasAnswer(observed) && !observed.verified;
  return (
    !hasAnswer(observed) &&
    !observed.failures['']?.includes('blocked') &&
    (!observed.plan || observed.replanning || isComplete(observed))
  );
}

function mayPropose({ observed, policy }: Occurrence, { plan }: EventOf<'plan.proposed'>): boolean {
  const undoesRisk = plan.undo?.some((id) => policy.tools[observed.steps[id]?.tool ?? '']?.risk === 'high');
  const isRisky = undoesRisk || plan.steps.some(({ risk, reuses }) => risk === 'high' && !reuses);
  return !observed.response && policy.approval !== 'never' && (policy.approval === 'always' || isRisky);
}

export function hasCause(occurrence: Occurrence): boolean {
  const { event, step, stepId, observed, policy, scenario } = occurrence;
  const hasAttemptsLeft = (step?.attempts ?? 0) < policy.retry.maxAttempts;
  const isRepeatable = !!step && (!mayStand(step) || policy.tools[step.tool]?.effect !== 'write');
  const isTransient = step?.result === 'transient' && isRepeatable;
  const isVetoed = (what: 'call' | 'output') => stepId !== undefined && scenario.vetoes?.[what] === stepId;
  switch (event.type) {
    case 'run.halting':
      return !observed.aborting && mustStop(occurrence, event.reason);
    case 'run.aborting':
      return mayAbort(occurrence, event);
    case 'request.opened':
      return mayRequest(occurrence, event);
    case 'ask.started':
      return mayAsk(occurrence, event);
    case 'plan.refused':
      return found(occurrence, 'problems') && !insists(occurrence);
    case 'answer.refused':
      return found(occurrence, 'problems');
    case 'plan.proposed':
      return mayPropose(occurrence, event);
    case 'plan.failed':
      return hidesChange(occurrence);
    case 'step.preparing':
      return occurrence.input === undefined && !awaitsDerive(occurrence);
    case 'step.held':
      return needsApproval(occurrence);
    case 'attempt.started':
      return !isVetoed('call');
    case 'step.succeeded': {
      const isJudged = step?.judged || policy.observer === 'none' || !!observed.aborting;
      return (step?.result === 'good' || step?.result === 'replan') && isJudged && !isVetoed('output');
    }
    case 'step.unexpected':
      return step?.result === 'odd' || isVetoed('output');
    case 'step.reused':
      return repeatOf(occurrence) === 'reusable';
    case 'step.failed':
      if (event.thrown && observed.script !== 'running') return false;
      if (event.trigger && observed.script === 'running' && !isStopped(observed))
        return repeatOf(occurrence) === 'ambiguous' || hidesChange(occurrence);
      if (step?.skipped || !(event.trigger ?? event.thrown)) return true;
      if (!step || step.effect === 'maybe' || step.effect === 'made' || mayLook(occurrence)) return false;
      if ((event.trigger ?? event.thrown) === 'retries-exhausted') return isTransient && !hasAttemptsLeft;
      if (step.result) return !isTransient || (step.effect === 'partial' && !!step.looks);
      return isVetoed('call') || repeatOf(occurrence) === 'ambiguous' || hidesChange(occurrence);
    case 'step.dropped':
      return isTransient && hasAttemptsLeft && step?.effect !== 'maybe' && isStopped(observed);
    case 'step.unknown':
      return step?.effect === 'maybe' || mayLook(occurrence);
    case 'step.cleared':
      return step?.effect === 'none';
    case 'step.abandoned':
      return !!observed.aborting && isInDoubt(occurrence);
    case 'reconcile.started':
      return mayLook(occurrence) && (!step?.looks || !!step.rested);
    case 'backoff.started':
      if (event.of === 'attempt') return isTransient && hasAttemptsLeft && !isStopped(observed);
      if (event.of === 'undo') return step?.undo === 'busy';
      return event.of === 'ask' ? mayAskAgain(occurrence) : mayLook(occurrence) && !!step?.looks && !step.rested;
    case 'undo.failed':
      return step?.undo !== 'busy' || step.undos === policy.retry.maxAttempts;
    default:
      return true;
  }
}
