// The world's own record of what was called and what it answered. It reads no guard and none of the fold's phases.
import { canonical, type Json } from '../../../machines/json.js';
import type { CheckedPlan } from '../../../machines/plan/plan.js';
import type { AskFailure, EventOf, Outcome, RunEvent, RunRequest, Trigger } from '../../../machines/run/events.js';
import type { Policy } from '../../../machines/run/policy.js';

/** What is known of one step. */
export interface Deed {
  tool: string;
  /** The tool and input that it was last called with, and what it returned. */
  call?: string;
  output?: string;
  calling?: boolean;
  /** Calls, less those that a pause cut short. */
  attempts: number;
  effect: 'none' | 'maybe' | 'made' | 'undone';
  /** The last that was heard of it. */
  news?: 'good' | 'replan' | 'odd' | 'transient' | 'permanent';
  approved?: boolean;
  derived?: boolean;
  judged?: boolean;
  /** Since its last call: `seen` absent once, then `rested` for a backoff; and whether a look gave no answer. */
  absence?: 'seen' | 'rested' | undefined;
  murky?: boolean;
  undos: number;
  undo?: 'called' | 'busy' | 'refused';
}

export interface Ledger {
  plan: CheckedPlan | undefined;
  deeds: Record<string, Deed>;
  /** Ids, oldest first. */
  finished: string[];
  /** Those that no replan has taken up yet. */
  triggers: Trigger[];
  replanning: boolean;
  /** The plan that a person was last shown, and what a person made of it. */
  shown?: CheckedPlan | undefined;
  consent?: 'approve' | 'edit' | undefined;
  /** The decisions refused in a row, and whether the last was for repeating a dead plan. */
  refusals: number;
  warned?: boolean;
  /** The failures in a row of each ask, by step id; the planner's and the verifier's under ''. */
  failures: Record<string, AskFailure['kind'][]>;
  verified: boolean;
  /** Counted only where there is a limit, so that runs that differ in nothing else are one state. */
  spent: Record<'replans' | 'toolCalls' | 'modelCalls' | 'tokens' | 'usd' | 'activeMs', number>;
  /** `spared`: only the concluding call was over budget. */
  aborting?: 'undoing' | 'spared';
}

export const emptyLedger: Ledger = {
  plan: undefined,
  deeds: {},
  finished: [],
  triggers: [],
  replanning: false,
  refusals: 0,
  failures: {},
  verified: false,
  spent: { replans: 0, toolCalls: 0, modelCalls: 0, tokens: 0, usd: 0, activeMs: 0 },
};

/** An event, with what the world saw of it: the input of its step, the request that it answers, the time that it took. */
export interface Entry {
  event: RunEvent;
  input: Json | undefined;
  request: RunRequest | undefined;
  elapsedMs: number;
}

export const callOf = (tool: string, input: Json | undefined): string => canonical([tool, input ?? null]);

export const isHalted = (ledger: Ledger): boolean =>
  ledger.triggers.length > 0 || ledger.replanning || !!ledger.aborting || ledger.consent === 'edit';

/** Every step of the plan has succeeded. */
export const isComplete = (ledger: Ledger): boolean =>
  !isHalted(ledger) && !!ledger.plan?.steps.every(({ id }) => ledger.finished.includes(id));

function heard(deed: Deed, outcome: Outcome, policy: Policy): Partial<Deed> {
  const { effect: kind, inner } = policy.tools[deed.tool] ?? {};
  if (outcome.kind === 'returned') {
    const news = outcome.objection ? 'odd' : outcome.replan ? 'replan' : 'good';
    return { calling: false, news, output: canonical(outcome.output), effect: kind === 'read' ? 'none' : 'made' };
  }
  const news = !inner && (outcome.transient || outcome.kind === 'lost') ? 'transient' : 'permanent';
  return { calling: false, news, effect: kind === 'read' || outcome.kind === 'refused' ? deed.effect : 'maybe' };
}

const absent: Partial<Deed> = { effect: 'none', news: 'transient', absence: undefined, murky: false };

/** What an entry changes in the deed of its step. */
function changeOf(deed: Deed, { event, input }: Entry, policy: Policy): Partial<Deed> | undefined {
  switch (event.type) {
    case 'attempt.started':
      return { calling: true, attempts: deed.attempts + 1, call: callOf(deed.tool, input) };
    case 'attempt.ended':
      return { ...heard(deed, event.outcome, policy), attempts: deed.attempts - (event.excused ? 1 : 0) };
    case 'step.prepared':
      return event.error && { news: 'permanent' };
    case 'reconcile.ended':
      if (event.finding.kind === 'returned') return heard(deed, event.finding, policy);
      if (event.finding.kind !== 'absent') return { murky: true };
      return deed.absence === 'rested' ? absent : { absence: 'seen' };
    case 'request.opened':
      return { absence: undefined, murky: false };
    case 'backoff.ended':
      return deed.absence && { absence: 'rested' };
    case 'ask.ended':
      if ('derived' in event.result) return { derived: true };
      if ('missing' in event.result) return { news: 'permanent' };
      if (!('verdict' in event.result)) return undefined;
      return event.result.verdict === true ? { judged: true } : { news: 'odd' };
    case 'request.answered': {
      const { response } = event;
      if (response.type === 'happened')
        return heard(deed, { kind: 'returned', output: response.output ?? null }, policy);
      return response.type === 'not-happened' ? absent : response.type === 'approve' ? { approved: true } : undefined;
    }
    case 'undo.started':
      return { undo: 'called', undos: deed.undos + 1 };
    case 'undo.ended':
      if (!event.fault) return { effect: 'undone' };
      return event.fault.kind === 'refused' ? { undo: event.fault.transient ? 'busy' : 'refused' } : undefined;
    default:
      return undefined;
  }
}

