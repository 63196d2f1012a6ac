// The real chart, with a model of the executor, the store and the process around it.
import { type AnyActorScope, type AnyEventObject, createEmptyActor } from 'xstate';
import type { AgentInput, Answer, Opened, OpenInput, Reviewed } from '../../../machines/context.js';
import { backoffsOf, type Job, jobsOf } from '../../../machines/jobs.js';
import { type EventBody, journalFormat, type RunEvent } from '../../../machines/run/events.js';
import { applyEvent } from '../../../machines/run/fold.js';
import type { Policy } from '../../../machines/run/policy.js';
import { type Review, reviewDrafts } from '../../../machines/run/review.js';
import { findStep, hasEnded, type RunState } from '../../../machines/run/state.js';
import type { ChartEvent, Written } from '../../../machines/setup.js';
import { describeTransition } from '../../../machines/transitions.js';
import type { AgentMachine } from '../../agent/machine.js';
import { resolveOptions } from '../../agent/options.js';
import { optionsOf } from './cast.js';
import type { Invariants } from './invariants.js';
import { enter, stepIdOf } from './ledger.js';
import type { Move } from './moves.js';
import type { Scenario } from './scenarios.js';
import type { AgentSnapshot, Work, World } from './world.js';

export const goal = 'Follow the path';

/** No event sets off half as many in the chart as shipped, so a chart that gets here is in a loop. */
const mostMicrosteps = 200;

/** What came of a move. `crashes` are the worlds that a crash after its first event, its second... would leave. */
export interface Advance {
  world: World;
  events: RunEvent[];
  taken: string[];
  crashes: World[];
}

/** An invariant that does not hold. */
export class Broken extends Error {}

const names = new WeakMap<object, string>();

const down = ({ run, ledger, now, interruptions }: World): World => ({ run, ledger, now, interruptions, work: [] });

export class Model {
  private readonly machine: AgentMachine;
  private readonly policy: Policy;
  private readonly rules: [string, Invariants[string]][];
  private readonly scope: AnyActorScope;
  // Those of the move being made.
  private world!: World;
  private result!: Omit<Advance, 'world'>;
  private review: Reviewed | undefined;

  constructor(machine: AgentMachine, scenario: Scenario, invariants: Invariants) {
    this.machine = machine;
    this.rules = Object.entries(invariants);
    this.policy = resolveOptions(optionsOf(scenario, () => new Promise(() => {}))).policy;
    const self = createEmptyActor();
    const ignore = () => {};
    // As in XState's own `transition`, which makes a new actor each time and tells nothing of `always` transitions.
    this.scope = {
      ...{ self, system: self.system, id: '', sessionId: '' },
      ...{ logger: ignore, defer: ignore, emit: ignore, stopChild: ignore },
      actionExecutor: ({ type, params }) => this.execute(type, params),
    };
    self.system.inspect((event) => {
      if (event.type !== '@xstate.microstep') return;
      for (const transition of event._transitions) {
        if (!names.has(transition)) names.set(transition, describeTransition(transition).name);
        if (this.result.taken.push(names.get(transition) as string) > mostMicrosteps)
          throw new Broken('the chart comes to rest');
      }
    });
  }

  /** Makes a move, without its `cut`. Throws `Broken`, or whatever the chart throws. */
  advance(from: World, move: Move): Advance {
    this.world = { ...from, interruptions: from.interruptions - (move.interrupts ? 1 : 0) };
    this.result = { events: [], taken: [], crashes: [] };
    this.review = undefined;
    this.make(move);
    const { world } = this;
    const awaited = backoffsOf(world.run);
    const isOpen = world.run.status === 'running';
    // A backoff whose step was dropped wakes nobody, and closing clears every timer.
    const isLive = ({ kind, stepId }: Work) =>
      kind === 'wake' ? isOpen && awaited.some((wake) => wake.stepId === stepId) : kind !== 'deadline' || isOpen;
    world.work = world.work.filter(isLive);
    for (const [name, { rest }] of this.rules) if (rest && !rest(world, this.policy)) throw new Broken(name);
    return { world, ...this.result };
  }

