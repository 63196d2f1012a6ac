import { agentTool, createAgent } from 'planchart';
import { simulatedClock } from 'planchart/testing';
import { expect, test } from 'vitest';
import { failWith, plan, spy, step } from './kit.js';

const day = 86_400_000;
const brief = { maxWaitMs: 5000 };

test('a run waits out a short sleep and makes the calls beside a long one, and only then is paused', async () => {
  const clock = simulatedClock();
  const due = clock.now() + day;
  const agent = createAgent({ tools: { work: spy('write') }, clock });
  const script = `const long = sleep(${day})\nfor (const n of [1, 2]) { await sleep(5000); await work({ n }) }\nawait long\nreturn 'woke'`;
  const run = await agent.run('Go', { plan: { script }, ...brief });
  expect(run).toMatchObject({ status: 'paused', resumeAt: due, usage: { toolCalls: 2 } });
  expect(await agent.resume(run.id, brief)).toMatchObject({ status: 'paused', resumeAt: due });
  clock.skip(day);
  expect((await agent.resume(run.id, brief)).answer).toBe('woke');
});

test("an inner run's sleep pauses the outer run", async () => {
  const clock = simulatedClock();
  const due = clock.now() + day;
  const inner = createAgent({ tools: {}, planner: () => ({ script: `await sleep(${day}); finish(1)` }) });
  const agent = createAgent({ tools: { inner: agentTool(inner) }, clock });
  const run = await agent.run('Go', { plan: plan(step('a', 'inner', { goal: 'Sleep' })), ...brief });
  expect(run).toMatchObject({ status: 'paused', resumeAt: due });
  clock.skip(day);
  expect((await agent.resume(run.id, brief)).status).toBe('done');
});

test('a run stays with a call whose outcome it is finding out', async () => {
  const clock = simulatedClock();
  const commitsAt = clock.now() + 200_000;
  const reconcile = () => ({ happened: clock.now() > commitsAt, output: 1 });
  const agent = createAgent({ tools: { pay: spy('write', failWith(504), { reconcile, settleMs: 600_000 }) }, clock });
  expect((await agent.run('Go', { plan: plan(step('a', 'pay')), ...brief })).status).toBe('done');
});
