import type { AnyActorRef, AnyStateMachine } from 'xstate';
import type { ExecutorEvent, Time } from '../../machines/context.js';
import { clone } from '../../machines/json.js';
import type { Budget } from '../../machines/run/budget.js';
import type { EventBody, Outstanding, Report, RunEvent } from '../../machines/run/events.js';
import { applyEvent } from '../../machines/run/fold.js';
import {
  currentSteps,
  emptyRun,
  hasEnded,
  isOver,
  keyOf,
  onlyWaits,
  type RunState,
  steadyTime,
} from '../../machines/run/state.js';
import { remaining } from '../../machines/situation.js';
import type { Lease } from '../stores/store.js';
import { alarm, breathe, stopwatch, systemClock, tickMs } from './clock.js';
import { Cut, graceMs } from './flight.js';
import { handOver } from './handovers.js';
import { Journal } from './journal.js';
import { harmless, warn } from './listeners.js';
import type { Setup } from './options.js';
import { stragglerOf } from './stragglers.js';

/** What one call of an agent adds to the agent's own setup. */
export interface Link {
  setup?: Setup;
  signal?: AbortSignal;
  onEvent?(event: RunEvent, runId: string): unknown;
  /** For an inner run: the outer run, whether to undo a done run, and who hears of each event as it is made. */
  outer?: { id: string; revert: boolean; earlier(): Outstanding[]; hear(event: RunEvent, run: RunState): void };
}

/** Something in progress that the session can stop, and that may need to know what is left of the budget. */
export interface Stoppable {
  stop(reason: Cut): void;
  ration?(): void;
}

/** How XState hears that an invoked actor failed. With no handler for it, the chart stops and passes the error on. */
type Failed = { type: 'xstate.error.actor.executor'; error: unknown };

/** All that one started actor holds outside its context: the lease, the timers and the calls in flight. */
export class Session {
  readonly setup: Setup;
  readonly link: Link;
  readonly machine: AnyStateMachine;
  readonly flights = new Set<Stoppable>();
  ceiling: Budget = {};
  /** The actor has stopped, or the store has failed: nothing more starts. */
  stopped = false;
  /** Settles when a stopped session has let go of its run. */
  closed: Promise<unknown> = Promise.resolve();
  /** Likewise, or when all that it still waits for is an undo, which nothing may cut short. */
  private leftOrClosed: Promise<unknown> = Promise.resolve();
  /** Called when the journal next stores something, or gives up. */
  onSettled: (() => void) | undefined;
  /** Known from the moment that a claim may be under way. */
  runId: string | undefined;
  /** Settles when the last `opening` is over, to the run that it found. */
  opened: Promise<RunState> = Promise.resolve(emptyRun);
  time: () => Time;
  private isWatching = false;
  private journal: Journal | undefined;
  private lastRun = emptyRun;
  private owner: AnyActorRef | undefined;
  private failure: { error: unknown } | undefined;
  private cancelWanted = false;
  private readonly alarms = new Set<() => void>();
  private readonly calls = new Set<Promise<unknown>>();
  private readonly listeners: ((event: RunEvent, runId: string) => void)[];
  private readonly send: (event: ExecutorEvent | Failed) => void;

  constructor(setup: Setup, link: Link, machine: AnyStateMachine, send: Session['send']) {
    this.setup = link.setup ?? setup;
    this.link = link;
    this.machine = machine;
    this.send = send;
    this.time = stopwatch(this.setup.clock);
    this.listeners = [this.setup.onEvent, link.onEvent].flatMap((hear) => (hear ? [harmless('onEvent', hear)] : []));
  }

  get run(): RunState {
    return this.journal?.run ?? this.lastRun;
  }

  left(kind: Parameters<typeof remaining>[1]): number {
    return remaining({ policy: this.setup.policy, ceiling: this.ceiling, run: this.run }, kind);
  }

