import type { ProviderFindOptions } from '@pydantic/genai-prices';
import { isObject } from '../../machines/json.js';
import { isAmount, type Rule } from '../option-rules.js';
import type { Model, Tokens } from './model.js';

/** US dollars for a million tokens. */
export interface Price {
  inputPerMillion: number;
  outputPerMillion: number;
  /** Default: `inputPerMillion`. */
  cachedInputPerMillion?: number;
}

export const aPrice: Rule = [
  '{ inputPerMillion, outputPerMillion, cachedInputPerMillion? }, in US dollars, each 0 or more',
  (price) => {
    if (!isObject(price)) return false;
    const { inputPerMillion, outputPerMillion, cachedInputPerMillion = 0, ...rest } = price;
    return [inputPerMillion, outputPerMillion, cachedInputPerMillion].every(isAmount) && !Object.keys(rest).length;
  },
];

/** Prices calls at the user's `price`, else from the bundled list of a known `seller`: a name alone may be a local model. */
export function pricing(
  model: string,
  price: Price | undefined,
  seller: ProviderFindOptions | undefined,
): Required<Pick<Model, 'cost' | 'hasPrice'>> {
  async function cost({ inputTokens, outputTokens, cachedTokens = 0 }: Tokens): Promise<number | undefined> {
    if (price) {
      const cached = cachedTokens * (price.cachedInputPerMillion ?? price.inputPerMillion);
      const fresh = (inputTokens - cachedTokens) * price.inputPerMillion;
      return (fresh + cached + outputTokens * price.outputPerMillion) / 1e6;
    }
    if (!seller) return undefined;
    const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
    const providerId = findProvider(seller)?.id;
    const usage = { input_tokens: inputTokens, output_tokens: outputTokens, cache_read_tokens: cachedTokens };
    return providerId === undefined ? undefined : calcPrice(usage, model, { providerId })?.total_price;
  }
  return { cost, hasPrice: async () => (await cost({ inputTokens: 1, outputTokens: 1 })) !== undefined };
}
