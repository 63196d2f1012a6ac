import { currentSteps, isOver, keyOf } from '../../machines/run/queries.js';
import type { RunState } from '../../machines/run/state.js';
import type { Clock } from './clock.js';

/** A call that outlived its attempt, by ignoring a timeout or a pause. */
interface Overdue {
  running: number;
  endedAt?: number;
  /** What it returned in the end, which proves that it happened. */
  returned?: { value: unknown };
}

const remembered = 1000;

// By idempotency key, and for the whole process: the run may be resumed by another agent while the call goes on.
const overdueCalls = new Map<string, Overdue>();

export const overdueCall = (key: string): Overdue | undefined => overdueCalls.get(key);

/** The steps whose calls are still running here, which another process could not tell. */
export const lingeringSteps = (run: RunState): string[] =>
  currentSteps(run).flatMap((step) =>
    step.more.unknown && !isOver(step) && overdueCall(keyOf(run, step))?.running ? step.spec.id : [],
  );

export function trackOverdue(key: string, call: Promise<unknown>, clock: Clock): void {
  const overdue = overdueCalls.get(key) ?? { running: 0 };
  overdue.running++;
  overdueCalls.set(key, overdue);
  const end = () => {
    overdue.running--;
    overdue.endedAt = clock.now();
  };
  call.then((value) => {
    overdue.returned = { value };
    end();
  }, end);
  for (const [oldKey, old] of overdueCalls) {
    if (overdueCalls.size <= remembered) break;
    if (!old.running) overdueCalls.delete(oldKey);
  }
}
