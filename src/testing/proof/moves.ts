// All that may happen next: how each piece of work may end, what a person may say, and what may interrupt.
import type { Json } from '../../../machines/json.js';
import { tryResolve } from '../../../machines/plan/values.js';
import type { AskEnded, AskResult, Report, Role, RunRequest, RunResponse } from '../../../machines/run/events.js';
import { findStep, outputsOf, type StepState } from '../../../machines/run/state.js';
import * as outcomes from './outcomes.js';
import { decisionsOf, edited, type Scenario } from './scenarios.js';
import { epoch, type Work, type World } from './world.js';

type Act =
  | { type: 'report'; work: Work; report: Report }
  | { type: 'reply'; reply: AskEnded }
  /** `index`: of the request among the open ones; -1 for one that is not open. */
  | { type: 'respond'; index: number; response: RunResponse }
  | { type: 'open' | 'check' | 'choose'; fails?: true }
  | { type: 'start' | 'close' | 'offer' | 'let go' | 'interrupt' | 'resume' }
  | { type: 'cancel' | 'crash' | 'pause' | 'remount' | 'ration' | 'deadline' };

export type Move = Act & {
  /** Says what happens, and tells it from the other moves of its state. */
  text: string;
  /** The real runner makes this move by itself, at once. */
  instant?: boolean;
  /** It counts against the bound, and a run must be able to end without it. */
  interrupts?: true;
  /** It cannot be brought about in the real runner at will. */
  elusive?: boolean;
  /** The process dies when this many of the move's events are stored. */
  cut?: number;
};

/** The happy outcome of a table, and the others that are named. */
const chosen = <Value>(table: Record<string, Value>, names: readonly string[] = []): [string, Value][] =>
  Object.entries(table).filter(([name], index) => index === 0 || names.includes(name));

function replies<Result extends AskResult>(
  { asks }: Scenario,
  role: Role,
  results: Record<string, Result>,
  { stepId, signalled }: Partial<Work> = {},
  calls = 1,
) {
  const failures = Object.entries(outcomes.askFailures).filter(
    ([name]) => asks?.[role]?.some((other) => other === name) || (signalled && name === 'is down'),
  );
  const { inputTokens, outputTokens, usd } = outcomes.usage;
  const usage = { inputTokens: inputTokens * calls, outputTokens: outputTokens * calls, usd: usd * calls };
  return [...Object.entries(results), ...failures].map(([name, result]) => ({
    text: `${role === 'derive' ? '$derive' : `the ${role}`}${stepId ? ` of ${stepId}` : ''} ${name}`,
    instant: !!signalled && name === 'is down',
    reply: {
      type: 'ask.ended',
      role,
      ...(stepId && { stepId }),
      ...(!('failure' in result) && { usage }),
      result,
    } as const,
  }));
}

function innerMoves(work: Work, stepId: string): Move[] {
  const effects = [outcomes.innerEffect];
  const { returns, refuses } = outcomes.calls;
  const requests = [{ id: 'inner', kind: 'question', message: 'Which one?' } as const];
  const reports: Record<string, Report> =
    work.kind === 'undo'
      ? {
          'is undone': { type: 'undo.ended', stepId, effects: [] },
          'cannot be undone': { type: 'undo.ended', stepId, effects, fault: refuses },
        }
      : {
          answers: { type: 'attempt.ended', stepId, outcome: returns, effects },
          asks: { type: 'attempt.suspended', stepId, requests },
          aborts: { type: 'attempt.ended', stepId, outcome: refuses, effects: [] },
        };
  return Object.entries(reports).map(([name, report]) => {
    const instant = work.signalled && name === 'aborts';
    return { type: 'report', text: `the inner run of ${stepId} ${name}`, work, report, instant };
  });
}

