import { hasEnded } from '../../machines/run/queries.js';
import { emptyRun, type RunState } from '../../machines/run/state.js';
import type { Store } from '../stores/store.js';
import { warn } from './listeners.js';

// `actor.start()` and `actor.stop()` return at once, but a run takes a moment to appear or to be let go of. Whoever in
// this process next touches the run waits for that, and so never finds it missing or busy by mistake.
const changes = new WeakMap<Store, Map<string, Promise<unknown>>>();

export const leaseSettled = (store: Store, id: string): Promise<unknown> | undefined => changes.get(store)?.get(id);

/** One session's claim on its run, as the rest of the process sees it. */
export class Claim {
  /** Known from the moment that a claim may be under way. */
  runId: string | undefined;
  /** Settles when the last opening is over, to the run that it found. */
  opened: Promise<RunState> = Promise.resolve(emptyRun);
  onStored: (() => void) | undefined;
  openings = 0;
  cancelWanted = false;
  inbox: readonly string[] = [];
  private readonly store: Store;

  constructor(store: Store) {
    this.store = store;
  }

  /** Has others wait until this new run is stored. Resolves when it is this session's turn. */
  creating(id: string): Promise<unknown> | undefined {
    const earlier = leaseSettled(this.store, id);
    this.runId = id;
    this.onStored?.();
    this.releasing(new Promise<void>((resolve) => (this.onStored = resolve)));
    return earlier;
  }

  /** Has others wait for `done`, which must not reject. */
  releasing(done: Promise<unknown>): Promise<unknown> {
    const { store, runId = '' } = this;
    const pending = changes.get(store) ?? new Map<string, Promise<unknown>>();
    const all: Promise<unknown> = Promise.all([pending.get(runId), done]).then(
      () => pending.get(runId) === all && pending.delete(runId),
    );
    changes.set(store, pending.set(runId, all));
    return done;
  }

  /** A cancel that a stop overtook is left for whoever carries the run on, who must not do so as if there was none. */
  abandon(latest: () => RunState): void {
    this.onStored?.();
    const keepCancel = async (opened: RunState) => {
      const run = latest().seq > opened.seq ? latest() : opened;
      if (!this.cancelWanted || !run.seq || run.abort || hasEnded(run)) return;
      const { id } = run.about;
      await this.store
        .requestCancel(id)
        .catch(({ message }: Error) => warn(`Run "${id}" was not cancelled. ${message}`));
    };
    if (this.runId !== undefined) this.releasing(this.opened.then(keepCancel));
  }
}
