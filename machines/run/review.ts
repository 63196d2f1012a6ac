import { type Checking, checkPlan, type Validating } from '../plan/check.js';
import type { CheckedPlan } from '../plan/plan.js';
import { parseDecision } from '../plan/schema.js';
import { changeFinder, changesBefore } from './changes.js';
import type { Draft } from './events.js';
import { asEarlier, repeatsDeadPlan, repeatsDeadScript } from './history.js';
import type { Policy } from './policy.js';
import { findStep, isReplacing } from './queries.js';
import type { RunState } from './state.js';
import { type Borrowing, borrowingsOf } from './thread.js';

/** What the check made of a planner's decision. `repeated`: its only fault is that it repeats a dead plan. `borrowings`: it cannot be checked until those are fetched. */
export type Review =
  | { plan: CheckedPlan }
  | { problems: string[]; repeated?: true }
  | { borrowings: Borrowing[] }
  | { question: string }
  | { impossible: string };

const deadPlan =
  'This plan makes exactly the calls that an earlier plan failed at, and nothing has changed since. ' +
  'Use other tools or arguments, ask the user, or say that the goal is impossible.';

/** Checks one decision against the run so far. A plan that a person wrote is never taken for thrashing. */
export function* reviewDraft(draft: Draft, run: RunState, policy: Policy, byPerson: boolean): Validating<Review> {
  const parsed = 'decision' in draft ? parseDecision(draft.decision) : draft;
  if ('problems' in parsed) return { problems: parsed.problems };
  const { decision } = parsed;
  if ('question' in decision) return { question: decision.question };
  if ('impossible' in decision) return { impossible: decision.impossible };

  const borrowings = borrowingsOf(run, decision);
  if (borrowings.length) return { borrowings };
  if (decision.script !== undefined) {
    const { issues } = yield { script: decision.script };
    if (issues) return { problems: issues.map(({ message }) => message) };
    if (!byPerson && repeatsDeadScript(run, decision.script)) return { problems: [deadPlan], repeated: true };
    return { plan: { ...decision, steps: [] } };
  }

  let findChanges: Checking['madeBy'] | undefined;
  const checking: Checking = {
    tools: policy.tools,
    earlier(id) {
      const step = findStep(run, id);
      return step && asEarlier(run, step);
    },
    madeBy(keys) {
      findChanges ??= changeFinder(run, policy, true);
      return findChanges(keys);
    },
    newestFirst: () => changesBefore(run, run.steps.size),
    replaces: byPerson || isReplacing(run),
    oneStep: run.about.mode === 'incremental',
    canDerive: policy.canDerive,
    maxRisk: policy.maxRisk,
  };
  const checked = yield* checkPlan(policy.hasPlanner ? decision : { answer: null, ...decision }, checking);
  const isDead = 'plan' in checked && !byPerson && repeatsDeadPlan(run, checked.plan, policy.approval !== 'never');
  return isDead ? { problems: [deadPlan], repeated: true } : checked;
}

/** One review for each candidate that awaits the check. A plan that was approved stands exactly as it was shown. */
export function* reviewDrafts(run: RunState, policy: Policy): Validating<Review[]> {
  const { drafts = [], proposal, approved = false } = run.planning;
  if (proposal && approved) return [{ plan: proposal }];
  const reviews: Review[] = [];
  for (const draft of drafts) reviews.push(yield* reviewDraft(draft, run, policy, approved));
  return reviews;
}
