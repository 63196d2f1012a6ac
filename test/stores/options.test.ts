import { createAgent, memoryStore } from 'planchart';
import { postgresStore } from 'planchart/postgres';
import { sqliteStore } from 'planchart/sqlite';
import { expect, test } from 'vitest';
import { seed } from '../../src/testing/store-checks.js';

// Options are checked before anything is opened.
const postgres = (options) => () => postgresStore({ options: {}, totalCount: 0 }, options);
const sqlite = (options) => () => sqliteStore('unopened.db', { create: false, ...options });

test('a misspelt option is refused, so that runs do not go to the default schema', () => {
  expect(postgres({ shema: 'agents' })).toThrow(/no option "shema". The options are: schema, create/);
  expect(sqlite({ leaseMS: 1000 })).toThrow(/no option "leaseMS"/);
});

test('an option of the wrong kind is refused', () => {
  expect(postgres({ create: 'false' })).toThrow('postgresStore: "create" must be true or false.');
  expect(postgres({ schema: 'My Agents' })).toThrow(/"schema" must be up to 50 lower-case letters/);
  expect(sqlite({ leaseMs: 0 })).toThrow(/"leaseMs" must be a whole number of ms/);
  expect(sqlite({ retryMs: 2 ** 31 })).toThrow(/"retryMs" must be a whole number of ms/);
});

test.each([
  [{ treads: 'chat' }, 'no option "treads"'],
  [{ status: 'finished' }, '"status" must be one of running, waiting'],
  [{ thread: 7 }, '"thread" must be a string'],
  [{ thread: null }, '"thread" must be a string'],
  [{ search: /trip/ }, '"search" must be a string'],
  [{ meta: 'ada' }, '"meta" must be an object'],
  [{ meta: { user: undefined } }, '"meta" must be an object of JSON values, none of them undefined'],
  [{ meta: { user: { id: Number.NaN } } }, '"meta" must be'],
  [{ meta: new Map([['user', 'ada']]) }, '"meta" must be'],
  [{ limit: '10' }, '"limit" must be a number'],
  [{ limit: -1 }, '"limit" must be a number'],
  [{ after: 3 }, '"after" must be the id of a run'],
  [null, 'the options must be an object'],
])('list(%o) is refused by name', async (query, problem) => {
  for (const lister of [createAgent({ tools: {} }), memoryStore(), sqlite({})()]) {
    await expect(lister.list(query)).rejects.toMatchObject({
      code: 'invalid-options',
      message: expect.stringContaining(problem),
    });
  }
});

test('a store that ignores a filter does not get to list the runs of another user', async () => {
  const store = memoryStore();
  await seed(store, 'a', { thread: 'theirs', meta: { user: 'bo' } });
  const agent = createAgent({ tools: {}, store: { ...store, list: () => store.list() } });
  for (const query of [{ thread: 'mine' }, { meta: { user: 'ada' } }]) {
    await expect(agent.list(query)).rejects.toThrow('This store does not filter by "thread" or "meta"');
  }
});
