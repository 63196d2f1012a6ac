export interface RetryPolicy {
  /** Calls of one step, the first included. */
  maxAttempts: number;
  baseMs: number;
  maxMs: number;
}

/** A number in [0, 1) from text (FNV-1a, then mixed), so that jitter differs between runs and yet can be replayed. */
export function spread(seed: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < seed.length; i++) hash = Math.imul(hash ^ seed.charCodeAt(i), 0x01000193);
  return (Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) >>> 0) / 2 ** 32;
}

/** The wait after this many failures: between half and all of a doubling delay, and never less than was asked for. */
export function backoffMs({ baseMs, maxMs }: RetryPolicy, failures: number, seed: string, retryAfterMs = 0): number {
  const delay = Math.min(maxMs, baseMs * 2 ** Math.min(failures - 1, 60));
  return Math.ceil(Math.max(delay * (0.5 + spread(seed) / 2), retryAfterMs));
}
