// A chart that did nothing would be safe. So each time that it stops short, the world must have given it reason to.
import { limits } from '../../../machines/limits.js';
import type { EventOf } from '../../../machines/run/events.js';
import { callOf, isComplete, isHalted } from './ledger.js';
import { isOutOf, type Moment } from './moment.js';

const found = ({ review }: Moment, key: string): boolean => !!review && key in review;

const insists = (moment: Moment): boolean =>
  found(moment, 'repeated') && moment.ledger.refusals >= (moment.ledger.warned ? 1 : limits.repairs);

/** The ask has failed in a way that may pass, and not too often. */
function mayAskAgain({ ledger, policy, stepId = '' }: Moment): boolean {
  const failures = ledger.failures[stepId] ?? [];
  const kind = failures.at(-1);
  const tries = failures.filter((other) => other === kind).length;
  return kind === 'transient' ? tries < policy.retry.maxAttempts : kind === 'truncated' && tries === 1;
}

/** Reconcile is missing, or has failed to tell. */
const isPastLooking = ({ deed, policy }: Moment): boolean =>
  deed?.effect === 'maybe' && (!policy.tools[deed.tool]?.reconcilable || !!deed.murky);

/** What is to be made of a step if an earlier one made the same call, whose effect stands or may. */
function repeatOf({ ledger, deed, input }: Moment): 'reusable' | 'ambiguous' | undefined {
  const call = callOf(deed?.tool ?? '', input);
  const earlier = Object.values(ledger.deeds).find((other) => other.call === call && other.effect === 'made');
  const hasChanged = ledger.plan?.steps.some(({ id }) => ledger.deeds[id]?.effect !== 'none');
  return earlier && (hasChanged || earlier.undo === 'called' ? 'ambiguous' : 'reusable');
}

const awaitsDerive = ({ ledger, deed, stepId }: Moment): boolean =>
  !deed?.derived && JSON.stringify(ledger.plan?.steps.find(({ id }) => id === stepId)).includes('$derive');

function mayAbort(moment: Moment, { reason }: EventOf<'run.aborting'>): boolean {
  const { ledger, policy } = moment;
  if (ledger.aborting) return false;
  switch (reason.code) {
    case 'cancelled':
      return moment.cancelled;
    case 'budget':
      if (ledger.triggers.length && isOutOf(moment, 'replans')) return true;
      return isOutOf(moment, 'toolCalls', 'modelCalls', 'tokens', 'usd', 'activeMs');
    case 'impossible':
      return found(moment, 'impossible');
    case 'invalid-plan':
      return found(moment, 'problems') && !found(moment, 'repeated') && ledger.refusals === limits.repairs;
    case 'no-progress':
      return insists(moment);
    case 'refused':
      return Object.values(ledger.failures).some((failures) => failures.at(-1) === 'refused');
    default:
      return ledger.triggers.some((trigger) => !policy.replanOn.includes(trigger));
  }
}

function mayRequest(moment: Moment, { kind, stepId = '' }: EventOf<'request.opened'>): boolean {
  const { ledger, deed } = moment;
  if (kind === 'question') return found(moment, 'question');
  if (kind === 'doubt') return isPastLooking(moment);
  if (kind === 'approval') {
    const isRisky = ledger.plan?.steps.some(({ id, risk }) => id === stepId && risk === 'high');
    return !!isRisky && !deed?.approved && moment.input !== undefined;
  }
  const last = ledger.failures[stepId]?.at(-1);
  return found(moment, 'failure') || (!!last && last !== 'refused' && !mayAskAgain(moment));
}

function mayAsk(moment: Moment, { role }: EventOf<'ask.started'>): boolean {
  const { ledger, policy, deed } = moment;
  if (role === 'derive') return awaitsDerive(moment);
  if (role === 'observer') return policy.observer !== 'none' && !deed?.judged && deed?.output !== undefined;
  // In these scenarios an answer always resolves.
  const hasAnswer = isComplete(ledger) && ledger.plan?.answer !== undefined;
  if (role === 'verifier') return policy.verifier !== 'none' && hasAnswer && !ledger.verified;
  return (
    !hasAnswer && !ledger.failures['']?.includes('blocked') && (!ledger.plan || ledger.replanning || isComplete(ledger))
  );
}

export function hasCause(moment: Moment): boolean {
  const { event, deed, ledger, policy } = moment;
  const hasAttemptsLeft = (deed?.attempts ?? 0) < policy.retry.maxAttempts;
  const mayRetry = deed?.news === 'transient' && hasAttemptsLeft;
  switch (event.type) {
    case 'run.aborting':
      return mayAbort(moment, event);
    case 'request.opened':
      return mayRequest(moment, event);
    case 'ask.started':
      return mayAsk(moment, event);
    case 'plan.refused':
      return found(moment, 'problems') && !insists(moment);
    case 'plan.proposed':
      return !ledger.consent && (policy.approval === 'always' || event.plan.steps.some(({ risk }) => risk === 'high'));
    case 'step.preparing':
      return moment.input === undefined && !awaitsDerive(moment);
    case 'step.succeeded': {
      const isJudged = deed?.judged || policy.observer === 'none' || !!ledger.aborting;
      return (deed?.news === 'good' || deed?.news === 'replan') && isJudged;
    }
    case 'step.unexpected':
      return deed?.news === 'odd';
    case 'step.reused':
      return repeatOf(moment) === 'reusable';
    case 'step.failed':
      if (deed?.effect !== 'none') return false;
      if (event.trigger === 'retries-exhausted') return deed.news === 'transient' && !hasAttemptsLeft;
      return deed.news === 'permanent' || repeatOf(moment) === 'ambiguous';
    case 'step.dropped':
      return mayRetry && deed.effect === 'none' && isHalted(ledger);
    case 'step.unknown':
      return deed?.effect === 'maybe';
    case 'step.cleared':
      return deed?.effect === 'none';
    case 'step.abandoned':
      return !!ledger.aborting && isPastLooking(moment);
    case 'reconcile.started':
      return deed?.effect === 'maybe' && !!policy.tools[deed.tool]?.reconcilable && deed.absence !== 'seen';
    case 'backoff.started':
      if (event.of === 'attempt') return mayRetry;
      if (event.of === 'undo') return deed?.undo === 'busy';
      return event.of === 'ask' ? mayAskAgain(moment) : !!deed?.absence || !!deed?.murky;
    case 'undo.failed':
      return deed?.undo !== 'busy' || deed.undos === policy.retry.maxAttempts;
    default:
      return true;
  }
}
