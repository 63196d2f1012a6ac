import { listen } from '../listen.js';
import type { Providers } from './providers.js';

export type Urls = Record<keyof Providers, string>;

/** Serves each provider over HTTP, on a loopback port of its own. */
export async function serve(providers: Providers): Promise<{ urls: Urls; close(): Promise<void> }> {
  const airline = await listen(providers.airline);
  const hotels = await listen(providers.hotels);
  const payments = await listen(providers.payments);
  return {
    urls: { airline: airline.url, hotels: hotels.url, payments: payments.url },
    async close() {
      for (const server of [airline, hotels, payments]) await server.close();
    },
  };
}
