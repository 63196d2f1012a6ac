// One approval, of the real calls.
import { agentTool, memoryStore } from 'planchart';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { agentWith, approve, crashedAt, from, jumpingClock, never, plan, respond, spy, statuses, step } from './kit.js';

const risky = (more = {}) => spy('write', undefined, { risk: 'high', ...more });
const includePending = { type: 'approve', includePending: true };

function refunds(count, options = {}) {
  const orders = Array.from({ length: count }, (_, n) => ({ id: `o${n}`, cents: 100 * (n + 1) }));
  const tools = { list: spy('read', () => orders), refund: risky() };
  const steps = orders.map((_, n) =>
    step(`r${n}`, 'refund', { id: from(`l/${n}/id`), cents: from(`l/${n}/cents`), currency: 'EUR' }),
  );
  const agent = agentWith(
    tools,
    [plan(step('l', 'list'), ...steps), { steps: [], answer: 'Some were left out' }],
    options,
  );
  return { agent, tools, inputs: orders.map((order) => ({ ...order, currency: 'EUR' })) };
}

describe('60 looked-up refunds', () => {
  test('are asked about together once they are known, with their count and total', async () => {
    const { agent, tools, inputs } = refunds(60);
    const run = await respond(agent, await agent.run('goal'), approve);
    const calls = inputs.map((input) => ({ tool: 'refund', risk: 'high', input }));
    expect(run.requests).toMatchObject([{ kind: 'approval', complete: true, calls }]);
    expect(run.requests[0].message).toContain('60 × refund (in all: cents 183000 EUR)');
    expect(tools.refund.calls).toEqual([]);
    expect([(await respond(agent, run, approve)).status, tools.refund.calls]).toEqual(['done', inputs]);
  });

  test('take one approval with includePending, which shows what is known of them', async () => {
    const { agent, tools, inputs } = refunds(60);
    const run = await agent.run('goal');
    expect(run.requests[0].calls[59]).toEqual({
      stepId: 'r59',
      tool: 'refund',
      risk: 'high',
      input: { currency: 'EUR' },
      pending: ['id', 'cents'],
    });
    expect([(await respond(agent, run, includePending)).status, tools.refund.calls]).toEqual(['done', inputs]);
  });
});

test('a plain approval covers only the calls that were shown whole', async () => {
  const tools = { pay: risky() };
  const steps = [step('a', 'pay', { n: from('l/n') }), step('b', 'pay', { after: { n: from('a/n') }, to: 'Ana' })];
  const agent = agentWith({ ...tools, look: spy('read') }, [plan(step('l', 'look', { n: 1 }), ...steps)]);
  const first = await respond(agent, await agent.run('goal'), approve);
  expect(first.requests[0].calls).toMatchObject([{ input: { n: 1 } }, { input: { to: 'Ana' }, pending: ['after/n'] }]);
  const second = await respond(agent, first, approve);
  expect(second.requests[0].calls).toMatchObject([{ stepId: 'b', input: { after: { n: 1 } } }]);
  expect(tools.pay.calls).toEqual([{ n: 1 }]);
});

describe('skip', () => {
  test('leaves calls out with no replan, and the planner is asked in place of the fixed answer', async () => {
    const { agent, tools, inputs } = refunds(4);
    const run = await respond(agent, await respond(agent, await agent.run('goal'), approve), {
      type: 'approve',
      skip: [0, 2],
    });
    expect(run).toMatchObject({ status: 'done', answer: 'Some were left out', replans: [], outstanding: [] });
    expect(tools.refund.calls).toEqual([inputs[1], inputs[3]]);
    expect(agent.asked[1].steps[1]).toMatchObject({
      status: 'failed',
      errors: [{ message: expect.stringContaining('left out') }],
    });
  });

  test('in a plan fails the steps that need a skipped one, and the others go on', async () => {
    const tools = { pay: risky(), mail: spy('write') };
    const steps = [
      step('a', 'pay', { to: 'Ana' }),
      step('b', 'mail', { to: from('a/to') }),
      step('c', 'mail', {}, { dependsOn: ['b'] }),
      step('d', 'pay', { to: 'Rui' }),
    ];
    const agent = agentWith(tools, [plan(...steps), plan()]);
    const run = await respond(agent, await agent.run('goal'), { type: 'approve', skip: [0] });
    expect(statuses(run)).toEqual({ a: 'failed', b: 'failed', c: 'failed', d: 'succeeded' });
    expect([tools.pay.calls, tools.mail.calls]).toEqual([[{ to: 'Rui' }], []]);
  });

  test.each([[[2]], [[-1]], [[0.5]], [['0']], [0]])('%j is refused', async (skip) => {
    const { agent } = refunds(2);
    await expect(respond(agent, await agent.run('goal'), { type: 'approve', skip })).rejects.toMatchObject({
      code: 'invalid-response',
    });
  });
});

