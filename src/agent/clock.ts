import { longestDelayMs } from '../../machines/limits.js';

/** Where an agent gets the time. Tests pass a simulated one. */
export interface Clock {
  /** Epoch ms. */
  now(): number;
  setTimeout(callback: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  setTimeout: (callback, ms) => setTimeout(callback, ms),
  clearTimeout: (timer) => clearTimeout(timer as number),
};

/** Calls back no earlier than `dueAt`, however far off that is. Returns a function that calls it off. */
export function alarm(clock: Clock, dueAt: number, callback: () => void): () => void {
  const arm = () => clock.setTimeout(ring, Math.min(Math.max(dueAt - clock.now(), 0), longestDelayMs));
  let timer = arm();
  function ring() {
    if (clock.now() < dueAt) timer = arm();
    else callback();
  }
  return () => clock.clearTimeout(timer);
}

// Taken now, so that a test's fake timers do not hold up a turn of the real event loop.
export const nextTurn = globalThis.setImmediate ?? globalThis.setTimeout;
const realNow = performance.now.bind(performance);
const longestTurnMs = 10;
let turn: { began: number; end: Promise<void> } | undefined;

/** Instant tools on a memory store never leave the microtask queue. This gives timers and I/O their turn when they are starved. */
export function breathe(): Promise<void> | undefined {
  turn ??= {
    began: realNow(),
    end: new Promise((resolve) =>
      nextTurn(() => {
        turn = undefined;
        resolve();
      }),
    ),
  };
  return realNow() - turn.began > longestTurnMs ? turn.end : undefined;
}
