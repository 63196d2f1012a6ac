import { setTimeout as sleep } from 'node:timers/promises';
import { clone } from '../../machines/json.js';
import type { RunEvent } from '../../machines/run/events.js';
import { fold } from '../../machines/run/fold.js';
import { hasEnded } from '../../machines/run/queries.js';
import { type RunResult, resultOf } from '../../machines/run/result.js';
import type { RunState } from '../../machines/run/state.js';
import type { Store } from '../stores/store.js';

type Closed = { error?: Error | undefined };

/** A run's workflow, as one who waits for the run sees it. */
export interface RunWorkflow {
  /** Resolves when the workflow closes, with the error that it failed with, if any; or to nothing once `signal` aborts. */
  closed(signal: AbortSignal): Promise<Closed | undefined>;
  /** Whether a worker has the run in hand, or is about to. */
  isBusy(): Promise<boolean>;
}

export interface Watch {
  /** Whether a run that waits is at rest. `idle`: only once no worker may yet answer for it through `onRequest`. */
  rests: 'waiting' | 'idle' | 'never';
  onEvent: ((event: RunEvent, runId: string) => void) | undefined;
  signal: AbortSignal | undefined;
}

const longestPollMs = 1000;

/** Follows a run in the store until it is at rest. It needs no worker, and outlasts an outage of Temporal. */
export async function watch(store: Store, from: RunState, workflow: RunWorkflow, how: Watch): Promise<RunResult> {
  const { rests, onEvent, signal } = how;
  const { id } = from.about;
  const over = new AbortController();
  const wake = () => over.abort();
  let closed: Closed | undefined;
  void workflow.closed(over.signal).then((news) => {
    closed = news;
    wake();
  });
  signal?.addEventListener('abort', wake);

  /** The lease is let go of just after the last event, and until then a response would find the run busy. */
  async function isAtRest(run: RunState): Promise<boolean> {
    if (!closed && (run.status !== 'waiting' || rests === 'never')) return false;
    if (!closed && rests === 'idle' && (await workflow.isBusy())) return false;
    const summary = await store.summary(id);
    return summary?.status !== 'running' && summary?.seq === run.seq;
  }

  try {
    let run = from;
    for (let pollMs = 20; ; pollMs = Math.min(pollMs * 1.5, longestPollMs)) {
      const events = await store.read(id, run.seq);
      run = fold(events, run);
      if (onEvent) for (const event of events) onEvent(clone(event), id);
      if (hasEnded(run)) return resultOf(run);
      if (closed?.error) throw closed.error;
      if (await isAtRest(run)) return resultOf(run, false);
      if (signal?.aborted) return resultOf(run, (await store.summary(id))?.status === 'running');
      // Only a listener is worth waking for every event of every run in the fleet.
      if (closed) await sleep(pollMs);
      else if (onEvent && run.status !== 'waiting') await store.changed(id, run.seq, over.signal);
      else await sleep(pollMs, undefined, { signal: over.signal }).catch(() => {});
    }
  } finally {
    signal?.removeEventListener('abort', wake);
    wake();
  }
}
