import type { AgentInput, StartInput } from '../../machines/context.js';
import type { RunEvent, RunResponse } from '../../machines/run/events.js';
import type { StreamPart } from '../../machines/run/parts.js';
import { type RunResult, resultOf } from '../../machines/run/result.js';
import { aBoolean, aFunction, aSignal, checkedLater, checkOptions, type Rule, wholeNumber } from '../option-rules.js';
import { type EventsOptions, listRuns, readEvents, readRun } from '../stores/read.js';
import type { ListQuery, RunSummary, Store } from '../stores/store.js';
import { checkId } from './admit.js';
import { leaseSettled } from './claim.js';
import { type DryRun, type DryRunOptions, dryRunOf, unapproved } from './dry-run.js';
import { type AgentMachine, provide } from './machine.js';
import { type AgentOptions, resolveOptions, type Setup } from './options.js';
import { type Controls, runActor } from './run-actor.js';
import type { Link } from './session.js';
import { checkTarget, type StreamOptions, type StreamTarget, streamRun } from './stream.js';

export interface DriveOptions extends Controls {
  /** Hears each event of this run once it is stored. */
  onEvent?(event: RunEvent, runId: string): unknown;
}

export type RunOptions = DriveOptions & Omit<StartInput, 'goal'>;

export interface Agent {
  /** Starts a run; resolves when it ends, must wait or is paused. */
  run(goal: string, options?: RunOptions): Promise<RunResult>;
  /** Like `run`, `resume` or `respond`, but yields what a user may see as it happens. It starts when it is first read. */
  stream(goal: string, options?: RunOptions & StreamOptions): AsyncIterable<StreamPart>;
  stream(target: StreamTarget, options?: DriveOptions & StreamOptions): AsyncIterable<StreamPart>;
  /** Plans and checks, but changes nothing and stores nothing. */
  dryRun(goal: string, options?: DriveOptions & DryRunOptions): Promise<DryRun>;
  /** Carries on after a pause, a crash or a block. On a run that has ended, returns its result. */
  resume(id: string, options?: DriveOptions): Promise<RunResult>;
  /** Answers a request and carries on. A stale, repeated or ill-fitting response rejects and changes nothing. */
  respond(id: string, requestId: string, response: RunResponse, options?: DriveOptions): Promise<RunResult>;
  /** Aborts the run, also one that another process drives; resolves when it has ended. */
  cancel(id: string, options?: DriveOptions): Promise<RunResult>;
  get(id: string): Promise<RunResult>;
  /** Newest first. */
  list(query?: ListQuery): Promise<RunSummary[]>;
  events(id: string, options?: EventsOptions): AsyncIterable<RunEvent>;
  /** The chart with its actors provided, for `createActor`, `useMachine` or `invoke`. */
  readonly machine: AgentMachine;
  readonly store: Store;
}

/** The setup behind each agent's machine, for `agentTool`. */
export const setups = new WeakMap<AgentMachine, Setup>();

const driveRules = {
  signal: aSignal,
  onEvent: aFunction,
  inspect: ['a function or an observer', (value) => Object(value) === value],
} satisfies Record<string, Rule>;
const runRules = { id: checkedLater, plan: checkedLater, meta: checkedLater, ...driveRules };
const eventsRules = { after: wholeNumber(0), follow: aBoolean, signal: aSignal };

/** Makes an agent. Throws a `PlanchartError` that names any bad option or tool. */
export function createAgent(options: AgentOptions): Agent {
  const setup = resolveOptions(options);
  const { store } = setup;
  const machine = provide(setup);
  setups.set(machine, setup);

  const go = (input: AgentInput, { onEvent, ...controls }: DriveOptions, other?: Setup) =>
    runActor(machine, input, { onEvent, setup: other }, controls).run;

  async function carryOn(method: string, input: AgentInput, given: DriveOptions = {}): Promise<RunResult> {
    checkOptions(`agent.${method}`, given, driveRules);
    return resultOf(await go(input, given), false);
  }

  async function settled(id: string): Promise<void> {
    checkId(id);
    await leaseSettled(store, id);
  }

  return {
    machine,
    store,
    async run(goal, given = {}) {
      checkOptions('agent.run', given, runRules);
      return resultOf(await go({ goal, id: given.id, plan: given.plan, meta: given.meta }, given), false);
    },
    async *stream(target: string | StreamTarget, given: RunOptions & StreamOptions = {}) {
      const isNew = typeof target === 'string';
      if (!isNew) checkTarget(target);
      checkOptions<StreamOptions>('agent.stream', given, { ...(isNew ? runRules : driveRules), stepOutputs: aBoolean });
      const { stepOutputs, onEvent, signal, inspect, ...start } = given;
      const input = isNew ? { goal: target, ...start } : (target as AgentInput);
      const drive = (onText: Link['onText']) => runActor(machine, input, { onEvent, onText }, { signal, inspect });
      yield* streamRun(store, isNew ? undefined : target, drive, { stepOutputs, signal });
    },
    async dryRun(goal, given = {}) {
      checkOptions('agent.dryRun', given, { plan: checkedLater, rehearse: aBoolean, ...driveRules });
      return dryRunOf(setup, await go({ goal, plan: given.plan }, given, unapproved(setup)), given);
    },
    resume: (id, given) => carryOn('resume', { resume: id }, given),
    respond: (id, requestId, response, given) =>
      carryOn('respond', { resume: id, respond: { requestId, response } }, given),
    cancel: (id, given) => carryOn('cancel', { resume: id, cancel: true }, given),
    async get(id) {
      await settled(id);
      return readRun(store, id);
    },
    list: (query) => listRuns(store, query),
    async *events(id, given = {}) {
      checkOptions('agent.events', given, eventsRules);
      await settled(id);
      yield* readEvents(store, id, given);
    },
  };
}
