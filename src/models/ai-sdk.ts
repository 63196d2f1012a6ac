import { isObject, type JsonObject } from '../../machines/json.js';
import { anAmount, anObject, checkOptions, invalid, oneOf, wholeNumber } from '../option-rules.js';
import { textOf } from './completion.js';
import { tryParseJson } from './extract.js';
import { askErrorOf, type Complaint, complaintOf, redact } from './failure.js';
import { type Format, formats, negotiator } from './format.js';
import type { Model, ModelReply } from './model.js';
import { aPrice, type Price, pricing } from './prices.js';
import { AskError } from './roles.js';

export { type AiSdkOverride, type AiSdkTool, aiSdkTools } from '../tools/ai-sdk.js';
export type { Price };

const versions = ['v2', 'v3', 'v4'] as const;

type Count = number | undefined;

interface Generated {
  content: unknown[];
  structuredOutputText?: string | undefined;
  finishReason: string | { unified: string };
  usage?: {
    inputTokens?: Count | { total?: Count; cacheRead?: Count };
    outputTokens?: Count | { total?: Count };
    totalTokens?: Count;
    cachedInputTokens?: Count;
  };
  warnings?: unknown[];
}

/** The part of an AI SDK language model that is used, so that `ai` is no dependency. */
export interface AiSdkLanguageModel {
  readonly specificationVersion: (typeof versions)[number];
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: { prompt: unknown[] }): PromiseLike<Generated>;
}

export interface AiSdkModelOptions {
  /** Default: the provider's list price, where it is known. */
  price?: Price;
  /** Doubled once for a reply that is cut off. Default: the provider's. */
  maxOutputTokens?: number;
  /** Default: not sent. */
  temperature?: number;
  /** How to ask for JSON. Default: the best way that the provider takes. */
  format?: Format;
  /** Passed on as they are. */
  providerOptions?: Record<string, JsonObject>;
}

function complain(error: unknown): Complaint {
  const { responseBody, isRetryable } = isObject(error) ? error : ({} as JsonObject);
  const complaint = complaintOf(error, typeof responseBody === 'string' ? tryParseJson(responseBody).value : undefined);
  // The provider holds the key, so an echo of it cannot be picked out of the server's words.
  const words = complaint.status === 401 ? 'the key was not accepted' : complaint.words;
  return { ...complaint, words, lost: complaint.lost || isRetryable === true };
}

function usageOf({ inputTokens, outputTokens, totalTokens, cachedInputTokens }: Generated['usage'] = {}) {
  const input = typeof inputTokens === 'object' ? inputTokens : { total: inputTokens, cacheRead: cachedInputTokens };
  const output = typeof outputTokens === 'object' ? outputTokens.total : outputTokens;
  // Some providers count thinking only in the total.
  const rest = totalTokens && input.total ? Math.max(output ?? 0, totalTokens - input.total) : output;
  return { inputTokens: input.total, outputTokens: rest, cachedTokens: input.cacheRead };
}

function replyOf(who: string, result: Generated): ModelReply {
  const finish = typeof result.finishReason === 'object' ? result.finishReason.unified : result.finishReason;
  if (finish === 'error' || finish === 'interrupted') throw new AskError('transient', `${who} broke off its reply.`);
  const stop = finish === 'length' ? 'truncated' : finish === 'content-filter' ? 'refused' : undefined;
  return {
    text: result.structuredOutputText ?? textOf(result.content),
    usage: usageOf(result.usage),
    warnings: (result.warnings ?? []).map((warning) => redact(`${who} warns: ${JSON.stringify(warning)}`)),
    ...(stop && { stop }),
  };
}

/** Any AI SDK language model object, such as `anthropic('claude-sonnet-4-5')`. */
export function aiSdkModel(model: AiSdkLanguageModel, options: AiSdkModelOptions = {}): Model {
  if (typeof model === 'string') {
    throw invalid('aiSdkModel', "an id alone would go through a gateway. Pass a model object, as in anthropic('id').");
  }
  if (typeof model?.doGenerate !== 'function' || !versions.includes(model.specificationVersion)) {
    const wanted = `a language model of specification ${versions.join(', ')} (AI SDK 5 or later)`;
    throw invalid('aiSdkModel', `the model must be ${wanted}, as a provider returns it: anthropic('id').`);
  }
  checkOptions('aiSdkModel', options, {
    price: aPrice,
    maxOutputTokens: wholeNumber(1),
    temperature: anAmount,
    format: oneOf(formats),
    providerOptions: anObject,
  });
  const { price, format, maxOutputTokens, ...settings } = options;
  const [provider = ''] = model.provider.split('.');
  const who = `${model.modelId} (${provider})`;
  const negotiate = negotiator(format, complain);

  return {
    name: model.modelId,
    provider,
    ...(maxOutputTokens !== undefined && { maxOutputTokens }),
    // The price lists would take "openai-compatible" for OpenAI.
    ...pricing(model.modelId, price, provider.includes('compatible') ? undefined : { providerId: provider }),
    async generate({ system, prompt, schema, signal, maxOutputTokens }) {
      const callIn = (format: Format) => ({
        ...settings,
        prompt: [
          { role: 'system', content: system },
          { role: 'user', content: [{ type: 'text', text: prompt }] },
        ],
        ...(format === 'json_schema' && { responseFormat: { type: 'json', name: 'reply', schema } }),
        ...(format === 'json_object' && { responseFormat: { type: 'json' } }),
        ...(maxOutputTokens !== undefined && { maxOutputTokens }),
        abortSignal: signal,
      });
      const result = await negotiate((format) => model.doGenerate(callIn(format))).catch((error: unknown) => {
        signal.throwIfAborted();
        throw askErrorOf(who, complain(error));
      });
      return replyOf(who, result);
    },
  };
}
