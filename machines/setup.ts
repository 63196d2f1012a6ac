// Binds the guards and decisions, which know nothing of XState, to it.
import {
  type ActionFunction,
  type AnyActorRef,
  assign,
  emit,
  enqueueActions,
  fromCallback,
  fromPromise,
  sendTo,
  setup,
} from 'xstate';
import type {
  AgentContext,
  AgentEvent,
  AgentInput,
  AnswerChecked,
  Offered,
  Opened,
  OpenInput,
  Private,
  Rehearsed,
  Reported,
  Reviewed,
  RunInput,
  Scripted,
  Time,
} from './context.js';
import { decisions, reactions } from './decisions.js';
import { PlanchartError } from './errors.js';
import { guards, outputGuards } from './guards.js';
import { type Job, jobsOf } from './jobs.js';
import { equal, type Json, mapValues } from './json.js';
import type { Decision } from './plan/plan.js';
import { type Origin, stamp, type Written } from './record.js';
import type { Budget } from './run/budget.js';
import type { EventBody, RunEvent } from './run/events.js';
import type { Answer } from './run/opening.js';
import { defaultPolicy } from './run/policy.js';
import type { RunResult } from './run/result.js';
import { emptyRun, type StepState } from './run/state.js';
import { phases } from './run/step-chart.js';
import { currentStep, nextStep } from './selectors.js';

export type ChartEvent = AgentEvent | Private;
type Args = { context: AgentContext; event: ChartEvent };
type Named = { type: string; params: unknown };
// These actions name others, and guards, at run time, which XState's types cannot follow.
type Action = ActionFunction<AgentContext, ChartEvent, ChartEvent, Origin, never, never, never, never, RunEvent>;
const collect = enqueueActions<
  AgentContext,
  ChartEvent,
  Origin,
  ChartEvent,
  never,
  Named,
  { type: string },
  never,
  RunEvent
>;
const enqueuing = (build: Parameters<typeof collect>[0]) => collect(build) as unknown as Action;

/** What an invoked actor returned, or else the event itself. XState does not type its own events. */
export const causeOf = <Cause>(event: object): Cause => ('output' in event ? event.output : event) as Cause;

const starts: EventBody['type'][] = ['attempt.started', 'attempt.continued', 'ask.started', 'undo.started'];

/** Makes an action of a decision: folds its events into the context, writes and emits them, and sends their jobs. */
export const record = (decide: (context: AgentContext, cause: never) => EventBody | EventBody[]) =>
  enqueuing(({ context, event, enqueue }, origin) => {
    const cause = causeOf<Partial<Time>>(event);
    let { run, owesStart } = context;
    const time = { at: cause?.at ?? run.at, skewMs: cause?.skewMs ?? run.skewMs };
    const decided = decide(context, cause as never);
    for (const body of Array.isArray(decided) ? decided : [decided]) {
      const written = stamp(run, body, time, origin);
      run = written.run;
      owesStart &&= !starts.includes(body.type);
      enqueue({ type: 'write', params: written });
      enqueue({ type: 'announce', params: written.event });
      for (const job of jobsOf(written.event, run)) enqueue({ type: 'dispatch', params: job });
    }
    enqueue({ type: 'advance', params: { run, owesStart } });
  });

/** Makes an action that takes a step's next move, as its own chart says and this machine's guards decide. */
const choose = (stepOf: (context: AgentContext) => StepState | undefined, state: string) =>
  enqueuing(({ context, enqueue, check }) => {
    for (const { move, guard, unless } of phases[(stepOf(context) as StepState).phase].choices) {
      if (guard && ((unless && check(unless)) || !check(guard))) continue;
      return enqueue({ type: move, params: guard ? { state, guard } : { state } });
    }
  });

const update = (change: (context: AgentContext, cause: never) => Partial<AgentContext>) =>
  assign<AgentContext, ChartEvent, Origin, ChartEvent, never>(({ context, event }) =>
    change(context, causeOf(event) as never),
  );

const bind = <From extends Record<string, unknown>, To>(source: From, wrap: (value: From[keyof From]) => To) =>
  mapValues(source, (value) => wrap(value as From[keyof From])) as Record<keyof From, To>;

function unprovided<Output, Input = RunInput>(name: string) {
  return fromPromise<Output, Input>(() => {
    const message = `agentMachine has no "${name}" actor. Use createAgent(...).machine, or provide its actors.`;
    return Promise.reject(new PlanchartError('invalid-options', message));
  });
}

