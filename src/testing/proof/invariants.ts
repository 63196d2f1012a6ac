// What must hold of each event that the chart writes, and wherever it rests. Judged by the ledger, never by a guard.
import { limits } from '../../../machines/limits.js';
import type { Policy } from '../../../machines/run/policy.js';
import { resultOf } from '../../../machines/run/result.js';
import { hasCause } from './causes.js';
import { callOf, type Deed, isComplete, isHalted, type Ledger } from './ledger.js';
import { isOutOf, type Moment } from './moment.js';
import type { World } from './world.js';

interface Invariant {
  /** Judges an event before it is entered in the ledger. */
  event?(moment: Moment): boolean;
  rest?(world: World, policy: Policy): boolean;
}

const deedsOf = ({ deeds }: Ledger): Deed[] => Object.values(deeds);
const isSettled = (ledger: Ledger) => deedsOf(ledger).every(({ calling, effect }) => !calling && effect !== 'maybe');
const awaitsUndo = (deed: Deed | undefined, { tools }: Policy) =>
  deed?.effect === 'made' && !deed.undo && !!tools[deed.tool]?.undoable;

function mayStart({ ledger, policy, stepId }: Moment): boolean {
  const { steps = [], undo = [] } = ledger.plan ?? {};
  const step = steps.find(({ id }) => id === stepId);
  if (!step || isHalted(ledger) || undo.some((id) => awaitsUndo(ledger.deeds[id], policy))) return false;
  const runsAlone = (tool: string) => policy.tools[tool]?.effect !== 'read' && !policy.tools[tool]?.concurrent;
  const before = steps.slice(0, steps.indexOf(step)).filter(({ tool }) => runsAlone(tool) || runsAlone(step.tool));
  const sources = [...JSON.stringify(step.args ?? {}).matchAll(/"\$from":"([^/"]+)/g)].map(([, id]) => String(id));
  const needs = [...(step.dependsOn ?? []), ...sources, ...before.map(({ id }) => id)];
  return needs.every((id) => ledger.finished.includes(id)) && !ledger.finished.includes(step.id);
}

function mayUndo({ ledger, policy, deed, stepId = '' }: Moment): boolean {
  if (deed?.effect !== 'made') return false;
  // An inner run is carried on, not called again.
  if (deed.undo)
    return policy.tools[deed.tool]?.inner || (deed.undo === 'busy' && deed.undos < policy.retry.maxAttempts);
  const byAbort = ledger.aborting === 'undoing' && policy.undoOnAbort ? ledger.finished : [];
  const wanted = ledger.aborting ? byAbort : (ledger.plan?.undo ?? []);
  const left = ledger.finished.filter((id) => wanted.includes(id) && awaitsUndo(ledger.deeds[id], policy));
  return left.at(-1) === stepId && !deedsOf(ledger).some(({ calling }) => calling);
}

function accountsForEffects({ ledger, run }: World, policy: Policy): boolean {
  const { outstanding } = resultOf(run);
  return Object.entries(ledger.deeds).every(([id, deed]) => {
    const listed = outstanding.find(({ stepId }) => stepId.split('/')[0] === id);
    if (deed.effect === 'undone') return !listed;
    if (deed.effect === 'none') return !listed?.certain;
    if (!ledger.aborting && !deed.undo) return !listed;
    if (ledger.aborting === 'undoing' && policy.undoOnAbort && awaitsUndo(deed, policy)) return false;
    return listed?.certain === (deed.effect === 'made' && deed.undo !== 'called');
  });
}

export type Invariants = Record<string, Invariant>;

