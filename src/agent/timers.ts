import type { Time } from '../../machines/context.js';
import { alarm, type Clock, stopwatch, tickMs } from './clock.js';

/** A session's time: its backoffs, its deadline, and a stopwatch that tells work from a clock that jumped. */
export class Timers {
  time: () => Time;
  private readonly clock: Clock;
  private readonly alarms = new Set<() => void>();
  private isWatching = false;

  constructor(clock: Clock) {
    this.clock = clock;
    this.time = stopwatch(clock);
  }

  after(ms: number, callback: () => void): void {
    const clear = alarm(this.clock, ms, () => {
      this.alarms.delete(clear);
      callback();
    });
    this.alarms.add(clear);
  }

  /** Keeps the stopwatch read, and calls `onDeadline` when `leftMs` comes to nothing. Cheap to call again. */
  watch(leftMs: (time: Time) => number, onDeadline: () => void): void {
    if (this.isWatching) return;
    const ms = Math.min(leftMs(this.time()), this.clock.monotonic ? tickMs : Infinity);
    if (ms === Infinity) return;
    this.isWatching = true;
    this.after(ms, () => {
      if (leftMs(this.time()) <= 0) onDeadline();
      if (!this.isWatching) return;
      this.isWatching = false;
      this.watch(leftMs, onDeadline);
    });
  }

  /** Clears every timer, and counts the clock's jumps on from `skewMs`. */
  reset(skewMs?: number): void {
    for (const clear of this.alarms) clear();
    this.alarms.clear();
    this.isWatching = false;
    if (skewMs !== undefined) this.time = stopwatch(this.clock, skewMs);
  }
}
