import { postgresStore } from 'planchart/postgres';
import { sqliteStore } from 'planchart/sqlite';
import { expect, test } from 'vitest';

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
