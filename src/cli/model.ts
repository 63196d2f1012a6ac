import { credentials, endpointOf } from '../models/endpoint.js';
import type { Model } from '../models/model.js';
import { openaiModel } from '../models/openai.js';
import type { AgentFlags } from './flags.js';
import { misuse } from './lifetime.js';
import { inFlagTerms } from './report.js';

/** A server's URL without what may be a key. Azure's `api-version` is the one part of a query known to be none. */
export function publicUrl(text: string): string {
  if (!URL.canParse(text)) return '';
  const { origin, pathname, searchParams } = new URL(text);
  const version = searchParams.get('api-version');
  return `${origin}${pathname}${version ? `?${new URLSearchParams({ 'api-version': version })}` : ''}`;
}

function accessOf({ baseUrl, apiKeyEnv }: AgentFlags) {
  const inherited = process.env.OPENAI_BASE_URL;
  const apiKey = apiKeyEnv && process.env[apiKeyEnv];
  // The name is not quoted, in case it is the key itself.
  if (apiKeyEnv && !apiKey) throw misuse('The variable that --api-key-env names is not set. Put the key in it.');
  // A remembered URL gets its query back from the environment that it came from.
  return { baseURL: inherited && publicUrl(inherited) === baseUrl ? inherited : baseUrl, apiKey };
}

/** The model that `--model` names. With `isNeeded`, a missing key is refused now rather than at the first call. */
export function modelOf(model: string, flags: AgentFlags, isNeeded: boolean): Model {
  const access = accessOf(flags);
  const price = flags.price && { inputPerMillion: flags.price[0], outputPerMillion: flags.price[1] };
  try {
    if (isNeeded) credentials(endpointOf(access.baseURL).url, access);
    return openaiModel({ model, price, ...access });
  } catch (error) {
    throw misuse(inFlagTerms((error as Error).message));
  }
}
