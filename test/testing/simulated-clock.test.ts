import { setTimeout as realSleep } from 'node:timers/promises';
import { simulatedClock } from 'planchart/testing';
import { expect, test } from 'vitest';
import { agentWith, httpError, plan, spy, step } from '../agent/kit.js';

test('timers fire in order of time, then of setting, and a cleared one never does', async () => {
  const clock = simulatedClock(0);
  const fired = [];
  const set = (name, ms) => clock.setTimeout(() => fired.push(`${name} ${clock.now()}`), ms);
  set('day', 86_400_000);
  set('first', 5);
  set('second', 5);
  clock.clearTimeout(set('cleared', 1));
  await clock.sleep(86_400_001);
  expect(fired).toEqual(['first 5', 'second 5', 'day 86400000']);
});

test('an agent waits out an hour of Retry-After in simulated time', async () => {
  const clock = simulatedClock(0);
  const busy = httpError(429, { retryAfterMs: 3_600_000 });
  const look = spy('read', (_, { attempt }) => (attempt === 1 ? Promise.reject(busy) : clock.now()));
  const agent = agentWith({ look }, [plan(step('a', 'look'))], { clock, budget: { activeMs: Infinity } });
  expect((await agent.run('Look')).steps[0].output).toBe(3_600_000);
});

test('real work that is held is not timed out', async () => {
  const clock = simulatedClock();
  const look = spy('read', () => clock.hold(realSleep(30, 'slow')), { timeoutMs: 1 });
  const run = await agentWith({ look }, [plan(step('a', 'look'))], { clock }).run('Look');
  expect(run.steps).toMatchObject([{ output: 'slow', attempts: 1 }]);
});
