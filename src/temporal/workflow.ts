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
import type { Activities, Asleep, Instruction, RunProgress, Signal } from './protocol.js';

const { drive, requestCancel } = proxyActivities<Activities>({
  // The run's own budget is its deadline, but Temporal insists on one.
  startToCloseTimeout: '365 days',
  // Half a lease, as a frozen worker's open poll can swallow the first retry and cost a second timeout.
  heartbeatTimeout: '5 seconds',
  retry: { initialInterval: '100 ms', maximumInterval: '1 second' },
});

const firstPollMs = 10_000;
const longestPollMs = 3_600_000;
const maxHistoryEvents = 200;

/** Sees that a worker executes the run whenever it can go on. Knows the run's id, and nothing else about it. */
export async function planchartRun(
  runId: string,
  next: Instruction = 'resume',
  pollMs = firstPollMs,
): Promise<RunProgress> {
  const ask = (instruction: Signal) => () => {
    if (next !== 'cancel') next = instruction;
  };
  for (const signal of ['resume', 'cancel'] as const) setHandler(defineSignal(signal), ask(signal));
  // A cancel from Temporal's own tools aborts the run too, and its effects are undone before the workflow closes.
  CancellationScope.current().cancelRequested.catch(ask('cancel'));

  async function perform(instruction: Instruction): Promise<RunProgress | Asleep> {
    const activity = drive(runId, instruction);
    const wasFirst = await Promise.race([activity, condition(() => next === 'cancel')]);
    if (!wasFirst) await requestCancel(runId);
    return activity;
  }

  return CancellationScope.nonCancellable(async () => {
    while (workflowInfo().historyLength < maxHistoryEvents) {
      const instruction = next;
      next = 'look';
      const progress = await perform(instruction);
      if (typeof progress === 'string' && progress !== 'open' && next === 'look') return progress;
      const { sleepMs = Infinity, waits = true } = typeof progress === 'string' ? {} : progress;
      // Whoever answers the run from outside Temporal sends no signal, so the store is looked at now and then.
      pollMs = instruction === 'look' ? Math.min(pollMs * 2, longestPollMs) : firstPollMs;
      await condition(() => next !== 'look', waits ? Math.min(pollMs, sleepMs) : sleepMs);
    }
    return continueAsNew<typeof planchartRun>(runId, next, pollMs);
  });
}
