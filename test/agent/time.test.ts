// Budgets fit real jobs, and active time is work.
import { NoEffectError } from 'planchart';
import { describe, expect, test } from 'vitest';
import { agentWith, failWith, journalOf, jumpingClock, never, plan, respond, spy, step } from './kit.js';

const sends = (count) => plan(...Array.from({ length: count }, (_, n) => step(`s${n}`, 'send', { n })));
const hour = 3_600_000;

describe('the default budget', () => {
  test('is 1,000 calls and 30 minutes, so that 201 slow steps finish', async () => {
    const clock = jumpingClock();
    const agent = agentWith({ send: spy('write', () => clock.sleep(5000)) }, [sends(201)], { clock });
    const run = await agent.run('goal');
    expect(run).toMatchObject({ status: 'done', usage: { toolCalls: 201, activeMs: 1_005_000 } });
    expect((await journalOf(agent, run.id))[0].budget).toMatchObject({ toolCalls: 1000, activeMs: 1_800_000 });
  });

  test('stops a list that cannot fit before its first call', async () => {
    const send = spy('write');
    const { reason } = await agentWith({ send }, [sends(1001)]).run('goal');
    expect([reason.code, send.calls]).toEqual(['budget', []]);
    expect(reason.message).toMatch(/1,?001 steps.*toolCalls/);
  });
});

test('a later list that does not fit is kept for when the run is continued', async () => {
  const send = spy('write');
  const agent = agentWith({ send }, [{ steps: [step('a', 'send')] }, sends(3)], { budget: { toolCalls: 3 } });
  const run = await agent.run('goal');
  expect([run.requests[0].kind, send.calls.length]).toEqual(['halted', 1]);
  expect([(await respond(agent, run, { type: 'continue' })).status, send.calls.length]).toEqual(['done', 4]);
});

test('a list that is longer than the whole budget gets on with each continue', async () => {
  const send = spy('write');
  const agent = agentWith({ send }, [{ steps: [step('a', 'send')] }, sends(5)], { budget: { toolCalls: 3 } });
  const run = await respond(agent, await agent.run('goal'), { type: 'continue' });
  expect([run.requests[0].kind, send.calls.length]).toEqual(['halted', 4]);
  expect([(await respond(agent, run, { type: 'continue' })).status, send.calls.length]).toEqual(['done', 6]);
});

/**
 * A clock that can be set. `suspend` also moves the monotonic time, with no timer firing meanwhile, as a stopped
 * process sees it.
 */
function settableClock() {
  const steady = jumpingClock(0);
  let offset = 1_800_000_000_000;
  const clock = { ...steady, now: () => steady.now() + offset, monotonic: steady.now };
  return { clock, set: (ms) => (offset += ms), suspend: steady.skip };
}

describe('active time', () => {
  test.each([
    ['is set forward', 'set', hour],
    ['is set back', 'set', -hour],
    ['runs on while the process is suspended', 'suspend', hour],
  ])('leaves out a clock that %s', async (_, how, ms) => {
    const { clock, [how]: jump } = settableClock();
    const send = spy('write', ({ n }) => clock.sleep(2000).then(() => n === 1 && jump(ms)));
    const agent = agentWith({ send }, [sends(4)], { clock });
    const run = await agent.run('goal');
    expect(run.status).toBe('done');
    expect(run.usage.activeMs).toBeGreaterThanOrEqual(8000);
    expect(run.usage.activeMs).toBeLessThanOrEqual(11_000);
    expect((await agent.get(run.id)).usage).toEqual(run.usage);
  });

  test('still runs out after the clock is set back', async () => {
    const { clock, set } = settableClock();
    const send = spy('read', () => set(-hour) && never());
    const run = await agentWith({ send }, [sends(1)], { clock, budget: { activeMs: 5000 } }).run('goal');
    expect([run.reason.code, clock.monotonic()]).toEqual(['budget', 5000]);
  });

  test('counts work that goes on during a backoff, but not the backoff', async () => {
    const clock = jumpingClock();
    const later = new NoEffectError('later', { transient: true, retryAfterMs: hour });
    const send = spy('read', ({ n }, { attempt }) => (n ? clock.sleep(700) : attempt > 1 || Promise.reject(later)));
    expect(await agentWith({ send }, [sends(2)], { clock }).run('goal')).toMatchObject({
      status: 'done',
      usage: { activeMs: 700 },
    });
  });
});

describe.each([hour, -hour])('a clock that is set by %i ms', (ms) => {
  test('neither shortens nor lengthens a backoff', async () => {
    const { clock, set } = settableClock();
    const times = [];
    const later = new NoEffectError('later', { transient: true, retryAfterMs: 10_000 });
    const send = spy('write', () => times.push(clock.monotonic()) > 1 || Promise.reject(later));
    clock.sleep(4500).then(() => set(ms));
    await agentWith({ send }, [sends(1)], { clock }).run('goal');
    expect(times).toEqual([0, 10_000]);
  });

  test('neither shortens nor lengthens the time that a call has to settle', async () => {
    const { clock, set } = settableClock();
    const times = [];
    const send = spy('write', () => times.push(clock.monotonic()) > 1 || failWith(504)(), {
      settleMs: 20_000,
      reconcile: () => ({ happened: false }),
    });
    clock.sleep(4500).then(() => set(ms));
    await agentWith({ send }, [sends(1)], { clock }).run('goal');
    expect(times[1]).toBeGreaterThanOrEqual(20_000);
    expect(times[1]).toBeLessThan(21_000);
  });
});

describe('a sign of life starts the time again', () => {
  /** Works for five minutes, and says so once a minute, or never. */
  const working =
    (clock, result, isHeard) =>
    async (_, { progress }) => {
      for (let minute = 0; minute < 5; minute++) await clock.sleep(59_000).then(() => isHeard && progress());
      return result;
    };

  test.each([
    [true, 'done'],
    [false, 'doubt'],
  ])('for a tool that calls progress (%s)', async (isHeard, outcome) => {
    const clock = jumpingClock();
    const run = await agentWith({ send: spy('write', working(clock, 1, isHeard)) }, [sends(1)], { clock }).run('goal');
    expect(run.requests[0]?.kind ?? run.status).toBe(outcome);
  });

  test.each([
    [true, {}, 'done'],
    [false, {}, 'blocked'],
    [false, { silenceMs: 300_000 }, 'done'],
  ])('for a planner that calls progress (%s), with %o', async (isHeard, options, outcome) => {
    const clock = jumpingClock();
    const run = await agentWith({}, working(clock, plan(), isHeard), { clock, ...options }).run('goal');
    expect(run.requests[0]?.kind ?? run.status).toBe(outcome);
  });
});

test('a planner that outlasts the active time halts a run with effects, and what it had spent is counted', async () => {
  const hangs = (_, { reportUsage }) => reportUsage({ inputTokens: 7, outputTokens: 0 }) ?? never();
  const options = { clock: jumpingClock(), budget: { activeMs: 500 } };
  const agent = agentWith({ send: spy('write') }, [{ steps: [step('a', 'send')] }, hangs, plan()], options);
  const run = await agent.run('goal');
  expect(run).toMatchObject({ requests: [{ kind: 'halted' }], usage: { activeMs: 500, inputTokens: 7 } });
  expect((await respond(agent, run, { type: 'continue' })).status).toBe('done');
});
