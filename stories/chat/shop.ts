import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { NoEffectError } from 'planchart';

export interface Order {
  id: string;
  item: string;
  priceEur: number;
  status: 'open' | 'cancelled';
}

const firstOrders: Record<string, Order[]> = {
  ana: [
    { id: 'A-1', item: 'desk lamp', priceEur: 40, status: 'open' },
    { id: 'A-2', item: 'wool blanket', priceEur: 65, status: 'open' },
  ],
  ben: [
    { id: 'B-1', item: 'bicycle pump', priceEur: 25, status: 'open' },
    { id: 'B-2', item: 'rain jacket', priceEur: 120, status: 'open' },
  ],
};

export const users = Object.keys(firstOrders);

export type Account = ReturnType<typeof accountOf>;

/** One user's side of a shop that is kept in `file`. It stands for an API client that holds their credentials. */
export function accountOf(file: string, user: string) {
  const read = (): typeof firstOrders =>
    existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : structuredClone(firstOrders);
  return {
    orders: () => read()[user] ?? [],
    cancel(id: string): Order {
      const all = read();
      const order = all[user]?.find((one) => one.id === id);
      if (!order) throw new NoEffectError(`You have no order ${id}.`);
      order.status = 'cancelled';
      writeFileSync(`${file}.new`, JSON.stringify(all));
      renameSync(`${file}.new`, file);
      return order;
    },
  };
}
