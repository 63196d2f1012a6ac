import { createAgent } from 'planchart';
import { describe, expect, test } from 'vitest';
import { approve, failWith, gate, journalOf, never, plan, respond, spy, step } from '../agent/kit.js';
import { sqlitePlace } from '../stores/sqlite-place.js';
import { bookings, everywhere, flight, hotel, stores } from './kit.js';

const obey = { steps: [], answer: 'steered' };
const heard = (run) => run.replans.flatMap(({ trigger, message }) => (trigger === 'steered' ? message : []));
/** Options under which time passes as it really does, and a promise of the first event of a type. */
function realTimeUntil(type) {
  const { open, opened } = gate();
  return [{ clock: undefined, onEvent: (event) => event.type === type && open() }, opened];
}

describe.each(everywhere)('steering $name', ({ newStore, planOf }) => {
  test('twice during a write lets the write finish, and starts nothing after it', async () => {
    const { agent, log, hooks } = bookings(newStore());
    const [began, slow] = [gate(), gate()];
    hooks.execute = () => {
      began.open();
      return slow.opened;
    };
    const running = agent([planOf([flight, hotel]), obey], { clock: undefined }).run('Go', { id: 'a' });
    await began.opened;
    for (const text of ['one', 'two']) await agent([], { clock: undefined }).steer('a', text);
    slow.open();
    const run = await running;
    expect([run.answer, heard(run), log]).toEqual(['steered', ['one', 'two'], ['flight Oslo']]);
  });

  test('ends a backoff', async () => {
    const look = spy('read', failWith(503), { retry: { baseMs: 600_000, maxMs: 600_000 } });
    const { agent } = bookings(newStore(), { look });
    const [options, waiting] = realTimeUntil('backoff.started');
    const running = agent([planOf([step('s1', 'look')]), obey], options).run('Go', { id: 'a' });
    await waiting;
    await agent([], { clock: undefined }).steer('a', 'stop');
    expect([(await running).answer, look.calls.length]).toEqual(['steered', 1]);
  });

  test('takes the place of an approval', async () => {
    const { agent, log } = bookings(newStore());
    const waiting = await agent([planOf([step('s1', 'pay', { to: 'Oslo' })])]).run('Go');
    expect(await agent([obey]).steer(waiting.id, 'stop')).toMatchObject({ answer: 'steered' });
    await expect(respond(agent(), waiting, { type: 'approve' })).rejects.toMatchObject({ code: 'stale-request' });
    expect(log).toEqual([]);
  });

  test('carries a halted run on, with its effects', async () => {
    const { agent, log } = bookings(newStore());
    const halted = await agent([planOf([flight])], { verifier: () => 'No.' }).run('Go');
    expect(halted.requests).toMatchObject([{ kind: 'halted' }]);
    expect(await agent([obey]).steer(halted.id, 'That will do')).toMatchObject({ answer: 'steered' });
    expect(log).toEqual(['flight Oslo']);
  });

  test.each([
    ['doubt', failWith(500), { type: 'happened', output: 1 }],
    ['result', (_, { suspend }) => suspend(), { type: 'result', output: 1 }],
  ])('leaves a %s open, and is heard once that is settled', async (kind, execute, response) => {
    const job = spy('write', execute);
    const { agent, log } = bookings(newStore(), { job });
    const waiting = await agent([planOf([step('s1', 'job'), hotel])]).run('Go');
    expect((await agent().steer(waiting.id, 'stop')).requests).toMatchObject([{ kind, id: waiting.requests[0].id }]);
    const run = await respond(agent([obey]), waiting, response);
    expect([run.answer, heard(run), run.steps[0].status]).toEqual(['steered', ['stop'], 'succeeded']);
    expect([log, job.calls.length]).toEqual([[], 1]);
  });
});

describe.each(stores)('steering on %s', (_, newStore) => {
  test('while the planner thinks drops that call, and the new plan is rehearsed as ever', async () => {
    const { agent } = bookings(newStore(), { look: spy('read', () => ({ to: 'Rome' })) });
    const asked = gate();
    const script = 'await pay({ to: "Oslo" }); await pay(await look({})); finish(1)';
    const planner = ({ replans }) => {
      asked.open();
      return replans.length ? { script } : never();
    };
    const running = agent(planner, { clock: undefined }).run('Go', { id: 'a' });
    await asked.opened;
    await agent([], { clock: undefined }).steer('a', 'pay');
    const unsteered = await agent([{ script }]).run('Go');
    expect((await running).requests[0].calls).toEqual(unsteered.requests[0].calls);
  });

  test("ends a script's sleep", async () => {
    const { agent, log } = bookings(newStore());
    const [options, sleeping] = realTimeUntil('script.called');
    const running = agent([{ script: 'await sleep(600000); await hotel({})' }, obey], options).run('Go', { id: 'a' });
    await sleeping;
    await agent([], { clock: undefined }).steer('a', 'stop');
    expect([(await running).answer, log]).toEqual(['steered', []]);
  });

  test('at any moment of a run is either heard by the planner or refused', async () => {
    const store = newStore();
    const outcomes = new Set();
    for (let seq = 1; seq < 14; seq++) {
      const planner = ({ replans }) => (replans.length ? obey : plan(flight, hotel));
      const agent = bookings(store).agent(planner, { clock: undefined, verifier: () => true });
      const id = `r${seq}`;
      const steering = [];
      const steer = () =>
        agent.steer(id, 'stop').then(
          () => 'steered',
          ({ code }) => code,
        );
      await agent.run('Go', { id, onEvent: (event) => event.seq === seq && steering.push(steer()) });
      const outcome = await (steering[0] ?? steer());
      expect((await agent.get(id)).answer).toBe(outcome === 'steered' ? 'steered' : 'ok');
      outcomes.add(outcome);
    }
    expect([...outcomes].sort()).toEqual(['stale-request', 'steered']);
  });
});

test('a run of an agent with no planner cannot be steered', async () => {
  const agent = createAgent({ tools: bookings().tools });
  const { id } = await agent.run('Go', { plan: plan(step('p', 'pay')) });
  const before = await journalOf(agent, id);
  await expect(agent.steer(id, 'stop')).rejects.toThrow(/planner/);
  expect(await journalOf(agent, id)).toEqual(before);
});

test('a steer reaches the driver through the database alone', async () => {
  const place = sqlitePlace();
  const [options, sleeping] = realTimeUntil('script.called');
  const driver = bookings(place.open()).agent([{ script: 'await sleep(600000)' }, obey], options);
  const running = driver.run('Go', { id: 'a' });
  await sleeping;
  await bookings(place.open()).agent([], { clock: undefined }).steer('a', 'stop');
  expect((await running).answer).toBe('steered');
});

test('a steer that could not be carried on is heard before an approval that comes after it', async () => {
  const { agent, log } = bookings();
  const waiting = await agent([plan(step('p', 'pay'))]).run('Go');
  const broken = agent([], { context: () => Promise.reject(new Error('No vault')) });
  await expect(broken.steer(waiting.id, 'stop')).rejects.toThrow('No vault');
  expect([(await respond(agent([obey]), waiting, approve)).answer, log]).toEqual(['steered', []]);
});
