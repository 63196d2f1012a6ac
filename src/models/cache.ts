// Most providers cache a repeated prefix by themselves. These cache only up to a mark.
import type { JsonObject } from '../../machines/json.js';
import type { Message } from './dialect.js';

const isClaude = (model: string) => /claude/i.test(model);

/** GPT-5.6 and later mark the last message themselves, which leaves the system text uncached. Older ones refuse a mark. */
const takesBreakpoints = (model: string) => /(^|[/.])gpt-(5\.([6-9]|\d\d)|[6-9])(?!\d)/i.test(model);

const ephemeral = { type: 'ephemeral' };
const explicit = { mode: 'explicit' };

/** The fields to add to a message's text part in OpenAI's APIs. Gateways such as OpenRouter pass Claude's on. */
export function partMark(model: string, { role, endsPrefix }: Message): JsonObject | undefined {
  if (isClaude(model)) return endsPrefix ? { cache_control: ephemeral } : undefined;
  return takesBreakpoints(model) && role === 'system' ? { prompt_cache_breakpoint: explicit } : undefined;
}

/** The `providerOptions` of a message in the AI SDK. */
export function providerMark(provider: string, model: string, { role, endsPrefix }: Message): JsonObject | undefined {
  if (!endsPrefix) return undefined;
  if (provider === 'amazon-bedrock') {
    // An ARN does not say which model it stands for.
    return isClaude(model) || /nova|^arn:/.test(model) ? { bedrock: { cachePoint: { type: 'default' } } } : undefined;
  }
  if (isClaude(model) || provider === 'anthropic') return { anthropic: { cacheControl: ephemeral } };
  return takesBreakpoints(model) && role === 'system' ? { openai: { promptCacheBreakpoint: explicit } } : undefined;
}
