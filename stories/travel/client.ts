import type { Providers } from './providers.js';
import type { Urls } from './servers.js';

/** Sends one request to a provider, and returns the body of its reply. */
export type Send = <Body>(
  to: keyof Providers,
  method: 'GET' | 'POST' | 'DELETE',
  path: string,
  options: { body?: Record<string, unknown>; signal: AbortSignal },
) => Promise<Body>;

/** The `status` on the error is how the run tells a refusal (4xx) from a call that may have happened (5xx). */
function bodyOf<Body>(status: number, body: unknown): Body {
  if (status < 400) return body as Body;
  throw Object.assign(new Error(`HTTP ${status}: ${(body as { error: string }).error}`), { status });
}

export const overHttp =
  (urls: Urls): Send =>
  async (to, method, path, { body, signal }) => {
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(urls[to] + path, { method, headers, body: JSON.stringify(body), signal });
    return bodyOf(response.status, await response.json());
  };

/** The same providers with no network between, for checks that run the story thousands of times. */
export const inProcess =
  (providers: Providers): Send =>
  async (to, method, path, { body }) => {
    const reply = providers[to].handle(method, path, body);
    return bodyOf(reply.status, JSON.parse(JSON.stringify(reply.body)));
  };
