// The real runner, made to do what a path says: real tools, flights, journal and store, on a clock that stands still.
import { type Actor, createActor } from 'xstate';
import type { AgentEvent, AgentInput } from '../../../machines/context.js';
import type { Report, RunRequest } from '../../../machines/run/events.js';
import { fold } from '../../../machines/run/fold.js';
import { itemsOf } from '../../../machines/run/list.js';
import { keyOf } from '../../../machines/run/state.js';
import { createAgent } from '../../agent/agent.js';
import type { Clock } from '../../agent/clock.js';
import type { AgentMachine } from '../../agent/machine.js';
import type { Store } from '../../stores/store.js';
import { type Await, type Cues, optionsOf } from './cast.js';
import { goal } from './model.js';
import { mortalStore } from './mortal-store.js';
import type { Move } from './moves.js';
import type { Scenario } from './scenarios.js';
import { epoch } from './world.js';

export type AgentActor = Actor<AgentMachine>;

export interface Staging {
  scenario: Scenario;
  extend(machine: AgentMachine): AgentMachine;
  store: Store;
  id: string;
  send(event: AgentEvent, actor: AgentActor): unknown;
}

function cueOf(report: Report): Cues[keyof Cues] {
  if ('outcome' in report) return report.outcome;
  if ('finding' in report) return report.finding;
  if ('result' in report) return report.result;
  return 'fault' in report ? report.fault : undefined;
}

/** One process. After a crash, a new one takes over the store. */
export class Stage {
  actor: AgentActor | undefined;
  /** The work that waits to be told how it ends, by kind and step. */
  readonly waiting = new Set<{ name: string; resolve(cue: never): void }>();
  readonly process: ReturnType<typeof mortalStore>;
  private readonly staging: Staging;
  private readonly machine: AgentMachine;
  private readonly timers = new Set<{ dueAt: number; callback(): void }>();
  private now = epoch;

  constructor(staging: Staging) {
    this.staging = staging;
    this.process = mortalStore(staging.store, staging.id);
    const clock: Clock = {
      now: () => this.now,
      setTimeout: (callback, ms) => {
        const timer = { dueAt: this.now + ms, callback };
        this.timers.add(timer);
        return timer;
      },
      clearTimeout: (timer) => this.timers.delete(timer as never),
    };
    const options = optionsOf(staging.scenario, this.await);
    this.machine = staging.extend(createAgent({ ...options, clock, store: this.process.store }).machine);
  }

  /** Brings a move about. The runner makes the instant ones by itself. */
  async make(move: Move): Promise<void> {
    const { id, store, scenario } = this.staging;
    if (move.instant && move.type !== 'interrupt') return;
    switch (move.type) {
      case 'start':
        return this.start({ goal, id });
      case 'report':
        if (move.work.kind === 'wake') return this.ring();
        return this.tell(`${move.work.kind} ${move.work.stepId}`, cueOf(move.report));
      case 'reply':
        return this.tell(move.reply.role, move.reply.result);
      case 'choose':
        return this.tell('choose', !move.fails);
      case 'respond': {
        const requestId = fold(await store.read(id)).requests[move.index]?.id ?? 'stale';
        const respond = { requestId, response: move.response };
        return this.command({ type: 'respond', ...respond }, { resume: id, respond });
      }
      case 'resume':
        return this.command({ type: 'resume' }, { resume: id });
      case 'cancel':
        return this.command({ type: 'cancel' }, { resume: id, cancel: true });
      case 'deadline':
        this.now += scenario.options?.budget?.activeMs ?? 0;
        return;
      case 'interrupt':
        await this.process.quiet();
        return this.ring();
      case 'ration':
        return this.actor?.send({
          type: 'rationed',
          ceiling: { toolCalls: fold(await store.read(id)).usage.toolCalls },
        });
      case 'remount': {
        const snapshot = this.actor?.getPersistedSnapshot();
        this.actor?.stop();
        return this.start({ resume: id }, snapshot);
      }
      case 'pause':
        this.actor?.stop();
        this.actor = undefined;
    }
  }

  private start(input: AgentInput, snapshot?: ReturnType<AgentActor['getPersistedSnapshot']>): void {
    this.actor = createActor(this.machine, { input, snapshot });
    // An error is read off the snapshot, and so need not be thrown at the host.
    this.actor.subscribe({ error() {} });
    this.actor.start();
  }

  private async command(event: AgentEvent, input: AgentInput): Promise<void> {
    const { actor } = this;
    if (!actor) return this.start(input);
    // No UI has a button for an event that is out of place, so the path sends those itself.
    const isWanted = ({ id, kind }: RunRequest) =>
      event.type === 'respond' ? id === event.requestId : kind === 'blocked';
    if (event.type !== 'cancel' && !actor.getSnapshot().context.run.requests.some(isWanted)) actor.send(event);
    else await this.staging.send(event, actor);
  }

  private ring(): void {
    for (const timer of [...this.timers]) if (timer.dueAt <= this.now && this.timers.delete(timer)) timer.callback();
  }

  private tell(name: string, cue: Cues[keyof Cues]): void {
    for (const work of [...this.waiting])
      if (work.name === name && this.waiting.delete(work)) work.resolve(cue as never);
  }

  private readonly await: Await = (kind, of, signal) =>
    new Promise((resolve) => {
      const run = this.actor?.getSnapshot().context.run;
      const step =
        of &&
        run &&
        itemsOf(run.steps).find((step) =>
          'key' in of ? of.key.startsWith(keyOf(run, step)) : 'id' in of ? of.id === step.spec.id : step.spec.inner,
        );
      const work = { name: step ? `${kind} ${step.spec.id}` : kind, resolve };
      this.waiting.add(work);
      signal?.addEventListener('abort', () => this.waiting.delete(work));
    });
}
