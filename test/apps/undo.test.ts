import { agentTool, NoEffectError } from 'planchart';
import { describe, expect, test } from 'vitest';
import { gate, plan, statuses, step } from '../agent/kit.js';
import { bookings, dyingAfter, everywhere, flight, hotel } from './kit.js';

describe.each(everywhere)('a step that several runs hold, in $name', ({ newStore, planOf }) => {
  /** The original has booked a flight and a hotel, and waits to pay. Each of the others undoes the flight. */
  async function trip() {
    const world = bookings(newStore());
    const undoing = (options) => world.agent([planOf([], ['s1'])], options);
    await world
      .agent([planOf([flight, hotel]), { question: 'Pay?' }], { verifier: () => 'Ask first.' })
      .run('Go', { id: 'a', thread: 't' });
    const undoers = {
      original: (options) => undoing(options).steer('a', 'No flight'),
      fork: (options) => undoing(options).fork('a', { before: 's2', id: 'f' }),
      second: (options) => undoing(options).fork('a', { before: 's2', id: 'g' }),
      turn: (options) => undoing(options).run('No flight', { thread: 't', id: 'b' }),
    };
    return { ...world, undoers };
  }
  const once = ['undo flight Oslo'];

  test.each(['original fork second turn', 'fork original second turn', 'turn second fork original'])(
    'is undone once, in the order: %s',
    async (order) => {
      const { undoers, undos } = await trip();
      for (const name of order.split(' ')) await undoers[name]();
      expect(undos()).toEqual(once);
    },
  );

  test.each(['original fork second', 'fork second turn'])('is undone once by these at once: %s', async (names) => {
    const { undoers, undos, agent } = await trip();
    // The forks are made first, as a run that is being driven cannot be forked.
    for (const id of ['fork', 'second']) await agent([{ question: '?' }]).fork('a', { before: 's2', id });
    const steered = (id) => agent([planOf([], ['s1'])]).steer(id, 'No flight');
    await Promise.all(
      names.split(' ').map((name) => (name === 'turn' ? undoers.turn() : steered(name === 'original' ? 'a' : name))),
    );
    expect(undos()).toEqual(once);
  });

  test('is not undone again while an undo of it is in flight', async () => {
    const { undoers, undos, hooks } = await trip();
    const [began, slow] = [gate(), gate()];
    hooks.undo = () => {
      hooks.undo = () => {};
      began.open();
      return slow.opened;
    };
    const first = undoers.fork({ clock: undefined });
    await began.opened;
    for (const name of ['second', 'turn', 'original']) await undoers[name]();
    slow.open();
    await first;
    expect(undos()).toEqual(once);
  });

  test.each(['original', 'fork'])('is left alone after the %s crashed in its undo', async (name) => {
    const { undoers, undos, store } = await trip();
    const dying = dyingAfter(store, ({ type }) => type === 'undo.ended', { before: true });
    await expect(undoers[name]({ store: dying })).rejects.toThrow('died');
    for (const other of ['second', 'turn', name === 'fork' ? 'original' : 'fork']) await undoers[other]();
    expect(undos()).toEqual(once);
  });

  test('is undone once after the first try was refused', async () => {
    const { undoers, undos, hooks } = await trip();
    hooks.undo = () => Promise.reject(new NoEffectError('Closed'));
    await undoers.fork();
    hooks.undo = () => {};
    for (const name of ['second', 'turn', 'original']) await undoers[name]();
    expect(undos()).toEqual(once);
  });

  test('is not undone again when the run that undid it has been deleted', async () => {
    const { undoers, undos, store } = await trip();
    await undoers.fork();
    await store.delete('f');
    for (const name of ['second', 'turn', 'original']) await undoers[name]();
    expect(undos()).toEqual(once);
  });

  test('is not undone by a fork whose original has been deleted', async () => {
    const { agent, undos, store } = await trip();
    await agent([{ question: '?' }]).fork('a', { before: 's2', id: 'f' });
    await agent().cancel('a');
    await store.delete('a');
    const run = await agent([planOf([], ['s1'])]).steer('f', 'No flight');
    expect(run.replans.at(-1).message).toContain('has been deleted');
    expect(undos()).toEqual(['undo hotel Oslo', ...once]);
  });

  test('stays when a fork or a later turn is cancelled, which undoes only its own', async () => {
    const { agent, undos } = await trip();
    const own = (to) => [planOf([step('h', 'hotel', { to })]), { question: '?' }];
    const doubting = { verifier: () => 'Ask first.' };
    await agent(own('Bergen'), doubting).fork('a', { before: 's2', id: 'f' });
    await agent([{ script: 'return outputOf("s1")' }, ...own('Bodø')], doubting).run('More', { thread: 't', id: 'b' });
    for (const id of ['f', 'b']) expect(await agent().cancel(id)).toMatchObject({ status: 'aborted', outstanding: [] });
    expect(undos()).toEqual(['undo hotel Bergen', 'undo hotel Bodø']);
  });

  test('does not pass for standing in a new fork, once another run has undone it', async () => {
    const { agent, undoers, log } = await trip();
    await undoers.turn();
    const run = await agent([planOf([flight])]).fork('a', { before: 's2' });
    expect(statuses(run).s1).toBe('undone');
    expect(log.slice(2)).toEqual([...once, 'flight Oslo']);
  });

  test.each(['delete', 'prune'])('leaves no record in a list, or after a %s', async (how) => {
    const { agent, undoers, store } = await trip();
    const claimed = [];
    const spying = new Proxy(store, {
      get: (_, key) =>
        key === 'claim'
          ? (id, options) => store.claim(claimed[claimed.push(id) - 1], options)
          : store[key]?.bind(store),
    });
    await undoers.fork({ store: spying });
    await agent().cancel('a');
    const record = claimed.find((id) => id !== 'f');
    expect(await store.summary(record)).toBeDefined();
    expect((await agent().list()).map(({ id }) => id).sort()).toEqual(['a', 'f']);
    expect(await agent().recover()).toEqual([]);
    await (how === 'delete' ? store.delete('a') : store.prune({ before: 2 ** 50 }));
    expect(await store.summary(record)).toBeUndefined();
  });
});

test("an inner agent's work is undone once, by a later turn or a fork", async () => {
  const world = bookings();
  const inner = world.agent([plan(flight)]);
  const tools = { trips: agentTool(inner, { description: 'Books trips' }), hotel: world.tools.hotel };
  const agent = (decision) => world.agent([decision], { tools, approval: 'never' });
  await agent(plan(step('t', 'trips', { goal: 'Fly' }), hotel)).run('Go', { id: 'a', thread: 't' });
  const undo = { undo: ['t'], steps: [], answer: 'ok' };
  const turn = await agent(undo).run('Undo', { thread: 't', pauseAfterMs: 0 });
  const undoing = world.agent([], { tools });
  let run = turn;
  for (let slice = 0; slice < 5; slice++) run = await undoing.resume(turn.id, { pauseAfterMs: 0 });
  expect(run).toMatchObject({ status: 'done', replans: [] });
  await agent(undo).fork('a', { before: 's2' });
  expect(world.undos()).toEqual(['undo flight Oslo']);
});

test('a turn that knows one call by two names undoes it once', async () => {
  const { agent, undos } = bookings();
  for (const to of ['Oslo', 'Rome']) await agent([plan(step('f', 'flight', { to }))]).run('Go', { thread: 't' });
  await agent([{ script: 'await undo("f@1"); await undo("s1"); finish("ok")' }]).run('Undo', { thread: 't' });
  expect(undos()).toEqual(['undo flight Oslo']);
});
