import type { Store } from '../stores/store.js';

// `actor.start()` and `actor.stop()` return at once, but a run takes a moment to appear or to be let go of. Whoever in
// this process next touches the run waits for that, and so never finds it missing or busy by mistake.
const handovers = new WeakMap<Store, Map<string, Promise<unknown>>>();

export const handedOver = (store: Store, id: string): Promise<unknown> | undefined => handovers.get(store)?.get(id);

/** `done` must not reject. */
export function handOver(store: Store, id: string, done: Promise<unknown>): void {
  const pending = handovers.get(store) ?? new Map<string, Promise<unknown>>();
  handovers.set(store, pending);
  const before = pending.get(id);
  const all: Promise<unknown> = (before ? before.then(() => done) : done).then(
    () => pending.get(id) === all && pending.delete(id),
  );
  pending.set(id, all);
}
