// All that may happen next: how each piece of work may end, what a person may say, and what may interrupt.
import type { Json } from '../../../machines/json.js';
import type {
  AskEnded,
  AskResult,
  Outcome,
  Report,
  Role,
  RunRequest,
  RunResponse,
} from '../../../machines/run/events.js';
import { findStep, hasEnded, onlyWaits } from '../../../machines/run/queries.js';
import { resultOf } from '../../../machines/run/result.js';
import { reviewDraft, reviewDrafts } from '../../../machines/run/review.js';
import type { StepState } from '../../../machines/run/state.js';
import { failureAfterWait, Suspension } from '../../agent/suspension.js';
import { prepared, validated } from './actors.js';
import type { Model } from './model.js';
import * as outcomes from './outcomes.js';
import { decisionsOf, edited, type Scenario } from './scenarios.js';
import { isDriving, isPausing, type Work, type World } from './world.js';

type Act =
  | { type: 'report'; work: Work; report: Report }
  | { type: 'reply'; reply: AskEnded }
  /** `index`: of the request among the open ones; -1 for one that is not open. */
  | { type: 'respond'; index: number; response: RunResponse }
  | { type: 'open' | 'check' | 'choose'; fails?: true }
  /** `twice`: as React's StrictMode starts an actor. */
  | { type: 'start'; twice?: true }
  /** `state`: the chart's, as JSON. */
  | { type: 'forge'; state: string }
  /** `isDue`: at the time that the run has something to do by itself. */
  | { type: 'resume'; isDue?: true }
  | { type: 'steer' | 'elapse' | 'rest' | 'checkAnswer' }
  | { type: 'script' | 'rehearse' | 'close' | 'offer' | 'release' | 'interrupt' }
  | { type: 'cancel' | 'crash' | 'pause' | 'remount' | 'limit' | 'deadline' | 'lose lease' };

export type Move = Act & {
  /** Says what happens, and tells it from the other moves of its state. */
  text: string;
  /** The real runner makes this move by itself, at once. */
  automatic?: boolean;
  /** It counts against the bound, and a run must be able to end without it. */
  interrupts?: true;
  /** It cannot be brought about in the real runner at will. */
  unplayable?: boolean;
  /** The process dies when this many of the move's events are stored. */
  crashAfter?: number;
  /** A call goes wrong, which counts against the scenario's `faults`. */
  isFault?: boolean;
};

/** The happy outcome of a table, and the others that are named. */
const chosen = <Value>(table: Record<string, Value>, names: readonly string[] = []): [string, Value][] =>
  Object.entries(table).filter(([name], index) => index === 0 || names.includes(name));

function replies<Result extends AskResult>(
  { asks, planActor }: Scenario,
  role: Role,
  results: Record<string, Result>,
  { stepId, signalled }: Partial<Work> = {},
  calls = 1,
) {
  const failures = Object.entries(outcomes.modelFailures).filter(
    ([name]) => asks?.[role]?.some((other) => other === name) || (signalled && name === 'is down'),
  );
  const { inputTokens, outputTokens, usd } = outcomes.usage;
  const usage = { inputTokens: inputTokens * calls, outputTokens: outputTokens * calls, usd: usd * calls };
  return [...Object.entries(results), ...failures].map(([name, result]) => ({
    text: `${role === 'derive' ? '$derive' : `the ${role}`}${stepId ? ` of ${stepId}` : ''} ${name}`,
    automatic: !!signalled && name === 'is down',
    reply: {
      type: 'ask.ended',
      role,
      ...(stepId && { stepId }),
      ...(!('failure' in result) && !(planActor && role === 'planner') && { usage }),
      result,
    } as const,
  }));
}

/** An outcome of a step, with the output that its scenario gives it. */
const withOutput = <Ending extends { kind: string }>({ outputs }: Scenario, stepId: string, ending: Ending): Ending =>
  ending.kind === 'returned' && outputs && Object.hasOwn(outputs, stepId)
    ? { ...ending, output: outputs[stepId] }
    : ending;

function innerMoves(scenario: Scenario, work: Work, { spec: { id: stepId }, effect }: StepState): Move[] {
  const effects = effect === 'read' ? [] : [outcomes.innerEffect];
  const { refuses } = outcomes.calls;
  const returns = withOutput(scenario, stepId, outcomes.calls.returns);
  const requests = [{ id: 'inner', kind: 'question', message: 'Which one?' } as const];
  const reports: Record<string, Report> =
    work.kind === 'undo'
      ? {
          'is undone': { type: 'undo.ended', stepId, effects: [] },
          'cannot be undone': { type: 'undo.ended', stepId, effects, fault: refuses },
        }
      : {
          answers: { type: 'attempt.ended', stepId, outcome: returns, effects },
          asks: { type: 'attempt.suspended', stepId, requests, effects: [] },
          aborts: { type: 'attempt.ended', stepId, outcome: refuses, effects: [] },
        };
  return Object.entries(reports).map(([name, report]) => {
    const automatic = work.signalled && name === 'aborts';
    return { type: 'report', text: `the inner run of ${stepId} ${name}`, work, report, automatic };
  });
}