function accept(ledger: Ledger, { plan }: EventOf<'plan.accepted'>): Partial<Ledger> {
  const deeds = { ...ledger.deeds };
  for (const { id, tool, args } of plan.steps) {
    // An approval covers only arguments that the person could see.
    const sources = [...JSON.stringify(args ?? {}).matchAll(/"\$(?:from":"([^/"]+)|derive)/g)];
    const wasShown = sources.every(([, source = '']) => ledger.finished.includes(source));
    deeds[id] = { tool, attempts: 0, undos: 0, effect: 'none', approved: !!ledger.consent && wasShown };
  }
  return { plan, deeds, shown: undefined, consent: undefined, replanning: false, refusals: 0, verified: false };
}

/** What an entry changes in the run as a whole. */
function turnOf(ledger: Ledger, { event, request }: Entry, policy: Policy): Partial<Ledger> | undefined {
  const triggered = (trigger: Trigger) =>
    ledger.aborting ? {} : { triggers: [...ledger.triggers, trigger], consent: undefined };
  const finished = (id: string) => ({ finished: [...ledger.finished, id] });
  const failed = (id = '', kind?: AskFailure['kind']) => {
    const { [id]: before = [], ...others } = ledger.failures;
    return { failures: kind ? { ...others, [id]: [...before, kind] } : others };
  };
  switch (event.type) {
    case 'run.resumed': {
      const died = { kind: 'lost', error: { message: '' } } as const;
      const cut = Object.entries(ledger.deeds).filter(([, deed]) => deed.calling && !policy.tools[deed.tool]?.inner);
      const deeds = cut.map(([id, deed]) => [id, { ...deed, ...heard(deed, died, policy) }]);
      return { deeds: { ...ledger.deeds, ...Object.fromEntries(deeds) } };
    }
    case 'run.aborting': {
      const isUndoing = ledger.plan?.undo?.some((id) => ledger.deeds[id]?.effect === 'made');
      const isSpared = event.reason.code === 'budget' && policy.mode === 'plan' && isComplete(ledger) && !isUndoing;
      return { aborting: isSpared ? 'spared' : 'undoing', triggers: [] };
    }
    case 'plan.refused':
      return { refusals: ledger.refusals + 1, warned: event.repeated, consent: undefined };
    case 'plan.proposed':
      return { shown: event.plan, refusals: 0 };
    case 'plan.accepted':
      return accept(ledger, event);
    case 'replan.started':
      return { triggers: [], replanning: true };
    case 'step.succeeded':
      return {
        ...finished(event.stepId),
        ...(ledger.deeds[event.stepId]?.news === 'replan' && triggered('requested')),
      };
    case 'step.reused':
      return finished(event.stepId);
    case 'step.unexpected':
      return { ...finished(event.stepId), ...triggered(event.trigger) };
    case 'step.failed':
      return event.trigger && triggered(event.trigger);
    case 'request.opened':
      return { ...failed(event.stepId), ...(event.kind === 'question' && { refusals: 0 }) };
    case 'ask.ended': {
      const { result, stepId } = event;
      if ('failure' in result) return failed(stepId, result.failure.kind);
      if (event.role !== 'verifier' || !('verdict' in result)) return failed(stepId);
      return { ...failed(), ...(result.verdict === true ? { verified: true } : triggered('observer-dissent')) };
    }
    case 'request.answered': {
      const { response } = event;
      if (response.type === 'reject') return response.feedback ? triggered('plan-rejected') : { aborting: 'undoing' };
      if (response.type === 'edit') return { consent: 'edit' };
      return response.type === 'approve' && !request?.stepId ? { consent: 'approve' } : undefined;
    }
    default:
      return undefined;
  }
}

function spentOf({ spent, deeds }: Ledger, { event, elapsedMs }: Entry, { budget, mode }: Policy): Ledger['spent'] {
  const add = (kind: keyof typeof spent, amount = 0) => spent[kind] + (budget[kind] === undefined ? 0 : amount);
  const usage = event.type === 'ask.ended' ? event.usage : undefined;
  const done = event.type === 'step.succeeded' && mode === 'incremental' && deeds[event.stepId];
  const isProgress =
    done &&
    !Object.values(deeds).some((deed) => deed !== done && deed.call === done.call && deed.output === done.output);
  return {
    replans: isProgress ? 0 : add('replans', event.type === 'replan.started' ? 1 : 0),
    toolCalls: spent.toolCalls + (event.type === 'attempt.started' ? 1 : 0),
    modelCalls: add('modelCalls', event.type === 'ask.started' ? event.calls : 0),
    tokens: add('tokens', usage && usage.inputTokens + usage.outputTokens),
    usd: add('usd', usage?.usd),
    activeMs: add('activeMs', elapsedMs),
  };
}

export const stepIdOf = ({ event, request }: Pick<Entry, 'event' | 'request'>): string | undefined =>
  'stepId' in event ? event.stepId : request?.stepId;

/** The ledger after one more entry. */
export function enter(before: Ledger, entry: Entry, policy: Policy): Ledger {
  const ledger = { ...before, ...turnOf(before, entry, policy), spent: spentOf(before, entry, policy) };
  const id = stepIdOf(entry) ?? '';
  const deed = ledger.deeds[id];
  const change = deed && changeOf(deed, entry, policy);
  if (change) ledger.deeds = { ...ledger.deeds, [id]: { ...deed, ...change } };
  return ledger;
}
