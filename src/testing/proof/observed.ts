// The model's own record of what was called, what it answered and what a person said. The invariants are judged by it.
// It reads no guard and none of the fold's phases.
import { canonical, isObject, type Json } from '../../../machines/json.js';
import type { Call, CheckedPlan, CheckedStep, Step } from '../../../machines/plan/plan.js';
import { builtins } from '../../../machines/plan/script.js';
import { markersOf, sourcesOf } from '../../../machines/plan/values.js';
import type {
  AskFailure,
  EventOf,
  Outcome,
  Reason,
  Role,
  RunEvent,
  RunRequest,
  Trigger,
} from '../../../machines/run/events.js';
import type { Policy } from '../../../machines/run/policy.js';

/** What a person said of a call. `approved`: the call as it was shown, or `any` if its arguments were left open. */
type Consent = { approved?: string | undefined; skipped?: true };

export interface ObservedStep extends Consent {
  tool: string;
  /** The tool and input that it was last called with, and what it returned. */
  call?: string;
  output?: string;
  calling?: boolean;
  suspended?: boolean | undefined;
  /** An earlier turn of the thread made the call. */
  inherited?: boolean;
  /** Calls, less those that a pause cut short. */
  attempts: number;
  /** The truth at the provider. `maybe`: it has committed the call, or still can. `partial`: a 4xx may have followed the effect. */
  effect: 'none' | 'maybe' | 'partial' | 'made' | 'undone';
  /** The provider can commit a lost call until this time, so only a look that began no sooner proves it absent. */
  commitsBy?: number | undefined;
  lookBegan?: number | undefined;
  /** The looks since its last call or doubt that settled nothing, and whether a backoff has followed the last. */
  looks?: readonly string[] | undefined;
  rested?: boolean | undefined;
  /** The last that was heard of it. */
  result?: 'good' | 'replan' | 'odd' | 'transient' | 'permanent';
  reused?: boolean;
  derived?: boolean;
  judged?: boolean;
  undos: number;
  /** A script has asked for its undo. */
  isToBeUndone?: boolean;
  undo?: 'called' | 'busy' | 'refused';
}

export interface Observed {
  plan: CheckedPlan | undefined;
  /** The plan's steps: those that it lists, or that its script has asked for so far. */
  specs: readonly CheckedStep[];
  /** `draft`: it has ended, and the planner has the last word. */
  script?: 'running' | 'finished' | 'draft' | undefined;
  /** What a person said of calls that the script has yet to ask for. Each goes for one call. */
  grants: readonly (Consent & { call: Call })[];
  steps: Record<string, ObservedStep>;
  /** Ids, oldest first: of the steps that have an output, and of those that were left out, or whose failure a script was told of. */
  finished: string[];
  leftOut: string[];
  /** Those that no replan has taken up yet. */
  triggers: Trigger[];
  replanning: boolean;
  /** The plan that a person was last shown, and what a person made of it and of its calls. */
  shown?: CheckedPlan | undefined;
  response?: 'approve' | 'edit' | undefined;
  consents?: Record<string, Consent> | undefined;
  /** The decisions refused in a row, and whether the last was for repeating a dead plan. */
  refusals: number;
  warned?: boolean;
  /** The failures in a row of each model call, by step id; the planner's and the verifier's under ''. */
  failures: Record<string, AskFailure['kind'][]>;
  verified: boolean;
  /** What the schema of the output made of the plan's answer, and how many answers it has turned down. */
  answer?: 'fits' | 'misfits' | undefined;
  misfits: number;
  /** The journal says that the planner or the verifier is being called. */
  asking?: Role | undefined;
  /** Since the start, or since a person said to continue. Counted only where there is a limit, to keep states few. */
  spent: Record<'replans' | 'toolCalls' | 'modelCalls' | 'tokens' | 'usd' | 'activeMs', number>;
  toolCalls: number;
  halting?: Reason['code'] | undefined;
  /** A person has said to continue; and that goes for the triggers in hand. */
  continued?: boolean;
  waived?: boolean;
  /** What is to become of the effects. `unasked`: that is a person's to say, and nobody was asked. */
  aborting?: 'undo' | 'keep' | 'unasked';
}

const noSpending = { replans: 0, toolCalls: 0, modelCalls: 0, tokens: 0, usd: 0, activeMs: 0 };

