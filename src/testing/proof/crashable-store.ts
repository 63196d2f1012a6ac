import type { Lease, Store } from '../../stores/store.js';

// Taken now, so that a test's fake timers do not hold up a turn of the real event loop.
const nextTurn = globalThis.setTimeout;

/** A store as one process sees it. When that process dies, it writes no more and its leases fall free. */
export function crashableStore(shared: Store, runId: string) {
  const leases = new Set<Lease>();
  const onLost = new Set<(() => void) | undefined>();
  const pending = new Set<Promise<unknown>>();
  let eventsLeft = Infinity;

  function tracked<T>(work: Promise<T>): Promise<T> {
    const done: Promise<unknown> = work.then(
      () => pending.delete(done),
      () => pending.delete(done),
    );
    pending.add(done);
    return work;
  }
  const forever = new Promise<never>(() => {});

  const crashable = (lease: Lease, id: string): Lease => ({
    cancelRequested: lease.cancelRequested,
    contested: lease.contested,
    steers: lease.steers,
    held: () => lease.held(),
    release: () => tracked(lease.release()),
    append(batch) {
      if (!eventsLeft) return forever;
      const events = batch.events.filter(({ type }) => {
        if (!eventsLeft) return false;
        if (id === runId && type !== 'attempt.progressed') eventsLeft--;
        return true;
      });
      if (eventsLeft) return tracked(lease.append(batch));
      return tracked(lease.append({ ...batch, events, status: 'paused' })).then(() => forever);
    },
  });

  const store: Store = Object.assign(Object.create(shared), {
    read: (id, after) => tracked(shared.read(id, after)),
    summary: (id) => tracked(shared.summary(id)),
    list: (query) => tracked(shared.list(query)),
    async claim(id, options) {
      const lease = await tracked(shared.claim(id, options));
      leases.add(lease);
      onLost.add(options?.onLost);
      return crashable(lease, id);
    },
  } satisfies Partial<Store>);

  return {
    store,
    /** Has `quiet` wait for other work too. */
    tracked,
    /** Resolves when the process has done all that it can by itself. */
    async quiet(): Promise<void> {
      do {
        await Promise.all(pending);
        await new Promise((resolve) => nextTurn(resolve));
      } while (pending.size);
    },
    /** Stores this many more of the run's events, and nothing after them. */
    failAfter(events: number): void {
      eventsLeft = events;
    },
    loseLeases(): void {
      for (const tell of onLost) tell?.();
    },
    async die(): Promise<void> {
      eventsLeft = 0;
      await Promise.all([...leases].map((lease) => lease.release()));
    },
  };
}
