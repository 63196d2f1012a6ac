import { invalid } from '../option-rules.js';
import { AskError } from './roles.js';

const openaiURL = 'https://api.openai.com/v1';

const env = (name: string) => globalThis.process?.env?.[name]?.trim() || undefined;

export const isOpenai = (url: URL): boolean => url.protocol === 'https:' && /^(\w+\.)?api\.openai\.com$/.test(url.host);
export const isHeaderText = (value: unknown): value is string =>
  typeof value === 'string' && /^[ -~]*$/.test(value.trim());

export interface Access {
  apiKey?: string | undefined;
  headers?: Record<string, string>;
}

/** The server's base URL: the option, else `OPENAI_BASE_URL`, else OpenAI's. It may have been given with an API's path. */
export function endpointOf(baseURL: string | undefined): { url: URL; api: 'chat' | 'responses' } {
  const text = baseURL ?? env('OPENAI_BASE_URL') ?? openaiURL;
  const source = baseURL === undefined ? 'OPENAI_BASE_URL' : '"baseURL"';
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw invalid('openaiModel', `${source} must be an http or https URL, such as http://localhost:11434/v1.`);
  }
  if (url.username || url.password) {
    throw invalid('openaiModel', `${source} must not hold a user name or password. Use "apiKey" or "headers".`);
  }
  const api = /\/responses\/?$/.test(url.pathname) ? 'responses' : 'chat';
  url.pathname = url.pathname.replace(/\/(chat\/completions|responses)\/?$/, '');
  return { url, api };
}

/** The environment's credentials belong to `OPENAI_BASE_URL` if it is set, else to OpenAI, and go nowhere else. */
function ownsEnvironment(url: URL): boolean {
  const text = env('OPENAI_BASE_URL') ?? openaiURL;
  const home = URL.canParse(text) ? new URL(text) : undefined;
  return home !== undefined && (home.origin === url.origin || (isOpenai(home) && isOpenai(url)));
}

/** Every header of a request, and the texts that no message may show. Read at each call, so a fixed key is seen on resume. */
export function credentials(url: URL, options: Access) {
  const inherited = (name: string) => {
    const value = ownsEnvironment(url) ? env(name) : undefined;
    if (value && !isHeaderText(value)) throw new AskError('blocked', `${name} holds a character that no header may.`);
    return value;
  };
  const key = options.apiKey?.trim() ?? inherited('OPENAI_API_KEY');
  const headers = new Headers({ accept: 'application/json', 'content-type': 'application/json' });
  const given = {
    authorization: key && `Bearer ${key}`,
    'openai-organization': inherited('OPENAI_ORG_ID'),
    'openai-project': inherited('OPENAI_PROJECT_ID'),
    ...options.headers,
  };
  for (const [name, value] of Object.entries(given)) if (value) headers.set(name, value);
  if (isOpenai(url) && !headers.has('authorization')) {
    const wayOut = ownsEnvironment(url)
      ? 'Set OPENAI_API_KEY, or pass "apiKey". For a local server, pass "baseURL".'
      : 'OPENAI_API_KEY goes only to OPENAI_BASE_URL, so pass "apiKey".';
    throw new AskError('blocked', `There is no API key for ${url.host}. ${wayOut}`);
  }
  // Short values, such as a placeholder key or an API version, are no secret, and hiding them would garble messages.
  const others = [...Object.values(options.headers ?? {}), ...url.searchParams.values()].flatMap((value) =>
    value.split(' '),
  );
  const secrets = [...(key && key.length > 3 ? [key] : []), ...others.filter((value) => value.length >= 8)];
  return { headers, secrets };
}
