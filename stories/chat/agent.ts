import { join } from 'node:path';
import { createAgent, defineTool, type Model, type ToolContext } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import * as z from 'zod';
import { type Account, accountOf } from './shop.js';

const order = z.object({ id: z.string(), item: z.string(), priceEur: z.number(), status: z.string() });
const meta = z.object({ user: z.string() });

// No tool takes a user as an argument, so nothing that the model writes can make it act as somebody else.
const listOrders = defineTool({
  description: "List the user's orders",
  input: z.object({}),
  output: z.array(order),
  effect: 'read',
  execute: (_, { context }: ToolContext<Account>) => context.orders(),
});

const cancelOrder = defineTool({
  description: "Cancel one of the user's orders",
  input: z.object({ id: z.string() }),
  output: order,
  effect: 'idempotent',
  risk: 'high',
  preview: ({ id }) => `Cancel order ${id}`,
  execute: ({ id }, { context }: ToolContext<Account>) => context.cancel(id),
});

/** One agent for all users. Its runs and the shop's orders are kept in `folder`. */
export const shopAgent = (folder: string, model: Model) =>
  createAgent({
    model,
    tools: { listOrders, cancelOrder },
    context: (given) => accountOf(join(folder, 'orders.json'), meta.parse(given).user),
    instructions: (given) => `You help ${meta.parse(given).user} with their orders in our shop.`,
    store: sqliteStore(join(folder, 'runs.db')),
  });
