import { memoryStore } from 'planchart';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { agentWith, approve, failWith, from, journalOf, plan, respond, spy, statuses, step } from './kit.js';

const risky = (more = {}) => spy('write', undefined, { risk: 'high', ...more });

test('a risky plan shows its scope and costs nothing until it is approved', async () => {
  const tools = { look: spy('read'), pay: risky() };
  const draft = plan(step('s1', 'look', {}, { files: ['a.ts'] }), step('s2', 'pay', { usd: 5 }, { risk: 'low' }));
  const agent = agentWith(tools, [draft]);
  const run = await agent.run('goal');
  expect(run).toMatchObject({ status: 'waiting', usage: { toolCalls: 0 } });
  expect(run.requests[0]).toMatchObject({
    kind: 'approval',
    message:
      'Approve a plan of 2 steps, at high risk? High risk: s2 (pay). Files: a.ts. 1 × pay (in all: usd 5): pay {"usd":5}.',
    scope: { risk: 'high', files: ['a.ts'], steps: [{ risk: 'low' }, { risk: 'high', input: { usd: 5 } }] },
  });
  expect(await agent.resume(run.id)).toEqual(run);
  expect((await respond(agent, run, approve)).status).toBe('done');
  expect(tools.pay.calls).toEqual([{ usd: 5 }]);
});

test.each([
  ['risky', 'low', 'done'],
  ['risky', 'high', 'waiting'],
  ['always', 'low', 'waiting'],
  ['never', 'high', 'done'],
])('with approval %s, a step at %s risk leaves the run %s', async (approval, risk, status) => {
  const agent = agentWith({ look: spy('read') }, [plan(step('s1', 'look', {}, { risk }))], { approval });
  expect((await agent.run('goal')).status).toBe(status);
});

test('arguments not known at approval are shown resolved and validated, and that is what runs', async () => {
  const input = z.object({ path: z.string(), force: z.boolean().default(true), id: z.number().default(Math.random) });
  const remove = risky({ input });
  const agent = agentWith({ find: spy('read', () => '/tmp/x'), remove }, [
    plan(step('s1', 'find'), step('s2', 'remove', { path: from('s1') })),
  ]);
  const asked = await respond(agent, await agent.run('goal'), approve);
  expect(asked.requests).toMatchObject([
    { kind: 'approval', stepId: 's2', tool: 'remove', input: { path: '/tmp/x', force: true } },
  ]);
  expect(remove.calls).toEqual([]);
  await respond(agent, asked, approve);
  expect(remove.calls).toEqual([asked.requests[0].input]);
});

test('a default that changes between approval and the call does not change the call', async () => {
  const store = memoryStore();
  const remove = (force) => risky({ input: z.object({ force: z.boolean().default(force) }) });
  const run = await agentWith({ remove: remove(false) }, [plan(step('s1', 'remove'))], { store }).run('goal');
  expect(run.requests[0].plan.steps[0].args).toEqual({ force: false });
  const later = remove(true);
  await respond(agentWith({ remove: later }, [], { store }), run, approve);
  expect(later.calls).toEqual([{ force: false }]);
});

test('a tool that has become high-risk since its plan was accepted needs approval', async () => {
  const store = memoryStore();
  const pause = new AbortController();
  const first = spy('read', () => pause.abort());
  const draft = plan(step('s1', 'first'), step('s2', 'pay'));
  const { id } = await agentWith({ first, pay: spy('write') }, [draft], { store }).run('goal', {
    signal: pause.signal,
  });
  expect((await agentWith({ first, pay: risky() }, [], { store }).resume(id)).requests).toMatchObject([
    { kind: 'approval', stepId: 's2' },
  ]);
});

