// Brings the model's own record up to date with one event.

import { canonical, isObject } from '../../../machines/json.js';
import type { Call, CheckedStep } from '../../../machines/plan/plan.js';
import { markersOf, sourcesOf } from '../../../machines/plan/values.js';
import type { AskFailure, EventOf, Reason, Trigger } from '../../../machines/run/events.js';
import type { Policy } from '../../../machines/run/policy.js';
import { ended, stepChange } from './observe-step.js';
import {
  allAreOver,
  type Consent,
  callOf,
  type Entry,
  isComplete,
  isOver,
  noSpending,
  type Observed,
  type ObservedStep,
} from './observed.js';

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
