import { memoryStore, NoEffectError } from 'planchart';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import {
  agentWith,
  failWith,
  from,
  gate,
  giveUp,
  httpError,
  journalOf,
  jumpingClock,
  never,
  plan,
  spy,
  statuses,
  step,
  untilAborted,
} from './kit.js';

/** An airline that books again each time that it is asked. `behave` decides what each call does around the commit. */
function airline(behave, more = {}) {
  const seats = [];
  const looks = [];
  const book = spy('write', (_, context) => behave(() => seats[seats.push({ key: context.key }) - 1], context), {
    reconcile(_, { key }) {
      const output = seats.find((seat) => seat.key === key);
      looks.push(!!output);
      return output ? { happened: true, output } : { happened: false };
    },
    undo: ({ key }) =>
      seats.splice(
        seats.findIndex((seat) => seat.key === key),
        1,
      ),
    ...more,
  });
  return { seats, looks, book };
}
const commitThen504 = (commit) => commit() && Promise.reject(httpError(504));
const booking = plan(step('s1', 'book'));

describe('an unknown outcome', () => {
  test('a booking that commits and then answers 504 is not made twice', async () => {
    const { book, seats } = airline(commitThen504);
    const run = await agentWith({ book }, [booking]).run('goal');
    expect(run).toMatchObject({ status: 'done', steps: [{ attempts: 1, output: seats[0] }] });
    expect(seats).toHaveLength(1);
  });

  test('"not happened" is believed once the call has settled, and it is then retried under the same key', async () => {
    const keys = [];
    const { book, looks } = airline(
      (commit, { attempt, key }) => keys.push(key) && (attempt < 2 ? failWith(504)() : commit()),
    );
    expect((await agentWith({ book }, [booking], { clock: jumpingClock() }).run('goal')).status).toBe('done');
    expect(looks.length).toBeGreaterThan(1);
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  test('a commit that lands between two looks is found', async () => {
    const clock = jumpingClock();
    const { book, seats, looks } = airline((commit) => clock.sleep(100).then(commit) && failWith(504)());
    await agentWith({ book }, [booking], { clock, retry: {} }).run('goal');
    expect([looks, seats.length]).toEqual([[false, true], 1]);
  });

  test('a call that is still running raises a doubt, whatever reconcile says', async () => {
    const { book } = airline(never);
    const run = await agentWith({ book }, [booking], { clock: jumpingClock() }).run('goal');
    expect(run.requests).toMatchObject([
      { kind: 'doubt', stepId: 's1', message: expect.stringContaining('still be running') },
    ]);
    expect(book.calls).toHaveLength(1);
  });

  test('a call that returns after its timeout has happened, though the provider does not show it yet', async () => {
    const clock = jumpingClock();
    const { book } = airline(() => clock.sleep(150).then(() => 'late'), { timeoutMs: 100 });
    const run = await agentWith({ book }, [booking], { clock, retry: {} }).run('goal');
    expect(run.steps).toMatchObject([{ status: 'succeeded', attempts: 1, output: 'late' }]);
  });

  test.each([
    ['cannot tell', () => undefined, 1],
    ['throws', () => JSON.parse(''), 1],
    ['is down', failWith(503), 3],
  ])('a reconcile that %s raises a doubt', async (_, answer, times) => {
    let looks = 0;
    const { book } = airline(commitThen504, { reconcile: () => ++looks && answer() });
    expect((await agentWith({ book }, [booking]).run('goal')).requests).toMatchObject([{ kind: 'doubt' }]);
    expect([looks, book.calls.length]).toEqual([times, 1]);
  });

  test('a doubt that an outage caused is looked at again by resume, and keeps its id until then', async () => {
    let isDown = true;
    const { book } = airline(commitThen504, {
      reconcile: () => (isDown ? failWith(503)() : { happened: true, output: 1 }),
    });
    const agent = agentWith({ book }, [booking]);
    const { id, requests } = await agent.run('goal');
    expect((await agent.resume(id)).requests).toEqual(requests);
    isDown = false;
    expect(await agent.resume(id)).toMatchObject({ status: 'done', requests: [], steps: [{ attempts: 1, output: 1 }] });
  });

  test('a person settles a doubt either way, with an output that fits the tool', async () => {
    const book = spy('write', failWith(504), { output: z.object({ id: z.number() }) });
    const agent = agentWith({ book }, [{ steps: [step('s1', 'book')], answer: from('s1/id') }]);
    const settle = (run, response) => agent.respond(run.id, run.requests[0].id, response);
    const again = await settle(await agent.run('goal'), { type: 'not-happened' });
    await expect(settle(again, { type: 'happened', output: { id: 'x' } })).rejects.toMatchObject({
      code: 'invalid-response',
    });
    expect(await settle(again, { type: 'happened', output: { id: 7 } })).toMatchObject({
      answer: 7,
      steps: [{ attempts: 2 }],
    });
  });

  test('it is settled before any replan', async () => {
    const tools = {
      put: spy('idempotent', failWith(503), { concurrent: true }),
      bad: spy('read', () => new Promise(setImmediate).then(failWith(404))),
    };
    const agent = agentWith(tools, [plan(step('a', 'put'), step('b', 'bad')), plan()], { retry: { baseMs: 60_000 } });
    const run = await agent.run('goal');
    expect([run.requests[0].kind, agent.asked.length]).toEqual(['doubt', 1]);
    await agent.respond(run.id, run.requests[0].id, { type: 'not-happened' });
    expect(statuses(agent.asked[1])).toEqual({ a: 'dropped', b: 'failed' });
  });

  test('keys differ between steps and between runs, even under one run id', async () => {
    const keys = new Set();
    const book = spy('write', (_, { key }) => keys.add(key).size);
    for (const _ of [1, 2])
      await agentWith({ book }, [plan(step('a', 'book'), step('b', 'book'))]).run('goal', { id: 'same' });
    expect(keys.size).toBe(4);
  });
});

describe('undo', () => {
  function ledger(undoFor = {}, more = {}) {
    const undone = [];
    const undo = async ({ id }, context) => {
      await undoFor[id]?.(context);
      undone.push(id);
    };
    return {
      undone,
      tools: { book: spy('write', undefined, { undo, ...more }), mail: spy('write'), bad: spy('read', failWith(404)) },
    };
  }
  const books = (...ids) => ids.map((id) => step(id, 'book', { id }));
  const doomed = (...steps) => [plan(...steps, step('x', 'bad')), giveUp];

  test('an abort undoes newest first, and lists what has no undo', async () => {
    const { tools, undone } = ledger();
    const run = await agentWith(tools, doomed(...books('a'), step('m', 'mail', { to: 'z' }), ...books('b')), {
      undoOnAbort: true,
    }).run('goal');
    expect(undone).toEqual(['b', 'a']);
    expect(run.outstanding).toEqual([{ stepId: 'm', tool: 'mail', input: { to: 'z' }, certain: true }]);
    expect(statuses(run)).toEqual({ a: 'undone', m: 'succeeded', b: 'undone', x: 'failed' });
  });

  test('with undoOnAbort off, every effect is listed', async () => {
    const { tools, undone } = ledger();
    const run = await agentWith(tools, doomed(...books('a')), { undoOnAbort: false }).run('goal');
    expect([undone, run.outstanding.length]).toEqual([[], 1]);
  });

  test('one that fails or is unknown is not repeated, one that was turned away is, and the rest go ahead', async () => {
    const tries = { b: 0, c: 0, d: 0 };
    const { tools, undone } = ledger({
      b: () => ++tries.b && Promise.reject(new NoEffectError('no')),
      c: () => ++tries.c && never(),
      d: () => ++tries.d < 2 && Promise.reject(new NoEffectError('busy', { transient: true })),
    });
    const run = await agentWith(tools, doomed(...books('a', 'b', 'c', 'd')), {
      clock: jumpingClock(),
      undoOnAbort: true,
    }).run('goal');
    expect([undone, tries]).toEqual([['d', 'a'], { b: 1, c: 1, d: 2 }]);
    expect(run.outstanding).toMatchObject([
      { stepId: 'b', certain: true },
      { stepId: 'c', certain: false },
    ]);
  });

  test("a plan's undo runs before its steps, and the call can then be made afresh", async () => {
    const { tools, undone } = ledger({ a: () => expect(tools.book.calls).toHaveLength(1) });
    const agent = agentWith(tools, [
      plan(...books('a'), step('x', 'bad')),
      { ...plan(step('m', 'mail', { of: from('a') })), undo: ['a', 'x'] },
      { ...plan(...books('a')), undo: ['a'] },
    ]);
    const run = await agent.run('goal');
    expect(agent.asked[2].problems).toEqual([
      expect.stringContaining('its status is failed'),
      expect.stringContaining('which this plan undoes'),
    ]);
    expect([run.status, undone, tools.book.calls.length]).toEqual(['done', ['a'], 2]);
  });

  test('one that is told to come back tomorrow is listed instead', async () => {
    const { tools } = ledger(
      { a: () => Promise.reject(httpError(429, { headers: { 'retry-after': '86400' } })) },
      { atomic: true },
    );
    expect(
      (await agentWith(tools, doomed(...books('a')), { undoOnAbort: true }).run('goal')).outstanding,
    ).toMatchObject([{ certain: true }]);
  });

  test('a done run lists an undo that failed', async () => {
    const { tools } = ledger({ a: failWith(400) }, { atomic: true });
    const run = await agentWith(tools, [
      plan(...books('a'), step('x', 'bad')),
      { ...plan(...books('b')), undo: ['a'] },
      plan(),
    ]).run('goal');
    expect(run).toMatchObject({ status: 'done', outstanding: [{ stepId: 'a', certain: true }] });
  });

  test('a cancel does not interrupt it', async () => {
    const [began, release] = [gate(), gate()];
    const { tools, undone } = ledger({
      a: ({ signal }) => began.open() ?? release.opened.then(() => signal.throwIfAborted()),
    });
    const agent = agentWith(tools, [plan(...books('a'), step('x', 'bad')), { ...plan(...books('b')), undo: ['a'] }]);
    const running = agent.run('goal', { id: 'r', onEvent: ({ type }) => type === 'run.aborting' && release.open() });
    await began.opened;
    expect(await agent.cancel('r')).toEqual(await running);
    expect([undone, tools.book.calls.length]).toEqual([['a'], 1]);
  });
});

describe('cancel', () => {
  test('it signals calls in flight, starts nothing queued, and undoes the booking', async () => {
    const { book, seats } = airline((commit) => commit());
    const began = gate();
    const tools = { book, slow: spy('read', (_, { signal }) => began.open(signal) ?? never()), mail: spy('write') };
    const store = memoryStore();
    const running = agentWith(tools, [plan(step('a', 'book'), step('b', 'slow'), step('c', 'mail'))], { store }).run(
      'goal',
      { id: 'r' },
    );
    const signal = await began.opened;
    const run = await agentWith({}, [], { store }).cancel('r');
    expect(run).toEqual(await running);
    expect([run.reason.code, signal.aborted, seats, tools.mail.calls]).toEqual(['cancelled', true, [], []]);
    expect(statuses(run)).toEqual({ a: 'undone', b: 'dropped', c: 'dropped' });
  });

  test.each([
    ['commits and is then cut off', (commit, context) => commit() && untilAborted(0, context), {}, []],
    [
      'ignores its signal and commits a moment later',
      (commit, _, clock) => clock.sleep(300).then(commit),
      { reconcile: undefined },
      [],
    ],
    ['never ends', never, {}, [{ stepId: 's1', certain: false }]],
    [
      'cannot be reconciled',
      (_, context) => untilAborted(0, context),
      { reconcile: undefined },
      [{ stepId: 's1', certain: false }],
    ],
  ])('a booking in flight that %s is undone or listed', async (_, behave, more, outstanding) => {
    const clock = jumpingClock();
    const { book, seats } = airline((commit, context) => agent.cancel('r') && behave(commit, context, clock), more);
    const agent = agentWith({ book }, [booking], { clock });
    expect(await agent.run('goal', { id: 'r' })).toMatchObject({ reason: { code: 'cancelled' }, outstanding });
    expect(seats).toEqual([]);
  });

  test('a booking in doubt is listed as uncertain', async () => {
    const agent = agentWith({ book: spy('write', failWith(504)) }, [booking]);
    const run = await agent.cancel((await agent.run('goal')).id);
    expect(run).toMatchObject({ requests: [], steps: [{ status: 'unknown' }], outstanding: [{ certain: false }] });
  });

  test('it reaches a run that has only just been started, and leaves an ended one alone', async () => {
    const agent = agentWith({}, [(_, context) => untilAborted(0, context), plan()]);
    const running = agent.run('goal', { id: 'r' });
    expect((await agent.cancel('r')).status).toBe('aborted');
    const events = await journalOf(agent, (await running).id);
    await agent.cancel('r');
    expect(await journalOf(agent, 'r')).toEqual(events);
  });
});
