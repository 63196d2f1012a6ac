import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Store } from '../../src/stores/store.js';
import { batch, codeOf, driver, event, seed, start } from '../../src/testing/store-checks.js';

/** A database that is empty to begin with, and that many stores can open. */
export interface Place {
  target: string;
  options: object;
  /** The store is closed when the test ends. */
  open(options?: object): Store;
  /** Runs statements as another program would, with the tables unqualified. */
  sql(statements: string): unknown;
}

/** Starts a program of this folder, which waits for `go` before it opens the store. `wrapper` is a command to run it under. */
export async function child(
  place: Place,
  scene: string[],
  options = {},
  wrapper: string[] = [],
  program = 'child.mjs',
) {
  const settings = JSON.stringify({ ...place.options, ...options });
  const [command = '', ...args] = [
    ...wrapper,
    process.execPath,
    '--import=tsx',
    fileURLToPath(new URL(program, import.meta.url)),
    place.target,
    settings,
    ...scene,
  ];
  const running = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(running, 'exit');
  onTestFinished(() => void running.kill('SIGKILL'));
  const lines = createInterface({ input: running.stdout })[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);
  await next();
  const go = () => {
    running.stdin.write('\n');
    return next();
  };
  return { go, next, exited, kill: (signal: NodeJS.Signals) => running.kill(signal) };
}

