// A status is not proof: a call that says it failed may have had part of its effect.
import { NoEffectError } from 'planchart';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import {
  agentWith,
  approve,
  failWith,
  from,
  giveUp,
  httpError,
  jumpingClock,
  plan,
  respond,
  spy,
  step,
} from './kit.js';

const order = (id = 'a', more = {}) => step(id, 'order', { item: 'lamp' }, more);
const runOnce = (tool) => agentWith({ order: tool }, [plan(order()), giveUp], { clock: jumpingClock() }).run('goal');
const refused = () => Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' });

describe('what a failure proves', () => {
  test.each([
    ['a NoEffectError', new NoEffectError('no'), {}, 1],
    ['an atomic 402', httpError(402), { atomic: true }, 1],
    ['an atomic 429', httpError(429), { atomic: true }, 3],
    ['an atomic connection that was never made', refused(), { atomic: true }, 3],
  ])('%s had no effect', async (_, error, more, attempts) => {
    const run = await runOnce(spy('write', () => Promise.reject(error), more));
    expect(run).toMatchObject({ status: 'aborted', outstanding: [], steps: [{ status: 'failed', attempts }] });
    expect(run.steps[0].partial).toBeUndefined();
  });

  test('bad arguments had no effect', async () => {
    const tools = { look: spy('read'), order: spy('write', undefined, { input: z.object({ n: z.number() }) }) };
    const draft = plan(step('a', 'look', { n: 'one' }), step('b', 'order', { n: from('a/n') }));
    expect(await agentWith(tools, [draft, giveUp]).run('goal')).toMatchObject({ status: 'aborted', outstanding: [] });
    expect(tools.order.calls).toEqual([]);
  });

  test.each([400, 402, 404, 429])('any other %i is not retried, and an abort lists it as uncertain', async (status) => {
    expect(await runOnce(spy('write', failWith(status)))).toMatchObject({
      status: 'aborted',
      steps: [{ status: 'failed', attempts: 1, partial: true }],
      outstanding: [{ stepId: 'a', input: { item: 'lamp' }, certain: false }],
    });
  });

  test.each([
    ['a 409', httpError(409)],
    ['a 499', httpError(499)],
    ['a 4xx after a redirect', httpError(404, { response: { status: 404, redirected: true } })],
    ["a 4xx after a client's own retry", httpError(400, { $metadata: { httpStatusCode: 400, attempts: 2 } })],
  ])('%s is unknown, even from an atomic tool', async (_, error) => {
    const run = await runOnce(spy('write', () => Promise.reject(error), { atomic: true }));
    expect(run).toMatchObject({ requests: [{ kind: 'doubt' }], steps: [{ status: 'unknown', attempts: 1 }] });
  });

  test('a connection that was never made may have been the second of a tool that is not atomic', async () => {
    const run = await runOnce(spy('write', () => Promise.reject(refused())));
    expect(run.steps).toMatchObject([{ attempts: 1 }]);
    expect(run.requests.length + run.outstanding.length).toBe(1);
  });

  test('an atomic 4xx after an attempt that was unknown is not taken at its word', async () => {
    let isPlaced = false;
    function execute(_, { attempt }) {
      isPlaced = attempt > 1;
      throw httpError(attempt > 1 ? 400 : 504);
    }
    const reconcile = () => (isPlaced ? { happened: true, output: 'found' } : { happened: false });
    const run = await runOnce(spy('write', execute, { atomic: true, reconcile }));
    expect(run).toMatchObject({ status: 'done', steps: [{ attempts: 2, output: 'found' }] });
  });

  test('a 4xx after an attempt that was unknown is unknown, though a person had cleared that one', async () => {
    const tools = { order: spy('write', (_, { attempt }) => failWith(attempt > 1 ? 400 : 504)(), { atomic: true }) };
    const agent = agentWith(tools, [plan(order())]);
    const run = await respond(agent, await agent.run('goal'), { type: 'not-happened' });
    expect(run).toMatchObject({ requests: [{ kind: 'doubt' }], steps: [{ status: 'unknown', attempts: 2 }] });
  });

  test('a read that fails leaves nothing', async () => {
    expect(await runOnce(spy('read', failWith(404)))).toMatchObject({ status: 'aborted', outstanding: [] });
  });
});

