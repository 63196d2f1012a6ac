import type { Clock } from './clock.js';

/** A call that outlived its attempt, by ignoring a timeout or a pause. */
interface Straggler {
  running: number;
  endedAt?: number;
  /** What it returned in the end, which proves that it happened. */
  returned?: { value: unknown };
}

const remembered = 1000;

// By idempotency key, and for the whole process: the run may be resumed by another agent while the call goes on.
const stragglers = new Map<string, Straggler>();

export const stragglerOf = (key: string): Straggler | undefined => stragglers.get(key);

export function trackStraggler(key: string, call: Promise<unknown>, clock: Clock): void {
  const straggler = stragglers.get(key) ?? { running: 0 };
  straggler.running++;
  stragglers.set(key, straggler);
  const end = () => {
    straggler.running--;
    straggler.endedAt = clock.now();
  };
  call.then((value) => {
    straggler.returned = { value };
    end();
  }, end);
  for (const [oldKey, old] of stragglers) {
    if (stragglers.size <= remembered) break;
    if (!old.running) stragglers.delete(oldKey);
  }
}