  private make(move: Move): void {
    const { world } = this;
    const { run, now: at, snapshot } = world;
    switch (move.type) {
      case 'start':
        return this.start({ goal });
      case 'open':
        return this.open(move.fails);
      case 'check':
      case 'choose':
        this.review = { ...(move.fails ? { failure: 'It failed.' } : this.check()), at, skewMs: 0 };
        return this.finish('check', this.review);
      case 'reply': {
        const actor = snapshot?.value === 'replanning' ? 'replan' : move.reply.role === 'planner' ? 'plan' : 'verify';
        return this.finish(actor, { reply: move.reply, at });
      }
      case 'close':
      case 'offer':
        return this.finish(move.type, undefined);
      case 'report':
        world.work = world.work.filter(({ kind, stepId }) => kind !== move.work.kind || stepId !== move.work.stepId);
        return snapshot ? this.send({ type: 'reported', report: move.report, at }) : this.record(move.report);
      case 'respond': {
        const respond: Answer = { requestId: run.requests[move.index]?.id ?? 'stale', response: move.response };
        return snapshot ? this.send({ type: 'respond', ...respond }) : this.start({ resume: run.about.id, respond });
      }
      case 'resume':
        world.resumed = !!snapshot;
        return snapshot ? this.send({ type: 'resume' }) : this.start({ resume: run.about.id });
      case 'cancel':
        world.cancelled = true;
        if (!snapshot) return this.start({ resume: run.about.id, cancel: true });
        this.send({ type: 'cancel' });
        return this.isDriving() ? this.send({ type: 'interrupted', cause: 'cancel', at }) : undefined;
      case 'deadline':
        world.now += this.policy.budget.activeMs ?? 0;
        return this.take({ kind: 'deadline' });
      case 'interrupt':
        world.work = world.work.filter(({ kind }) => kind !== 'deadline');
        return this.send({ type: 'interrupted', cause: 'deadline', at });
      case 'ration':
        world.ration = world.ledger.spent.toolCalls;
        return this.send({ type: 'rationed', ceiling: { toolCalls: world.ration } });
      case 'crash':
        this.world = down(world);
        return;
      case 'pause':
        return this.stop(undefined);
      case 'remount':
        return this.isDriving() ? this.stop(snapshot) : this.send({ type: 'attached' });
      case 'let go':
        this.record({ type: 'run.paused' });
        this.world = {
          ...(world.parked ? world : down(world)),
          stopping: false,
          snapshot: world.parked,
          parked: undefined,
        };
        return world.parked && this.send({ type: 'attached' });
    }
  }

  private isDriving(): boolean {
    return this.world.run.status === 'running' && !this.world.opening;
  }

  private start(input: AgentInput): void {
    this.world.snapshot = this.machine.getInitialSnapshot(this.scope, input);
    this.send({ type: 'attached' });
  }

  /** Only calls and undos outlast their actor, and an inner run is paused with it. */
  private stop(parked: AgentSnapshot | undefined): void {
    const { world } = this;
    const lasts = ({ kind, stepId = '' }: Work) =>
      (kind === 'call' || kind === 'undo') && !findStep(world.run, stepId)?.spec.inner;
    Object.assign(world, { snapshot: undefined, parked, stopping: true, work: world.work.filter(lasts) });
    world.cancelled &&= !!parked;
    this.signal();
  }

  private signal(): void {
    const isStoppable = ({ kind }: Work) => kind === 'call' || kind === 'observe' || kind === 'derive';
    this.world.work = this.world.work.map((work) => (isStoppable(work) ? { ...work, signalled: true } : work));
  }

  private send(event: ChartEvent | AnyEventObject): void {
    const snapshot = this.machine.transition(this.world.snapshot as AgentSnapshot, event as ChartEvent, this.scope);
    if (snapshot.status === 'error') this.world = down(this.world);
    else this.world.snapshot = snapshot;
  }

