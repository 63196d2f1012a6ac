import { scopeOf } from '../../../machines/plan/calls.js';
import { spent } from '../../../machines/run/budget.js';
import type { RunEvent } from '../../../machines/run/events.js';
import { answerOf, findStep, outputsOf, type RunState, type StepState, stepAt } from '../../../machines/run/state.js';
import { count, dollars, duration } from './format.js';
import type { Fact } from './parts.js';

const outOf = (used: number, limit: number | undefined, show = count) =>
  limit === undefined ? undefined : `${show(used)} of ${show(limit)}`;

const modelBudget = ({ usage, budget }: RunState): Fact[] => [
  ['model calls', outOf(usage.modelCalls, budget.modelCalls)],
  ['tokens', outOf(spent(usage, 'tokens'), budget.tokens)],
  ['cost', outOf(spent(usage, 'usd'), budget.usd, dollars)],
  ['active time', outOf(usage.activeMs, budget.activeMs, duration)],
];

function outcomeOf({ outcome, effect, attempts, more }: StepState, run: RunState): Fact[] {
  const own: Fact[] =
    outcome?.kind === 'returned'
      ? [
          ['objection', outcome.objection ?? 'none'],
          ['observer', more.verdict === true ? 'agrees' : more.verdict],
        ]
      : [
          ['status', outcome?.error.status],
          ['transient', outcome?.transient],
          ['retry after', outcome?.retryAfterMs && duration(outcome.retryAfterMs)],
          ['may have happened', more.unknown === true],
          ['plan is stopped', run.stopped],
        ];
  return [['outcome', outcome?.kind], ['effect', effect], ['attempts', attempts], ...own];
}

function reviewOf(event: RunEvent, run: RunState): Fact[] {
  const scope =
    event.type === 'plan.proposed' || event.type === 'plan.accepted' ? scopeOf(event.plan, outputsOf(run)) : undefined;
  return [
    ['steps', scope?.steps.length],
    ['highest risk', scope?.risk],
    ['approved by a person', scope && run.planning.approved === true],
    ['problems', event.type === 'plan.refused' ? event.problems.length : scope && 0],
    ['repairs so far', run.planning.repair?.count ?? 0],
  ];
}

/** The values that the guards of a state read, from the run as it stood before the event. */
export function guardValues(event: RunEvent, run: RunState): Fact[] {
  const { planning, usage, budget, undoing } = run;
  const position = run.inbox[0];
  const named = 'stepId' in event && event.stepId !== undefined ? findStep(run, event.stepId) : undefined;
  const step = named ?? (position === undefined ? undefined : stepAt(run, position));
  const failures = step?.more.modelFailures ?? planning.modelFailures;
  switch (event.state) {
    case 'opening':
      return [['run was', run.seq ? run.status : 'new']];
    case 'deciding':
      return [
        ['aborting', run.abort?.reason.code ?? false],
        ['open requests', run.requests.length],
        ['has an answer', answerOf(run)?.value !== undefined],
      ];
    case 'budgeting':
      return [
        ['triggers', planning.triggers.map(({ trigger }) => trigger).join(', ') || 'none'],
        ['replans', outOf(planning.replans.length, budget.replans)],
        ...modelBudget(run),
      ];
    case 'reviewing':
      return reviewOf(event, run);
    case 'executing':
    case 'preparing':
      return [
        ['input is known', step && step.input !== undefined],
        ['risk', step?.risk],
        ['approved', step?.risk === 'high' ? step.approved : undefined],
        ['in flight', run.busy],
        ['tool calls', outOf(usage.toolCalls, budget.toolCalls)],
        ...(event.type === 'run.aborting' ? modelBudget(run) : []),
      ];
    case 'observing':
      return [...(step ? outcomeOf(step, run) : []), ...(event.type === 'run.aborting' ? modelBudget(run) : [])];
    case 'reconciling':
      return [
        ['findings', step?.more.findings?.map(({ kind }) => kind).join(', ') || 'none yet'],
        ['may still be running', step?.more.lingering === true],
        ['aborting', run.abort !== undefined],
      ];
    case 'recovering':
      return [
        ['last failure', failures.at(-1)?.kind],
        ['failures in a row', failures.length],
      ];
    case 'undoing':
      return [
        ['left to undo', undoing && undoing.queue.length - undoing.head],
        ['attempts', undoing?.attempts],
        ['last failure', undoing?.fault?.kind],
      ];
    default:
      return event.type === 'run.aborting' ? [['cause', event.reason.code], ...modelBudget(run)] : [];
  }
}
