import { getEventListeners } from 'node:events';
import { join } from 'node:path';
import { memoryStore } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createActor, waitFor } from 'xstate';
import { tempFolder } from '../temp-folder.js';
import { agentWith, failWith, gate, httpError, jumpingClock, never, plan, spy, step } from './kit.js';

test.each([
  ['finds nothing', () => ({ happened: false })],
  ['cannot tell', () => undefined],
  ['is down', failWith(503)],
])('a call still running where reconcile %s is listed by another process that cancels', async (_, reconcile) => {
  const store = memoryStore();
  const book = spy('write', never, { timeoutMs: 1, reconcile });
  const run = await agentWith({ book }, [plan(step('a', 'book'))], { store }).run('goal');
  expect(run.requests).toMatchObject([{ kind: 'doubt' }]);

  // A second copy of the package knows as little of this one's calls as another process does.
  vi.resetModules();
  const elsewhere = await import('planchart');
  const tools = { book: { ...book, reconcile: () => ({ happened: false }) } };
  const cancelled = await elsewhere.createAgent({ tools, planner: never, store, retry: { baseMs: 1 } }).cancel(run.id);
  expect(cancelled.outstanding).toMatchObject([{ stepId: 'a', certain: false }]);
});

test('a Retry-After that arrives during a pause is obeyed after it', async () => {
  const [clock, pause, times] = [jumpingClock(), new AbortController(), []];
  const book = spy(
    'write',
    () => {
      if (times.push(clock.now()) > 1) return 'booked';
      pause.abort();
      throw httpError(429, { retryAfterMs: 5000 });
    },
    { atomic: true },
  );
  const agent = agentWith({ book }, [plan(step('a', 'book'))], { clock });
  await agent.resume((await agent.run('goal', { signal: pause.signal })).id);
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(5000);
});

test('an unknown call is not retried once its tool is declared a write', async () => {
  const [store, pause] = [memoryStore(), new AbortController()];
  const before = spy('idempotent', () => pause.abort() ?? failWith(504)());
  const { id } = await agentWith({ book: before }, [plan(step('a', 'book'))], { store }).run('goal', {
    signal: pause.signal,
  });
  const book = spy('write');
  const run = await agentWith({ book }, [], { store }).resume(id);
  expect([run.requests[0]?.kind, book.calls]).toEqual(['doubt', []]);
});

test('a run whose actor stops while claiming it can be taken up at once', async () => {
  const folder = tempFolder();
  const store = sqliteStore(join(folder, 'runs.db'));
  onTestFinished(() => store.close());
  const agent = agentWith({}, () => plan(), { store });
  async function stopAfter(ticks, input) {
    const actor = createActor(agent.machine, { input }).start();
    for (let tick = 0; tick < ticks; tick++) await undefined;
    actor.stop();
  }
  for (let ticks = 0; ticks < 15; ticks++) {
    const id = `r${ticks}`;
    await stopAfter(ticks, { goal: 'goal', id });
    await agent.run('goal', { id, signal: AbortSignal.abort() });
    await stopAfter(ticks, { resume: id });
    expect((await agent.resume(id)).status).toBe('done');
  }
});

test.each(['planning.closing', 'waiting'])(
  'a cancel sent in %s is not lost when the actor is stopped at once',
  async (state) => {
    const book = spy('write', undefined, { risk: 'high' });
    const agent = agentWith({ book }, [plan(step('a', 'book'))]);
    const actor = createActor(agent.machine, { input: { goal: 'goal', id: 'r' } }).start();
    await waitFor(actor, (snapshot) => snapshot.matches(state));
    actor.send({ type: 'cancel' });
    actor.stop();
    const { requests } = await agent.get('r');
    const run = await agent.respond('r', requests[0].id, { type: 'approve' });
    expect([run.reason?.code, book.calls]).toEqual(['cancelled', []]);
  },
);

test('a run that waits on onRequest returns when it is cancelled', async () => {
  const asked = gate();
  const agent = agentWith({}, [{ question: 'Which?' }], { onRequest: () => asked.open() ?? never() });
  const running = agent.run('goal', { id: 'r' });
  await asked.opened;
  expect(await agent.cancel('r')).toEqual(await running);
});

test("a cancel's signal returns while an undo hangs, and the undo goes on", async () => {
  const [clock, pause, release] = [jumpingClock(), new AbortController(), gate()];
  const undo = vi.fn(() => pause.abort() ?? release.opened);
  const tools = { book: spy('write', undefined, { undo }) };
  // Only the short timers pass: the undo's timeout never does.
  const setTimeout = (callback, ms) => (ms > 5000 ? undefined : clock.setTimeout(callback, ms));
  const agent = agentWith(tools, [{ steps: [step('a', 'book')] }, { question: 'More?' }], {
    clock: { ...clock, setTimeout },
  });
  await agent.run('goal', { id: 'r' });
  expect((await agent.cancel('r', { signal: pause.signal })).steps).toMatchObject([{ status: 'succeeded' }]);
  release.open();
  while ((await agent.get('r')).status === 'running') await clock.sleep(1);
  expect(await agent.resume('r')).toMatchObject({ status: 'aborted', steps: [{ status: 'undone' }], outstanding: [] });
  expect(undo).toHaveBeenCalledOnce();
});

test.each(['pause', 'cancel'])('what a planner had spent before a %s is counted', async (how) => {
  const [began, pause] = [gate(), new AbortController()];
  const spent = { inputTokens: 1000, outputTokens: 10, usd: 1 };
  const agent = agentWith({}, (_, { reportUsage }) => reportUsage(spent) ?? began.open() ?? never());
  const running = agent.run('goal', { id: 'r', signal: pause.signal });
  await began.opened;
  await (how === 'pause' ? pause.abort() : agent.cancel('r'));
  expect([(await running).usage, (await agent.get('r')).usage]).toMatchObject([spent, spent]);
});

test('many runs at once put one listener on a signal that they share, and leave none', async () => {
  const { signal } = new AbortController();
  const count = () => getEventListeners(signal, 'abort').length;
  const agent = agentWith({ count: spy('read', count) }, () => plan(step('a', 'count')));
  const runs = await Promise.all(Array.from({ length: 20 }, () => agent.run('goal', { signal })));
  expect(Math.max(...runs.map(({ steps }) => steps[0].output))).toBeLessThanOrEqual(1);
  expect(count()).toBe(0);
});
