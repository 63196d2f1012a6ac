import type { ChatCompletionCreateParamsNonStreaming as Body } from 'openai/resources/chat/completions';
import { isObject, type JsonObject } from '../../machines/json.js';
import {
  aBoolean,
  aFunction,
  anAmount,
  checkOptions,
  invalid,
  oneOf,
  type Rule,
  wholeNumber,
} from '../option-rules.js';
import { type Completion, replyOf } from './completion.js';
import { credentials, endpointOf, isHeaderText, isOpenai } from './endpoint.js';
import { askErrorOf, complaintOf, redact } from './failure.js';
import { type Format, formats, negotiator, objectsTo } from './format.js';
import type { Model, ModelRequest } from './model.js';
import { aPrice, type Price, pricing } from './prices.js';
import { AskError } from './roles.js';

export type { Price };

const capFields = ['max_tokens', 'max_completion_tokens'] as const;
const ownFields = ['model', 'messages', 'response_format', 'stream', 'n', 'tools', ...capFields];

export interface OpenaiModelOptions {
  /** The server's name for the model, such as `gpt-5-mini`. */
  model: string;
  /** Default: `OPENAI_BASE_URL`, else `https://api.openai.com/v1`. */
  baseURL?: string | undefined;
  /** Default: `OPENAI_API_KEY`, but only for `OPENAI_BASE_URL` or, if that is not set, for OpenAI. Otherwise none. */
  apiKey?: string | undefined;
  /** Default: the provider's list price, where it is known. */
  price?: Price;
  /** Doubled once for a reply that is cut off. Default: not sent. */
  maxOutputTokens?: number;
  /** The server's name for that cap. Default: `max_completion_tokens` for OpenAI or a server that asks for it. */
  maxTokensField?: (typeof capFields)[number];
  /** Default: not sent. */
  temperature?: number;
  /** How to ask for JSON. Default: the best way that the server takes. */
  format?: Format;
  /** More fields for each request's body, such as `reasoning_effort`. */
  body?: JsonObject;
  headers?: Record<string, string>;
  /** Default: the global `fetch`. */
  fetch?: typeof fetch;
  /** Allows `apiKey` in a browser, where every visitor can read it. Default: false. */
  dangerouslyAllowBrowser?: boolean;
}

const rules: Record<keyof OpenaiModelOptions, Rule> = {
  model: ['the name of a model, such as "gpt-5-mini"', (name) => typeof name === 'string' && name.trim() !== ''],
  baseURL: ['a URL as a string', (url) => typeof url === 'string'],
  apiKey: ['a string of printable ASCII characters', isHeaderText],
  price: aPrice,
  maxOutputTokens: wholeNumber(1),
  maxTokensField: oneOf(capFields),
  temperature: anAmount,
  format: oneOf(formats),
  body: [
    `an object with none of ${ownFields.join(', ')} (the cap on a reply is "maxOutputTokens")`,
    (body) => isObject(body) && !ownFields.some((field) => field in body),
  ],
  headers: [
    'a plain object of header names and printable ASCII strings',
    (headers) =>
      isObject(headers) &&
      !(Symbol.iterator in headers) &&
      Object.entries(headers).every(([name, value]) => /^[\w-]+$/.test(name) && isHeaderText(value)),
  ],
  fetch: aFunction,
  dangerouslyAllowBrowser: aBoolean,
};

/** The client is loaded at the first call, so a process that only reads runs never pays for it. */
async function clientFor(url: URL, options: OpenaiModelOptions) {
  const { OpenAI } = await import('openai');
  class Client extends OpenAI {
    // Version 6 drops an error body that is not under `error`.
    protected override makeStatusError(status: number, body: object, message: string | undefined, headers: Headers) {
      return super.makeStatusError(status, { error: body ?? message }, message, headers);
    }
  }
  return new Client({
    baseURL: url.origin + url.pathname,
    defaultQuery: Object.fromEntries(url.searchParams),
    // The client insists on a key, and adds headers from the environment whatever the host: ours replace them all.
    apiKey: 'unused',
    fetch: (target, init) => {
      const { headers } = credentials(url, options);
      // A redirect would carry the prompt and custom headers to a host that the user never named.
      return (options.fetch ?? fetch)(target, { ...init, headers, redirect: 'manual' });
    },
    maxRetries: 0,
    dangerouslyAllowBrowser: options.dangerouslyAllowBrowser ?? !options.apiKey,
  });
}

