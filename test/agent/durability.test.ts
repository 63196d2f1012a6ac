import { memoryStore, PlanchartError } from 'planchart';
import { describe, expect, test } from 'vitest';
import {
  agentWith,
  failWith,
  from,
  gate,
  journalOf,
  jumpingClock,
  never,
  plan,
  spy,
  statuses,
  step,
  storeWith,
  untilAborted,
} from './kit.js';

/** A store that shows `intercept` each batch first. */
function watched(intercept, store = memoryStore()) {
  async function claim(id, options) {
    const lease = await store.claim(id, options);
    return { ...lease, append: async (batch) => intercept(batch, options) ?? lease.append(batch) };
  }
  return { ...store, claim };
}

describe('pause', () => {
  test('it signals calls, undoes nothing, and costs no attempt', async () => {
    const book = spy('write', undefined, { undo: () => expect.unreachable() });
    let pause = new AbortController();
    const slow = spy('read', (_, context) =>
      context.attempt > 3 ? 'done' : Promise.all([untilAborted(0, context), pause.abort()]),
    );
    const agent = agentWith({ book, slow }, [plan(step('a', 'book'), step('b', 'slow'))]);
    let run = await agent.run('goal', { signal: pause.signal });
    expect(run).toEqual(await agent.get(run.id));
    expect([run.status, statuses(run)]).toEqual(['paused', { a: 'succeeded', b: 'pending' }]);
    while (run.status === 'paused') {
      pause = new AbortController();
      run = await agent.resume(run.id, { signal: pause.signal });
    }
    expect([run.status, run.replans, book.calls.length]).toEqual(['done', [], 1]);
  });

  test('a signal that has already aborted gives a run that can be resumed', async () => {
    const agent = agentWith({}, [plan()]);
    const run = await agent.run('goal', { signal: AbortSignal.abort() });
    expect([run.status, agent.asked.length]).toEqual(['paused', 0]);
    expect((await agent.resume(run.id)).status).toBe('done');
  });

  test('a write that outlasts the pause is never called again on the word of reconcile', async () => {
    const pause = new AbortController();
    const book = spy('write', () => pause.abort() ?? never(), { reconcile: () => ({ happened: false }) });
    const agent = agentWith({ book }, [plan(step('a', 'book'))], { clock: jumpingClock() });
    const paused = await agent.run('goal', { signal: pause.signal });
    expect(statuses(paused)).toEqual({ a: 'unknown' });
    expect((await journalOf(agent, paused.id)).at(-1)).toMatchObject({ type: 'run.paused', lingering: ['a'] });
    expect((await agent.resume(paused.id)).requests).toMatchObject([{ kind: 'doubt' }]);
    expect(book.calls).toHaveLength(1);
  });
});

describe('after a crash', () => {
  /** The journal as a crash just after the nth event of this type would have left it. */
  async function crashedAfter(agent, type, nth = 1) {
    const events = await journalOf(agent, (await agent.run('goal', { id: 'r' })).id);
    return events.slice(0, events.filter((event) => event.type === type)[nth - 1].seq);
  }

  test('attempts carry over, and a backoff keeps its due time', async () => {
    const retry = { baseMs: 30_000 };
    const decisions = [plan(step('a', 'bad')), { impossible: 'no' }];
    const events = await crashedAfter(
      agentWith({ bad: spy('read', failWith(500)) }, decisions, { clock: jumpingClock(0), retry }),
      'backoff.started',
      2,
    );
    const { dueAt, at } = events.at(-1);
    for (const [restart, expected] of [
      [at + 10, dueAt],
      [at + 60_000, at + 60_000],
    ]) {
      const clock = jumpingClock(restart);
      const times = [];
      const bad = spy('read', () => times.push(clock.now()) && failWith(500)());
      const run = await agentWith({ bad }, decisions.slice(1), { clock, retry, store: await storeWith(events) }).resume(
        'r',
      );
      expect([times, run.usage.toolCalls, run.usage.activeMs]).toEqual([[expected], 3, 0]);
    }
  });

  test('a write in flight is unknown, and the old driver must be known gone before it is tried again', async () => {
    const book = () => spy('write', undefined, { reconcile: () => ({ happened: false }) });
    const events = await crashedAfter(agentWith({ book: book() }, [plan(step('a', 'book'))]), 'attempt.started');
    for (const [contested, status] of [
      [false, 'done'],
      [true, 'waiting'],
    ]) {
      const inner = await storeWith(events);
      const store = { ...inner, claim: async (...args) => ({ ...(await inner.claim(...args)), contested }) };
      const agent = agentWith({ book: book() }, [], { store, clock: jumpingClock() });
      expect(await agent.get('r')).toMatchObject({ status: 'paused', steps: [{ status: 'unknown' }] });
      expect((await agent.resume('r')).status).toBe(status);
    }
  });

  test('an undo in flight is listed, not repeated, and the rest are carried on', async () => {
    const undone = [];
    const tools = { book: spy('write', undefined, { undo: ({ id }) => undone.push(id) }) };
    const decisions = [{ steps: ['a', 'b'].map((id) => step(id, 'book', { id })) }, { impossible: 'no' }];
    const store = await storeWith(
      await crashedAfter(agentWith(tools, decisions, { undoOnAbort: true }), 'undo.started'),
    );
    undone.length = 0;
    expect((await agentWith(tools, [], { store }).resume('r')).outstanding).toMatchObject([
      { stepId: 'b', certain: false },
    ]);
    expect(undone).toEqual(['a']);
  });

  test.each([
    ['a damaged decision', 'request.answered', { response: { type: 'aprove' } }, 'corrupt-journal'],
    ['a step outside the plan', 'attempt.started', { stepId: 'zz' }, 'corrupt-journal'],
    ['a newer format', 'run.started', { format: 999 }, 'newer-journal'],
  ])('a journal with %s is refused and left as it is', async (_, type, damage, code) => {
    const options = { approval: 'always', onRequest: () => ({ type: 'approve' }) };
    const tools = { book: spy('write') };
    const sound = await crashedAfter(agentWith(tools, [plan(step('a', 'book'))], options), 'attempt.started');
    const events = sound.map((event) => (event.type === type ? { ...event, ...damage } : event));
    const agent = agentWith(tools, [], { store: await storeWith(events) });
    for (const call of ['resume', 'get', 'cancel']) await expect(agent[call]('r')).rejects.toMatchObject({ code });
    expect(await agent.store.read('r')).toEqual(events);
  });
});

