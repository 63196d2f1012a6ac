import { setImmediate as nextTurn } from 'node:timers/promises';

/** A clock for `createAgent` on which time passes only when nothing else is left to do. It starts at 0. */
export function simulatedClock() {
  const timers = new Set();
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
    /** Fires timers in order until `work` settles. */
    async drive(work) {
      let isSettled = false;
      Promise.allSettled([work]).then(() => {
        isSettled = true;
      });
      for (await nextTurn(); !isSettled; await nextTurn()) {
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
