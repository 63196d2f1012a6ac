import { AskError, agentTool, NoEffectError } from 'planchart';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { failWith, plan, spy, step } from '../agent/kit.js';
import { bookings, everywhere, flight, hotel } from './kit.js';

/** Resumes a run whenever it asks to be, and returns each result. */
async function slices(agent, clock, pauseAfterMs, options = {}) {
  const runs = [await agent.run('Go', { pauseAfterMs, ...options })];
  while (runs.at(-1).status === 'paused' && runs.length < 40) {
    const { id, resumeAt = 0 } = runs.at(-1);
    clock.skip(Math.max(0, resumeAt - clock.now()));
    runs.push(await agent.resume(id, { pauseAfterMs }));
  }
  return runs;
}

const failingOnce = (fail, then = () => {}) => {
  let calls = 0;
  return (...given) => (calls++ ? then(...given) : fail());
};

describe.each(everywhere)('$name in slices', ({ newStore, planOf }) => {
  test.each([0, 1])('of %i ms gets through planning, backoffs, a look and its checks', async (ms) => {
    const look = spy('read', failingOnce(failWith(503)));
    const lost = spy('write', failWith(504), { reconcile: () => ({ happened: true, output: 1 }) });
    const { agent, clock, log, hooks } = bookings(newStore(), { look, lost });
    hooks.execute = () => clock.sleep(50);
    const planner = failingOnce(
      () => Promise.reject(new AskError('transient', 'Busy')),
      () => planOf([flight, step('l', 'look'), step('w', 'lost'), hotel]),
    );
    const options = { retry: { baseMs: 1000 }, observer: () => true, verifier: () => true, output: z.string() };
    const runs = await slices(agent(planner, options), clock, ms);
    expect(runs.at(-1)).toMatchObject({ status: 'done', replans: [] });
    expect([log, look.calls.length, lost.calls.length]).toEqual([['flight Oslo', 'hotel Oslo'], 2, 1]);
    expect(runs.length).toBeGreaterThan(4);
  });

  test.each([0, 1])('of %i ms gets through its undos, one of which is turned away at first', async (ms) => {
    const { agent, clock, undos, hooks } = bookings(newStore());
    hooks.undo = failingOnce(
      () => Promise.reject(new NoEffectError('Busy', { transient: true, retryAfterMs: 5000 })),
      () => clock.sleep(50),
    );
    const runs = await slices(
      agent([planOf([flight, hotel])], { verifier: () => 'No.', undoOnAbort: true }),
      clock,
      ms,
    );
    expect(runs.at(-1)).toMatchObject({ status: 'aborted', outstanding: [] });
    expect(undos()).toEqual(['undo hotel Oslo', 'undo flight Oslo']);
  });

  test('lets a call in flight finish, and starts no other', async () => {
    const { agent, clock, log, hooks } = bookings(newStore());
    hooks.execute = () => clock.sleep(5000);
    const run = await agent([planOf([flight, hotel])]).run('Go', { pauseAfterMs: 1000 });
    expect([run.status, run.resumeAt, log]).toEqual(['paused', undefined, ['flight Oslo']]);
  });
});

test('a sleep that would outlast the slice pauses the run at once, and says until when', async () => {
  const { agent, clock } = bookings();
  const start = clock.now();
  const runs = await slices(agent([{ script: 'await sleep(500); await sleep(60000); finish(1)' }]), clock, 10_000);
  expect(runs).toMatchObject([{ status: 'paused', resumeAt: start + 60_500 }, { status: 'done' }]);
});

test("an inner agent's calls keep to the slice too", async () => {
  const world = bookings();
  world.hooks.execute = () => world.clock.sleep(5000);
  const inner = world.agent([{ steps: [flight] }, { steps: [hotel] }, plan()]);
  const tools = { trips: agentTool(inner, { description: 'Books trips' }) };
  const agent = world.agent([plan(step('t', 'trips', { goal: 'Fly' }))], { tools, approval: 'never' });
  const first = await agent.run('Go', { pauseAfterMs: 1000 });
  expect([first.status, world.log]).toEqual(['paused', ['flight Oslo']]);
  let run = first;
  for (let slice = 0; slice < 9 && run.status === 'paused'; slice++)
    run = await agent.resume(run.id, { pauseAfterMs: 0 });
  expect([run.status, world.log]).toEqual(['done', ['flight Oslo', 'hotel Oslo']]);
});
