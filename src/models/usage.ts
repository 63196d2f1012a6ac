import type { ModelUsage } from '../../machines/run/events.js';
import { isAmount } from '../option-rules.js';
import type { Tokens } from './model.js';

export const estimateTokens = (text: string): number => Math.ceil(new TextEncoder().encode(text).length / 4);

/** Some servers send zeros when they do not count. */
const counted = (count: unknown) => (isAmount(count) && count > 0 ? count : undefined);

/** Some providers count thinking only in the total. */
export const outputWithThinking = (input?: number, output?: number, total?: number): number | undefined =>
  input && total ? Math.max(output ?? 0, total - input) : output;

/** A call's tokens as the server `reported` them, with estimates from the `prompt` and `output` for those it left out. */
export function usageOf(reported: Partial<Tokens> | undefined, prompt: string, output: string): ModelUsage {
  const inputTokens = counted(reported?.inputTokens);
  const outputTokens = counted(reported?.outputTokens) ?? (inputTokens && output === '' ? 0 : undefined);
  const cachedTokens = Math.min(counted(reported?.cachedTokens) ?? 0, inputTokens ?? 0);
  const cacheWriteTokens = Math.min(counted(reported?.cacheWriteTokens) ?? 0, (inputTokens ?? 0) - cachedTokens);
  return {
    inputTokens: inputTokens ?? estimateTokens(prompt),
    outputTokens: outputTokens ?? estimateTokens(output),
    ...(cachedTokens > 0 && { cachedTokens }),
    ...(cacheWriteTokens > 0 && { cacheWriteTokens }),
    ...((!inputTokens || outputTokens === undefined) && { estimated: true }),
  };
}
