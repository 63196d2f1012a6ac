// A run as the planner hears of it: each decision in order, with the place where its consequences start.
import type { Json } from '../json.js';
import type { RunEvent } from './events.js';
import { appended, itemAt, withItem } from './list.js';
import type { RunState } from './state.js';

/** One decision, and what followed it until the next. A run's first turn has only its goal. */
export interface Turn {
  /** A plan or a question; or the text of a reply that could not be read. */
  decision?: Json;
  /** The plan was accepted. */
  accepted?: true;
  /** Why the decision was refused. */
  problems?: string[];
  /** Why the answer that it led to does not fit the run's `output`. */
  misfits?: string[];
  /** The first of the run's steps, replans and answers that belong to this turn. */
  firstStep: number;
  firstReplan: number;
  firstAnswer: number;
  /** The steps of earlier turns that this one took back. */
  undone?: string[];
  /** When the planner was first asked for the next decision. */
  askedAt?: number;
}

type Opening = Pick<Turn, 'decision' | 'accepted' | 'problems'>;

function openingOf(run: RunState, event: RunEvent): Opening | undefined {
  switch (event.type) {
    case 'run.started':
      return {};
    case 'plan.refused':
      return { decision: run.planning.repair?.refused ?? '', problems: event.problems };
    case 'plan.proposed':
      return { decision: event.plan as unknown as Json };
    case 'plan.accepted':
      return { decision: event.plan as unknown as Json, accepted: true };
    case 'request.opened':
      return event.kind === 'question' ? { decision: { question: event.message } } : undefined;
    default:
      return undefined;
  }
}

const lastTurn = ({ turns }: RunState) => itemAt(turns, turns.size - 1) as Turn;

function amend(run: RunState, changes: Partial<Turn>): void {
  run.turns = withItem(run.turns, run.turns.size - 1, { ...lastTurn(run), ...changes });
}

/** Brings the turns up to date with an event that `run`, the fold's own fresh copy, has just taken in. */
export function noteTurn(run: RunState, event: RunEvent, before: RunState): void {
  const opening = openingOf(run, event);
  if (opening?.accepted && before.planning.proposal) amend(run, opening);
  else if (opening) {
    const { replans, answers } = before.planning;
    const starts = {
      firstStep: before.steps.size - before.builtins,
      firstReplan: replans.length,
      firstAnswer: answers.length,
    };
    run.turns = appended(run.turns, [{ ...opening, ...starts }]);
  } else if (event.type === 'undo.ended' && !event.fault)
    amend(run, { undone: [...(lastTurn(run).undone ?? []), event.stepId] });
  else if (event.type === 'answer.refused') amend(run, { misfits: event.problems });
  else if (event.type === 'ask.started' && event.role === 'planner' && lastTurn(run).askedAt === undefined)
    amend(run, { askedAt: event.at });
}