function workMoves({ scenario, setup }: Model, { run, stopping, faults, now }: World, work: Work): Move[] {
  const { kind, stepId = '', signalled } = work;
  const step = findStep(run, stepId) as StepState;
  const move = (
    text: string,
    report: Report,
    more?: Partial<Pick<Move, 'automatic' | 'unplayable' | 'isFault'>>,
  ): Move => ({
    type: 'report',
    text,
    work,
    report,
    ...more,
  });
  if ((kind === 'call' || kind === 'undo') && step.spec.inner) {
    const isHeldUp = kind === 'call' && !signalled && faults > 0 && scenario.pauseAfterMs !== undefined;
    const report: Report = {
      type: 'attempt.suspended',
      stepId,
      requests: [],
      effects: [],
      dueAt: now + outcomes.waitMs,
    };
    const pauses = move(`the inner run of ${stepId} pauses in a backoff`, report, { isFault: true });
    return [...innerMoves(scenario, work, step), ...(isHeldUp ? [pauses] : [])];
  }
  if (kind === 'call' && step.more.suspended) {
    const outcome =
      step.more.response?.response.type === 'result' ? outcomes.calls.returns : failureAfterWait(run, step);
    return [move(`the wait of ${stepId} is over`, { type: 'attempt.ended', stepId, outcome }, { automatic: true })];
  }
  switch (kind) {
    case 'call': {
      const names = [...((faults && scenario.calls?.[stepId]) || []), ...(signalled ? ['is lost'] : [])];
      // The runner sorts a throw after a signal, and a 4xx of a read or after a lost call, as one of the others.
      const isPossible = ([, { kind }]: [string, Outcome]) =>
        kind === 'reported' ? step.effect !== 'read' && !step.more.wasUnknown : kind !== 'threw' || !signalled;
      const ends = chosen<Outcome>(outcomes.calls, names)
        .filter(isPossible)
        .map(([name, given]) => {
          const outcome = withOutput(scenario, stepId, given);
          const excused = (stopping || (signalled && !run.abort)) && outcome.kind !== 'returned';
          const isFault = name !== 'returns' && !signalled;
          const report = { type: 'attempt.ended', stepId, outcome, ...(excused && { excused }) } as const;
          const automatic = signalled && step.effect === 'read' && name === 'is lost';
          return move(`${stepId} (${step.spec.tool}) ${name}`, report, { automatic, isFault });
        });
      if (!faults || !scenario.suspends?.includes(stepId)) return ends;
      const suspension = new Suspension({ timeoutMs: outcomes.waitMs }).report(run, step, now);
      return [...ends, move(`${stepId} (${step.spec.tool}) is suspended`, suspension, { isFault: true })];
    }
    case 'reconcile':
      // A call that has been seen to be over does not run again.
      return chosen(outcomes.looks, scenario.looks ?? ['finds nothing'])
        .filter(
          ([, { kind }]) =>
            kind !== 'early' || (step.more.unknown && !step.more.findings?.some((one) => one.kind === 'absent')),
        )
        .map(([name, finding]) =>
          move(
            `the reconcile of ${stepId} ${name}`,
            { type: 'reconcile.ended', stepId, finding: withOutput(scenario, stepId, finding) },
            { unplayable: finding.kind === 'early' },
          ),
        );
    case 'undo':
      return chosen(outcomes.undos, scenario.undos).map(([name, fault]) =>
        move(`the undo of ${stepId} ${name}`, { type: 'undo.ended', stepId, ...(fault && { fault }) }),
      );
    case 'prepare':
      return [move(`the input of ${stepId} is resolved`, prepared(setup, run, step), { automatic: true })];
    case 'observe':
    case 'derive': {
      const results = kind === 'derive' ? outcomes.derivations(scenario.derived?.[stepId]) : outcomes.verdicts;
      return replies<Exclude<AskResult, { drafts: unknown }>>(
        scenario,
        kind === 'derive' ? kind : 'observer',
        results,
        work,
      ).map(({ text, reply, automatic }) => move(text, reply, { automatic }));
    }
    case 'script':
      return [{ type: 'script', text: 'the script goes on', automatic: true }];
    case 'wake':
      return [
        move(step?.phase === 'sleeping' ? `${stepId} ends` : `the backoff${stepId && ` of ${stepId}`} ends`, {
          type: 'backoff.ended',
          ...(stepId && { stepId }),
        }),
      ];
    case 'deadline':
      return [{ type: 'interrupt', text: 'the deadline rings', automatic: true }];
  }
}