const complain = (error: unknown) => complaintOf(error, isObject(error) ? error.error : undefined);

/** A model behind the Chat Completions API: OpenAI, Ollama, vLLM, llama.cpp, DeepSeek, Gemini and the like. */
export function openaiModel(options: OpenaiModelOptions): Model {
  checkOptions('openaiModel', options, rules);
  const { model, temperature, maxOutputTokens } = options;
  if (model === undefined) throw invalid('openaiModel', `"model" must be ${rules.model[0]}.`);
  const url = endpointOf(options.baseURL);
  const who = `${model} at ${url.host}`;
  const negotiate = negotiator(options.format, complain);
  let capField = options.maxTokensField ?? (isOpenai(url) ? 'max_completion_tokens' : 'max_tokens');
  let client: ReturnType<typeof clientFor> | undefined;

  async function send(request: ModelRequest, format: Format, field = capField): Promise<Completion> {
    const { system, prompt, schema, signal, maxOutputTokens: cap } = request;
    const body: Body = {
      ...options.body,
      model,
      messages: [
        { role: 'system', content: system },
        { role: 'user', content: prompt },
      ],
      ...(format === 'json_schema' && {
        response_format: { type: format, json_schema: { name: 'reply', strict: true, schema } },
      }),
      ...(format === 'json_object' && { response_format: { type: format } }),
      ...(temperature !== undefined && { temperature }),
      ...(cap !== undefined && { [field]: cap }),
    };
    client ??= clientFor(url, options);
    try {
      const completion = await (await client).chat.completions.create(body, { signal });
      capField = field;
      return completion;
    } catch (error) {
      const mayRename = cap !== undefined && field === 'max_tokens' && !options.maxTokensField;
      if (!mayRename || !objectsTo(/max_completion_tokens/, complain(error))) throw error;
      return send(request, format, 'max_completion_tokens');
    }
  }

  return {
    name: model,
    provider: isOpenai(url) ? 'openai' : url.host,
    ...(maxOutputTokens !== undefined && { maxOutputTokens }),
    ...pricing(model, options.price, sellerOf(url)),
    async generate(request) {
      const { secrets } = credentials(url, options);
      const completion = await negotiate((format) => send(request, format)).catch((error: unknown) => {
        request.signal.throwIfAborted();
        if (error instanceof SyntaxError) return undefined;
        throw failure(who, error, secrets);
      });
      const reply = replyOf(completion);
      if (reply) return reply.stop === 'refused' ? { ...reply, text: redact(reply.text, secrets) } : reply;
      if (isObject(completion) && completion.error) {
        throw askErrorOf(who, { ...complaintOf('no reason given', completion), lost: true }, secrets);
      }
      throw new AskError('transient', `${who} sent no finished chat completion. Check its URL (most end in /v1).`);
    },
  };
}

/** No price list covers a server without TLS, so a local one never loads the lists. */
function sellerOf(url: URL) {
  if (isOpenai(url)) return { providerId: 'openai' };
  return url.protocol === 'https:' ? { providerApiUrl: url.origin } : undefined;
}

function failure(who: string, error: unknown, secrets: string[]): AskError {
  const status = isObject(error) ? Number(error.status) : 0;
  if (!(status >= 300 && status < 400)) return askErrorOf(who, complain(error), secrets);
  return new AskError('blocked', `${who} answered with a redirect (${status}). Set "baseURL" to the final address.`);
}
