import type { Decision } from '../../machines/plan/plan.js';
import type { Planner, PlanRequest } from '../models/roles.js';

/**
 * A planner that gives these decisions in turn; one that is a function is called with the request. `requests` holds what
 * it was asked. Asked once too often, it throws, which blocks the run.
 */
export function scriptedPlanner(decisions: readonly (Decision | Planner)[]): Planner & { requests: PlanRequest[] } {
  const requests: PlanRequest[] = [];
  const planner: Planner = (request, context) => {
    const decision = decisions[requests.push(request) - 1];
    if (decision === undefined) {
      const why = request.problems?.join(' ') ?? request.replans.at(-1)?.message;
      throw new Error(
        `scriptedPlanner has no decision ${requests.length}, for a ${request.reason}${why ? `: ${why}` : '.'}`,
      );
    }
    return typeof decision === 'function' ? decision(request, context) : decision;
  };
  return Object.assign(planner, { requests });
}
