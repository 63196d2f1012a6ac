// A shop that does as it is told: sent the same refund twice, it pays twice.
import type { Reply } from '../listen.js';

export interface Order {
  id: string;
  totalCents: number;
  promisedOn: string;
  deliveredOn: string;
}

export interface Refund {
  id: string;
  orderId: string;
  amountCents: number;
  reference: string;
}

const pageSize = 50;
const day = (number: number) => new Date(Date.UTC(2026, 0, 1 + number)).toISOString().slice(0, 10);

/** Every fifth order came late, and every fourth is for less than $50. */
function orderAt(index: number): Order {
  const promised = 5 + (index % 90);
  return {
    id: `A${1001 + index}`,
    totalCents: index % 4 === 0 ? 900 + ((index * 37) % 4000) : 5100 + ((index * 371) % 20_000),
    promisedOn: day(promised),
    deliveredOn: day(promised + (index % 5 === 0 ? 1 + (index % 7) : -(index % 3))),
  };
}

/** The order whose refund is declined. */
export const closedCard = 'A1271';

export function createShop() {
  const orders = Array.from({ length: 400 }, (_, index) => orderAt(index));
  const refunds: Refund[] = [];
  const refuse = (status: number, error: string): Reply => ({ status, body: { error } });

  function refund({ orderId, amountCents, reference }: Record<string, unknown>): Reply {
    const order = orders.find(({ id }) => id === orderId);
    if (!order) return refuse(404, 'There is no such order');
    if (typeof amountCents !== 'number' || amountCents > order.totalCents) return refuse(422, 'Bad amount');
    if (order.id === closedCard) return refuse(402, 'Declined, as the card is closed');
    refunds.push({ id: `RF-${refunds.length + 1}`, orderId: order.id, amountCents, reference: String(reference) });
    return { status: 201, body: refunds.at(-1) };
  }

  function handle(method: string, path: string, body: Record<string, unknown> = {}): Reply {
    const { pathname, searchParams } = new URL(path, 'http://shop');
    switch (`${method} ${pathname}`) {
      case 'GET /orders': {
        const start = (Number(searchParams.get('page')) - 1) * pageSize;
        const pages = Math.ceil(orders.length / pageSize);
        return { status: 200, body: { orders: orders.slice(start, start + pageSize), pages } };
      }
      case 'GET /refunds':
        return { status: 200, body: refunds.filter(({ reference }) => reference === searchParams.get('reference')) };
      case 'POST /refunds':
        return refund(body);
      default:
        return refuse(404, 'Not found');
    }
  }

  return { orders, refunds, handle };
}