export const nothingObserved: Observed = {
  plan: undefined,
  specs: [],
  grants: [],
  steps: {},
  finished: [],
  leftOut: [],
  triggers: [],
  replanning: false,
  refusals: 0,
  misfits: 0,
  failures: {},
  verified: false,
  spent: noSpending,
  toolCalls: 0,
};

/** An event, with the input of its step, the request that it answers, and the working time since the event before. */
export interface Entry {
  event: RunEvent;
  input: Json | undefined;
  request: RunRequest | undefined;
  elapsedMs: number;
}

export const callOf = (tool: string, input: Json | undefined): string => canonical([tool, input ?? null]);

export const needsOf = ({ args, dependsOn = [] }: Step): string[] => [
  ...dependsOn,
  ...markersOf(args).flatMap(sourcesOf),
];

/** The plan is about to be replaced, or the run to abort. */
export const isStopped = (observed: Observed): boolean =>
  observed.triggers.length > 0 || observed.replanning || !!observed.aborting || observed.response === 'edit';

export const isOver = ({ finished, leftOut }: Observed, id: string) => finished.includes(id) || leftOut.includes(id);

export const isSleep = ({ tool }: Step): boolean => tool === builtins.sleep;

const allAreOver = (observed: Observed) => observed.specs.every((spec) => isSleep(spec) || isOver(observed, spec.id));

/** The plan has run to its end. */
export const isComplete = (observed: Observed): boolean =>
  !!observed.plan && !isStopped(observed) && observed.script !== 'running' && allAreOver(observed);

export const hasGaps = ({ specs, leftOut }: Observed): boolean => specs.some(({ id }) => leftOut.includes(id));

/** The plan has run to its end, and its own answer stands. In these scenarios an answer always resolves. */
export const hasAnswer = (observed: Observed): boolean =>
  isComplete(observed) &&
  observed.answer !== 'misfits' &&
  !hasGaps(observed) &&
  (observed.script === 'finished' || observed.plan?.answer !== undefined);

export const mayStand = ({ effect }: ObservedStep): boolean => effect !== 'none' && effect !== 'undone';

/** Its effect stands or may, and is this run's to account for. */
export const isOwnEffect = (step: ObservedStep): boolean => mayStand(step) && (!step.inherited || !!step.undo);

export const awaitsUndo = (step: ObservedStep | undefined, { tools }: Policy): boolean =>
  step?.effect === 'made' && !step.undo && !!tools[step.tool]?.undoable;

const noLooks = { looks: undefined, rested: undefined };
const settled = { ...noLooks, commitsBy: undefined };

function ended(step: ObservedStep, outcome: Outcome, policy: Policy, at: number): Partial<ObservedStep> {
  const { effect: kind, inner, settleMs = 0 } = policy.tools[step.tool] ?? {};
  if (outcome.kind === 'returned') {
    const result = outcome.objection ? 'odd' : outcome.replan ? 'replan' : 'good';
    const effect = kind === 'read' ? 'none' : 'made';
    return { ...settled, calling: false, result, output: canonical(outcome.output), effect };
  }
  const result = !inner && (outcome.transient || outcome.kind === 'lost') ? 'transient' : 'permanent';
  if (kind === 'read' || outcome.kind === 'refused') return { calling: false, result };
  if (outcome.kind === 'reported')
    return { calling: false, result, effect: step.effect === 'maybe' ? 'maybe' : 'partial' };
  return { calling: false, result, effect: 'maybe', commitsBy: at + settleMs };
}

const absent = ({ effect, result }: ObservedStep): Partial<ObservedStep> => ({
  ...settled,
  effect: 'none',
  result: effect === 'maybe' ? 'transient' : result,
});

