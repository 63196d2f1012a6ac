import { agentTool } from 'planchart';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { gate, plan, respond, spy, step } from '../agent/kit.js';
import { bookings, dyingAfter, everywhere, hotel } from './kit.js';

const result = { type: 'result', output: { url: 'u' } };

describe.each(everywhere)('a call that is suspended in $name', ({ newStore, planOf }) => {
  function render(more = {}) {
    const job = spy('write', (_, { suspend }) => suspend({ timeoutMs: 60_000 }), {
      output: z.object({ url: z.string() }),
      ...more,
    });
    const world = bookings(newStore(), { job });
    const start = (options) => world.agent([planOf([step('s1', 'job'), hotel])], options).run('Go', { id: 'a' });
    return { ...world, job, start };
  }

  test('takes one result that fits, and the run goes on', async () => {
    const { agent, start, job, log, clock } = render();
    const waiting = await start();
    expect(waiting).toMatchObject({ resumeAt: clock.now() + 60_000, requests: [{ kind: 'result', stepId: 's1' }] });
    expect([log, (await agent().resume('a')).requests]).toEqual([[], waiting.requests]);
    await expect(respond(agent(), waiting, { ...result, output: 1 })).rejects.toMatchObject({
      code: 'invalid-response',
    });
    const twice = await Promise.allSettled([1, 2].map(() => respond(agent(), waiting, result)));
    expect(twice.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    await expect(respond(agent(), waiting, result)).rejects.toMatchObject({ code: 'stale-request' });
    expect((await agent().get('a')).steps[0]).toMatchObject({ output: result.output, attempts: 1 });
    expect([log, job.calls.length]).toEqual([['hotel Oslo'], 1]);
  });

  test('fails with an error that is sent, and the planner is told', async () => {
    const { agent, start, job } = render();
    const run = await respond(agent([plan()]), await start(), { type: 'error', message: 'No ink' });
    expect(run.replans).toMatchObject([{ trigger: 'tool-error', message: expect.stringContaining('No ink') }]);
    expect([run.steps[0].partial, job.calls.length]).toEqual([true, 1]);
  });

  test.each([
    ['is in doubt', undefined, { requests: [{ kind: 'doubt' }] }],
    ['is found by reconcile', () => ({ happened: true, output: result.output }), { status: 'done' }],
  ])('%s when its time is up', async (_, reconcile, expected) => {
    const { agent, start, job, clock } = render({ reconcile });
    await start();
    clock.skip(60_000);
    expect(await agent().resume('a')).toMatchObject(expected);
    expect(job.calls).toHaveLength(1);
  });

  test('is listed as uncertain by a cancel', async () => {
    const { agent, start } = render();
    await start();
    expect(await agent().cancel('a')).toMatchObject({ requests: [], outstanding: [{ stepId: 's1', certain: false }] });
  });

  test('is undone by a cancel if reconcile finds it', async () => {
    const undone = [];
    const { agent, start } = render({
      reconcile: () => ({ happened: true, output: result.output }),
      undo: (output) => undone.push(output),
    });
    await start();
    expect([(await agent().cancel('a')).outstanding, undone]).toEqual([[], [result.output]]);
  });

  test.each([
    ['attempt.started', 'doubt', 0],
    ['attempt.suspended', 'result', 1],
  ])('after a crash at %s, waits with a %s', async (last, kind, calls) => {
    const { agent, start, job, store } = render();
    await expect(start({ store: dyingAfter(store, ({ type }) => type === last) })).rejects.toThrow('died');
    expect([(await agent().resume('a')).requests[0].kind, job.calls.length]).toEqual([kind, calls]);
  });

  test.each(['request.answered', 'attempt.continued', 'attempt.ended'])(
    'keeps its result over a crash at %s',
    async (last) => {
      const { agent, start, job, store } = render();
      const dying = agent([], { store: dyingAfter(store, ({ type }) => type === last) });
      await expect(respond(dying, await start(), result)).rejects.toThrow('died');
      expect(await agent().resume('a')).toMatchObject({ status: 'done', steps: [{ output: result.output }, {}] });
      expect(job.calls).toHaveLength(1);
    },
  );

  test.each(['request.answered', 'attempt.continued'])('is undone by a cancel after a crash at %s', async (last) => {
    const undone = [];
    const { agent, start, store } = render({ undo: (output) => undone.push(output) });
    const dying = agent([], { store: dyingAfter(store, ({ type }) => type === last) });
    await expect(respond(dying, await start(), result)).rejects.toThrow('died');
    expect([(await agent().cancel('a')).outstanding, undone]).toEqual([[], [result.output]]);
  });
});

test('a result that comes while other calls are in flight is refused, and taken when it is sent again', async () => {
  const [suspended, slow] = [gate(), gate()];
  const tools = { job: spy('read', (_, { suspend }) => suspend()), look: spy('read', () => slow.opened) };
  const onEvent = ({ type }) => type === 'attempt.suspended' && suspended.open();
  const agent = bookings(undefined, tools).agent([plan(step('j', 'job'), step('l', 'look'))], {
    clock: undefined,
    onEvent,
  });
  const running = agent.run('Go', { id: 'a' });
  await suspended.opened;
  const early = await agent.get('a');
  await expect(respond(agent, early, result)).rejects.toMatchObject({ code: 'run-busy' });
  slow.open();
  await running;
  expect(await respond(agent, early, result)).toMatchObject({ status: 'done' });
});

test('an idempotent call whose result does not come is made again with the same key, and a new request', async () => {
  const keys = [];
  const job = spy('idempotent', (_, { suspend, key }) => keys.push(key) && suspend({ timeoutMs: 1000 }));
  const { agent, clock } = bookings(undefined, { job });
  const first = await agent([plan(step('j', 'job'))]).run('Go');
  clock.skip(1000);
  const second = await agent().resume(first.id);
  expect(second.requests[0].id).not.toBe(first.requests[0].id);
  expect(keys).toEqual([keys[0], keys[0]]);
  expect(await respond(agent(), second, result)).toMatchObject({ status: 'done' });
});

test("an inner agent's suspended call takes its result, or times out, by way of the outer run", async () => {
  const { agent, clock } = bookings(undefined, { job: spy('write', (_, { suspend }) => suspend({ timeoutMs: 1000 })) });
  const tools = { jobs: agentTool(agent(() => plan(step('j', 'job')))) };
  const outer = agent(() => plan(step('t', 'jobs', { goal: 'Render' })), { tools, approval: 'never' });
  const [answered, late] = [await outer.run('Go'), await outer.run('Go')];
  expect(await respond(outer, answered, result)).toMatchObject({ status: 'done' });
  clock.skip(late.resumeAt - clock.now());
  expect((await outer.resume(late.id)).requests).toMatchObject([{ kind: 'doubt' }]);
});

test('with maxWaitMs, a result can win a race against a long sleep', async () => {
  const { agent } = bookings(undefined, { job: spy('write', (_, { suspend }) => suspend()) });
  const script = 'finish(await Promise.race([job({}), sleep(3600000)]))';
  const paused = await agent([{ script }]).run('Go', { maxWaitMs: 5000 });
  expect(await respond(agent(), paused, result)).toMatchObject({ status: 'done', answer: result.output });
});