  private finish(actorId: string, output: unknown): void {
    this.send({ type: `xstate.done.actor.${actorId}`, actorId, output });
  }

  private open(fails = false): void {
    const { world, policy } = this;
    const { run, opening: { answer, cancel } = {} } = world;
    world.opening = undefined;
    world.resumed = false;
    const isStale = answer && !cancel && !run.requests.some(({ id }) => id === answer.requestId);
    if (fails || isStale) {
      // Whoever cancelled is told that the store failed, and can try again.
      if (fails && !answer) world.cancelled = false;
      const error = { code: fails ? 'run-busy' : 'stale-request', message: '' };
      return this.send({ type: 'xstate.error.actor.open', actorId: 'open', error });
    }
    const { mode, budget } = policy;
    const isStuck = run.status === 'waiting' && !run.requests.some(({ kind }) => kind === 'blocked');
    const opening: EventBody[] = [];
    if (!run.seq)
      opening.push({ type: 'run.started', format: journalFormat, id: 'path', goal, mode, nonce: 'n', budget });
    else if (!hasEnded(run) && (cancel || answer || !isStuck)) opening.push({ type: 'run.resumed', budget });
    if (opening.length && answer && !cancel) opening.push({ type: 'request.answered', ...answer });
    this.finish('open', { policy, run, opening, cancel: false, at: world.now } satisfies Opened);
  }

  private check(): Review {
    const checking = reviewDrafts(this.world.run, this.policy);
    let turn = checking.next();
    while (!turn.done) turn = checking.next({ value: turn.value.args });
    return turn.value[0] as Review;
  }

  private execute(type: string, params: unknown): void {
    if (type === 'write') return this.write((params as Written).event, (params as Written).run);
    const { id, input } = (params ?? {}) as { id?: string; input: OpenInput };
    if (type === 'xstate.spawnChild' && id === 'open') this.world.opening = input;
  }

  /** Writes what happens after the chart has stopped. */
  private record(body: EventBody): void {
    const { run, now } = this.world;
    const event = { seq: run.seq + 1, at: now, ...body };
    this.write(event, applyEvent(run, event));
  }

  private write(event: RunEvent, run: RunState): void {
    const { world, policy, review, result } = this;
    const { ledger, run: before, ration, cancelled = false } = world;
    if (result.events.push(event) > 1 && world.interruptions) {
      result.crashes.push({ ...down(world), interruptions: world.interruptions - 1 });
    }
    const begins = event.type === 'run.started' || event.type === 'run.resumed';
    const request = before.requests.find(({ id }) => event.type === 'request.answered' && id === event.requestId);
    const stepId = stepIdOf({ event, request });
    const entry = {
      event,
      request,
      input: findStep(run, stepId ?? '')?.input,
      elapsedMs: begins ? 0 : event.at - before.at,
    };
    const jobs = jobsOf(event, run);
    const deed = ledger.deeds[stepId ?? ''];
    const moment = { ...entry, job: jobs[0], stepId, deed, ledger, policy, review, cancelled, ration };
    for (const [name, rule] of this.rules)
      if (rule.event && !rule.event(moment)) throw new Broken(name, { cause: event });
    world.run = run;
    world.ledger = enter(ledger, entry, policy);
    if (begins && run.usage.activeMs >= (policy.budget.activeMs ?? Infinity)) this.take({ kind: 'deadline' });
    for (const job of jobs) this.dispatch(job);
  }

  private dispatch(job: Job): void {
    if (job.type === 'wake') return this.take({ kind: 'wake', stepId: job.stepId });
    if (!('step' in job)) return this.signal();
    // An inner run that is carried on during an abort is cancelled.
    const isCancelled = job.type === 'call' && this.world.ledger.aborting;
    this.take({ kind: job.type, stepId: job.step.spec.id, ...(isCancelled && { signalled: true }) });
  }

  private take(work: Work): void {
    const others = this.world.work.filter(({ kind, stepId }) => kind !== work.kind || stepId !== work.stepId);
    this.world.work = [...others, work];
  }
}
