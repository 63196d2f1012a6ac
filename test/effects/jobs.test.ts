import { describe, expect, test } from 'vitest';
import { agentWith, from, plan, step } from '../agent/kit.js';
import { provider, tool } from './provider.js';

const orders = Array.from({ length: 60 }, (_, n) => ({ id: `o${n}`, cents: 100 + n }));

/** A shop whose `refunded` is the truth. */
async function shop(declined = [], more = {}) {
  const refunded = [];
  const api = await provider(({ method, query: { order } }) => {
    if (method === 'GET') return [200, orders];
    if (declined.includes(order)) return [402, { message: 'The card is closed' }];
    if (method === 'POST') refunded.push(order);
    else refunded.splice(refunded.indexOf(order), 1);
    return [200, { order }];
  });
  const tools = {
    list: tool('read', () => api.send('GET', '/orders')),
    refund: tool('write', (input) => api.send('POST', '/refunds', input), {
      undo: ({ order }) => api.send('DELETE', '/refunds', { order }),
      ...more,
    }),
  };
  return { refunded, tools };
}

describe('four declined refunds of 60', () => {
  async function halt() {
    const { refunded, tools } = await shop(['o10', 'o25', 'o40', 'o54']);
    // Goes on with the orders after the one that failed.
    let next = 0;
    const planner = ({ reason, steps }) => {
      if (reason !== 'start')
        next = Number(steps.findLast(({ status }) => status === 'failed').input.order.slice(1)) + 1;
      return plan(...orders.slice(next).map(({ id }) => step(`${id}-from-${next}`, 'refund', { order: id })));
    };
    const agent = agentWith(tools, planner);
    const run = await agent.run('Refund all');
    return { refunded, run, respond: (response) => agent.respond(run.id, run.requests[0].id, response) };
  }

  test('halt the run with the good refunds in place, and it can go on', async () => {
    const { refunded, run, respond } = await halt();
    expect(run).toMatchObject({ status: 'waiting', requests: [{ kind: 'halted' }] });
    expect(refunded.length).toBe(51);
    expect(run.requests[0].effects.filter(({ undoable }) => undoable).length).toBe(51);
    expect((await respond({ type: 'continue' })).status).toBe('done');
    expect([refunded.length, new Set(refunded).size]).toEqual([56, 56]);
  });

  test.each([
    ['keep', 51],
    ['undo', 0],
  ])('and the response %s leaves %i, all of them listed', async (type, left) => {
    const { refunded, respond } = await halt();
    const { status, outstanding } = await respond({ type });
    expect([status, refunded.length]).toEqual(['aborted', left]);
    expect(outstanding.filter(({ certain }) => certain).map(({ input }) => input.order)).toEqual(refunded);
  });
});

test('60 refunds whose arguments were looked up are asked about together', async () => {
  const { refunded, tools } = await shop([], { risk: 'high' });
  const refunds = orders.map((_, n) => step(`r${n}`, 'refund', { order: from(`all/${n}/id`) }));
  const agent = agentWith(tools, [plan(step('all', 'list'), ...refunds)]);
  const approve = ({ id, requests }) => agent.respond(id, requests[0].id, { type: 'approve' });
  let run = await agent.run('Refund all');
  // The plan itself may be asked about first, while the arguments are still to come.
  if (run.requests[0].calls.some(({ pending }) => pending?.length)) run = await approve(run);
  expect(run.requests.map(({ calls }) => calls.map(({ input }) => input.order))).toEqual([orders.map(({ id }) => id)]);
  expect(refunded).toEqual([]);
  expect((await approve(run)).status).toBe('done');
  expect(refunded).toEqual(orders.map(({ id }) => id));
});

test.each(['idempotent', 'write'])('going back to v1 after v2 really deploys it (%s)', async (effect) => {
  const deployed = [];
  const api = await provider(({ method, query: { version } }) => {
    if (method === 'PUT') deployed.push(version);
    return method === 'GET' && deployed.at(-1) === 'v2' ? [422, { message: 'v2 is broken' }] : [200, { version }];
  });
  const tools = {
    deploy: tool(effect, (input) => api.send('PUT', '/live', input)),
    smoke: tool('read', () => api.send('GET', '/live')),
  };
  const deploy = (id, version, more) => step(id, 'deploy', { version }, more);
  const planner = ({ reason }) =>
    reason === 'start'
      ? plan(deploy('a', 'v1'), deploy('b', 'v2'), step('c', 'smoke'))
      : plan(deploy('back', 'v1', reason === 'repair' ? { again: true } : {}));
  const onRequest = () => ({ type: 'approve' });
  const run = await agentWith(tools, planner, { onRequest }).run('Deploy, and roll back if it is broken');
  expect([run.status, deployed]).toEqual(['done', ['v1', 'v2', 'v1']]);
});
