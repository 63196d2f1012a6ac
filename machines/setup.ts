// Binds the guards and decisions, which know nothing of XState, to it.
import {
  type AnyActorRef,
  assign,
  enqueueActions,
  fromCallback,
  fromPromise,
  type MachineConfig,
  sendTo,
  setup,
} from 'xstate';
import type {
  AgentContext,
  AgentEvent,
  AgentInput,
  Answer,
  ExecutorEvent,
  Opened,
  OpenInput,
  Rehearsed,
  Replied,
  Reviewed,
  RunInput,
  Time,
} from './context.js';
import { decisions, reactions } from './decisions.js';
import { PlanchartError } from './errors.js';
import { guards, openingGuards, reviewGuards } from './guards.js';
import { type Job, jobsOf } from './jobs.js';
import { mapValues } from './json.js';
import type { EventBody, RunEvent } from './run/events.js';
import { applyEvent } from './run/fold.js';
import { defaultPolicy } from './run/policy.js';
import type { RunResult } from './run/result.js';
import { emptyRun, onlyWaits, type RunState } from './run/state.js';

export type ChartEvent = AgentEvent | ExecutorEvent;
type Args = { context: AgentContext; event: ChartEvent };

/** The transition that an action belongs to. */
type Origin = { state?: string; guard?: string } | undefined;

/** The parameters of the `write` action: an event to append, and the run after it. */
export interface Written {
  event: RunEvent;
  run: RunState;
}

type Advance = Pick<AgentContext, 'run' | 'now'>;
type Recording =
  { type: 'write'; params: Written } | { type: 'dispatch'; params: Job } | { type: 'advance'; params: Advance };

/** What an invoked actor returned, or else the event itself. XState does not type its own events. */
const causeOf = <Cause>(event: object): Cause => ('output' in event ? event.output : event) as Cause;

/** Makes an action of a decision: stamps its events, folds them into the context, writes them, and sends their jobs. */
function record(decide: (context: AgentContext, cause: never) => EventBody | EventBody[]) {
  return enqueueActions<AgentContext, ChartEvent, Origin, ChartEvent, never, Recording, never>(
    ({ context, event: chartEvent, enqueue }, origin) => {
      const cause = causeOf<Partial<Time>>(chartEvent);
      const now = cause?.at ?? context.now;
      const decided = decide(now === context.now ? context : { ...context, now }, cause as never);
      let { run } = context;
      for (const body of Array.isArray(decided) ? decided : [decided]) {
        const event: RunEvent = Object.assign({ seq: run.seq + 1, at: now }, body, origin);
        if (cause?.skewMs !== undefined && cause.skewMs !== run.skewMs) event.jumpMs = cause.skewMs - run.skewMs;
        if (now !== run.at && onlyWaits(run)) event.waited = true;
        run = applyEvent(run, event);
        enqueue({ type: 'write', params: { event, run } });
        for (const job of jobsOf(event, run)) enqueue({ type: 'dispatch', params: job });
      }
      enqueue({ type: 'advance', params: { run, now } });
    },
  );
}

function update(change: (context: AgentContext, cause: never) => Partial<AgentContext>) {
  return assign<AgentContext, ChartEvent, Origin, ChartEvent, never>(({ context, event }) =>
    change(context, causeOf(event) as never),
  );
}

const bind = <From extends Record<string, unknown>, To>(source: From, wrap: (value: From[keyof From]) => To) =>
  mapValues(source, (value) => wrap(value as From[keyof From])) as Record<keyof From, To>;

function unprovided<Output, Input>(name: string) {
  return fromPromise<Output, Input>(() => {
    const message = `agentMachine has no "${name}" actor. Use createAgent(...).machine, or provide its actors.`;
    return Promise.reject(new PlanchartError('invalid-options', message));
  });
}

/** Appends an event to the journal. The bare chart has no journal, so here it does nothing. */
const write: (args: Args, written: Written) => void = () => {};

