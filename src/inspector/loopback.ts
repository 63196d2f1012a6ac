import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type ErrorCode, PlanchartError } from '../../machines/errors.js';
import { getOwn } from '../../machines/json.js';
import { invalid, type Rule } from '../option-rules.js';

/** Handlers by method and path, such as `GET /`. */
type Routes = Record<string, (response: ServerResponse, query: URLSearchParams, request: IncomingMessage) => unknown>;

interface Loopback {
  server: Server;
  url: string;
  close(): Promise<void>;
}

export const aPort: Rule = [
  'a whole number from 0 to 65535',
  (value) => Number.isInteger(value) && Number(value) >= 0 && Number(value) <= 65_535,
];

const headers = new Map([
  ['cache-control', 'no-store'],
  // The token is in the address, so no other site may learn the address.
  ['referrer-policy', 'same-origin'],
  ['x-content-type-options', 'nosniff'],
  ['x-frame-options', 'DENY'],
]);

const statuses: Partial<Record<ErrorCode, number>> = {
  'invalid-options': 400,
  'invalid-response': 400,
  'run-not-found': 404,
  'run-busy': 409,
  'stale-request': 409,
  'tool-missing': 409,
};

export function send(response: ServerResponse, type: string, body: string, status = 200): void {
  response.writeHead(status, { 'content-type': `${type}; charset=utf-8` }).end(body);
}

/** Why a request is turned away, if it is. Host stops DNS rebinding, Origin other pages, and the token other users. */
function objection({ headers: { host, origin } }: IncomingMessage, given: string, token: string, port: number) {
  const hosts = ['127.0.0.1', 'localhost'].map((name) => new URL(`http://${name}:${port}`).host);
  if (!hosts.includes(host ?? '')) return `The inspector answers only as ${hosts.join(' or ')}.`;
  if (origin !== undefined && origin !== `http://${host}`) return 'The inspector answers only its own page.';
  const [offered, wanted] = [Buffer.from(given), Buffer.from(token)];
  if (offered.length === wanted.length && timingSafeEqual(offered, wanted)) return undefined;
  return 'The token is missing or out of date. Open the whole URL that the inspector printed when it started.';
}

/** Serves the routes on 127.0.0.1, to those who have the random token in `url`. */
export async function serveLoopback(owner: string, wantedPort: number, routes: Routes): Promise<Loopback> {
  const token = randomBytes(24).toString('hex');
  const server = createServer(async (request, response) => {
    response.setHeaders(headers);
    try {
      const { pathname, searchParams } = new URL(`http://127.0.0.1${request.url}`);
      const refused = objection(request, searchParams.get('token') ?? '', token, request.socket.localPort ?? 0);
      if (refused) return send(response, 'text/plain', refused, 403);
      const route = getOwn(routes, `${request.method} ${pathname}`);
      if (!route) return send(response, 'text/plain', 'The inspector has no such page.', 404);
      await route(response, searchParams, request);
    } catch (error) {
      const status = (error instanceof PlanchartError && statuses[error.code]) || 500;
      send(response, 'text/plain', error instanceof Error ? error.message : String(error), status);
    }
  });
  await once(server.listen(wantedPort, '127.0.0.1'), 'listening').catch(({ code }) => {
    const cause = code === 'EADDRINUSE' ? 'is in use' : `cannot be listened on (${code})`;
    throw invalid(owner, `port ${wantedPort} ${cause}. Choose another, or leave it out to get a free one.`);
  });
  return {
    server,
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
