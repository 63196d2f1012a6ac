import { setImmediate as nextTurn } from 'node:timers/promises';

/** A clock for `createAgent` on which time passes only when nothing else is left to do. It starts at 0. */
export function simulatedClock() {
  const timers = new Set();
  const held = new Set();
  let now = 0;
  const clock = {
    now: () => now,
    setTimeout(callback, ms) {
      const timer = { callback, dueAt: now + ms };
      timers.add(timer);
      return timer;
    },
    clearTimeout: (timer) => timers.delete(timer),
    sleep: (ms) => new Promise((resolve) => clock.setTimeout(resolve, Math.round(ms))),
    /** Time stands still until `work` settles, as while the script engine loads. */
    hold(work) {
      held.add(work);
      return work.finally(() => held.delete(work));
    },
    /** Fires timers in order until `work` settles. */
    async drive(work) {
      let isSettled = false;
      Promise.allSettled([work]).then(() => {
        isSettled = true;
      });
      for (await nextTurn(); !isSettled; await nextTurn()) {
        if (held.size > 0) {
          await Promise.allSettled(held);
          continue;
        }
        let first;
        for (const timer of timers) if (!first || timer.dueAt < first.dueAt) first = timer;
        if (!first) throw new Error('The work waits for something that is not on the simulated clock.');
        timers.delete(first);
        now = first.dueAt;
        first.callback();
      }
      return work;
    },
  };
  return clock;
}