/** The same response, sent again before the first has had its turn, is one response. */
const queue = ({ queued }: AgentContext, answer: Answer | undefined) => ({
  queued: queued.some((other) => equal(other.answer as Json | undefined, answer as Json | undefined))
    ? queued
    : [...queued, { answer }],
});

export const chart = setup({
  types: {} as {
    context: AgentContext;
    events: ChartEvent;
    emitted: RunEvent;
    input: AgentInput;
    output: RunResult;
    tags: 'busy' | 'needsInput';
  },
  actors: {
    /** Runs for as long as the chart does: takes jobs, and reports what came of them. */
    executor: fromCallback<Job, { sessionId: string }>(() => {}),
    open: unprovided<Opened, OpenInput>('open'),
    /** Returns a decision, as a planner function does. The agent's own reports its model calls itself. */
    plan: unprovided<Decision | undefined>('plan'),
    check: unprovided<Reviewed>('check'),
    rehearse: unprovided<Rehearsed>('rehearse'),
    checkAnswer: unprovided<AnswerChecked>('checkAnswer'),
    verify: unprovided<Reported>('verify'),
    close: unprovided<Time>('close'),
    offer: unprovided<Offered, RunInput & { skip: boolean }>('offer'),
  },
  guards: {
    ...bind(guards, (guard) => (args: Args) => guard(args.context)),
    ...bind(outputGuards, (guard) => (args: Args) => guard(args.context, causeOf(args.event) as never)),
    // The bare chart has no actors to tell by, so it only asks for the time that they always give.
    isForged: ({ event }) => causeOf<Partial<Time> | undefined>(event)?.at === undefined,
  },
  actions: {
    ...bind({ ...decisions, ...reactions }, record),
    startStep: choose(nextStep, 'executing'),
    judgeStep: choose(currentStep, 'observing'),
    /** Appends an event to the journal, and hands what a `plan` actor returned to the executor. The bare chart has neither. */
    write: (_: Args, _written: Written) => {},
    takeDecision: () => {},
    dispatch: sendTo<AgentContext, ChartEvent, Job, AnyActorRef, ChartEvent>('executor', (_: unknown, job: Job) => job),
    // Made once: XState warns if `emit` is called while an inner run's action is under way.
    announce: emit<AgentContext, ChartEvent, RunEvent, ChartEvent, RunEvent>((_, event) => event),
    advance: assign<AgentContext, ChartEvent, Pick<AgentContext, 'run' | 'owesStart'>, ChartEvent, never>(
      (_, advance) => advance,
    ),
    adoptRun: update((_, { policy, run, pauseAt, owesStart, maxWaitMs }: Opened) => ({
      policy,
      run,
      pauseAt,
      owesStart,
      maxWaitMs,
      command: undefined,
      script: undefined,
    })),
    noteHeard: update((_, { plan, heard }: Scripted) => ({ script: { plan, heard } })),
    setCeiling: update((_, { ceiling }: { ceiling: Budget }) => ({ ceiling })),
    noteAttached: update(() => ({ attached: true })),
    rest: update(() => ({ resting: true })),
    noteCancel: update(() => ({ cancelling: true })),
    queueResponse: update((context, { requestId, response }: Answer) => queue(context, { requestId, response })),
    queueOffered: update((context, { answer }: Offered) =>
      answer ? queue(context, answer === 'moved' ? undefined : answer) : { resting: true },
    ),
    takeCommand: update(({ queued: [command = {}, ...queued] }) => ({
      command,
      queued,
      error: undefined,
      resting: false,
    })),
    noteRefusal: update(({ command, cancelling }, { error }: { error?: PlanchartError }) => ({
      error: error && { code: error.code, message: error.message },
      command: undefined,
      // A cancel that came in behind a refused response still has its turn.
      cancelling: cancelling && command?.answer !== undefined,
    })),
    throwError({ event }) {
      throw causeOf<{ error: unknown }>(event).error;
    },
  },
});

export function initialContext(input: AgentInput, sessionId: string): AgentContext {
  const { respond: answer, cancel: cancelling = false } = input && 'resume' in input ? input : {};
  const idle = { attached: false, pauseAt: undefined, script: undefined, queued: [], error: undefined, resting: false };
  return {
    sessionId,
    input,
    policy: defaultPolicy,
    ceiling: {},
    run: emptyRun,
    command: { answer },
    cancelling,
    ...idle,
  };
}