export const eventually = <T>(check: () => T) => vi.waitFor(check, { timeout: 30_000, interval: 20 });
const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** What SQLite and PostgreSQL promise beyond the contract of every store. */
export function describeSharedDatabase(name: string, fresh: () => Place) {
  describe(`${name} across processes`, () => {
    test('processes that start together on a new database all write their runs, and exit without closing it', async () => {
      const place = fresh();
      const children = await Promise.all([...'abcdef'].map((id) => child(place, ['write', id])));
      expect(await Promise.all(children.map(({ go }) => go()))).toEqual(Array(6).fill('written'));
      expect(await Promise.all(children.map(({ exited }) => exited))).toEqual(Array(6).fill([0, null]));
      const store = place.open();
      const runs = await store.list();
      expect(runs).toHaveLength(60);
      for (const { id } of runs) expect(await store.read(id)).toEqual(batch(1, 10).events);
    });

    test('of eight processes that race for a run, one wins', async () => {
      const place = fresh();
      await seed(place.open(), 'a');
      const children = await Promise.all(Array.from({ length: 8 }, () => child(place, ['race'])));
      const codes = await Promise.all(children.map(({ go }) => go()));
      expect(codes.sort()).toEqual(['no error', ...Array(7).fill('run-busy')]);
    });

    test('a live owner keeps its run, and a killed one is replaced at once', async () => {
      const place = fresh();
      const owner = await child(place, ['hold'], { leaseMs: 600_000 });
      await owner.go();
      const store = place.open();
      expect(await codeOf(store.claim('a', driver))).toBe('run-busy');
      expect(await codeOf(store.delete('a'))).toBe('run-busy');
      expect(await store.list({ status: 'running' })).toHaveLength(1);
      owner.kill('SIGKILL');
      await owner.exited;
      expect(await store.summary('a')).toMatchObject({ status: 'paused' });
      expect(await store.claim('a', driver)).toMatchObject({ contested: false });
    });

    test('a quiet owner keeps its run by heartbeat; frozen past its lease, it loses it and cannot append', async () => {
      const place = fresh();
      const owner = await child(place, ['hold'], { leaseMs: 1000 });
      await owner.go();
      const store = place.open();
      await sleep(1300);
      expect(await codeOf(store.claim('a', driver))).toBe('run-busy');
      owner.kill('SIGSTOP');
      const lease = await eventually(() => store.claim('a', driver));
      expect(lease.contested).toBe(true);
      owner.kill('SIGCONT');
      expect(await owner.go()).toEqual({ held: false, append: 'lease-lost' });
      await lease.append(batch(2));
      expect(await store.read('a')).toEqual(batch(1, 2).events);
    });

    test('a lapsed lease stays contested until a driver has appended, however many claim and let go first', async () => {
      const place = fresh();
      const owner = await child(place, ['hold'], { leaseMs: 1000 });
      await owner.go();
      owner.kill('SIGSTOP');
      const store = place.open();
      await (await eventually(() => store.claim('a', driver))).release();
      const second = await store.claim('a', driver);
      expect(second.contested).toBe(true);
      expect(await codeOf(store.claim('a', driver))).toBe('run-busy');
      await Promise.all([second.append(batch(2)), second.release()]);
      const rival = await child(place, ['race']);
      expect(await rival.go()).toBe('no error');
      rival.kill('SIGKILL');
      await rival.exited;
      expect(await store.claim('a', driver)).toMatchObject({ contested: false });
    });

    test('a follower stays alive until another process appends', async () => {
      const place = fresh();
      const lease = await start(place.open(), 'a');
      const follower = await child(place, ['follow']);
      await follower.go();
      await sleep(200);
      await lease.append(batch(2));
      expect([await follower.next(), await follower.exited]).toEqual([2, [0, null]]);
    });
  });

  describe(`${name} threads and steers across processes`, () => {
    const joining = { ...driver, create: { goal: '', thread: 'chat' } };

    test('of six processes that race for a thread, with old runs or new, one wins', async () => {
      const place = fresh();
      for (const id of 'abc') await seed(place.open(), id, { thread: 'chat' });
      const children = await Promise.all([...'abcdef'].map((id) => child(place, ['join', id])));
      const codes = await Promise.all(children.map(({ go }) => go()));
      expect(codes.sort()).toEqual(['no error', ...Array(5).fill('run-busy')]);
    });

    test('of stores that race for a thread again and again, one wins each time', async () => {
      const place = fresh();
      const stores = Array.from({ length: 4 }, () => place.open());
      for (const [i, store] of stores.entries()) await seed(store, `r${i}`, { thread: 'chat' });
      for (let round = 0; round < 30; round++) {
        const claims = stores.map((store, i) => store.claim(`r${i}`, driver));
        expect((await Promise.all(claims.map(codeOf))).sort()).toEqual(['no error', ...Array(3).fill('run-busy')]);
        await (await Promise.any(claims)).release();
      }
    });

    test('a thread is freed at once by the death of its driver', async () => {
      const place = fresh();
      const owner = await child(place, ['holdThread'], { leaseMs: 600_000 });
      await owner.go();
      const store = place.open();
      expect(await codeOf(store.claim('b', joining))).toBe('run-busy');
      owner.kill('SIGKILL');
      await owner.exited;
      const lease = await store.claim('b', joining);
      expect(await codeOf(store.claim('a', driver))).toBe('run-busy');
      await lease.release();
      expect(await store.claim('a', driver)).toMatchObject({ contested: false });
    });

    test('a frozen driver whose thread has moved on cannot append, and its run stays contested', async () => {
      const place = fresh();
      const owner = await child(place, ['holdThread'], { leaseMs: 1000 });
      await owner.go();
      owner.kill('SIGSTOP');
      const store = place.open();
      const lease = await eventually(() => store.claim('b', joining));
      owner.kill('SIGCONT');
      expect(await owner.go()).toBe('lease-lost');
      await lease.release();
      expect(await store.claim('a', driver)).toMatchObject({ contested: true });
    });

    test('steers from several processes all reach the driver', async () => {
      const place = fresh();
      const onSteer = vi.fn();
      await place.open().claim('a', { ...driver, onSteer, create: { goal: '' } });
      const children = await Promise.all([1, 2, 3].map(() => child(place, ['steer'])));
      expect((await Promise.all(children.map(({ go }) => go()))).sort()).toEqual([1, 2, 3]);
      await eventually(() => expect(new Set(onSteer.mock.lastCall?.[0]).size).toBe(3));
    });
  });

  describe(`${name} leases`, () => {
    test('a lease that nobody took outlasts a blocked event loop', async () => {
      const place = fresh();
      const [store, other] = [place.open({ leaseMs: 400 }), place.open()];
      const lease = await start(store, 'a');
      block(500);
      expect(await codeOf(other.claim('a', driver))).toBe('run-busy');
      block(500);
      await lease.append(batch(2));
      expect(lease.held()).toBe(true);
    });

    test('a cancel through another store reaches the driver', async () => {
      const place = fresh();
      const onCancel = vi.fn();
      await place.open().claim('a', { ...driver, onCancel, create: { goal: '' } });
      await place.open().requestCancel('a');
      await eventually(() => expect(onCancel).toHaveBeenCalledOnce());
    });

    test('a driver is told that its run was taken, and the runs committed with it carry on', async () => {
      const place = fresh();
      const store = place.open();
      const onLost = vi.fn();
      await store.claim('quiet', { ...driver, onLost, create: { goal: '' } });
      const [a, b] = [await start(store, 'a'), await start(store, 'b')];
      await place.sql("update runs set lease = 'elsewhere' where id <> 'b'");
      expect(await Promise.all([a.append(batch(2)), b.append(batch(2))].map(codeOf))).toEqual([
        'lease-lost',
        'no error',
      ]);
      await eventually(() => expect(onLost).toHaveBeenCalledOnce());
      await a.release();
      expect(await codeOf(store.claim('a', driver))).toBe('run-busy');
    });

    test('an id whose maker died before the first event can be used again', async () => {
      const place = fresh();
      await place.open().claim('a', { ...driver, create: { goal: 'First' } });
      await place.sql("update runs set lease = 'elsewhere', expires_at = 0");
      const store = place.open();
      await seed(store, 'a', { goal: 'Second' });
      expect(await store.list()).toMatchObject([{ goal: 'Second' }]);
    });

    test('close writes what is queued, frees its runs and refuses further calls', async () => {
      const place = fresh();
      const store = place.open();
      const appended = (await start(store, 'a')).append(batch(2));
      await store.close();
      await appended;
      expect(await codeOf(store.list())).toBe('store-failed');
      expect(await place.open().summary('a')).toMatchObject({ status: 'paused', seq: 2 });
    });
  });

  describe(`${name} journals`, () => {
    test('an output of 30 MB is read back whole', async () => {
      const store = fresh().open();
      const output = 'é"\\😀\0 '.repeat(3_000_000);
      await (await start(store, 'a')).append(batch(2, 2, { events: [event(2, output)] }));
      expect(JSON.stringify(await store.read('a', 1)) === JSON.stringify([event(2, output)])).toBe(true);
    });

    test('list and prune reach past their first page', async () => {
      const store = fresh().open();
      await Promise.all(Array.from({ length: 1200 }, (_, i) => seed(store, `r${i}`, { status: 'done' })));
      expect(new Set((await store.list()).map(({ id }) => id)).size).toBe(1200);
      expect(await store.prune({ before: Number.POSITIVE_INFINITY })).toBe(1200);
    });

    test.each(Object.entries(damage))('a journal with %s is refused, and can be deleted', async (_, statements) => {
      const place = fresh();
      const store = place.open();
      await threeRows(store);
      await place.sql(statements);
      expect(await codeOf(store.read('a'))).toBe('corrupt-journal');
      await store.delete('a');
    });

    test('a run in a newer format is refused', async () => {
      const store = fresh().open();
      const lease = await store.claim('a', { ...driver, create: { goal: '' } });
      const events = [{ ...event(1), type: 'run.started', format: 99 }];
      await Promise.all([lease.append(batch(1, 1, { events } as never)), lease.release()]);
      expect(await codeOf(store.read('a'))).toBe('newer-journal');
    });
  });
}

export async function threeRows(store: Store) {
  const lease = await start(store, 'a', { events: 2 });
  await lease.append(batch(3, 4));
  await lease.append(batch(5, 6));
  await lease.release();
}

const damage = {
  'a changed character': "update batches set events = replace(events, 'output 3', 'output 8')",
  'a truncated row': 'update batches set events = substr(events, 1, 50) where seq = 4',
  'no first row': 'delete from batches where seq = 2',
  'no middle row': 'delete from batches where seq = 4',
  'no last row': 'delete from batches where seq = 6',
  'no rows': 'delete from batches',
  'rows out of order': 'update batches set seq = 1 where seq = 4',
  'a row past its end': 'update runs set seq = 4',
};