  /** Begins a drive, under a lease that the session now owns. */
  attach(lease: Lease, run: RunState): void {
    this.time = stopwatch(this.setup.clock, run.skewMs);
    this.journal = new Journal(lease, run, { stored: (events) => this.stored(events), failed: (e) => this.fail(e) });
  }

  write(event: RunEvent, run: RunState, owner = this.owner): void {
    this.owner = owner;
    this.journal?.write(event, run);
    if (!this.isWatching && !this.stopped) this.watchTime();
    if (this.cancelWanted && (event.type === 'run.started' || event.type === 'run.resumed')) this.interrupt('cancel');
    this.link.outer?.hear(event, run);
    for (const flight of this.flights) flight.ration?.();
  }

  /** Resolves when all that the chart has decided is stored, to whether work may go ahead on the strength of it. */
  async cleared(): Promise<boolean> {
    const { journal } = this;
    if (!(await journal?.stored())) return false;
    const turn = this.setup.clock === systemClock && breathe();
    if (turn) await turn;
    return !this.failure;
  }

  /** Whether a call may start this instant. */
  holdsLease(): boolean {
    return !this.failure && this.journal?.held() === true;
  }

  /** A lease can run out while a tool blocks the event loop. It is renewed unless another driver has taken the run. */
  async renewLease(): Promise<boolean> {
    return !this.failure && (await this.journal?.renew()) === true;
  }

  /** Sees a job through, and passes on its report. A pause waits for those that are `awaited`. */
  perform(job: Promise<Report | undefined>, awaited = false): void {
    const end = (report: Report | undefined) => {
      this.calls.delete(done);
      if (report && (awaited || !this.stopped)) this.report(report);
    };
    const done = job.then(end, (error) => {
      this.calls.delete(done);
      this.fail(error);
    });
    if (awaited) this.calls.add(done);
  }

  report(report: Report): void {
    this.stopIfOrphaned();
    if (this.stopped) this.record(report);
    else this.send({ type: 'reported', report, ...this.time() });
  }

  wake(ms: number, callback: () => void): void {
    const clear = alarm(this.setup.clock, ms, () => {
      this.alarms.delete(clear);
      callback();
    });
    this.alarms.add(clear);
  }

  interrupt(cause: 'cancel' | 'deadline'): void {
    this.cancelWanted ||= cause === 'cancel';
    const isDriving = this.journal?.run.seq && this.journal.run.status === 'running' && this.owner;
    if (isDriving && !this.stopped) this.send({ type: 'interrupted', cause, ...this.time() });
  }

  ration(ceiling: Budget): void {
    this.ceiling = ceiling;
    this.send({ type: 'rationed', ceiling });
    for (const flight of this.flights) flight.ration?.();
  }

  signalFlights(message: string): void {
    for (const flight of [...this.flights]) flight.stop(new Cut('AbortError', message));
  }

  /** Ends a drive. Rejects if the journal could not be stored. */
  async close(): Promise<void> {
    const { journal } = this;
    this.clearAlarms();
    if (!journal) return;
    this.lastRun = journal.run;
    this.journal = undefined;
    this.owner = undefined;
    this.closed = this.leftOrClosed = journal.close();
    handOver(this.setup.store, journal.run.about.id, this.closed);
    await this.finished();
  }

  /** Pauses the run: signals the calls in flight, records how they end, and lets go. */
  stop(): void {
    if (this.stopped) return;
    this.stopped = true;
    this.clearAlarms();
    this.onSettled?.();
    const { journal, runId } = this;
    if (runId !== undefined)
      handOver(
        this.setup.store,
        runId,
        this.opened.then((run) => this.keepCancel(run)),
      );
    if (!journal) return;
    this.signalFlights(this.failure ? 'The run stopped: its journal cannot be written.' : 'The run was paused.');
    this.closed = Promise.all(this.calls).then(() => {
      const { run } = journal;
      const lingering = currentSteps(run).filter((step) => !isOver(step) && stragglerOf(keyOf(run, step))?.running);
      const ids = lingering.filter((step) => step.more.unknown).map(({ spec }) => spec.id);
      if (this.owner) this.record({ type: 'run.paused', ...(ids.length > 0 && { lingering: ids }) });
      return journal.close();
    });
    const { clock, store } = this.setup;
    this.leftOrClosed = new Promise((resolve) => {
      const isUndoing = journal.run.undoing?.phase === 'calling' && !this.link.outer;
      const callOff = isUndoing ? alarm(clock, graceMs, () => resolve(undefined)) : undefined;
      this.closed.then(resolve).then(callOff);
    });
    handOver(store, journal.run.about.id, this.leftOrClosed);
  }

