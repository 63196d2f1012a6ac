import type { ProviderFindOptions } from '@pydantic/genai-prices';
import { isObject } from '../../machines/json.js';
import { isAmount, type Rule } from '../option-rules.js';
import type { Tokens } from './model.js';

/** US dollars for a million tokens. */
export interface Price {
  inputPerMillion: number;
  outputPerMillion: number;
  /** Default: `inputPerMillion`. */
  cachedInputPerMillion?: number;
  /** Default: 1.25 times `inputPerMillion`, as Anthropic and OpenAI charge. */
  cacheWritePerMillion?: number;
}

export const aPrice: Rule = [
  '{ inputPerMillion, outputPerMillion, cachedInputPerMillion?, cacheWritePerMillion? }, in US dollars, each 0 or more',
  (price) => {
    if (!isObject(price)) return false;
    const { inputPerMillion, outputPerMillion, cachedInputPerMillion = 0, cacheWritePerMillion = 0, ...rest } = price;
    const amounts = [inputPerMillion, outputPerMillion, cachedInputPerMillion, cacheWritePerMillion];
    return amounts.every(isAmount) && !Object.keys(rest).length;
  },
];

type Cost = (tokens: Tokens) => number | undefined;

function costAt(price: Price): Cost {
  const {
    inputPerMillion: input,
    cachedInputPerMillion: read = input,
    cacheWritePerMillion: write = input * 1.25,
  } = price;
  return ({ inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 }) => {
    const fresh = (inputTokens - cachedTokens - cacheWriteTokens) * input;
    return (fresh + cachedTokens * read + cacheWriteTokens * write + outputTokens * price.outputPerMillion) / 1e6;
  };
}

async function listedCost(model: string, list: ProviderFindOptions | undefined): Promise<Cost> {
  if (!list) return () => undefined;
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  const providerId = findProvider(list)?.id;
  return ({ inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 }) => {
    const usage = {
      input_tokens: inputTokens,
      output_tokens: outputTokens,
      cache_read_tokens: cachedTokens,
      cache_write_tokens: cacheWriteTokens,
    };
    return providerId === undefined ? undefined : calcPrice(usage, model, { providerId })?.total_price;
  };
}

/**
 * Prices calls at the user's `price`, else from a known provider's bundled `list`: a name alone may be a local model.
 * After `load`, `cost` answers at once, which a call that is being abandoned needs.
 */
export function pricing(model: string, price: Price | undefined, list: ProviderFindOptions | undefined) {
  let loaded = price && costAt(price);
  async function load(): Promise<Cost> {
    loaded ??= await listedCost(model, list);
    return loaded;
  }
  return {
    load,
    cost: (tokens: Tokens) => (loaded ? loaded(tokens) : load().then((cost) => cost(tokens))),
    hasPrice: async () => (await load())({ inputTokens: 1, outputTokens: 1 }) !== undefined,
  };
}
