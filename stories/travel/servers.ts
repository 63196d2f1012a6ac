import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Provider, Providers } from './providers.js';

export type Urls = Record<keyof Providers, string>;

async function listen(provider: Provider) {
  const server = createServer(async (request, response) => {
    const { status, body } = await text(request)
      .then((sent) => provider.handle(request.method ?? 'GET', request.url ?? '/', JSON.parse(sent || '{}')))
      .catch((error: Error) => ({ status: 400, body: { error: error.message } }));
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** Serves each provider over HTTP, on a loopback port of its own. */
export async function serve(providers: Providers): Promise<{ urls: Urls; close(): Promise<void> }> {
  const airline = await listen(providers.airline);
  const hotels = await listen(providers.hotels);
  const payments = await listen(providers.payments);
  return {
    urls: { airline: airline.url, hotels: hotels.url, payments: payments.url },
    async close() {
      for (const { server } of [airline, hotels, payments]) {
        await new Promise((closed) => server.close(closed).closeAllConnections());
      }
    },
  };
}