test.each([
  ['step.held', 'waiting', 0],
  ['request.opened', 'waiting', 0],
  ['request.answered', 'done', 2],
])('after a crash at %s, the calls are made as far as they were approved', async (type, status, made) => {
  const { agent } = refunds(3);
  const asked = await respond(agent, await agent.run('goal', { id: 'r' }), approve);
  await respond(agent, asked, { type: 'approve', skip: [1] });
  const store = await crashedAt(agent, 'r', (event) => event.type === type && (event.stepId || event.response?.skip));
  const { tools } = refunds(3);
  const run = await agentWith(tools, [plan()], { store }).resume('r');
  expect([run.status, tools.refund.calls.length]).toEqual([status, made]);
  expect(run.requests.map(({ calls }) => calls)).toEqual(made ? [] : [asked.requests[0].calls]);
});

test('the message shows the recipient, however long the text before it', async () => {
  const draft = plan(step('a', 'mail', { body: 'x'.repeat(5000), to: 'ana@example.com' }));
  expect((await agentWith({ mail: risky() }, [draft]).run('goal')).requests[0].message).toContain('ana@example.com');
});

describe('a preview', () => {
  async function shown(preview) {
    const tools = {
      look: spy('read'),
      remove: risky({ preview, input: z.object({ path: z.string().transform((path) => new URL(path, 'file:///')) }) }),
    };
    const steps = [
      step('a', 'remove', { path: 'a' }),
      step('l', 'look', { path: 'b' }),
      step('b', 'remove', { path: from('l/path') }),
    ];
    const agent = agentWith(tools, [plan(...steps)], { clock: jumpingClock() });
    const first = await agent.run('goal');
    return [first, await respond(agent, first, approve)].map(({ requests }) => requests[0]);
  }

  test('gets the input as the tool would, once all of it is known', async () => {
    const requests = await shown(async ({ path }) => `Removes ${path.pathname}`);
    expect(requests.map(({ calls }) => calls.map(({ preview }) => preview))).toEqual([
      ['Removes /a', undefined],
      ['Removes /b'],
    ]);
    expect(requests[1].message).toContain('Removes /b');
  });

  test.each([
    ['throws', () => JSON.parse('')],
    ['hangs', never],
  ])('that %s says so, and the call is still shown', async (_, preview) => {
    for (const { calls } of await shown(preview)) expect(calls[0].preview).toContain('The preview failed');
  });
});

test("approval 'always' covers the changes of an inner run, but not its reads", async () => {
  const tools = { look: spy('read'), remove: spy('write') };
  const inner = agentWith(tools, [{ steps: [step('l', 'look')] }, plan(step('d', 'remove', { path: 'notes' }))]);
  const agent = agentWith({ helper: agentTool(inner) }, [plan(step('job', 'helper', { goal: 'Tidy' }))], {
    approval: 'always',
  });
  const run = await respond(agent, await agent.run('goal'), approve);
  expect(run.requests).toMatchObject([{ stepId: 'job', calls: [{ tool: 'remove', input: { path: 'notes' } }] }]);
  expect([tools.look.calls.length, tools.remove.calls.length]).toEqual([1, 0]);
  expect([(await respond(agent, run, approve)).status, tools.remove.calls.length]).toEqual(['done', 1]);
});

class Money {
  cents: number;
  constructor(cents) {
    this.cents = cents;
  }
}

describe('when a transform changes while the approval waits', () => {
  async function approvedAtAnotherRate(make) {
    const store = memoryStore();
    const payAt = (rate) => risky({ input: z.object({ amount: z.number().transform((n) => make(n * rate)) }) });
    const first = await agentWith({ pay: payAt(1) }, [plan(step('a', 'pay', { amount: 100 }))], { store }).run('goal');
    const pay = payAt(7);
    const agent = agentWith({ pay }, [], { store });
    return { agent, pay, run: await respond(agent, first, approve) };
  }

  test.each([
    ['class', (cents) => new Money(cents)],
    ['bigint', BigInt],
    ['URL', (cents) => new URL(`https://example.com/${cents}`)],
  ])('the call gets the %s that was shown', async (_, make) => {
    expect((await approvedAtAnotherRate(make)).pay.calls).toStrictEqual([{ amount: make(100) }]);
  });

  test('a value that cannot be made again is asked about again', async () => {
    const { agent, pay, run } = await approvedAtAnotherRate((cents) => new Set([cents]));
    expect([run.requests[0].calls[0].input, pay.calls]).toEqual([{ amount: [700] }, []]);
    await respond(agent, run, approve);
    expect(pay.calls).toEqual([{ amount: new Set([700]) }]);
  });
});
