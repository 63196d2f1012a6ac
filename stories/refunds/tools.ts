import { defineTool } from 'planchart';
import * as z from 'zod';
import { request } from '../request.js';
import type { Order, Refund } from './shop.js';

const order = z.object({ id: z.string(), totalCents: z.int(), promisedOn: z.string(), deliveredOn: z.string() });

export const shopTools = (url: string) => ({
  listOrders: defineTool({
    description: 'List one page of orders, from page 1',
    input: z.object({ page: z.int().min(1) }),
    output: z.object({ orders: z.array(order), pages: z.int() }),
    effect: 'read',
    execute: ({ page }, { signal }) =>
      request<{ orders: Order[]; pages: number }>('GET', `${url}/orders?page=${page}`, { signal }),
  }),
  refundOrder: defineTool({
    description: 'Pay an amount back to the card of an order',
    input: z.object({ orderId: z.string(), amountCents: z.int().positive() }),
    effect: 'write',
    risk: 'high',
    // One request, which nothing redirects or sends again: so a 4xx shows that nothing was paid.
    atomic: true,
    // This shop commits before it replies, or never. One with a queue behind its gateway needs far longer.
    settleMs: 200,
    execute: (input, { key, signal }) =>
      request<Refund>('POST', `${url}/refunds`, { body: { ...input, reference: key }, signal }),
    // After a crash the refund may have been paid. The run asks this before it would pay again.
    async reconcile(_input, { key, signal }) {
      const [output] = await request<Refund[]>('GET', `${url}/refunds?reference=${encodeURIComponent(key)}`, {
        signal,
      });
      return output ? { happened: true as const, output } : { happened: false as const };
    },
  }),
});