/** What an entry changes in its step. */
function stepChange(step: ObservedStep, { event, input }: Entry, policy: Policy): Partial<ObservedStep> | undefined {
  switch (event.type) {
    case 'attempt.started':
      return { calling: true, attempts: step.attempts + 1, call: callOf(step.tool, input) };
    case 'attempt.ended':
      return {
        ...ended(step, event.outcome, policy, event.at),
        suspended: undefined,
        attempts: step.attempts - (event.excused ? 1 : 0),
      };
    case 'attempt.suspended':
      return policy.tools[step.tool]?.inner ? undefined : { suspended: true };
    case 'step.reused':
      return { reused: true, call: callOf(step.tool, input) };
    case 'step.failed':
      return step.skipped && input !== undefined ? { call: callOf(step.tool, input) } : undefined;
    case 'step.prepared':
      return event.error && { result: 'permanent' };
    case 'reconcile.started':
      return { lookBegan: event.at };
    case 'reconcile.ended': {
      const { finding } = event;
      const over = { lookBegan: undefined };
      if (finding.kind === 'returned') return { ...over, ...ended(step, finding, policy, event.at) };
      const isProof = finding.kind === 'absent' && Number(step.lookBegan) >= (step.commitsBy ?? 0);
      if (isProof) return { ...over, ...absent(step) };
      const commitsBy = finding.kind === 'early' ? event.at + (policy.tools[step.tool]?.settleMs ?? 0) : step.commitsBy;
      return { ...over, commitsBy, looks: [...(step.looks ?? []), finding.kind], rested: false };
    }
    case 'request.opened':
      return noLooks;
    case 'backoff.ended':
      return step.looks && { rested: true };
    case 'ask.ended':
      if ('derived' in event.result)
        return step.tool === builtins.derive ? { result: 'good', judged: true } : { derived: true };
      if ('missing' in event.result) return { result: 'permanent' };
      if (!('verdict' in event.result)) return undefined;
      return event.result.verdict === true ? { judged: true } : { result: 'odd' };
    case 'request.answered': {
      const { response } = event;
      if (response.type === 'not-happened') return absent(step);
      if (response.type !== 'happened') return undefined;
      return ended(step, { kind: 'returned', output: response.output ?? null }, policy, event.at);
    }
    case 'undo.started':
      return { undo: 'called', undos: step.undos + 1 };
    case 'undo.ended':
      if (!event.fault) return { effect: 'undone' };
      return event.fault.kind === 'refused' ? { undo: event.fault.transient ? 'busy' : 'refused' } : undefined;
    default:
      return undefined;
  }
}

const unstarted = (tool: string): ObservedStep => ({ tool, attempts: 0, undos: 0, effect: 'none' });

function isCovered({ tool, args = {}, undoes }: CheckedStep, call: Call): boolean {
  if (call.undo || undoes) return !!call.undo && call.stepId === undoes;
  const shown = Object.entries(args).filter(([name]) => !call.pending?.includes(name));
  return tool === call.tool && isObject(call.input) && canonical(Object.fromEntries(shown)) === canonical(call.input);
}

/** Gives each step of a script that has yet to start the first grant that is about its call. */
function granted(observed: Observed, specs: readonly CheckedStep[], given: Observed['grants']): Partial<Observed> {
  const steps = { ...observed.steps };
  const grants = [...given];
  for (const spec of specs) {
    const step = steps[spec.id] ?? unstarted(spec.tool);
    const isOpen = !step.attempts && !step.approved && !step.skipped && !isOver(observed, spec.id);
    const index = isOpen ? grants.findIndex(({ call }) => isCovered(spec, call)) : -1;
    const { call: _, ...consent } = (index >= 0 && grants.splice(index, 1)[0]) || {};
    steps[spec.id] = { ...step, ...consent };
  }
  return { specs, steps, grants };
}

function accept(observed: Observed, { plan }: EventOf<'plan.accepted'>): Partial<Observed> {
  const steps = { ...observed.steps };
  for (const { id, tool, args } of plan.steps) {
    // Writing a plan approves only the arguments that its author could see.
    const isSeen = markersOf(args).every(
      (marker) => marker.kind !== '$derive' && sourcesOf(marker).every((source) => observed.finished.includes(source)),
    );
    const consent = observed.response === 'edit' && isSeen ? { approved: 'any' } : observed.consents?.[id];
    steps[id] = { ...unstarted(tool), ...consent };
  }
  const script = plan.script === undefined ? undefined : ('running' as const);
  const reviewed = {
    answer: undefined,
    script,
    specs: plan.steps,
    grants: [],
    shown: undefined,
    response: undefined,
    consents: undefined,
  };
  return { plan, steps, ...reviewed, triggers: [], waived: false, replanning: false, refusals: 0, verified: false };
}

const triggered = (observed: Observed, trigger: Trigger): Partial<Observed> =>
  observed.aborting ? {} : { triggers: [...observed.triggers, trigger] };

const aborting = (effects: Observed['aborting']): Partial<Observed> => ({
  aborting: effects,
  halting: undefined,
  triggers: [],
});

