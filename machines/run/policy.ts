import { getOwn } from '../json.js';
import type { ToolFacts } from '../plan/check.js';
import type { Risk } from '../plan/plan.js';
import type { RetryPolicy } from './backoff.js';
import type { Budget } from './budget.js';
import { type Trigger, triggers } from './events.js';
import type { StepState } from './state.js';

/** An agent's options as the guards read them: plain data, with every default filled in. */
export interface Policy {
  mode: 'plan' | 'incremental';
  /** `changes`: an inner run under `always`, whose reads need no approval. */
  approval: 'risky' | 'always' | 'changes' | 'never';
  retry: RetryPolicy;
  budget: Budget;
  replanOn: readonly Trigger[];
  concurrency: number;
  undoOnAbort: boolean | 'ask';
  candidates: number;
  /** Only a model's judgement counts as a model call. */
  observer: 'none' | 'function' | 'model';
  verifier: 'none' | 'function' | 'model';
  canDerive: boolean;
  /** Without one, a run has only the plan that it was given. */
  hasPlanner: boolean;
  /** For an inner run, the risk that its step was approved at. */
  maxRisk: Risk;
  tools: Record<string, ToolFacts>;
}

export const defaultPolicy: Policy = {
  mode: 'plan',
  approval: 'risky',
  retry: { maxAttempts: 3, baseMs: 1000, maxMs: 30_000 },
  budget: { replans: 3, toolCalls: 1000, modelCalls: 100, activeMs: 1_800_000 },
  replanOn: triggers,
  concurrency: 8,
  undoOnAbort: 'ask',
  candidates: 1,
  observer: 'none',
  verifier: 'none',
  canDerive: false,
  hasPlanner: true,
  maxRisk: 'high',
  tools: {},
};

export const factsOf = (policy: Policy, step: StepState): ToolFacts | undefined => getOwn(policy.tools, step.spec.tool);

/** A tool's own settings come before the agent's. */
export const retryOf = (policy: Policy, step: StepState | undefined): RetryPolicy => ({
  ...policy.retry,
  ...(step && factsOf(policy, step)?.retry),
});