export const chart = setup({
  types: {} as { context: AgentContext; events: ChartEvent; input: AgentInput; output: RunResult },
  actors: {
    /** Runs for as long as the chart does: takes jobs, and reports what came of them. */
    executor: fromCallback<Job, { driver: string }>(() => {}),
    /** Claims the run, reads its journal and folds it. */
    open: unprovided<Opened, OpenInput>('open'),
    plan: unprovided<Replied, RunInput>('plan'),
    check: unprovided<Reviewed, RunInput>('check'),
    rehearse: unprovided<Rehearsed, RunInput>('rehearse'),
    verify: unprovided<Replied, RunInput>('verify'),
    /** Flushes the journal and lets go of the run. */
    close: unprovided<void, { driver: string }>('close'),
    /** Offers the open requests to `onRequest`. `moved`: someone else has dealt with them meanwhile. */
    offer: unprovided<Answer | 'moved' | undefined, RunInput & { skip: boolean }>('offer'),
  },
  guards: {
    ...bind(guards, (guard) => (args: Args) => guard(args.context)),
    ...bind({ ...openingGuards, ...reviewGuards }, (guard) => (args: Args) => guard(args.context, causeOf(args.event))),
  },
  actions: {
    ...bind({ ...decisions, ...reactions }, record),
    write,
    dispatch: sendTo<AgentContext, ChartEvent, Job, AnyActorRef, ChartEvent>('executor', (_: unknown, job: Job) => job),
    advance: assign<AgentContext, ChartEvent, Advance, ChartEvent, never>((_, advance) => advance),
    adoptRun: update((_, { policy, run, at }: Opened) => ({ policy, run, now: at, answer: undefined })),
    setCeiling: update((_, { ceiling }: Extract<ExecutorEvent, { type: 'rationed' }>) => ({ ceiling })),
    queueResponse: update(({ queued }, { requestId, response }: Answer) => ({
      queued: [...queued, { requestId, response }],
    })),
    queueOffered: update(({ queued }, answer?: Answer | 'moved') =>
      answer ? { queued: [...queued, answer === 'moved' ? undefined : answer] } : { resting: true },
    ),
    noteCancel: update(() => ({ cancelling: true })),
    takeCommand: update(({ queued: [answer, ...queued] }) => ({ answer, queued, error: undefined, resting: false })),
    noteRefusal: update(({ answer, cancelling }, { error: { code, message } }: { error: PlanchartError }) => ({
      error: { code, message },
      answer: undefined,
      // A cancel that came in behind a refused response still has its turn.
      cancelling: cancelling && answer !== undefined,
    })),
  },
});

export function initialContext(input: AgentInput, driver: string): AgentContext {
  const { respond, cancel = false } = input && 'resume' in input ? input : {};
  return {
    driver,
    input,
    policy: defaultPolicy,
    ceiling: {},
    run: emptyRun,
    now: 0,
    answer: respond,
    queued: [],
    cancelling: cancel,
    error: undefined,
    resting: false,
  };
}

/**
 * Gives each named action its state and guard as parameters, so that every event can say which transition wrote it
 * without the chart having to repeat itself.
 */
export function withOrigins<Config extends Pick<MachineConfig<never, never>, 'id'>>(config: Config): Config {
  const visit = (node: unknown, state: string | undefined): unknown => {
    if (Array.isArray(node)) return node.map((item) => visit(item, state));
    if (typeof node !== 'object' || node === null) return node;
    const { guard } = node as { guard?: string };
    const params = { ...(state && { state }), ...(guard && { guard }) };
    return mapValues(node as Record<string, unknown>, (value, key) => {
      if (key === 'states') return mapValues(value as Record<string, unknown>, visit);
      if (key !== 'actions') return visit(value, state);
      return [value].flat().map((action) => (typeof action === 'string' ? { type: action, params } : action));
    });
  };
  return visit(config, undefined) as Config;
}
