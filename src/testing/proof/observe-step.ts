// What one event changes in the model's record of a step.
import { canonical } from '../../../machines/json.js';
import { builtins } from '../../../machines/plan/script.js';
import type { Outcome } from '../../../machines/run/events.js';
import type { Policy } from '../../../machines/run/policy.js';
import { callOf, type Entry, type ObservedStep } from './observed.js';

const noLooks = { looks: undefined, rested: undefined };
const settled = { ...noLooks, commitsBy: undefined };

export function ended(step: ObservedStep, outcome: Outcome, policy: Policy, at: number): Partial<ObservedStep> {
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
export function stepChange(
  step: ObservedStep,
  { event, input }: Entry,
  policy: Policy,
): Partial<ObservedStep> | undefined {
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
