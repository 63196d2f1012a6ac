import { bodyOf, request, type Sent } from '../request.js';
import type { Providers } from './providers.js';
import type { Urls } from './servers.js';

/** Sends one request to a provider, and returns the body of its reply. */
export type Send = <Body>(
  to: keyof Providers,
  method: 'GET' | 'POST' | 'DELETE',
  path: string,
  sent: Sent,
) => Promise<Body>;

export const overHttp =
  (urls: Urls): Send =>
  (to, method, path, sent) =>
    request(method, urls[to] + path, sent);

/** The same providers with no network between, for checks that run the story thousands of times. */
export const inProcess =
  (providers: Providers): Send =>
  async (to, method, path, { body }) => {
    const reply = providers[to].handle(method, path, body);
    return bodyOf(reply.status, JSON.parse(JSON.stringify(reply.body)));
  };
