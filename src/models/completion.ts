import type { ChatCompletion } from 'openai/resources/chat/completions';
import { isObject } from '../../machines/json.js';
import type { ModelReply } from './model.js';

type Loose<T> = { [Key in keyof T]?: T[Key] extends object | undefined ? Loose<T[Key]> | null : T[Key] };

/** Compatible servers leave out much of it, and the client takes any 200 for one. */
export type Completion = Loose<ChatCompletion> | null | undefined;

/** A reasoning model may send its text as parts, among parts of other types. */
export const textOf = (content: unknown): string =>
  Array.isArray(content)
    ? content.map((part) => (isObject(part) && part.type === 'text' ? textOf(part.text) : '')).join('')
    : typeof content === 'string'
      ? content
      : '';

/** The reply in a completion, unless it holds none or the server broke off. */
export function replyOf(completion: Completion): ModelReply | undefined {
  const choice = completion?.choices?.[0];
  const finish = String(choice?.finish_reason);
  if (!choice || finish === 'error' || finish === 'insufficient_system_resource') return undefined;
  const { prompt_tokens: input, completion_tokens: output, total_tokens: total } = completion?.usage ?? {};
  const cachedTokens = completion?.usage?.prompt_tokens_details?.cached_tokens;
  // Some servers count thinking only in the total.
  const outputTokens = input && total ? Math.max(output ?? 0, total - input) : output;
  const usage = { inputTokens: input, outputTokens, cachedTokens };
  const refusal = textOf(choice.message?.refusal);
  if (refusal || finish === 'content_filter') return { text: refusal, stop: 'refused', usage };
  const isCut = finish === 'length' || finish === 'model_length';
  return { text: textOf(choice.message?.content), usage, ...(isCut && { stop: 'truncated' }) };
}
