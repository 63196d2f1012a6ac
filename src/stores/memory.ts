import { PlanchartError } from '../../machines/errors.js';
import { noUsage, type Usage } from '../../machines/run/budget.js';
import type { RunEvent } from '../../machines/run/events.js';
import { outOfOrder, refusal } from './refusals.js';
import type { Batch, ClaimOptions, Lease, RunSummary, Store } from './store.js';
import { UsedIds } from './used-ids.js';
import { isNews, Waiters } from './waiters.js';

export interface MemoryStoreOptions {
  /** How many ended runs to keep; the first to end is the first to go. Default 1,000. */
  keep?: number;
  /** About how much memory ended runs may hold in all. Default: 64 MB, or 64 kB times `keep` if that is more. */
  keepBytes?: number;
}

interface Run {
  id: string;
  goal: string;
  parent: string | undefined;
  inner: Set<Run> | undefined;
  events: RunEvent[];
  status: Batch['status'];
  usage: Usage;
  cancelRequested: boolean;
  driver: ClaimOptions | undefined;
}

const written = Promise.resolve();
const hasEnded = (run: Run) => run.status === 'done' || run.status === 'aborted';
const family = (run: Run): Run[] => (run.inner ? [run, ...[...run.inner].flatMap(family)] : [run]);
const isDriven = (run: Run) => family(run).some((member) => member.driver);

/** About the most that a JSON value takes on the heap: text may need two bytes for each character. */
function bytesOf(value: unknown): number {
  if (typeof value === 'string') return 16 + 2 * value.length;
  if (typeof value !== 'object' || value === null) return 8;
  let bytes = 32;
  if (Array.isArray(value)) for (const item of value) bytes += 8 + bytesOf(item);
  else for (const key in value) bytes += 8 + key.length + bytesOf((value as Record<string, unknown>)[key]);
  return bytes;
}

/** The id stays taken, since a caller who uses it again would repeat the run's effects. */
const evicted = (code: 'run-exists' | 'run-not-found', runId: string) =>
  new PlanchartError(
    code,
    `Run ${JSON.stringify(runId)} has ended, and the memory store no longer has its journal. Choose another id for a new run; to keep journals, use sqliteStore.`,
    { runId },
  );

function summarize(run: Run): RunSummary {
  return {
    id: run.id,
    goal: run.goal,
    status: run.driver && !hasEnded(run) ? 'running' : run.status,
    createdAt: run.events[0]?.at ?? 0,
    updatedAt: run.events.at(-1)?.at ?? 0,
    seq: run.events.length,
    usage: run.usage,
    ...(run.parent !== undefined && { parent: run.parent }),
  };
}

/** The stores that no other process can reach. */
export const memoryStores = new WeakSet<Store>();

