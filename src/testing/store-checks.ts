import type { ErrorCode } from '../../machines/errors.js';
import { canonical, type Json } from '../../machines/json.js';
import { noUsage } from '../../machines/run/budget.js';
import type { RunEvent } from '../../machines/run/events.js';
import type { Batch, ClaimOptions, ListQuery, Store } from '../stores/store.js';

/** Compares as JSON, in any order of keys. It is not node:assert, because `planchart/testing` runs in a browser too. */
export function same(actual: unknown, expected: unknown): void {
  const [got, wanted] = [actual, expected].map((value) => canonical(JSON.parse(JSON.stringify(value ?? null))));
  if (got !== wanted) throw new Error(`Expected ${wanted?.slice(0, 500)}, but got ${got?.slice(0, 500)}`);
}

export const codeOf = (call: Promise<unknown>): Promise<string> =>
  call.then(
    () => 'no error',
    (error) => (error?.name === 'PlanchartError' ? error.code : String(error)),
  );

export const refuses = async (call: Promise<unknown>, code: ErrorCode) => same(await codeOf(call), code);

export const driver: ClaimOptions = { onCancel() {}, onLost() {} };

export const listed = async (store: Store, query?: ListQuery) => (await store.list(query)).map((run) => run.id);

export const awkward = `nul \0 lone \ud800 \udfff emoji 👩‍🚀 'single' "double" \\u0041 \r\n %_ $1 {a,b}`;

export const event = (seq: number, output: Json = `output ${seq}`): RunEvent => ({
  seq,
  at: 1000 + seq,
  type: 'attempt.ended',
  stepId: `s${seq}`,
  outcome: { kind: 'returned', output },
});

/** The events from `first` to `last`. */
export const batch = (first: number, last = first, rest: Partial<Batch> = {}): Batch => ({
  events: Array.from({ length: last - first + 1 }, (_, i) => event(first + i)),
  sync: false,
  status: 'paused',
  usage: { ...noUsage, toolCalls: last },
  ...rest,
});

interface Seed {
  goal?: string;
  parent?: string;
  thread?: string;
  meta?: Json;
  status?: Batch['status'];
  events?: number;
}

/** Makes a run, and keeps its lease. */
export async function start(
  store: Store,
  id: string,
  { goal = 'A goal', parent, thread, meta, status = 'paused', events = 1 }: Seed = {},
) {
  const lease = await store.claim(id, { ...driver, create: { goal, parent, thread, meta } });
  await lease.append(batch(1, events, { status }));
  return lease;
}

/** Makes a run that nobody drives. */
export const seed = async (store: Store, id: string, options?: Seed) => (await start(store, id, options)).release();
