import { createAgent } from 'planchart';
import { describe, expect, test } from 'vitest';
import { inProcess } from '../../stories/travel/client.js';
import { goal } from '../../stories/travel/index.js';
import { travelPlanner } from '../../stories/travel/planner.js';
import { createProviders } from '../../stories/travel/providers.js';
import { travelTools } from '../../stories/travel/tools.js';
import { from, gate, jumpingClock, plan, spy, statuses, step } from '../agent/kit.js';
import { bookings, dyingAfter, everywhere, flight, hotel } from './kit.js';

test('a fork of the trip from before the hotel, with a changed planner, books no second flight', async () => {
  const providers = createProviders();
  const common = { tools: travelTools(inProcess(providers)), clock: jumpingClock() };
  const original = createAgent({ ...common, planner: travelPlanner });
  const { id } = await original.run(goal);
  // It plans the whole trip again, as a model may.
  const planner = () =>
    plan(
      step('air', 'searchFlights', { city: 'Lisbon' }),
      step('seat', 'bookFlight', { offerId: from('air/0/id') }),
      step('room', 'bookHotel', { offerId: from('hotels/2/id') }),
    );
  const fork = await createAgent({ ...common, planner, store: original.store }).fork(id, { before: 'hotel' });

  expect(fork).toMatchObject({ status: 'done', goal, forkOf: { id, before: 'hotel' } });
  expect(fork.steps.find((one) => one.id === 'seat')).toMatchObject({ reused: 'flight', attempts: 0 });
  expect(providers.airline.orders).toHaveLength(1);
  expect(providers.hotels.orders.map(({ item }) => item)).toEqual(['Hotel Chiado']);
});

describe.each(everywhere)('a fork of $name', ({ newStore, planOf }) => {
  const both = ['flight Oslo', 'hotel Oslo'];

  test('does not make again what the original changed later, and nor does a fork of the fork', async () => {
    const { agent, log } = bookings(newStore());
    await agent([planOf([flight, hotel])]).run('Go', { id: 'a', meta: { user: 'ana' } });
    const again = () => agent([planOf([flight, hotel, step('s9', 'hotel', { to: 'Rome' })])]);
    const fork = await again().fork('a', { before: 's1' });
    expect(fork).toMatchObject({ status: 'done', meta: { user: 'ana' } });
    expect(await again().fork(fork.id, { before: 's2' })).toMatchObject({ status: 'done' });
    expect(log).toEqual([...both, 'hotel Rome']);
  });

  test('makes again what an aborted original undid', async () => {
    const { agent, log } = bookings(newStore());
    await agent([planOf([flight, hotel])], { verifier: () => 'No.', undoOnAbort: true }).run('Go', { id: 'a' });
    expect(await agent([planOf([flight, hotel])]).fork('a', { before: 's2' })).toMatchObject({ status: 'done' });
    expect(log).toEqual([...both, 'undo hotel Oslo', 'undo flight Oslo', ...both]);
  });

  test('asks before it repeats a call that the original crashed in', async () => {
    const { agent, log, store } = bookings(newStore());
    const dying = dyingAfter(store, ({ type, stepId }) => type === 'attempt.started' && stepId === 's2');
    await expect(agent([planOf([flight, hotel])], { store: dying }).run('Go', { id: 'a' })).rejects.toThrow('died');
    const fork = await agent([planOf([hotel])]).fork('a', { before: 's2' });
    expect(fork.requests).toMatchObject([{ kind: 'approval', calls: [{ tool: 'hotel', repeats: 's2' }] }]);
    expect(log).toEqual(['flight Oslo']);
  });

  test('asks before it repeats a call whose result the original waits for', async () => {
    const job = spy('write', (_, { suspend }) => suspend());
    const { agent } = bookings(newStore(), { job });
    const decision = planOf([flight, step('s2', 'job')]);
    await agent([decision]).run('Go', { id: 'a' });
    expect((await agent([decision]).fork('a', { before: 's2' })).requests).toMatchObject([{ kind: 'approval' }]);
    expect(job.calls).toHaveLength(1);
  });

  test('of a turn knows the earlier turns, and does not join the thread', async () => {
    const { agent, undos } = bookings(newStore());
    await agent([planOf([flight])]).run('Fly', { thread: 't' });
    await agent([planOf([hotel])]).run('And a hotel there', { thread: 't', id: 'a' });
    const forking = agent([planOf([], ['s1'])]);
    const fork = await forking.fork('a', { before: 's2' });
    expect(forking.asked[0].thread).toMatchObject([{ goal: 'Fly' }]);
    expect([fork.status, fork.thread, undos()]).toEqual(['done', undefined, ['undo flight Oslo']]);
    expect(await forking.list({ thread: 't' })).toHaveLength(2);
  });
});

test('a fork knows what a person said before its point, and so does a fork of the fork', async () => {
  const { agent } = bookings();
  await agent([{ question: 'Where to?' }]).run('Go', { id: 'a' });
  await agent([plan(flight, hotel), { question: 'More?' }], { verifier: () => 'Ask.' }).steer('a', 'To Tromsø');
  await agent([plan()]).steer('a', 'Said too late');
  for (const [id, of] of [
    ['f', 'a'],
    ['g', 'f'],
  ]) {
    const forking = agent([plan()]);
    await forking.fork(of, { before: 's2', id });
    expect(JSON.stringify(forking.asked)).toContain('To Tromsø');
    expect(JSON.stringify(forking.asked)).not.toContain('too late');
  }
});

test('a fork takes a plan, and survives a crash at its start', async () => {
  const { agent, log, store } = bookings();
  await agent([plan(flight, hotel)]).run('Go', { id: 'a' });
  const dying = dyingAfter(store, ({ type }) => type === 'steps.inherited');
  const given = plan(flight, step('h', 'hotel', { to: 'Rome' }));
  await expect(agent([], { store: dying }).fork('a', { before: 's2', id: 'f', plan: given })).rejects.toThrow('died');
  expect(statuses(await agent().resume('f'))).toMatchObject({ s1: 'succeeded', h: 'succeeded' });
  expect(log).toEqual(['flight Oslo', 'hotel Oslo', 'hotel Rome']);
});

test('a run that is being driven cannot be forked', async () => {
  const { agent, hooks } = bookings();
  const [began, slow] = [gate(), gate()];
  hooks.execute = () => {
    began.open();
    return slow.opened;
  };
  const running = agent([plan(flight)], { clock: undefined }).run('Go', { id: 'a' });
  await began.opened;
  await expect(agent().fork('a', { before: 's1' })).rejects.toMatchObject({ code: 'run-busy' });
  slow.open();
  await running;
});
