// Runs in Temporal's sandbox, as an entry of its own: it may import nothing else, types apart.
import {
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities, Errand, Signal, Standing } from './protocol.js';

const { drive, requestCancel } = proxyActivities<Activities>({
  // The run's own budget is its deadline, but Temporal insists on one.
  startToCloseTimeout: '365 days',
  // Half a lease, as a frozen worker's open poll can swallow the first retry and cost a second timeout.
  heartbeatTimeout: '5 seconds',
  retry: { initialInterval: '100 ms', maximumInterval: '1 second' },
});

const firstLookMs = 10_000;
const longestLookMs = 3_600_000;
const maxHistoryEvents = 200;

/** Sees that a worker drives the run whenever it can go on. Knows the run's id, and nothing else about it. */
export async function planchartRun(runId: string, next: Errand = 'resume', lookMs = firstLookMs): Promise<Standing> {
  const ask = (errand: Signal) => () => {
    if (next !== 'cancel') next = errand;
  };
  for (const signal of ['resume', 'cancel'] as const) setHandler(defineSignal(signal), ask(signal));
  // A cancel from Temporal's own tools aborts the run too, and its effects are undone before the workflow closes.
  CancellationScope.current().cancelRequested.catch(ask('cancel'));

  async function perform(errand: Errand): Promise<Standing> {
    const driving = drive(runId, errand);
    const wasFirst = await Promise.race([driving, condition(() => next === 'cancel')]);
    if (!wasFirst) await requestCancel(runId);
    return driving;
  }

  return CancellationScope.nonCancellable(async () => {
    while (workflowInfo().historyLength < maxHistoryEvents) {
      const errand = next;
      next = 'look';
      const standing = await perform(errand);
      if (standing !== 'open' && next === 'look') return standing;
      // Whoever answers the run from outside Temporal sends no signal, so the store is looked at now and then.
      lookMs = errand === 'look' ? Math.min(lookMs * 2, longestLookMs) : firstLookMs;
      await condition(() => next !== 'look', lookMs);
    }
    return continueAsNew<typeof planchartRun>(runId, next, lookMs);
  });
}
