import { type Clock, nextTurn } from '../agent/clock.js';

export interface SimulatedClock extends Clock {
  /** Resolves after this many simulated ms. */
  sleep(ms: number): Promise<void>;
  /** Moves the time on at once, as downtime would. */
  skip(ms: number): void;
  /** Keeps the time still until `work` settles. Wrap real I/O in it, or its timeout would pass at once. */
  hold<T>(work: Promise<T>): Promise<T>;
  /** How many timers are set. */
  pending(): number;
}

/** A clock for `createAgent` that jumps to its next timer whenever nothing else is left to do. `start` is in epoch ms. */
export function simulatedClock(start = Date.UTC(2030, 0)): SimulatedClock {
  type Timer = { at: number; callback: () => void };
  const timers = new Set<Timer>();
  let now = start;
  let holds = 0;
  let isTicking = false;

  // One timer a turn of the event loop, so that all that follows from it has happened before the next.
  function tickSoon(): void {
    if (isTicking || holds || !timers.size) return;
    isTicking = true;
    nextTurn(() => {
      isTicking = false;
      let next: Timer | undefined;
      for (const timer of timers) if (!next || timer.at < next.at) next = timer;
      if (holds || !next) return;
      timers.delete(next);
      now = Math.max(now, next.at);
      tickSoon();
      next.callback();
    });
  }

  function setTimeout(callback: () => void, ms: number): Timer {
    const timer = { at: now + ms, callback };
    timers.add(timer);
    tickSoon();
    return timer;
  }

  return {
    now: () => now,
    setTimeout,
    clearTimeout: (timer) => timers.delete(timer as Timer),
    sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
    skip(ms) {
      now += ms;
    },
    async hold(work) {
      holds++;
      try {
        return await work;
      } finally {
        holds--;
        tickSoon();
      }
    },
    pending: () => timers.size,
  };
}