describe('the journal', () => {
  test('an intent is stored before its call, and synced unless the call is a read', async () => {
    const batches = [];
    const seen = () => batches.map(({ events, sync }) => [events.at(-1).type, sync]).at(-1);
    const heard = [];
    const tools = { look: spy('read', seen), put: spy('idempotent', seen, { undo: () => heard.push(seen()) }) };
    const store = watched((batch) => void batches.push(batch));
    const run = await agentWith(tools, [{ steps: [step('a', 'look'), step('b', 'put')] }, { impossible: 'no' }], {
      store,
      undoOnAbort: true,
    }).run('goal');
    expect([...run.steps.map(({ output }) => output), ...heard]).toEqual([
      ['attempt.started', false],
      ['attempt.started', true],
      ['undo.started', true],
    ]);
  });

  test('a failed append stops the run before any further effect, and it resumes once the cause is gone', async () => {
    let isFull = false;
    const full = () => Promise.reject(new PlanchartError('store-failed', 'The disk is full.'));
    const store = watched(() => (isFull ? full() : undefined));
    const first = spy('write', () => (isFull = true), { reconcile: () => ({ happened: true, output: 1 }) });
    const second = spy('write');
    const agent = agentWith({ first, second }, [plan(step('a', 'first'), step('b', 'second'))], { store });
    await expect(agent.run('goal', { id: 'r' })).rejects.toMatchObject({ code: 'store-failed' });
    expect(second.calls).toEqual([]);
    isFull = false;
    expect((await agent.resume('r')).status).toBe('done');
    expect([first.calls.length, second.calls.length]).toEqual([1, 1]);
  });

  test('a run whose end could not be stored does not claim to be done', async () => {
    const store = watched(({ status }) =>
      status === 'done' ? Promise.reject(new PlanchartError('store-failed', 'Locked.')) : undefined,
    );
    await expect(agentWith({}, [plan()], { store }).run('goal')).rejects.toMatchObject({ code: 'store-failed' });
  });

  test('a driver that has lost its lease starts no call', async () => {
    const book = spy('write');
    const store = watched(({ sync }, { onLost }) => void (sync && onLost()));
    await expect(agentWith({ book }, [plan(step('a', 'book'))], { store }).run('goal')).rejects.toMatchObject({
      code: 'lease-lost',
    });
    expect(book.calls).toEqual([]);
  });

  test('a lease that ran out, and that nobody took, is renewed before the call', async () => {
    let isHeld = true;
    const inner = watched(({ sync }) => {
      isHeld = !sync;
    });
    const store = { ...inner, claim: async (...args) => ({ ...(await inner.claim(...args)), held: () => isHeld }) };
    const run = await agentWith({ book: spy('write', () => isHeld) }, [plan(step('a', 'book'))], { store }).run('goal');
    expect(run.steps).toMatchObject([{ output: true, attempts: 1 }]);
  });

  test('a run has one driver', async () => {
    const [began, release] = [gate(), gate()];
    const agent = agentWith({ slow: spy('read', () => began.open() ?? release.opened) }, [plan(step('a', 'slow'))]);
    const running = agent.run('goal', { id: 'r' });
    await began.opened;
    await expect(agent.resume('r')).rejects.toMatchObject({ code: 'run-busy' });
    expect(await agent.get('r')).toMatchObject({ status: 'running', steps: [{ status: 'running' }] });
    release.open();
    expect(await running).toEqual(await agent.resume('r'));
  });

  test('each output is stored once, though later steps take it as input', async () => {
    const steps = Array.from({ length: 50 }, (_, i) => step(`s${i}`, 'big', i ? { text: from(`s${i - 1}`) } : {}));
    const agent = agentWith({ big: spy('read', () => 'x'.repeat(20_000)) }, [plan(...steps)]);
    const { length } = JSON.stringify(await journalOf(agent, (await agent.run('goal')).id));
    expect(length).toBeLessThan(1_060_000);
  });

  test('events can be followed from the start or a cursor, through a wait, to the end', async () => {
    const agent = agentWith({ look: spy('read') }, [plan(step('a', 'look'))], { approval: 'always' });
    const heard = [];
    const onEvent = (event) => heard.push(event);
    const follow = async (after) => {
      const events = [];
      for await (const event of agent.events('r', { after, follow: true })) events.push(event);
      return events;
    };
    const running = agent.run('goal', { id: 'r', onEvent });
    const following = [follow(0), follow(9), follow(900)];
    await agent.respond('r', (await running).requests[0].id, { type: 'approve' }, { onEvent });
    expect(await Promise.all([...following, follow(heard.length)])).toEqual([heard, heard.slice(9), [], []]);
    expect(heard.map(({ seq }) => seq)).toEqual(heard.map((_, i) => i + 1));
    expect(heard.find(({ type }) => type === 'step.succeeded')).toMatchObject({
      state: 'observing',
      guard: 'stepSucceeded',
    });
  });
});