function afresh({ failures: { '': _, ...failures } }: Observed): Partial<Observed> {
  return { refusals: 0, failures };
}

const continued = (observed: Observed): Partial<Observed> => ({
  ...afresh(observed),
  halting: undefined,
  continued: true,
  waived: observed.triggers.length > 0,
  spent: noSpending,
  misfits: 0,
});

function answered(observed: Observed, { event, request }: Entry, policy: Policy): Partial<Observed> | undefined {
  const { response } = event as EventOf<'request.answered'>;
  switch (response.type) {
    case 'approve': {
      const calls = request?.kind === 'approval' ? request.calls : [];
      const consents = calls.map(({ stepId = '', tool, input, pending }, index): [string, Consent] => {
        if (response.skip?.includes(index)) return [stepId, { skipped: true }];
        return [stepId, { approved: pending ? (response.includePending ? 'any' : undefined) : callOf(tool, input) }];
      });
      if (!request?.stepId) return { response: 'approve', consents: Object.fromEntries(consents) };
      if (observed.script) {
        const grants = consents.flatMap(([, consent], index) =>
          consent.approved || consent.skipped ? { ...consent, call: calls[index] as Call } : [],
        );
        return granted(observed, observed.specs, [...observed.grants, ...grants]);
      }
      const steps = consents.map(([id, consent]) => [id, { ...observed.steps[id], ...consent }]);
      return { steps: { ...observed.steps, ...Object.fromEntries(steps) } };
    }
    case 'edit':
      return { response: 'edit' };
    case 'reject':
      return response.feedback ? triggered(observed, 'plan-rejected') : aborting(policy.undoOnAbort ? 'undo' : 'keep');
    case 'keep':
    case 'undo':
      return aborting(response.type);
    case 'continue': {
      const steers = response.feedback && !observed.triggers.length && !observed.replanning;
      return { ...continued(observed), ...(steers && triggered(observed, 'steered')) };
    }
    default:
      return undefined;
  }
}

function effectsOnAbort(observed: Observed, { code }: Reason, { undoOnAbort, mode }: Policy): Observed['aborting'] {
  if (code === 'cancelled') return undoOnAbort ? 'undo' : 'keep';
  if (undoOnAbort === 'ask') return 'unasked';
  // Only the concluding call was over budget, so the work itself is done.
  const isUndoing = observed.plan?.undo?.some((id) => observed.steps[id]?.effect === 'made');
  const isConcluding = code === 'budget' && mode === 'plan' && isComplete(observed) && !isUndoing;
  return undoOnAbort && !isConcluding ? 'undo' : 'keep';
}