test('an edit approves the edited plan; an invalid one is rejected and the request stays open', async () => {
  const pay = risky({ input: z.object({ usd: z.number() }) });
  const agent = agentWith({ pay }, [plan(step('s1', 'pay', { usd: 500 }))]);
  const run = await agent.run('goal');
  const edited = (usd) => ({ ...run.requests[0].plan, steps: [{ ...run.requests[0].plan.steps[0], args: { usd } }] });
  const before = await journalOf(agent, run.id);
  const misfits = [
    { type: 'edit', plan: edited('five') },
    { type: 'edit', plan: { impossible: 'x' } },
    { type: 'approve', plan: edited(5) },
    { type: 'answer', text: 'yes' },
    { type: 'reject', feedback: 7 },
    null,
  ];
  for (const response of misfits)
    await expect(respond(agent, run, response)).rejects.toMatchObject({ code: 'invalid-response' });
  expect(await journalOf(agent, run.id)).toEqual(before);
  expect((await respond(agent, run, { type: 'edit', plan: edited(5) })).status).toBe('done');
  expect(pay.calls).toEqual([{ usd: 5 }]);
});

test('an edit in the middle of a plan keeps what has been done', async () => {
  const tools = { book: spy('write'), pay: risky() };
  const book = step('s1', 'book', { usd: 9 });
  const agent = agentWith(tools, [plan(book, step('s2', 'pay', { usd: from('s1/usd') }))]);
  const asked = await respond(agent, await agent.run('goal'), approve);
  const run = await respond(agent, asked, { type: 'edit', plan: plan(book, step('s2', 'pay', { usd: 1 })) });
  expect([run.status, tools.book.calls.length, tools.pay.calls]).toEqual(['done', 1, [{ usd: 1 }]]);
});

test('feedback reaches the planner after a restart, and a late duplicate cannot approve the next plan', async () => {
  const store = memoryStore();
  const deploy = risky();
  const run = await agentWith({ deploy }, [plan(step('s1', 'deploy', { to: 'prod' }))], { store }).run('goal');
  const agent = agentWith({ deploy }, [plan(step('s1', 'deploy', { to: 'staging' }))], { store });
  const next = await respond(agent, run, { type: 'reject', feedback: 'use staging' });
  expect(agent.asked).toMatchObject([
    {
      reason: 'replan',
      plan: { steps: [{ args: { to: 'prod' } }] },
      replans: [{ trigger: 'plan-rejected', message: 'use staging' }],
    },
  ]);
  await expect(respond(agent, run, approve)).rejects.toMatchObject({ code: 'stale-request' });
  expect((await respond(agent, next, { type: 'reject' })).reason.code).toBe('rejected');
  expect(deploy.calls).toEqual([]);
});

test('rounds of rejection are counted, and reaching the cap never means approved', async () => {
  const pay = risky();
  const onRequest = () => ({ type: 'reject', feedback: 'no' });
  const run = await agentWith({ pay }, () => plan(step('s1', 'pay')), { onRequest }).run('goal');
  expect([run.reason.code, run.replans.length, pay.calls]).toEqual(['budget', 3, []]);
});

test('with two requests open, an answer lands on its own alone', async () => {
  const steps = [step('s', 'look', { v: 1 }), step('a', 'pay', { v: from('s/v') }), step('b', 'lose')];
  const lose = spy('write', failWith(504), { concurrent: true });
  const agent = agentWith({ look: spy('read'), pay: risky({ concurrent: true }), lose }, [plan(...steps)]);
  const both = await respond(agent, await agent.run('goal'), approve);
  expect(both.requests.map(({ kind }) => kind)).toEqual(['doubt', 'approval']);
  const one = await respond(agent, both, approve, 1);
  expect(one.requests).toEqual([both.requests[0]]);
  expect(statuses(one)).toEqual({ s: 'succeeded', a: 'succeeded', b: 'unknown' });
  await expect(respond(agent, both, approve, 1)).rejects.toMatchObject({ code: 'stale-request' });
  expect((await respond(agent, one, { type: 'happened' })).status).toBe('done');
});

test('a failure withdraws the requests for steps that it drops', async () => {
  const tools = {
    look: spy('read'),
    pay: risky({ concurrent: true }),
    bad: spy('read', () => new Promise(setImmediate).then(failWith(404))),
  };
  const agent = agentWith(tools, [
    plan(step('s', 'look'), step('a', 'pay', { v: from('s') }), step('b', 'bad')),
    plan(),
  ]);
  expect(await respond(agent, await agent.run('goal'), approve)).toMatchObject({ status: 'done', requests: [] });
  expect(tools.pay.calls).toEqual([]);
});

