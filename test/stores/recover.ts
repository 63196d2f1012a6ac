import { describe, expect, test } from 'vitest';
import { agentWith, gate, plan, spy, step } from '../agent/kit.js';
import { child, type Place } from './shared-database.js';

const app = (place: Place, scene: string[], options = {}) => child(place, scene, options, [], 'recover-child.mjs');

/** Resolves when each of these runs is in the middle of its call. */
async function serving(place: Place, runs: object[], leaseMs: number) {
  const server = await app(place, ['serve', JSON.stringify(runs)], { leaseMs });
  await server.go();
  return server;
}

async function killed(place: Place, runs: object[], leaseMs = 600_000) {
  const server = await serving(place, runs, leaseMs);
  server.kill('SIGKILL');
  await server.exited;
}

/** Nobody here can tell that the owner of such a lease has died. */
const moveToAnotherMachine = (place: Place) => place.sql("update runs set lease = 'elsewhere' where lease is not null");

export function describeRecovery(name: string, fresh: () => Place) {
  describe(`recover on ${name}`, () => {
    test('after a SIGKILL, repeats a call that is safe to repeat, and asks about one that is not', async () => {
      const place = fresh();
      await killed(place, [{ id: 'a' }, { id: 'b', tool: 'book' }]);
      const next = await app(place, ['recover']);
      expect(await next.go()).toEqual({ results: ['a done', 'b waiting'], calls: ['a'] });
      expect(await next.exited).toEqual([0, null]);
    });

    test('waits out the lease of a process that was killed on another machine', async () => {
      const place = fresh();
      const next = await app(place, ['recover']);
      await killed(place, [{ id: 'a' }], 2000);
      await moveToAnotherMachine(place);
      expect(await next.go()).toEqual({ results: ['a done'], calls: ['a'] });
    });

    test('leaves alone a run whose holder keeps renewing', async () => {
      const place = fresh();
      await killed(place, [{ id: 'dead' }]);
      await serving(place, [{ id: 'alive' }], 4000);
      expect(await (await app(place, ['recover'])).go()).toEqual({ results: ['dead done'], calls: ['dead'] });
      expect(await place.open().summary('alive')).toMatchObject({ status: 'running' });
    });

    test('in several processes at once, carries each run on once', async () => {
      const place = fresh();
      const ids = [...'abcdefghijkl'];
      const rivals = await Promise.all([1, 2, 3].map(() => app(place, ['recover'])));
      await killed(
        place,
        ids.map((id) => ({ id })),
      );
      const reports = await Promise.all(rivals.map(({ go }) => go()));
      expect(reports.flatMap(({ calls }) => calls).sort()).toEqual(ids);
      expect(reports.flatMap(({ results }) => results).sort()).toEqual(ids.map((id) => `${id} done`));
    });

    test('takes the runs of a thread oldest first, whoever else is recovering them', async () => {
      const place = fresh();
      for (const id of 'abc') await killed(place, [{ id, thread: 'chat' }], id === 'c' ? 1500 : undefined);
      await place.sql("update runs set lease = 'elsewhere' where id = 'c'");
      const put = spy('idempotent');
      const agents = [1, 2, 3].map(() => agentWith({ put }, [], { store: place.open() }));
      const results = await Promise.all(agents.map((agent) => agent.recover()));
      expect(put.calls.map(({ run }) => run)).toEqual([...'abc']);
      expect(results.flat().map(({ status }) => status)).toEqual(['done', 'done', 'done']);
    });

    test.each([
      ['a signal', () => ({ signal: AbortSignal.timeout(100) })],
      ['pauseAfterMs', () => ({ pauseAfterMs: 100 })],
    ])('%s ends the wait for a lease', async (_, options) => {
      const place = fresh();
      await killed(place, [{ id: 'a' }]);
      await moveToAnotherMachine(place);
      const put = spy('idempotent');
      expect([await agentWith({ put }, [], { store: place.open() }).recover(options()), put.calls]).toEqual([[], []]);
    });

    test('does not wait for a run that this process drives', async () => {
      const [called, answered] = [gate(), gate()];
      const put = spy('idempotent', () => Promise.all([called.open(), answered.opened]).then(() => 'ok'));
      const agent = agentWith({ put }, [], { store: fresh().open({ leaseMs: 600_000 }) });
      const running = agent.run('Work', { plan: plan(step('s', 'put')) });
      await called.opened;
      expect(await agent.recover()).toEqual([]);
      answered.open();
      expect((await running).status).toBe('done');
    });
  });
}