/** What an entry changes in the run as a whole. */
function runChange(observed: Observed, entry: Entry, policy: Policy): Partial<Observed> | undefined {
  const { event } = entry;
  const finished = (id: string) => ({ finished: [...observed.finished, id] });
  const failed = (id = '', kind?: AskFailure['kind']) => {
    const { [id]: before = [], ...others } = observed.failures;
    return { failures: kind ? { ...others, [id]: [...before, kind] } : others, asking: undefined };
  };
  switch (event.type) {
    case 'run.resumed': {
      const died = { kind: 'lost', error: { message: '' } } as const;
      const lost = Object.entries(observed.steps)
        .filter(([, step]) => step.calling && !step.suspended && !policy.tools[step.tool]?.inner)
        .map(([id, step]) => [id, { ...step, ...ended(step, died, policy, event.at) }]);
      return { steps: { ...observed.steps, ...Object.fromEntries(lost) }, asking: undefined };
    }
    case 'run.halting':
      return { halting: observed.halting ?? event.reason.code, ...(event.stepId && failed(event.stepId)) };
    case 'run.aborting':
      return aborting(effectsOnAbort(observed, event.reason, policy));
    case 'plan.refused':
      return { refusals: observed.refusals + 1, warned: event.repeated, response: undefined };
    case 'plan.proposed':
      return { shown: event.plan, refusals: 0 };
    case 'plan.accepted':
      return accept(observed, event);
    case 'run.steered':
      return {
        ...(observed.halting ? continued : afresh)(observed),
        ...triggered(observed, 'steered'),
        response: undefined,
        asking: undefined,
      };
    case 'answer.checked':
      return { answer: 'fits' };
    case 'answer.refused':
      return { answer: 'misfits', misfits: observed.misfits + 1 };
    case 'steps.inherited': {
      const steps = event.steps.map(
        ({ spec }) => [spec.id, { ...unstarted(spec.tool), effect: 'made', inherited: true }] as const,
      );
      return {
        steps: { ...Object.fromEntries(steps), ...observed.steps },
        finished: [...steps.map(([id]) => id), ...observed.finished],
      };
    }
    case 'script.called':
      return granted(observed, [...observed.specs, ...event.steps], observed.grants);
    case 'script.ended': {
      const { ending } = event;
      const script = ending.kind === 'finished' && allAreOver(observed) ? 'finished' : 'draft';
      return { script, ...(ending.kind === 'failed' && triggered(observed, ending.trigger)) };
    }
    case 'undo.listed': {
      const [id = ''] = event.stepIds;
      return event.stepId
        ? { steps: { ...observed.steps, [id]: { ...(observed.steps[id] as ObservedStep), isToBeUndone: true } } }
        : undefined;
    }
    case 'undo.ended': {
      const asker = observed.specs.find(({ undoes }) => undoes === event.stepId);
      return asker && !event.fault ? finished(asker.id) : undefined;
    }
    case 'replan.started':
      return { triggers: [], replanning: true, waived: false, response: undefined };
    case 'ask.started':
      return { asking: event.stepId ? undefined : event.role };
    case 'attempt.started':
      return { toolCalls: observed.toolCalls + 1 };
    case 'step.succeeded': {
      const asksForReplan = observed.steps[event.stepId]?.result === 'replan';
      return { ...finished(event.stepId), ...(asksForReplan && triggered(observed, 'requested')) };
    }
    case 'step.reused':
      return finished(event.stepId);
    case 'step.unexpected':
      return { ...finished(event.stepId), ...triggered(observed, event.trigger) };
    case 'step.failed':
      return event.trigger ? triggered(observed, event.trigger) : { leftOut: [...observed.leftOut, event.stepId] };
    case 'plan.failed':
      return triggered(observed, event.trigger);
    case 'undo.failed':
      return triggered(observed, 'tool-error');
    case 'request.opened':
      if (event.kind === 'halted') return undefined;
      return { ...failed(event.stepId), ...(event.kind === 'question' && { refusals: 0 }) };
    case 'ask.ended': {
      const { result, stepId } = event;
      if ('failure' in result) return failed(stepId, result.failure.kind);
      if (event.role !== 'verifier' || !('verdict' in result)) return failed(stepId);
      return {
        ...failed(),
        ...(result.verdict === true ? { verified: true } : triggered(observed, 'observer-dissent')),
      };
    }
    case 'request.answered':
      return answered(observed, entry, policy);
    default:
      return undefined;
  }
}

function spentOf({ spent, steps }: Observed, { event, elapsedMs }: Entry, { budget, mode }: Policy): Observed['spent'] {
  const add = (kind: keyof typeof spent, amount = 0) => spent[kind] + (budget[kind] === undefined ? 0 : amount);
  const usage = event.type === 'ask.ended' ? event.usage : undefined;
  const done = event.type === 'step.succeeded' && mode === 'incremental' && steps[event.stepId];
  const isProgress =
    done &&
    !Object.values(steps).some((step) => step !== done && step.call === done.call && step.output === done.output);
  return {
    replans: isProgress ? 0 : add('replans', event.type === 'replan.started' && event.trigger !== 'steered' ? 1 : 0),
    toolCalls: add('toolCalls', event.type === 'attempt.started' ? 1 : 0),
    modelCalls: add('modelCalls', event.type === 'ask.started' ? event.calls : 0),
    tokens: add('tokens', usage && usage.inputTokens + usage.outputTokens),
    usd: add('usd', usage?.usd),
    activeMs: add('activeMs', elapsedMs),
  };
}

export const stepIdOf = ({ event, request }: Pick<Entry, 'event' | 'request'>): string | undefined =>
  'stepId' in event ? event.stepId : request?.stepId;

/** The record after one more entry. */
export function observe(before: Observed, entry: Entry, policy: Policy): Observed {
  const observed = { ...before, spent: spentOf(before, entry, policy), ...runChange(before, entry, policy) };
  const id = stepIdOf(entry) ?? '';
  const step = observed.steps[id];
  const change = step && stepChange(step, entry, policy);
  if (change) observed.steps = { ...observed.steps, [id]: { ...step, ...change } };
  return observed;
}
