import type { Reviewed } from '../../../machines/context.js';
import type { Job } from '../../../machines/jobs.js';
import type { Policy } from '../../../machines/run/policy.js';
import type { Deed, Entry, Ledger } from './ledger.js';

/** An event that the chart has just written, and all that the world knew before it. */
export interface Moment extends Entry {
  job: Job | undefined;
  stepId: string | undefined;
  deed: Deed | undefined;
  ledger: Ledger;
  policy: Policy;
  /** What the check found, if that is what the chart is reacting to. */
  review: Reviewed | undefined;
  cancelled: boolean;
  /** The tool calls that an outer run allows in all. */
  ration: number | undefined;
}

/** Whether any of these budgets is used up. */
export function isOutOf({ ledger, policy, elapsedMs, ration }: Moment, ...kinds: (keyof Ledger['spent'])[]): boolean {
  return kinds.some((kind) => {
    const limit = Math.min(policy.budget[kind] ?? Infinity, kind === 'toolCalls' ? (ration ?? Infinity) : Infinity);
    return ledger.spent[kind] + (kind === 'activeMs' ? elapsedMs : 0) >= limit;
  });
}
