// The outside world. Like many real services, none of these deduplicates: a request sent twice books twice.
import type { Reply } from '../listen.js';

export interface Offer {
  id: string;
  name: string;
  priceEur: number;
}

/** A booking or a charge. `reference` is the caller's own, to find it by. */
export interface Order {
  id: string;
  reference: string;
  item: string;
  priceEur: number;
  cancelled: boolean;
}

export interface Provider {
  /** Every order ever made, cancelled ones too. */
  orders: Order[];
  handle(method: string, path: string, body?: Record<string, unknown>): Reply;
}

export type Providers = Record<'airline' | 'hotels' | 'payments', Provider>;

type Quote = (body: Record<string, unknown>) => Pick<Order, 'item' | 'priceEur'> | Reply;

const refusal = (status: number, error: string): Reply => ({ status, body: { error } });

function provider(prefix: string, offers: Offer[], quote: Quote): Provider {
  const orders: Order[] = [];
  function handle(method: string, path: string, body: Record<string, unknown> = {}): Reply {
    const [, resource, name = ''] = path.split('/').map(decodeURIComponent);
    switch (`${method} ${resource}`) {
      case 'GET offers':
        return { status: 200, body: /^lisbo[na]/i.test(name) ? offers : [] };
      case 'POST orders': {
        const quoted = quote(body);
        if ('status' in quoted) return quoted;
        const id = `${prefix}-${1001 + orders.length}`;
        orders.push({ id, reference: String(body.reference), ...quoted, cancelled: false });
        return { status: 201, body: orders.at(-1) };
      }
      case 'GET references':
        return { status: 200, body: orders.filter(({ reference }) => reference === name) };
      case 'DELETE orders': {
        const order = orders.find(({ id }) => id === name);
        if (!order) return refusal(404, `there is no order ${name}`);
        order.cancelled = true;
        return { status: 200, body: order };
      }
      default:
        return refusal(404, `there is no ${method} ${path}`);
    }
  }
  return { orders, handle };
}

function seller(prefix: string, offers: Offer[], broken?: string): Provider {
  return provider(prefix, offers, ({ offerId }) => {
    const offer = offers.find(({ id }) => id === offerId);
    if (!offer) return refusal(404, `there is no offer ${offerId}`);
    if (offer.id === broken) return refusal(500, `the booking system of ${offer.name} is down`);
    return { item: offer.name, priceEur: offer.priceEur };
  });
}

const flights = [
  { id: 'tp1351', name: 'flight TP1351', priceEur: 180 },
  { id: 'ba502', name: 'flight BA502', priceEur: 235 },
];
const rooms = [
  { id: 'alfama', name: 'Hotel Alfama', priceEur: 330 },
  { id: 'baixa', name: 'Hotel Baixa', priceEur: 390 },
  { id: 'chiado', name: 'Hotel Chiado', priceEur: 540 },
];

/** Providers with nothing sold yet. The cheapest hotel answers 500 for good. */
export const createProviders = (): Providers => ({
  airline: seller('FL', flights),
  hotels: seller('HT', rooms, 'alfama'),
  payments: provider('PAY', [], ({ amountEur }) => ({ item: 'card charge', priceEur: Number(amountEur) })),
});
