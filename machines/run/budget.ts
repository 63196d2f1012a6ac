import type { ModelUsage } from './events.js';

/** A limit that is left out is no limit. */
export interface Budget {
  replans?: number;
  toolCalls?: number;
  modelCalls?: number;
  /** Input and output tokens together. */
  tokens?: number;
  usd?: number;
  /** Time spent working. Backoffs, waiting for a person, downtime and a suspended machine do not count. */
  activeMs?: number;
}

export interface Usage {
  toolCalls: number;
  modelCalls: number;
  inputTokens: number;
  outputTokens: number;
  /** Absent until a model with a known price has been called. */
  usd?: number;
  /** Some of the tokens were estimated, because the server reported none. */
  estimated?: boolean;
  activeMs: number;
}

export const noUsage: Usage = { toolCalls: 0, modelCalls: 0, inputTokens: 0, outputTokens: 0, activeMs: 0 };

export function addTokens<T extends ModelUsage>(total: T, more: ModelUsage): T {
  return {
    ...total,
    inputTokens: total.inputTokens + more.inputTokens,
    outputTokens: total.outputTokens + more.outputTokens,
    ...(more.usd !== undefined && { usd: (total.usd ?? 0) + more.usd }),
    ...(more.estimated && { estimated: true }),
  };
}

/** Adds what an inner run has spent since `before`. */
export function addUsage(total: Usage, now: Usage, before: Usage): Usage {
  const sum = { ...total, ...(now.estimated && { estimated: true }) };
  for (const kind of ['toolCalls', 'modelCalls', 'inputTokens', 'outputTokens', 'usd'] as const) {
    if (now[kind] !== undefined) sum[kind] = (total[kind] ?? 0) + (now[kind] - (before[kind] ?? 0));
  }
  return sum;
}

/** The budgets that add up over a run and its inner runs. */
export const shared = ['toolCalls', 'modelCalls', 'tokens', 'usd'] as const;

export function spent(usage: Usage, kind: (typeof shared)[number] | 'activeMs'): number {
  return kind === 'tokens' ? usage.inputTokens + usage.outputTokens : (usage[kind] ?? 0);
}

export const left = (budget: Budget, usage: Usage, kind: (typeof shared)[number] | 'activeMs'): number =>
  (budget[kind] ?? Number.POSITIVE_INFINITY) - spent(usage, kind);
