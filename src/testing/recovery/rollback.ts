// The fault `rollback`: a call has overwritten a value that an earlier one set, and a replan goes back to it.
import { isObject, type Json } from '../../../machines/json.js';
import type { Step } from '../../../machines/plan/plan.js';
import { brief } from '../../../machines/text.js';
import type { PlanRequest } from '../../models/roles.js';

/** The strings, numbers, booleans and nulls in a value, by their paths. */
export type Leaves = Map<string, Json>;

export function leavesOf(value: Json, path = 'world', leaves: Leaves = new Map()): Leaves {
  if (!isObject(value) && !Array.isArray(value)) return leaves.set(path, value);
  for (const [key, inner] of Object.entries(value)) leavesOf(inner, `${path}/${key}`, leaves);
  return leaves;
}

/** A place in the world that a step set to one of its own arguments. */
export interface Assignment {
  step: Pick<Step, 'id' | 'tool' | 'args'>;
  path: string;
  value: Json;
}

export function assignmentsOf(step: Assignment['step'], input: Json, before: Leaves, after: Leaves): Assignment[] {
  const given = new Set(leavesOf(input).values());
  const set = [...after].filter(([path, value]) => given.has(value) && before.get(path) !== value);
  return set.map(([path, value]) => ({ step, path, value }));
}

/** `overwritten`: what stands in the assignment's place. */
export interface Rollback extends Assignment {
  overwritten: Json;
}

/** The newest assignment that a call overwrote, given the world before and after that call. */
export function overwrittenBy(earlier: Assignment[], before: Leaves, after: Leaves): Rollback | undefined {
  for (const assignment of earlier.toReversed()) {
    const { path, value } = assignment;
    const overwritten = after.get(path);
    if (before.get(path) === value && overwritten !== undefined && overwritten !== value)
      return { ...assignment, overwritten };
  }
  return undefined;
}

const idOf = (again: boolean) => (again ? 'rollback-again' : 'rollback');

/**
 * Stands in for the planner: it lists the earlier call once more, and says `again` if the run will not have it otherwise.
 * With no plan left to give, it says what is wrong if that step passed for a success and left the later value in place.
 */
export function planRollback(
  rollback: Rollback,
  { reason, steps }: PlanRequest,
  world: Leaves,
): { steps: Step[] } | { problem?: string } {
  const { step, path, value, overwritten } = rollback;
  const last = steps.findLast(({ id }) => id === idOf(false) || id === idOf(true));
  if (last?.status === 'succeeded' && reason === 'continue') {
    if (world.get(path) !== overwritten) return {};
    const how = last.reused
      ? 'was not called again, as no later change was known to the run'
      : 'returned as if it had worked';
    return {
      problem: `a replan went back to the call of step ${step.id}, and ${step.tool} ${how}. But ${path} is still ${brief(overwritten)}, not ${brief(value)}.`,
    };
  }
  if (last?.attempts || last?.id === idOf(true)) return {};
  const again = reason === 'repair' || last !== undefined;
  return { steps: [{ id: idOf(again), tool: step.tool, args: step.args ?? {}, ...(again && { again }) }] };
}
