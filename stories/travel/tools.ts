import { defineTool } from 'planchart';
import * as z from 'zod';
import type { Send } from './client.js';
import type { Offer, Order, Providers } from './providers.js';

const search = z.object({ city: z.string() });
const booking = z.object({ offerId: z.string().describe('The id of an offer that a search returned') });
const charge = z.object({ amountEur: z.number().positive() });
// Output schemas tell the planner what it can refer to, as in `flights/0/id`.
const offers = z.array(z.object({ id: z.string(), name: z.string(), priceEur: z.number() }));
const order = z.object({ id: z.string(), item: z.string(), priceEur: z.number() });

type Call = { key: string; signal: AbortSignal };

export function travelTools(send: Send) {
  const offersFrom = (provider: keyof Providers) => ({
    input: search,
    output: offers,
    effect: 'read' as const,
    execute: ({ city }: { city: string }, { signal }: Call) =>
      send<Offer[]>(provider, 'GET', `/offers/${encodeURIComponent(city)}`, { signal }),
  });

  const ordersFrom = (provider: keyof Providers) => ({
    output: order,
    effect: 'write' as const,
    // One request, which nothing redirects or sends again: so a 4xx shows that no order was made.
    atomic: true,
    // These providers commit before they reply, or never. One with a queue behind its gateway needs far longer.
    settleMs: 200,
    // The key is the same over every attempt and restart of a step, so it serves as our reference on the order.
    execute: (input: object, { key, signal }: Call) =>
      send<Order>(provider, 'POST', '/orders', { body: { ...input, reference: key }, signal }),
    // After a timeout, a 5xx or a crash the order may exist. The run asks this before it would order again.
    async reconcile(_input: object, { key, signal }: Call) {
      const [output] = await send<Order[]>(provider, 'GET', `/references/${encodeURIComponent(key)}`, { signal });
      return output ? { happened: true as const, output } : { happened: false as const };
    },
    // Called, newest order first, if the run is cancelled, or falls short and a person says to undo it.
    undo: ({ id }: { id: string }, { signal }: Call) =>
      send(provider, 'DELETE', `/orders/${encodeURIComponent(id)}`, { signal }),
  });

  return {
    searchFlights: defineTool({ description: 'List return flights, cheapest first', ...offersFrom('airline') }),
    searchHotels: defineTool({ description: 'List three-night stays, cheapest first', ...offersFrom('hotels') }),
    bookFlight: defineTool({ description: 'Book one seat', input: booking, ...ordersFrom('airline') }),
    bookHotel: defineTool({ description: 'Book one room', input: booking, ...ordersFrom('hotels') }),
    pay: defineTool({
      description: "Charge the traveller's card, once, for the total of the bookings",
      input: charge,
      risk: 'high',
      ...ordersFrom('payments'),
    }),
  };
}
