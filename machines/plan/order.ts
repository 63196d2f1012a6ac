import type { CheckedStep } from './plan.js';

/** A step that overlaps with no other. */
export const runsAlone = (step: CheckedStep): boolean => (step.effect !== 'read' && !step.concurrent) || !!step.undoes;

/**
 * Keeps the listed order, except that a step listed before one that it needs moves to just after it.
 * `needs` holds indexes. Steps in a cycle, or behind one, are left out.
 */
export function sortByNeeds(needs: readonly (readonly number[])[]): number[] {
  const order: number[] = [];
  const placed = needs.map(() => false);
  const missing = needs.map(() => 0);
  const waiters = new Map<number, number[]>();
  needs.forEach((needed, index) => {
    for (const need of needed) {
      if (placed[need]) continue;
      missing[index] = (missing[index] as number) + 1;
      const list = waiters.get(need);
      if (list) list.push(index);
      else waiters.set(need, [index]);
    }
    if (missing[index]) return;
    for (let at = order.push(index) - 1; at < order.length; at++) {
      const done = order[at] as number;
      placed[done] = true;
      for (const waiter of waiters.get(done) ?? []) {
        missing[waiter] = (missing[waiter] as number) - 1;
        if (!missing[waiter]) order.push(waiter);
      }
    }
  });
  return order;
}

/** The cycles among the steps that `sortByNeeds` left out: one for each knot, not every one through it. */
export function findCycles(needs: readonly (readonly number[])[], order: readonly number[]): number[][] {
  const placed = new Set(order);
  const seen = new Set(order);
  const cycles: number[][] = [];
  for (let start = 0; start < needs.length; start++) {
    const trail: number[] = [];
    let at = start;
    while (!seen.has(at)) {
      seen.add(at);
      trail.push(at);
      at = needs[at]?.find((need) => !placed.has(need)) as number;
    }
    if (trail.includes(at)) cycles.push(trail.slice(trail.indexOf(at)));
  }
  return cycles;
}