/** Keeps journals in this process: every unfinished run, and the latest ended ones, and the ids of the rest. */
export function memoryStore({
  keep = 1000,
  keepBytes = Math.max(keep, 1000) * 64_000,
}: MemoryStoreOptions = {}): Store {
  if (!(keep >= 0)) {
    throw new PlanchartError('invalid-options', `memoryStore: keep must be a number of runs, 0 or more, not ${keep}.`);
  }
  if (!(keepBytes >= 0)) {
    throw new PlanchartError('invalid-options', `memoryStore: keepBytes must be 0 or more, not ${keepBytes}.`);
  }
  const runs = new Map<string, Run>();
  /** The runs that may be evicted, in the order that they ended, with how many bytes each holds. */
  const ended = new Map<Run, number>();
  let endedBytes = 0;
  const evictedIds = new UsedIds();
  const waiters = new Waiters();

  function existing(id: string): Run {
    const run = runs.get(id);
    if (run?.events.length) return run;
    throw (evictedIds.has(id) ? evicted : refusal)('run-not-found', id);
  }

  function protect(run: Run) {
    endedBytes -= ended.get(run) ?? 0;
    ended.delete(run);
  }

  function remove(run: Run) {
    protect(run);
    if (run.parent !== undefined) runs.get(run.parent)?.inner?.delete(run);
    for (const { id } of family(run)) {
      runs.delete(id);
      waiters.wake(id);
    }
  }

  function retire(run: Run) {
    // Measured once, at the end, so that a step pays nothing for it.
    const bytes = family(run).reduce((sum, member) => sum + bytesOf(member.events), 0);
    ended.set(run, bytes);
    endedBytes += bytes;
    for (const oldest of ended.keys()) {
      // The run that has just ended stays however long it is, so that its caller can still read it.
      if (ended.size <= keep && (endedBytes <= keepBytes || oldest === run)) break;
      if (isDriven(oldest)) continue;
      remove(oldest);
      evictedIds.add(oldest.id);
    }
  }

  function create(id: string, { goal, parent }: NonNullable<ClaimOptions['create']>): Run {
    const found = runs.get(id);
    if (found) throw refusal(found.events.length ? 'run-exists' : 'run-busy', id);
    if (evictedIds.has(id)) throw evicted('run-exists', id);
    const run: Run = {
      id,
      goal,
      parent,
      inner: undefined,
      events: [],
      status: 'paused',
      usage: noUsage,
      cancelRequested: false,
      driver: undefined,
    };
    const outer = parent === undefined ? undefined : runs.get(parent);
    if (outer) outer.inner = (outer.inner ?? new Set()).add(run);
    runs.set(id, run);
    return run;
  }

  function lease(run: Run): Lease {
    let held = true;
    let failure: PlanchartError | undefined;
    return {
      cancelRequested: run.cancelRequested,
      contested: false,
      held: () => held && !failure,
      append({ events, status, usage }) {
        const first = events[0]?.seq ?? run.events.length + 1;
        if (!held) failure ??= refusal('lease-lost', run.id);
        if (first !== run.events.length + 1) failure ??= outOfOrder(run.id, run.events.length, first);
        if (failure) return Promise.reject(failure);
        if (events.length === 0) return written;
        for (const event of events) run.events.push(event);
        run.status = status;
        run.usage = usage;
        waiters.wake(run.id, run.events.length);
        return written;
      },
      async release() {
        if (!held) return;
        held = false;
        run.driver = undefined;
        if (run.events.length === 0) remove(run);
        else if (hasEnded(run) && run.parent === undefined) retire(run);
      },
    };
  }

  const store: Store = {
    async claim(id, options) {
      const run = options.create ? create(id, options.create) : existing(id);
      if (run.driver) throw refusal('run-busy', id);
      run.driver = options;
      protect(run);
      return lease(run);
    },
    read: async (id, after = 0) => existing(id).events.slice(Math.max(after, 0)),
    async summary(id) {
      const run = runs.get(id);
      return run?.events.length ? summarize(run) : undefined;
    },
    async list({ status, search = '', limit = Number.POSITIVE_INFINITY, after } = {}) {
      const all = [...runs.values()].reverse();
      const words = search.toLowerCase().match(/\S+/g) ?? [];
      const page: RunSummary[] = [];
      for (const run of after === undefined ? all : all.slice(all.indexOf(existing(after)) + 1)) {
        if (page.length >= limit) break;
        if (run.parent !== undefined || run.events.length === 0) continue;
        if (!words.every((word) => `${run.id} ${run.goal}`.toLowerCase().includes(word))) continue;
        const summary = summarize(run);
        if (!status || summary.status === status) page.push(summary);
      }
      return page;
    },
    async changed(id, after, signal) {
      if (!isNews(runs.get(id)?.events.length ?? 0, after)) await waiters.wait(id, after, signal);
    },
    async requestCancel(id) {
      const run = runs.get(id) ?? existing(id);
      if (run.cancelRequested) return;
      run.cancelRequested = true;
      run.driver?.onCancel();
    },
    async delete(id) {
      const run = existing(id);
      if (isDriven(run)) throw refusal('run-busy', id);
      remove(run);
    },
    async prune({ before }) {
      const old = [...ended.keys()].filter((run) => summarize(run).updatedAt < before && !isDriven(run));
      for (const run of old) remove(run);
      return old.length;
    },
    close: async () => waiters.wakeAll(),
  };
  memoryStores.add(store);
  return store;
}
