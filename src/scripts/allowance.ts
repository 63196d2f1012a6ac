// How much a script may do between two results.
import { limits } from '../../machines/limits.js';

/** Most turns are shorter than this, and never need the CPU time. */
const firstLookMs = 20;
/** However busy the machine is, a turn ends after this many times its limit. */
const longestStretch = 2.5;

const realNow = performance.now.bind(performance);

/** A browser has no CPU time to give, so there the time that passes counts. */
function cpuMs(): number {
  const used = globalThis.process?.cpuUsage?.();
  return used ? (used.user + used.system) / 1000 : realNow();
}

/** Time is CPU time, so that a script which ran on an idle machine can be replayed on a busy one. */
export class Allowance {
  private instructionsLeft: number;
  private readonly startedAt = realNow();
  private nextLookAt = this.startedAt + firstLookMs;
  private cpuAtFirstLook: number | undefined;

  constructor(instructions: number) {
    this.instructionsLeft = instructions;
  }

  /** Counts these instructions in, and says whether the script must stop. */
  isSpent(instructions = 0): boolean {
    this.instructionsLeft -= instructions;
    const now = realNow();
    if (this.instructionsLeft >= 0 && now >= this.nextLookAt) {
      this.cpuAtFirstLook ??= cpuMs();
      const cpuLeft = limits.scriptTurnMs - (cpuMs() - this.cpuAtFirstLook);
      const left = Math.min(cpuLeft, longestStretch * limits.scriptTurnMs - (now - this.startedAt));
      this.nextLookAt = now + left;
      if (left <= 0) this.instructionsLeft = -1;
    }
    return this.instructionsLeft < 0;
  }
}