  /** Stops before any further effect, and then gives the chart the error. */
  fail(error: unknown): void {
    if (this.failure) return;
    this.failure = { error };
    this.stop();
    this.closed.then(() => this.send({ type: 'xstate.error.actor.executor', error }));
  }

  /** Resolves when the session has let go, and rejects if that left events unstored. */
  async finished(mayLeave = false): Promise<void> {
    await (mayLeave ? this.leftOrClosed : this.closed);
    if (this.failure) throw this.failure.error;
  }

  /** A cancel that the stop overtook is left for the run's next driver, which must not carry on as if there was none. */
  private async keepCancel(opened: RunState): Promise<void> {
    const run = this.run.seq > opened.seq ? this.run : opened;
    if (!this.cancelWanted || !run.seq || run.abort || hasEnded(run)) return;
    const { id } = run.about;
    await this.setup.store
      .requestCancel(id)
      .catch(({ message }: Error) => warn(`Run "${id}" was not cancelled. ${message}`));
  }

  /** Keeps the stopwatch read, and interrupts the run when its work has used up `activeMs`. */
  private watchTime(): void {
    const leftMs = () => {
      const { run } = this;
      const { at, skewMs } = this.time();
      const isCounting = !onlyWaits(run) && !run.abort && !run.halting;
      return isCounting ? this.left('activeMs') - (at - skewMs - steadyTime(run)) : Infinity;
    };
    const ms = Math.min(leftMs(), this.setup.clock.monotonic ? tickMs : Infinity);
    this.isWatching = ms < Infinity;
    if (!this.isWatching) return;
    this.wake(ms, () => {
      if (leftMs() <= 0) this.interrupt('deadline');
      if (this.journal?.run.status === 'running' && !this.stopped) this.watchTime();
    });
  }

  /** Writes what happens after the chart has stopped. */
  private record(body: EventBody): void {
    const { run } = this;
    if (this.failure || run.status !== 'running') return;
    const event = { seq: run.seq + 1, at: this.setup.clock.now(), ...body };
    this.write(event, applyEvent(run, event));
  }

  private stored(events: RunEvent[]): void {
    this.onSettled?.();
    for (const event of this.listeners.length ? events : []) {
      for (const hear of this.listeners) hear(clone(event), this.run.about.id);
    }
    this.stopIfOrphaned();
  }

  /** XState leaves the children of an actor running when it throws, as it does with an `inspect` callback that throws. */
  private stopIfOrphaned(): void {
    if (this.owner?.getSnapshot().status === 'error') this.stop();
  }

  private clearAlarms(): void {
    for (const clear of this.alarms) clear();
    this.alarms.clear();
    this.isWatching = false;
  }
}

/** By actor system, which both an action and an actor are given; then by `context.driver`. */
const sessions = new WeakMap<object, Map<string, Session>>();

/** The link for the one agent actor of a system that `drive` made. */
export const links = new WeakMap<object, Link>();

export const sessionOf = (system: object, driver: string): Session => sessions.get(system)?.get(driver) as Session;

/** Returns a function that takes the session out again. */
export function register(system: object, driver: string, session: Session): () => void {
  const all = sessions.get(system) ?? new Map<string, Session>();
  sessions.set(system, all.set(driver, session));
  return () => all.delete(driver);
}