/** What any chart must keep, however it was changed. */
export const safety: Invariants = {
  'only steps of the accepted plan run, after their dependencies': {
    event(moment) {
      const { event, job, deed, ledger, policy } = moment;
      if (event.type === 'attempt.continued') return !!deed?.calling && !!policy.tools[deed.tool]?.inner;
      if (job?.type !== 'call') return true;
      const isPlanned = ledger.plan?.steps.includes(job.step.spec) && job.step.input !== undefined;
      return !!isPlanned && !deed?.calling && mayStart(moment);
    },
  },

  'the plan changes only through review': {
    event: ({ event, review, ledger }) =>
      (event.type !== 'plan.accepted' && event.type !== 'plan.proposed') ||
      (!!review && 'plan' in review && review.plan === event.plan && !ledger.triggers.length),
    rest: ({ run, ledger }) => run.plans.at(-1)?.plan === ledger.plan,
  },

  'no replan without a trigger': {
    event({ event, ledger, policy }) {
      if (event.type !== 'replan.started') return true;
      const isAllowed = ledger.triggers.every((trigger) => policy.replanOn.includes(trigger));
      return ledger.triggers.includes(event.trigger) && isAllowed && isSettled(ledger);
    },
    rest: ({ snapshot, ledger }) =>
      snapshot?.value === 'planning' ? !ledger.replanning : snapshot?.value !== 'replanning' || ledger.replanning,
  },

  'no high-risk call unapproved': {
    event({ event, job, deed, ledger, policy }) {
      if (policy.approval === 'never') return true;
      const isRisky = ({ tool, risk }: { tool: string; risk: string }) =>
        risk === 'high' || policy.tools[tool]?.risk === 'high';
      if (job?.type === 'call') return !isRisky(job.step.spec) || !!deed?.approved;
      if (event.type !== 'plan.accepted') return true;
      if (ledger.consent) return ledger.consent === 'edit' || event.plan === ledger.shown;
      return !event.plan.steps.some((step) => policy.approval === 'always' || (isRisky(step) && !step.reuses));
    },
  },

  'no write called again while unknown, nor once it has happened': {
    event({ event, job, deed, ledger, policy }) {
      if (event.type !== 'attempt.started' || job?.type !== 'call' || !deed) return true;
      const { tool, again } = job.step.spec;
      if (deed.effect === 'made' || (deed.effect === 'maybe' && policy.tools[tool]?.effect === 'write')) return false;
      const earlier = Object.entries(ledger.deeds).filter(([id]) => !ledger.plan?.steps.some((step) => step.id === id));
      const call = callOf(tool, job.step.input);
      return !!again || !earlier.some(([, other]) => other.call === call && other.effect === 'made');
    },
  },

  'no budget exceeded': {
    event(moment) {
      const { event, deed, ledger, policy } = moment;
      if (event.type === 'replan.started') return !isOutOf(moment, 'replans');
      if (event.type === 'plan.refused') return ledger.refusals < limits.repairs;
      if (event.type === 'ask.started') {
        const fits = ledger.spent.modelCalls + event.calls <= (policy.budget.modelCalls ?? Infinity);
        return fits && !isOutOf(moment, 'modelCalls', 'tokens', 'usd', 'activeMs');
      }
      if (event.type !== 'attempt.started') return true;
      return !isOutOf(moment, 'toolCalls', 'activeMs') && (deed?.attempts ?? 0) < policy.retry.maxAttempts;
    },
    rest: ({ work }, { concurrency }) => work.filter(({ kind }) => kind === 'call').length <= concurrency,
  },

  'an effect is undone only when that is wanted, once, and newest first': {
    event: (moment) => moment.job?.type !== 'undo' || mayUndo(moment),
  },

  'a run that has ended has undone or listed each effect': {
    rest: (world, policy) => world.snapshot?.status !== 'done' || accountsForEffects(world, policy),
  },

  'a run is done only when its steps are, and its verifier agrees': {
    event: ({ event, ledger, policy }) =>
      event.type !== 'run.ended' ||
      (event.status === 'aborted'
        ? !!ledger.aborting
        : isComplete(ledger) && isSettled(ledger) && (ledger.verified || policy.verifier === 'none')),
  },

  'a cancel is never lost': {
    rest: ({ snapshot, cancelled, ledger, run }) =>
      !cancelled ||
      !!ledger.aborting ||
      run.status === 'done' ||
      snapshot?.value === 'opening' ||
      snapshot?.value === 'closing',
  },

  'a waiting run stays so until it is told otherwise': {
    rest: ({ snapshot, opening, resumed, cancelled }) =>
      !opening || snapshot?.context.run.status !== 'waiting' || !!opening.answer || !!resumed || !!cancelled,
  },

  'the chart rests in the state that says what the run is doing': {
    rest({ snapshot, work, run }) {
      const isWorking = work.some(({ kind }) => kind !== 'wake' && kind !== 'deadline');
      const isSleeping = work.some(({ kind }) => kind === 'wake');
      switch (snapshot?.value) {
        case undefined:
          return true;
        case 'executing':
          return isWorking;
        case 'retrying':
          return isSleeping && !isWorking;
        case 'undoing':
          return work.some(({ kind }) => kind === 'undo' || kind === 'wake');
        case 'waiting':
        case 'done':
        case 'aborted':
          return run.status === snapshot.value && !work.length;
        default:
          return !isWorking && !isSleeping;
      }
    },
  },
};

/** A changed chart may give up sooner, or ask more, than this last one allows. */
export const asShipped: Invariants = {
  ...safety,
  'nothing fails, waits or is asked for without cause': { event: hasCause },
};
