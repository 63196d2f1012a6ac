import type { Time } from '../../machines/context.js';
import { longestDelayMs } from '../../machines/limits.js';

/** Where an agent gets the time. Tests pass a simulated one. */
export interface Clock {
  /** Epoch ms. */
  now(): number;
  /** Ms since any fixed point, which setting the clock does not move. Default: `now`. */
  monotonic?(): number;
  setTimeout(callback: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
  /** For a simulated clock: keeps the time still until real work settles. */
  hold?<T>(work: Promise<T>): Promise<T>;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  setTimeout: (callback, ms) => setTimeout(callback, ms),
  clearTimeout: (timer) => clearTimeout(timer as number),
};

let zone: { offset: number; name: string } | undefined;

/** Looked up again only when the offset has changed, as a look costs several steps. */
export function hostTimeZone(): string {
  const offset = new Date().getTimezoneOffset();
  if (zone?.offset !== offset) zone = { offset, name: new Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC' };
  return zone.name;
}

/** Calls back after at least `ms`, however long that is. Returns a function that calls it off. */
export function alarm(clock: Clock, ms: number, callback: () => void): () => void {
  const read = () => clock.monotonic?.() ?? clock.now();
  const due = read() + ms;
  const arm = (left: number) => clock.setTimeout(ring, Math.min(Math.max(Math.ceil(left), 0), longestDelayMs));
  let timer = arm(ms);
  function ring() {
    if (read() < due) timer = arm(due - read());
    else callback();
  }
  return () => clock.clearTimeout(timer);
}

/** How often a stopwatch must be read. Not every system's monotonic clock stops while the machine is suspended. */
export const tickMs = 1000;
const longestTickMs = 3 * tickMs;
const smallestJumpMs = 100;

/** Reads the time, and how far the clock has moved with no time passing, counting on from `skewMs`. */
export function stopwatch(clock: Clock, skewMs = 0): () => Time {
  let told = skewMs;
  let skew = skewMs;
  let last = { at: clock.now(), tick: clock.monotonic?.() };
  return () => {
    const now = { at: clock.now(), tick: clock.monotonic?.() };
    if (now.tick !== undefined) skew += now.at - last.at - Math.min(now.tick - (last.tick ?? 0), longestTickMs);
    if (Math.abs(skew - told) >= smallestJumpMs) told = Math.round(skew);
    last = now;
    return { at: now.at, skewMs: told };
  };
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
