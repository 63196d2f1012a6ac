import { describe, expect, test } from 'vitest';
import { memoryStore } from '../../src/stores/memory.js';
import { driver, seed } from '../../src/testing/store-checks.js';
import { describeStore } from '../../src/testing/store-contract.js';

describeStore('memoryStore', () => memoryStore(), { describe, test });

const ids = async (store) => (await store.list()).map(({ id }) => id);

test('the runs that ended first go first, with their inner runs, and unfinished runs stay', async () => {
  const store = memoryStore({ keep: 2 });
  await seed(store, 'waiting', { status: 'waiting' });
  await seed(store, 'a', { status: 'done' });
  await seed(store, 'inner', { parent: 'a', status: 'done' });
  for (const id of ['b', 'c']) await seed(store, id, { status: 'aborted' });
  expect(await ids(store)).toEqual(['c', 'b', 'waiting']);
  expect(await store.summary('inner')).toBeUndefined();
});

test('an ended run is not evicted while it is claimed', async () => {
  const store = memoryStore({ keep: 1 });
  await seed(store, 'a', { status: 'done' });
  await store.claim('a', driver);
  for (const id of ['b', 'c']) await seed(store, id, { status: 'done' });
  expect(await ids(store)).toEqual(['c', 'a']);
});

test('long runs are evicted by their events, but never the one that has just ended', async () => {
  const store = memoryStore();
  await seed(store, 'a', { status: 'done' });
  await seed(store, 'b', { status: 'done', events: 100_001 });
  expect(await ids(store)).toEqual(['b']);
});

test('a keep that is not a count is refused', () => {
  expect(() => memoryStore({ keep: -1 })).toThrow(/keep must be/);
});

test('the contract fails a store that loses an event', async () => {
  const tests = [];
  const lossy = () => {
    const store = memoryStore();
    return { ...store, read: async (id, after) => (await store.read(id, after)).slice(0, -1) };
  };
  describeStore('lossy', lossy, { describe: (_, body) => body(), test: (_, body) => tests.push(body) });
  await expect(tests[0]()).rejects.toThrow(/^Expected/);
});
