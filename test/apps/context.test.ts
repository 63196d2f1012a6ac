import { agentTool } from 'planchart';
import { describe, expect, test } from 'vitest';
import { approve, failWith, journalOf, plan, respond, spy, step } from '../agent/kit.js';
import { bookings, everywhere, flight, stores } from './kit.js';

describe.each(everywhere)('the context of $name', ({ newStore, planOf }) => {
  test("is made at each drive for the run's user, reaches every function of a tool, and is never stored", async () => {
    const seen = [];
    const see = (what, { context, runId }) => void seen.push(`${what} ${context.token} ${runId}`);
    const job = spy('write', (_, context) => see('execute', context) ?? failWith(504)(), {
      risk: 'high',
      preview: (_, context) => see('preview', context),
      reconcile: (_, context) => see('reconcile', context) ?? { happened: true, output: 1 },
      undo: (_, context) => see('undo', context),
    });
    let made = 0;
    const agent = bookings(newStore(), { job }).agent([planOf([step('s1', 'job')]), { question: '?' }], {
      context: async ({ user }) => ({ token: `secret-${user}-${++made}` }),
      instructions: ({ user }) => `Serve ${user}.`,
      verifier: () => 'Ask.',
    });
    await respond(agent, await agent.run('Go', { id: 'a', meta: { user: 'ana' } }), approve);
    await agent.cancel('a');
    expect(seen).toEqual([
      'preview secret-ana-1 a',
      'execute secret-ana-2 a',
      'reconcile secret-ana-2 a',
      'undo secret-ana-3 a',
    ]);
    expect(agent.asked.map(({ instructions }) => instructions)).toEqual(['Serve ana.', 'Serve ana.']);
    expect(JSON.stringify(await journalOf(agent, 'a'))).not.toContain('secret');
  });
});

test.each(stores)('a context that throws loses nothing on %s', async (_, newStore) => {
  const { agent, log } = bookings(newStore());
  const broken = agent([], { context: () => Promise.reject(new Error('No vault')) });
  await expect(broken.run('Go', { id: 'a', thread: 't' })).rejects.toThrow('No vault');
  expect(await broken.list()).toEqual([]);
  const waiting = await agent([plan(step('p', 'pay', { to: 'Oslo' }))]).run('Go', { id: 'a', thread: 't' });
  await expect(respond(broken, waiting, approve)).rejects.toThrow('No vault');
  await expect(broken.cancel('a')).rejects.toThrow('No vault');
  expect([(await respond(agent(), waiting, approve)).status, log]).toEqual(['done', ['pay Oslo']]);
});

test.each([
  ["the outer run's context", undefined, 'outer ana'],
  ["its own context, made from the outer run's meta", ({ user }) => `inner ${user}`, 'inner ana'],
])('an inner agent gets %s', async (_, context, expected) => {
  const seen = [];
  const { agent } = bookings(undefined, { flight: spy('read', (_, given) => seen.push(given.context)) });
  const inner = agent([plan(flight)], { context, instructions: ({ user }) => `Serve ${user}.` });
  const tools = { trips: agentTool(inner, { description: 'Books trips' }) };
  const outer = agent([plan(step('t', 'trips', { goal: 'Fly' }))], {
    tools,
    approval: 'never',
    context: ({ user }) => `outer ${user}`,
  });
  await outer.run('Go', { meta: { user: 'ana' } });
  expect([seen, inner.asked[0]?.instructions]).toEqual([[expected], 'Serve ana.']);
});
