import type { Json, JsonObject } from '../../machines/json.js';
import type { Usage } from '../../machines/run/budget.js';
import type { RunEvent } from '../../machines/run/events.js';
import type { RunStatus } from '../../machines/run/result.js';

/** One row of `list`: enough to show a run without reading its journal. */
export interface RunSummary {
  id: string;
  goal: string;
  /** `running` while a live lease holds a run that has not ended; otherwise the status of the last append. */
  status: RunStatus;
  /** The `at` of the first and of the last event. */
  createdAt: number;
  updatedAt: number;
  /** The `seq` of the last event. */
  seq: number;
  usage: Usage;
  /** The run that this is an inner run of. */
  parent?: string;
  /** The conversation that it is part of. */
  thread?: string;
  /** What its caller gave as `meta`. */
  meta?: Json;
}

export interface ListQuery {
  status?: RunStatus;
  /** Words that must all be in the id or the goal, in any order and letter case. */
  search?: string;
  /** Only the runs of this conversation. */
  thread?: string;
  /** Only runs whose `meta` has each of these top-level fields, equal as JSON. */
  meta?: JsonObject;
  /** Default: every run. */
  limit?: number;
  /** The id of the last run of the previous page. */
  after?: string;
}

export interface ClaimOptions {
  /** Makes a new run. A run with this id and at least one event gives `run-exists`. */
  create?: { goal: string; parent?: string; thread?: string; meta?: Json };
  /** Called, once, when `requestCancel` is called for the run while the lease is held. */
  onCancel(): void;
  /** Called, once, when the store finds that another driver has taken the run. */
  onLost(): void;
  /** Called with the run's whole inbox whenever `steer` has added to it while the lease is held. */
  onSteer?(steers: readonly string[]): void;
}

export interface Batch {
  /** In `seq` order, carrying on from the journal's last event. May not be changed afterwards. */
  events: RunEvent[];
  /** Resolve only once the events would survive a power cut, and not merely the death of this process. */
  sync: boolean;
  /** What the run's summary says once the lease is gone. */
  status: Exclude<RunStatus, 'running'>;
  usage: Usage;
}

/** The right to append to one run. Calls take effect in the order made, whether or not they are awaited. */
export interface Lease {
  /** `requestCancel` was called before this claim. */
  readonly cancelRequested: boolean;
  /** The last lease ran out without its owner being known dead, so that owner's calls may still be running. */
  readonly contested: boolean;
  /** The run's whole inbox at the time of this claim, oldest first. */
  readonly steers?: readonly string[];
  /** False once the lease may have run out, by a monotonic clock. Asked just before each call; does no I/O. */
  held(): boolean;
  /**
   * Writes all of the batch or none, and renews the lease, also when the batch is empty. Rejects with `lease-lost` or
   * `store-failed`, as then does every later append.
   */
  append(batch: Batch): Promise<void>;
  /** Never rejects. After it, this process can claim the run at once, even if the store could not be written to. */
  release(): Promise<void>;
}

/**
 * Where journals are kept. A run exists once it has an event. An inner run belongs to its parent: it is not listed,
 * and is deleted, pruned or evicted only with it. Every failure is a `PlanchartError`.
 */
export interface Store {
  /**
   * Takes the run's lease. Rejects with `run-exists`, `run-not-found` or `run-busy`, which it also gives while another
   * run of the same thread holds a live lease. A claim that is refused leaves nothing behind.
   */
  claim(id: string, options: ClaimOptions): Promise<Lease>;
  /** The events after `seq` `after` (default 0), which the caller must not change. Rejects with `run-not-found`. */
  read(id: string, after?: number): Promise<RunEvent[]>;
  summary(id: string): Promise<RunSummary | undefined>;
  /** Newest first. */
  list(query?: ListQuery): Promise<RunSummary[]>;
  /** Resolves when the run has an event after `after`, or `signal` aborts. It may also resolve early. */
  changed(id: string, after: number, signal: AbortSignal): Promise<void>;
  /** Sets a flag that the run's driver, now or later, acts on. */
  requestCancel(id: string): Promise<void>;
  /** Adds a text to the run's inbox, durably, and returns its number there, from 1. Rejects with `run-not-found`. */
  steer?(id: string, text: string): Promise<number>;
  /**
   * Resolves when the lease that holds the run has been renewed, released or has run out, or `signal` aborts; at once
   * if there is none, or it is this process's. A store whose leases cannot outlive their owner does not need it.
   */
  awaitLease?(id: string, signal: AbortSignal): Promise<void>;
  /** Deletes a run and its inner runs. Rejects with `run-busy` while it is driven, or `run-not-found`. */
  delete(id: string): Promise<void>;
  /** Deletes the runs that ended before this time (epoch ms), and returns how many. */
  prune(options: { before: number }): Promise<number>;
  close(): Promise<void>;
}
