// Threads, forks, steers, suspended calls, typed answers and time slices, under replay and checkRecovery.
import { createAgent } from 'planchart';
import { checkRecovery, replay, simulatedClock } from 'planchart/testing';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { agentWith, from, journalOf, plan, spy, step } from '../agent/kit.js';

const answer = (value) => ({ steps: [], answer: value });

/** Replays with the tools alone, so that no other journal is in reach. */
async function expectReplay(agent, id, options, ...types) {
  const events = await journalOf(agent, id);
  expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(types));
  expect((await replay(events, options)).divergence?.message).toBeUndefined();
}

test("a thread's later turns and a fork replay by themselves", async () => {
  const tools = { book: spy('write', undefined, { undo() {} }) };
  const agent = agentWith(tools, [
    plan(step('a', 'book', { n: 1 }), step('b', 'book', { n: 2 })),
    plan(step('c', 'book', { after: from('a/n') })),
    { script: `await undo('b'); finish(outputOf('a').n)` },
    plan(step('d', 'book', { n: 3 })),
  ]);
  for (const id of ['one', 'two', 'three']) await agent.run('Go', { id, thread: 't' });
  await agent.fork('one', { before: 'b', id: 'fork' });
  await agent.fork('one', { before: 'b', id: 'given', plan: answer(1) });
  for (const id of ['two', 'three', 'fork', 'given'])
    await expectReplay(agent, id, { tools }, 'steps.inherited', 'run.ended');
});

test('a run replays that was steered in a call, in a sleep and while it waited', async () => {
  const clock = simulatedClock();
  const tools = { slow: spy('write', () => clock.sleep(100)) };
  const decisions = [
    plan(step('a', 'slow'), step('b', 'slow', { n: 2 })),
    { script: 'await sleep(9000)' },
    { question: 'What?' },
    answer(1),
  ];
  const steers = { 'attempt.started': ['One', 'Two'], 'script.called': ['Three'] };
  const onEvent = ({ type }) => steers[type]?.splice(0).map((text) => agent.store.steer('r', text));
  const agent = agentWith(tools, decisions, { clock, onEvent });
  await agent.run('Go', { id: 'r' });
  expect((await agent.steer('r', 'Four')).answer).toBe(1);
  expect((await journalOf(agent, 'r')).filter(({ type }) => type === 'run.steered')).toHaveLength(4);
  await expectReplay(agent, 'r', { tools });
});

test('a suspended call replays, with its result or its timeout', async () => {
  const clock = simulatedClock();
  const tools = { hook: spy('write', (_, { suspend }) => suspend({ timeoutMs: 1000 })) };
  const agent = createAgent({ tools, clock });
  const given = { plan: { script: 'return hook({})' } };
  const { requests } = await agent.run('Go', { ...given, id: 'answered' });
  await agent.respond('answered', requests[0].id, { type: 'result', output: 7 });
  await agent.run('Go', { ...given, id: 'late' });
  clock.skip(1000);
  await agent.resume('late');
  await expectReplay(agent, 'answered', { tools }, 'attempt.suspended', 'run.ended');
  await expectReplay(agent, 'late', { tools }, 'step.unknown');
});

test("a typed answer replays, and a change to the agent's own check of it is a divergence", async () => {
  const over = (least) => z.object({ n: z.number().refine((n) => n > least) });
  const agent = agentWith({}, [answer({ n: 1 }), answer({ n: 5 })]);
  await agent.run('Go', { id: 'r', output: over(2) });
  for (const output of [undefined, over(2)])
    await expectReplay(agent, 'r', { tools: {}, output }, 'answer.refused', 'answer.checked');
  const { divergence } = await replay(await journalOf(agent, 'r'), { tools: {}, output: over(9) });
  expect([divergence.recorded.type, divergence.actual.type]).toEqual(['answer.checked', 'answer.refused']);
});

test.each([{ pauseAfterMs: 150 }, { maxWaitMs: 1000 }])('a run that %j paused replays', async (slice) => {
  const clock = simulatedClock();
  const tools = { slow: spy('read', ({ n }) => clock.sleep(100 * n)) };
  const agent = createAgent({ tools, clock, concurrency: 2 });
  const script = 'await Promise.all([2, 3, 4, 1].map((n) => slow({ n }))); await sleep(5000); await slow({ n: 5 })';
  let run = await agent.run('Go', { plan: { script }, ...slice });
  while (run.status === 'paused') {
    clock.skip((run.resumeAt ?? clock.now()) - clock.now());
    run = await agent.resume(run.id, slice);
  }
  await expectReplay(agent, run.id, { tools, concurrency: 2 }, 'run.paused', 'run.ended');
});

test('checkRecovery gives tools their context, and needs onRequest for the result of a suspended call', async () => {
  const check = (onRequest) => ({
    goal: 'Go',
    plan: plan(step('a', 'hook')),
    meta: { user: 'ann' },
    setup() {
      const world = [];
      const hook = spy('write', (_, { context, suspend }) => world.push(context) && suspend(), {
        retry: { baseMs: 5000 },
      });
      return { world, options: { tools: { hook }, context: ({ user }) => user, onRequest } };
    },
    always: (world) => world.length === 0 || world.join() === 'ann',
  });
  await expect(checkRecovery(check(undefined))).rejects.toThrow(/waits for the result of hook.*onRequest/);
  const report = await checkRecovery(
    check(({ kind }) => (kind === 'result' ? { type: 'result', output: 1 } : undefined)),
  );
  expect(report).toEqual({ ok: true, schedules: expect.toSatisfy((count) => count > 20) });
});