function workMoves(scenario: Scenario, { run, stopping }: World, work: Work): Move[] {
  const { kind, stepId = '', signalled } = work;
  const step = findStep(run, stepId) as StepState;
  const move = (text: string, report: Report, more?: Partial<Pick<Move, 'instant' | 'elusive'>>): Move => ({
    type: 'report',
    text,
    work,
    report,
    ...more,
  });
  if ((kind === 'call' || kind === 'undo') && step.spec.inner) return innerMoves(work, stepId);
  switch (kind) {
    case 'call': {
      const names = [...(scenario.calls?.[stepId] ?? []), ...(signalled ? ['is lost'] : [])];
      // Whatever a tool throws once it has been told to stop counts as a lost call.
      const possible = chosen(outcomes.calls, signalled ? names.filter((name) => name !== 'throws') : names);
      return possible.map(([name, outcome]) => {
        const excused = stopping && outcome.kind !== 'returned';
        const report = { type: 'attempt.ended', stepId, outcome, ...(excused && { excused }) } as const;
        const instant = signalled && step.effect === 'read' && name === 'is lost';
        return move(`${stepId} (${step.spec.tool}) ${name}`, report, { instant });
      });
    }
    case 'reconcile':
      return chosen(outcomes.looks, scenario.looks ?? ['finds nothing']).map(([name, finding]) =>
        move(
          `the reconcile of ${stepId} ${name}`,
          { type: 'reconcile.ended', stepId, finding },
          { elusive: finding.kind === 'early' },
        ),
      );
    case 'undo':
      return chosen(outcomes.undos, scenario.undos).map(([name, fault]) =>
        move(`the undo of ${stepId} ${name}`, { type: 'undo.ended', stepId, ...(fault && { fault }) }),
      );
    case 'prepare': {
      const { problem: message } = tryResolve(step.spec.args ?? {}, outputsOf(run), step.more.derived);
      const report = { type: 'step.prepared', stepId, ...(message && { error: { message } }) } as const;
      return [move(`the input of ${stepId} is resolved`, report, { instant: true })];
    }
    case 'observe':
    case 'derive': {
      const results = kind === 'derive' ? outcomes.derivations : outcomes.verdicts;
      return replies<Exclude<AskResult, { drafts: unknown }>>(
        scenario,
        kind === 'derive' ? kind : 'observer',
        results,
        work,
      ).map(({ text, reply, instant }) => move(text, reply, { instant }));
    }
    case 'wake':
      return [
        move(`the backoff${stepId && ` of ${stepId}`} ends`, { type: 'backoff.ended', ...(stepId && { stepId }) }),
      ];
    case 'deadline':
      return [{ type: 'interrupt', text: 'the deadline rings', instant: true }];
  }
}

/** How the actor that the chart's state invokes may end. */
function invokedMoves(scenario: Scenario, { snapshot, run }: World): Move[] {
  switch (snapshot?.value) {
    case 'opening':
      return [{ type: 'open', text: 'the run is opened', instant: true }];
    case 'closing':
      return [{ type: 'close', text: 'the run is closed', instant: true }];
    case 'waiting':
      return snapshot.context.resting ? [] : [{ type: 'offer', text: 'onRequest has no answer', instant: true }];
    case 'reviewing':
      if ((run.planning.drafts?.length ?? 0) < 2)
        return [{ type: 'check', text: 'the plan is checked', instant: true }];
      return [
        { type: 'choose', text: 'a candidate is chosen' },
        { type: 'choose', text: 'choose fails', fails: true },
      ];
    case 'verifying':
      return replies<AskResult>(scenario, 'verifier', outcomes.verdicts).map((reply) => ({ type: 'reply', ...reply }));
    case 'planning':
    case 'replanning': {
      const { calls = 1 } = run.planning;
      const results = Object.entries(decisionsOf(scenario, run)).map(([name, decision]) => [
        name,
        { drafts: Array.from({ length: calls }, () => ({ decision: decision as Json })) },
      ]);
      return replies(scenario, 'planner', Object.fromEntries(results), {}, calls).map((reply) => ({
        type: 'reply',
        ...reply,
      }));
    }
    default:
      return [];
  }
}

