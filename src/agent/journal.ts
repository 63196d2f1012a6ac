import type { RunEvent } from '../../machines/run/events.js';
import { findStep } from '../../machines/run/queries.js';
import type { RunState } from '../../machines/run/state.js';
import type { Lease } from '../stores/store.js';

interface Listener {
  stored(events: RunEvent[]): void;
  failed(error: unknown): void;
}

/** An event that says that something is about to be changed. A crash must leave it behind as evidence. */
const isIntent = (event: RunEvent, run: RunState): boolean =>
  event.type === 'undo.started' || (event.type === 'attempt.started' && findStep(run, event.stepId)?.effect !== 'read');

/** Writes a session's events, all those of one tick in one batch: so one step's end is committed with the next one's start. */
export class Journal {
  /** The fold of everything written so far, stored yet or not. */
  run: RunState;
  private events: RunEvent[] = [];
  private sync = false;
  private isAbandoned = false;
  private newest = Promise.resolve(true);
  private readonly lease: Lease;
  private readonly listener: Listener;

  constructor(lease: Lease, run: RunState, listener: Listener) {
    this.lease = lease;
    this.run = run;
    this.listener = listener;
  }

  write(event: RunEvent, run: RunState): void {
    this.run = run;
    this.sync ||= isIntent(event, run);
    if (this.events.push(event) === 1) this.newest = this.commitSoon();
  }

  /** Resolves once all that was written is stored; to false if it could not be. */
  stored(): Promise<boolean> {
    return this.newest;
  }

  /** No call may start any more. */
  abandon(): void {
    this.isAbandoned = true;
  }

  /** Whether the lease is still this session's. Asked at the last moment before a call. */
  held(): boolean {
    return !this.isAbandoned && this.lease.held();
  }

  /** A lease can run out while a tool blocks the event loop. Any append renews it, unless another session has taken the run. */
  async renew(): Promise<boolean> {
    if (this.isAbandoned) return false;
    if (!this.events.length) this.newest = this.commitSoon();
    return this.newest;
  }

  /** Stores what is left and lets go of the run. Resolves to whether all was stored. */
  async close(): Promise<boolean> {
    // Queued behind the last commit, in the same tick, so that a store can make one transaction of the two.
    await undefined;
    const [stored] = await Promise.all([this.newest, this.lease.release()]);
    return stored;
  }

  private async commitSoon(): Promise<boolean> {
    await undefined;
    const { events, sync, run } = this;
    this.events = [];
    this.sync = false;
    try {
      await this.lease.append({
        events,
        sync,
        status: run.status === 'running' ? 'paused' : run.status,
        usage: run.usage,
      });
    } catch (error) {
      this.listener.failed(error);
      return false;
    }
    this.listener.stored(events);
    return true;
  }
}