test('of many answers at once, one wins', async () => {
  const pay = risky();
  const agent = agentWith({ pay }, [plan(step('s1', 'pay'))]);
  const run = await agent.run('goal');
  const fates = await Promise.all(
    Array.from({ length: 8 }, () =>
      respond(agent, run, approve).then(
        ({ status }) => status,
        ({ code }) => code,
      ),
    ),
  );
  expect(fates.filter((fate) => fate !== 'run-busy' && fate !== 'stale-request')).toEqual(['done']);
  expect(pay.calls).toHaveLength(1);
});

test.each([
  ['gives nothing', () => undefined, 0],
  ['throws', () => JSON.parse(''), 1],
  ['gives what does not fit', () => ({ type: 'happened' }), 1],
])('an onRequest that %s leaves the run waiting', async (_, onRequest, warnings) => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  expect((await agentWith({ pay: risky() }, [plan(step('s1', 'pay'))], { onRequest }).run('goal')).status).toBe(
    'waiting',
  );
  expect(warn).toHaveBeenCalledTimes(warnings);
});

test('an agent that lacks a tool cannot approve or resume, but can cancel', async () => {
  const store = memoryStore();
  const run = await agentWith({ pay: risky() }, [plan(step('s1', 'pay'))], { store }).run('goal');
  const bare = agentWith({}, [], { store });
  await expect(respond(bare, run, approve)).rejects.toMatchObject({
    code: 'tool-missing',
    message: expect.stringContaining('"pay"'),
  });
  expect(await bare.get(run.id)).toEqual(run);
  expect(await bare.cancel(run.id)).toMatchObject({ reason: { code: 'cancelled' }, requests: [] });
});

test('a question waits for its answer, which the planner then sees', async () => {
  const agent = agentWith({}, [{ question: 'Which city?' }, ({ answers }) => ({ steps: [], answer: answers })]);
  const run = await agent.run('goal');
  expect(run.requests).toMatchObject([{ kind: 'question', message: 'Which city?' }]);
  expect((await respond(agent, run, { type: 'answer', text: 'Porto' })).answer).toEqual([
    { question: 'Which city?', text: 'Porto' },
  ]);
});

describe('an edit that a trigger follows', () => {
  /** A person edits a payment, and then settles a doubt in a way that fails another step. */
  async function editThenFail(options, tool = 'look') {
    const tools = {
      look: spy('read'),
      book: spy('write', undefined, { undo() {} }),
      pay: risky({ concurrent: true }),
      flaky: spy('idempotent', failWith(503), { concurrent: true }),
    };
    const first = plan(step('a', tool, { usd: 500 }), step('b', 'pay', { usd: from('a/usd') }), step('c', 'flaky'));
    const agent = agentWith(tools, [first], options);
    const both = await respond(agent, await agent.run('goal'), approve);
    const edited = await respond(agent, both, { type: 'edit', plan: plan(step('d', 'pay', { usd: 57 })) }, 1);
    return { agent, paid: tools.pay.calls, run: await respond(agent, edited, { type: 'not-happened' }) };
  }

  test('is kept', async () => {
    const { paid, run } = await editThenFail({});
    expect([run.status, statuses(run).c, paid]).toEqual(['done', 'failed', [{ usd: 57 }]]);
  });

  test('does not hide one that replanOn leaves out', async () => {
    const { paid, run } = await editThenFail({ replanOn: [] });
    expect([run.reason?.code, paid]).toEqual(['failed', []]);
  });

  test('runs when the run that the trigger halted is continued', async () => {
    const { agent, paid, run } = await editThenFail({ replanOn: [] }, 'book');
    expect([run.requests[0]?.kind, paid]).toEqual(['halted', []]);
    expect([(await respond(agent, run, { type: 'continue' })).status, paid]).toEqual(['done', [{ usd: 57 }]]);
  });
});