const responses: Record<RunRequest['kind'], Record<string, RunResponse>> = {
  approval: {
    approves: { type: 'approve' },
    edits: { type: 'edit', plan: edited },
    'rejects with feedback': { type: 'reject', feedback: 'Too dear.' },
    rejects: { type: 'reject' },
  },
  doubt: {
    'says it happened': { type: 'happened', output: outcomes.output },
    'says it did not happen': { type: 'not-happened' },
  },
  question: { answers: { type: 'answer', text: 'That one.' } },
  blocked: {},
  halted: {},
};

function personMoves({ snapshot, run, opening }: World): Move[] {
  const moves: Move[] = [];
  if (!snapshot && !run.seq) return [{ type: 'start', text: 'the run starts' }];
  if (!snapshot || snapshot.value === 'waiting') moves.push({ type: 'resume', text: 'the run is resumed' });
  // One response at a time, which may come while other calls are still in flight.
  if (opening?.answer || snapshot?.context.queued.length) return moves;
  for (const [index, { kind, stepId }] of run.requests.entries()) {
    for (const [name, response] of Object.entries(responses[kind])) {
      moves.push({ type: 'respond', text: `a person ${name}${stepId ? ` (${stepId})` : ''}`, index, response });
    }
  }
  return moves;
}

function interruptionMoves({ also = [] }: Scenario, world: World): Move[] {
  const { snapshot, run, work, stopping } = world;
  const isDriving = !!snapshot && !['opening', 'closing', 'waiting'].includes(String(snapshot.value));
  const has = (kind: (typeof also)[number]) => !!snapshot && also.includes(kind);
  const moves: (Move | false)[] = [
    (!!snapshot || !!stopping) && { type: 'crash', text: 'the process dies' },
    isDriving && { type: 'pause', text: 'the run is paused' },
    (!!snapshot || (!stopping && run.seq > 0)) && !world.cancelled && { type: 'cancel', text: 'the run is cancelled' },
    has('remount') && { type: 'remount', text: 'the actor is stopped and started again' },
    has('ration') && { type: 'ration', text: 'an outer run allows no more tool calls' },
    has('deadline') && isDriving && world.now === epoch && { type: 'deadline', text: 'time runs out' },
    has('busy store') && !!world.opening && { type: 'open', text: 'the store is busy', fails: true },
    has('stale response') &&
      snapshot?.value === 'waiting' && {
        type: 'respond',
        text: 'a stale response comes',
        index: -1,
        response: { type: 'approve' },
      },
  ];
  // What an inner run does when it is stopped in the middle of an undo is its own affair.
  const elusive = work.some(({ kind, stepId = '' }) => kind === 'undo' && findStep(run, stepId)?.spec.inner);
  return moves.flatMap((move) => (move ? { ...move, interrupts: true, elusive } : []));
}

export function movesOf(scenario: Scenario, world: World): Move[] {
  const { snapshot, work, stopping } = world;
  if (snapshot?.status === 'done') return [];
  const moves = [...work.flatMap((one) => workMoves(scenario, world, one)), ...invokedMoves(scenario, world)];
  if (!stopping) moves.push(...personMoves(world));
  else if (!work.length) moves.push({ type: 'let go', text: 'the run is let go of', instant: true });
  if (world.interruptions) moves.push(...interruptionMoves(scenario, world));
  // In the real runner nothing can be timed to come before an instant move, and two that race, or two timers, have no set order.
  const instant = moves.filter((move) => move.instant).length;
  const isOneOfMany = work.filter(({ kind }) => kind === 'wake' || kind === 'deadline').length > 1;
  const isTimer = (move: Move) => move.type === 'interrupt' || (move.type === 'report' && move.work.kind === 'wake');
  for (const move of moves) move.elusive ||= isOneOfMany && isTimer(move);
  if (instant) for (const move of moves) move.elusive ||= !move.instant || instant > 1;
  return moves;
}