/** How the actor that the chart's state invokes may end. */
function invokedMoves({ scenario, setup }: Model, { snapshot, invoked, run }: World): Move[] {
  switch (invoked?.src) {
    case 'open':
      return [{ type: 'open', text: 'the run is opened', automatic: true }];
    case 'close':
      return [{ type: 'close', text: 'the run is closed', automatic: true }];
    case 'checkAnswer':
      return [{ type: 'checkAnswer', text: 'the answer is checked', automatic: true }];
    case 'rehearse':
      return [{ type: 'rehearse', text: 'the calls are listed', automatic: true }];
    case 'offer':
      return snapshot?.context.resting ? [] : [{ type: 'offer', text: 'onRequest has no answer', automatic: true }];
    case 'check':
      if (
        (run.planning.drafts?.length ?? 0) < 2 ||
        !validated(setup, reviewDrafts(run, setup.policy)).some((one) => 'plan' in one)
      )
        return [{ type: 'check', text: 'the plan is checked', automatic: true }];
      return [
        { type: 'choose', text: 'a candidate is chosen' },
        { type: 'choose', text: 'choose fails', fails: true },
      ];
    case 'verify':
      return replies<AskResult>(scenario, 'verifier', outcomes.verdicts).map((reply) => ({ type: 'reply', ...reply }));
    case 'plan': {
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

function responsesTo({ scenario, setup }: Model, { run, observed }: World, request: RunRequest) {
  const responses: Record<string, RunResponse | false | undefined> = {};
  switch (request.kind) {
    case 'approval': {
      const { skips, edit: plan = edited } = scenario;
      const isValid =
        'plan' in validated(setup, reviewDraft({ decision: plan as unknown as Json }, run, setup.policy, true));
      const isOpen = request.calls.some(({ pending }) => pending);
      responses.approves = { type: 'approve' };
      responses['approves what is not yet known too'] = skips && isOpen && { type: 'approve', includePending: true };
      for (const [index, { undo, stepId = `call ${index + 1}` }] of request.calls.entries())
        responses[`approves all but ${stepId}`] = skips && !undo && { type: 'approve', skip: [index] };
      responses.edits = isValid && { type: 'edit', plan };
      responses['rejects with feedback'] = { type: 'reject', feedback: 'Too dear.' };
      responses.rejects = { type: 'reject' };
      break;
    }
    case 'doubt':
      responses['says it happened'] = {
        type: 'happened',
        output: withOutput(scenario, request.stepId, outcomes.calls.returns).output,
      };
      responses['says it did not happen'] = { type: 'not-happened' };
      break;
    case 'result':
      responses['gives the result'] = { type: 'result', output: outcomes.output };
      responses['gives an error'] = { type: 'error', message: 'It failed.' };
      break;
    case 'question':
      responses.answers = { type: 'answer', text: 'That one.' };
      break;
    case 'halted':
      responses['keeps the effects'] = { type: 'keep' };
      responses['has the effects undone'] = { type: 'undo' };
      // Only once, as each time gives the run its budgets anew.
      if (!scenario.continues || observed.continued) break;
      responses.continues = { type: 'continue' };
      responses['continues with feedback'] = { type: 'continue', feedback: 'Try again.' };
  }
  return Object.entries(responses);
}

function personMoves(model: Model, world: World): Move[] {
  const { snapshot, run, invoked } = world;
  if (!snapshot && !run.seq) {
    const twice: Move = { type: 'start', text: 'the run starts in StrictMode', twice: true };
    return [{ type: 'start', text: 'the run starts' }, ...(model.scenario.also?.includes('remount') ? [twice] : [])];
  }
  const moves: Move[] = [];
  // One response at a time, which may come while other calls are still in flight.
  const requests = invoked?.input.answer || snapshot?.context.queued.length ? [] : run.requests;
  for (const [index, request] of requests.entries()) {
    const about = request.stepId ? ` (${request.stepId})` : '';
    for (const [name, response] of responsesTo(model, world, request))
      if (response) moves.push({ type: 'respond', text: `a person ${name}${about}`, index, response });
  }
  const isIdle = !snapshot || snapshot.matches('waiting');
  const { scenario } = model;
  if (isIdle) moves.push({ type: 'resume', text: 'the run is resumed' });
  const isTimed = isIdle && (scenario.suspends || scenario.pauseAfterMs !== undefined);
  if (isTimed && (resultOf(run, false).resumeAt ?? 0) > world.now)
    moves.push({ type: 'resume', text: 'the run is resumed when it is due', isDue: true });
  if (
    scenario.steers &&
    !world.inbox.length &&
    invoked?.src !== 'open' &&
    !hasEnded(run) &&
    (!snapshot?.matches('waiting') || snapshot.context.resting)
  )
    moves.push({ type: 'steer', text: 'a person steers' });
  return moves;
}

function interruptionMoves({ also = [] }: Scenario, world: World): Move[] {
  const { snapshot, run, work, stopping } = world;
  const isDriven = isDriving(world);
  const has = (kind: (typeof also)[number]) => !!snapshot && also.includes(kind);
  // A script's turn takes no time here. One that writes no event does not tell the chart the time.
  const isAtWork = isDriven && !onlyWaits(run) && !work.some(({ kind }) => kind === 'script');
  const moves: (Move | false)[] = [
    (!!snapshot || !!stopping) && { type: 'crash', text: 'the process dies' },
    isDriven && { type: 'pause', text: 'the run is paused' },
    (!!snapshot || (!stopping && run.seq > 0)) && !world.cancelled && { type: 'cancel', text: 'the run is cancelled' },
    has('remount') && { type: 'remount', text: 'the actor is stopped and started again' },
    has('outer budget') && { type: 'limit', text: 'an outer run allows no more tool calls' },
    has('deadline') && isAtWork && !world.timedOut && { type: 'deadline', text: 'time runs out' },
    has('busy store') && world.invoked?.src === 'open' && { type: 'open', text: 'the store is busy', fails: true },
    has('lost lease') && isDriven && !work.length && { type: 'lose lease', text: 'the lease is lost' },
    has('stale response') &&
      !!snapshot?.matches('waiting') && {
        type: 'respond',
        text: 'a stale response comes',
        index: -1,
        response: { type: 'approve' },
      },
  ];
  // What an inner run does when it is stopped in the middle of an undo is its own affair.
  const unplayable = work.some(({ kind, stepId = '' }) => kind === 'undo' && findStep(run, stepId)?.spec.inner);
  return moves.flatMap((move) => (move ? { ...move, interrupts: true, unplayable } : []));
}

/** The first move is the one in which all goes well. */
export function movesOf(model: Model, world: World): Move[] {
  const { scenario } = model;
  const { snapshot, work, stopping, now, pauseAt = 0 } = world;
  if (snapshot?.status === 'done') return [];
  if (isPausing(world))
    return snapshot?.context.resting ? [{ type: 'rest', text: 'the actor is stopped', automatic: true }] : [];
  // Time passes only in a backoff, up to the first timer that is due.
  const dueOf = ({ kind, dueAt = now }: Work) =>
    kind === 'wake' || kind === 'deadline' ? Math.max(dueAt, now) : Infinity;
  const next = Math.min(...work.map(dueOf));
  const due = work.filter((one) => dueOf(one) === next || dueOf(one) === Infinity);
  const moves = [...due.flatMap((one) => workMoves(model, world, one)), ...invokedMoves(model, world)];
  if (!stopping) moves.push(...personMoves(model, world));
  else if (!work.length) moves.push({ type: 'release', text: 'the run is let go of', automatic: true });
  // An inner run that is past its time would pause too, and that is its own affair.
  const takesTime = ({ kind, stepId = '' }: Work) =>
    (kind === 'call' || kind === 'undo') && !findStep(world.run, stepId)?.spec.inner;
  if (snapshot && pauseAt > now && work.some(takesTime))
    moves.push({ type: 'elapse', text: 'the time to pause comes' });
  if (world.interruptions) moves.push(...interruptionMoves(scenario, world));

  // In the real runner nothing can be timed to come before an automatic move, and two that race, or two timers, have no set order.
  const automatic = moves.filter((move) => move.automatic).length;
  const isOneOfMany = due.filter((one) => dueOf(one) < Infinity).length > 1;
  const isTimer = (move: Move) => move.type === 'interrupt' || (move.type === 'report' && move.work.kind === 'wake');
  for (const move of moves) move.unplayable ||= isOneOfMany && isTimer(move);
  if (automatic) for (const move of moves) move.unplayable ||= !move.automatic || automatic > 1;
  if (!scenario.forges || !snapshot) return moves;
  const state = JSON.stringify(snapshot.value);
  return [...moves, { type: 'forge', text: 'an app forges events', state, automatic: automatic > 0 }];
}