describe('a reported failure', () => {
  test('that reconcile finds is a success: a write whose second request gets 429 orders once', async () => {
    const tool = spy('write', failWith(429), { reconcile: () => ({ happened: true, output: 'o1' }) });
    expect(await runOnce(tool)).toMatchObject({ status: 'done', steps: [{ output: 'o1', attempts: 1 }] });
  });

  test.each([
    [402, 1],
    [429, 3],
  ])('with %i that reconcile does not find had no effect, with no wait for it to settle', async (status, attempts) => {
    const clock = jumpingClock(0);
    const tools = { order: spy('write', failWith(status), { reconcile: () => ({ happened: false }) }) };
    const run = await agentWith(tools, [plan(order()), giveUp], { clock }).run('goal');
    expect(run).toMatchObject({ status: 'aborted', outstanding: [], steps: [{ attempts }] });
    expect(clock.now()).toBeLessThan(1000);
  });

  test.each([
    ['cannot tell', () => undefined],
    ['is down', failWith(503)],
  ])('whose reconcile %s fails as it was reported', async (_, reconcile) => {
    expect(await runOnce(spy('write', failWith(402), { reconcile }))).toMatchObject({
      replans: [{ trigger: 'tool-error' }],
      steps: [{ status: 'failed', attempts: 1, partial: true }],
      outstanding: [{ certain: false }],
    });
  });

  test('such as a declined card replans with no person, and the planner is told what it may have done', async () => {
    const charge = spy('write', ({ card }) => card === 'amex' || failWith(402)());
    const onRequest = vi.fn();
    const plans = ['visa', 'amex'].map((card) => plan(step(card, 'charge', { card })));
    const agent = agentWith({ charge }, plans, { onRequest });
    expect((await agent.run('goal')).status).toBe('done');
    expect(onRequest).not.toHaveBeenCalled();
    expect(agent.asked[1].replans[0].message).toContain('may have had part of its effect');
  });

  const failsOnce = (effect = 'write') => {
    const tool = spy(effect, () => tool.calls.length > 1 || failWith(429)());
    return tool;
  };

  test('of an idempotent call is retried', async () => {
    expect(await runOnce(failsOnce('idempotent'))).toMatchObject({ status: 'done', steps: [{ attempts: 2 }] });
  });

  test.each([
    ['alone', plan(order('b'))],
    ['after a read', plan(step('l', 'look'), order('b'))],
    ['with again', plan(step('l', 'look'), order('b', { again: true }))],
    [
      'with arguments from a read',
      plan(step('l', 'look', { item: 'lamp' }), step('b', 'order', { item: from('l/item') })),
    ],
  ])('is made again, %s, only once a person has been told that it is a repeat', async (_, second) => {
    const tools = { order: failsOnce(), look: spy('read') };
    const agent = agentWith(tools, [plan(order()), second]);
    const run = await agent.run('goal');
    expect(run.requests).toMatchObject([
      { kind: 'approval', calls: [{ stepId: 'b', repeats: 'a' }], message: expect.stringContaining('part of its') },
    ]);
    expect(tools.order.calls).toHaveLength(1);
    expect([(await respond(agent, run, approve)).status, tools.order.calls.length]).toEqual(['done', 2]);
  });

  test('is not repeated on an approval that was given before the arguments were known', async () => {
    const tools = { order: { ...failsOnce(), risk: 'high' }, look: spy('read') };
    const second = plan(step('l', 'look', { item: 'lamp' }), step('b', 'order', { item: from('l/item') }));
    const agent = agentWith(tools, [plan(order()), second]);
    const replanned = await respond(agent, await agent.run('goal'), approve);
    const run = await respond(agent, replanned, { type: 'approve', includePending: true });
    expect(run.requests).toMatchObject([{ calls: [{ stepId: 'b', repeats: 'a' }] }]);
    expect(tools.order.calls).toHaveLength(1);
  });

  test("needs again to be repeated where approval is 'never'", async () => {
    const tools = { order: failsOnce(), look: spy('read') };
    const again = (more) => plan(step('l', 'look'), order('b', more));
    const agent = agentWith(tools, [plan(order()), again({}), again({ again: true })], { approval: 'never' });
    expect((await agent.run('goal')).status).toBe('done');
    expect(agent.asked[2].problems).toEqual([expect.stringMatching(/may have made in part.*again: true/)]);
    expect(tools.order.calls).toHaveLength(2);
  });

  test("can be repeated alone with again where approval is 'never'", async () => {
    const tools = { order: failsOnce() };
    const agent = agentWith(tools, [plan(order()), plan(order('b', { again: true }))], { approval: 'never' });
    expect([(await agent.run('goal')).status, tools.order.calls.length]).toEqual(['done', 2]);
  });
});
