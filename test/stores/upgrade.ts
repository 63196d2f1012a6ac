import { describe, expect, test } from 'vitest';
import { awkward, codeOf, driver, listed, seed } from '../../src/testing/store-checks.js';
import { child, type Place } from './shared-database.js';

/** A database that 0.1.0 wrote, with the waiting runs "ada", "bo" and "plain". Never regenerate its fixtures. */
interface OldPlace extends Place {
  layout(): Promise<number> | number;
}

export async function expectOldRuns(store) {
  const runs = await store.list({ status: 'waiting' });
  expect(runs.map(({ id, meta }) => [id, meta])).toEqual([
    ['plain', undefined],
    ['bo', { user: 'bo' }],
    ['ada', { user: 'ada', note: awkward }],
  ]);
  expect(await store.list({ meta: { user: 'ada' } })).toEqual([await store.summary('ada')]);
  expect(await store.list({ thread: 'no such thread' })).toEqual([]);
  await store.changed('ada', 0, new AbortController().signal);
  return [runs, await Promise.all(runs.map(({ id }) => store.read(id)))];
}

export function describeUpgrade(name: string, old: () => OldPlace | Promise<OldPlace>) {
  describe(`${name} on a database of layout 1`, () => {
    test('reads it as it is, upgrades it at the first claim, and reads the same afterwards', async () => {
      const place = await old();
      const reader = place.open({ create: false });
      const before = await expectOldRuns(reader);
      expect(await place.layout()).toBe(1);
      await seed(place.open(), 'new', { thread: 'chat' });
      expect(await place.layout()).toBe(2);
      expect(await expectOldRuns(reader)).toEqual(before);
      expect(await listed(reader, { thread: 'chat' })).toEqual(['new']);
    });

    test('processes that start together upgrade it once', async () => {
      const place = await old();
      const children = await Promise.all([...'abcde'].map(() => child(place, ['steer', 'ada'])));
      expect((await Promise.all(children.map(({ go }) => go()))).sort()).toEqual([1, 2, 3, 4, 5]);
      await expectOldRuns(place.open());
    });

    test('an upgrade that fails halfway changes nothing, and is tried again', async () => {
      const place = await old();
      await place.sql('create table steers (in_the_way integer)');
      const store = place.open();
      expect([await codeOf(store.claim('ada', driver)), await place.layout()]).toEqual(['store-failed', 1]);
      await place.sql('drop table steers');
      await (await store.claim('ada', driver)).release();
      await expectOldRuns(store);
    });

    test('the upgrade gets past a damaged journal, and past its first page of runs', async () => {
      const place = await old();
      await place.sql(`update batches set events = '[{"meta":' where run = 1;
        with recursive many(i) as (select 1 union all select i + 1 from many where i < 1200)
          insert into runs (id, seq, usage) select 'copy ' || i, 1, '{}' from many;
        insert into goals select n, '', '' from runs where n > 3;
        insert into batches select n, 1, 0, '[{"meta":{"user":"bo"}}]' from runs where n > 3`);
      const store = place.open();
      await seed(store, 'new');
      expect(await store.list({ meta: { user: 'bo' } })).toHaveLength(1201);
      expect(await codeOf(store.read('ada'))).toBe('corrupt-journal');
    });

    test('its runs can be cancelled and deleted without an upgrade', async () => {
      const place = await old();
      const store = place.open();
      await store.requestCancel('ada');
      await store.delete('bo');
      expect([await listed(store), await place.layout()]).toEqual([['plain', 'ada'], 1]);
      expect(await store.claim('ada', driver)).toMatchObject({ cancelRequested: true });
    });
  });
}
