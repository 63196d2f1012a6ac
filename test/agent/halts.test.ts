// Undoing is a side effect too: nothing is taken back unless somebody asked for that.
import { AskError, agentTool, createAgent, defineTool, NoEffectError, resultOf } from 'planchart';
import { describe, expect, test, vi } from 'vitest';
import { createActor, toPromise, waitFor } from 'xstate';
import {
  agentWith,
  approve,
  crashedAt,
  failWith,
  giveUp,
  httpError,
  jumpingClock,
  plan,
  respond,
  spy,
  statuses,
  step,
} from './kit.js';

function hotel(more = {}, effect = 'write') {
  const rooms = new Set();
  const book = spy(effect, ({ id }) => rooms.add(id) && id, { undo: (id) => rooms.delete(id), ...more });
  return { rooms, tools: { book, mail: spy('write'), look: spy('read'), bad: spy('read', failWith(404)) } };
}
const books = (...ids) => ids.map((id) => step(id, 'book', { id }));
const doomed = plan(...books('a'), step('m', 'mail'), step('x', 'bad'));

describe('a run that must stop', () => {
  test.each([
    ['impossible', [giveUp], {}],
    ['failed', [], { replanOn: [] }],
    ['budget', [], { budget: { replans: 0 } }],
    ['invalid-plan', Array(3).fill(plan(step('s', 'nothing'))), {}],
    ['no-progress', Array(2).fill(plan(step('x', 'bad'))), {}],
    ['refused', [() => Promise.reject(new AskError('refused', 'No.'))], {}],
  ])('as %s halts with its effects in place, and can be continued', async (code, decisions, options) => {
    const { rooms, tools } = hotel();
    const agent = agentWith(tools, [doomed, ...decisions, plan()], options);
    const run = await agent.run('goal');
    const effects = [
      { stepId: 'a', tool: 'book', input: { id: 'a' }, certain: true, undoable: true },
      { stepId: 'm', tool: 'mail', input: {}, certain: true, undoable: false },
    ];
    expect(run).toMatchObject({ status: 'waiting', requests: [{ kind: 'halted', reason: { code }, effects }] });
    expect(await agent.resume(run.id)).toEqual(run);
    expect([(await respond(agent, run, { type: 'continue' })).status, [...rooms]]).toEqual(['done', ['a']]);
  });

  test.each([
    ['keep', ['a'], ['a', 'm']],
    ['undo', [], ['m']],
  ])('aborts for the reason that it halted for, when told to %s', async (type, kept, listed) => {
    const { rooms, tools } = hotel();
    const agent = agentWith(tools, [doomed, giveUp]);
    const run = await respond(agent, await agent.run('goal'), { type });
    expect([run.reason.code, [...rooms], run.outstanding.map(({ stepId }) => stepId)]).toEqual([
      'impossible',
      kept,
      listed,
    ]);
  });

  test('takes no other response', async () => {
    const agent = agentWith(hotel().tools, [doomed, giveUp]);
    const run = await agent.run('goal');
    for (const response of [
      approve,
      { type: 'reject' },
      { type: 'undo', feedback: 'x' },
      { type: 'continue', feedback: 1 },
    ])
      await expect(respond(agent, run, response)).rejects.toMatchObject({ code: 'invalid-response' });
  });

  test('with nothing to undo aborts at once, unless it is for its budget and something has changed', async () => {
    const outcome = async (tool, options = {}) => {
      const run = await agentWith(hotel().tools, [plan(step('a', tool), step('x', 'bad')), giveUp], options).run(
        'goal',
      );
      return run.requests[0]?.kind ?? run.status;
    };
    const tight = { budget: { replans: 0 } };
    expect([await outcome('mail'), await outcome('look', tight), await outcome('mail', tight)]).toEqual([
      'aborted',
      'aborted',
      'halted',
    ]);
  });

  test.each([
    [true, []],
    [false, ['a']],
  ])('with undoOnAbort %s asks nobody', async (undoOnAbort, kept) => {
    const { rooms, tools } = hotel();
    const run = await agentWith(tools, [doomed, giveUp], { undoOnAbort }).run('goal');
    expect([run.status, [...rooms]]).toEqual(['aborted', kept]);
  });

  test('undoes unasked for a cancel, also of a halted run, and for a plain rejection', async () => {
    const { rooms, tools } = hotel();
    const risky = plan(step('l', 'look', {}, { risk: 'high' }));
    const agent = agentWith(tools, [doomed, giveUp, doomed, risky]);
    const cancelled = await agent.cancel((await agent.run('goal')).id);
    expect([cancelled.reason.code, rooms.size]).toEqual(['cancelled', 0]);
    const rejected = await respond(agent, await agent.run('goal'), { type: 'reject' });
    expect([rejected.reason.code, rooms.size, tools.book.calls.length]).toEqual(['rejected', 0, 2]);
  });

  test('settles its doubts first, so that the effects which it shows are certain', async () => {
    const tools = { ...hotel().tools, book: spy('write', failWith(504), { concurrent: true, undo() {} }) };
    const agent = agentWith(tools, [plan(...books('a'), step('x', 'bad'))], { replanOn: [] });
    const run = await agent.run('goal');
    expect(run.requests).toMatchObject([{ kind: 'doubt' }]);
    expect((await respond(agent, run, { type: 'happened' })).requests).toMatchObject([
      { kind: 'halted', effects: [{ stepId: 'a', certain: true }] },
    ]);
  });

  test('leaves the good refunds alone when four of 60 are declined', async () => {
    const undo = vi.fn();
    const refund = spy('write', ({ n }) => n % 14 !== 13 || failWith(402)(), { undo });
    const all = Array.from({ length: 60 }, (_, n) => step(`r${n}`, 'refund', { n }));
    const rest = ({ steps }) => plan(...all.slice(steps.filter(({ attempts }) => attempts).length));
    const agent = agentWith({ refund }, rest);
    const run = await agent.run('goal');
    expect(run.requests).toMatchObject([{ kind: 'halted', reason: { code: 'budget' } }]);
    expect(run.requests[0].effects.filter(({ certain }) => certain)).toHaveLength(52);
    expect((await respond(agent, run, { type: 'continue' })).status).toBe('done');
    expect([refund.calls.length, undo.mock.calls]).toEqual([60, []]);
  });

  test('can be answered through the machine', async () => {
    const { rooms, tools } = hotel();
    const actor = createActor(agentWith(tools, [doomed, giveUp]).machine, { input: { goal: 'goal' } }).start();
    const [{ id, kind }] = resultOf((await waitFor(actor, (now) => now.matches('waiting'))).context.run).requests;
    expect([kind, rooms.size]).toEqual(['halted', 1]);
    actor.send({ type: 'respond', requestId: id, response: { type: 'undo' } });
    expect([(await toPromise(actor)).status, rooms.size]).toEqual(['aborted', 0]);
  });

  test.each([
    ['run.halting', 'halted', 1],
    ['request.opened', 'halted', 1],
    ['request.answered', 'aborted', 0],
  ])('and crashes at %s is resumed to %s', async (type, outcome, kept) => {
    const { rooms, tools } = hotel();
    const agent = agentWith(tools, [doomed, giveUp]);
    await respond(agent, await agent.run('goal', { id: 'r' }), { type: 'undo' });
    rooms.add('a');
    const run = await agentWith(tools, [], {
      store: await crashedAt(agent, 'r', (event) => event.type === type),
    }).resume('r');
    expect([run.requests.map(({ kind }) => kind).join() || run.status, rooms.size]).toEqual([outcome, kept]);
  });
});

describe('continue', () => {
  const oneByOne = ({ steps }, { reportUsage }) => {
    reportUsage({ inputTokens: 90, outputTokens: 10, usd: 0.25 });
    return { steps: books(`s${steps.length}`) };
  };

  test.each([{ toolCalls: 2 }, { modelCalls: 2 }, { tokens: 200 }, { usd: 0.5 }])('gives %o again', async (budget) => {
    const { rooms, tools } = hotel();
    const agent = agentWith(tools, oneByOne, { budget });
    const first = await agent.run('goal');
    expect(rooms.size).toBe(2);
    expect((await respond(agent, first, { type: 'continue' })).requests).toMatchObject([{ kind: 'halted' }]);
    expect(rooms.size).toBe(4);
  });

  test('gives the active time again, and no write is cut short or repeated', async () => {
    const clock = jumpingClock();
    const book = spy('write', () => clock.sleep(400));
    const agent = agentWith({ book }, [plan(...books('a', 'b', 'c', 'd'))], { clock, budget: { activeMs: 1000 } });
    const run = await agent.run('goal');
    expect(statuses(run)).toEqual({ a: 'succeeded', b: 'succeeded', c: 'succeeded', d: 'pending' });
    expect([(await respond(agent, run, { type: 'continue' })).status, book.calls.length]).toEqual(['done', 4]);
  });

  test('waives a trigger that replanOn leaves out, but not the next', async () => {
    const agent = agentWith(hotel().tools, [doomed, plan(step('y', 'bad', { n: 2 }))], { replanOn: [] });
    const run = await respond(agent, await agent.run('goal'), { type: 'continue' });
    expect(run).toMatchObject({
      replans: [{ stepId: 'x' }],
      requests: [{ kind: 'halted', reason: { code: 'failed' } }],
    });
  });

  test('with feedback in the middle of a plan is the trigger steered', async () => {
    const clock = jumpingClock();
    const book = spy('write', () => clock.sleep(400));
    const agent = agentWith({ book }, [plan(...books('a', 'b')), plan()], {
      clock,
      budget: { activeMs: 300 },
      replanOn: [],
    });
    const run = await respond(agent, await agent.run('goal'), { type: 'continue', feedback: 'One is enough.' });
    expect(agent.asked[1].replans).toEqual([{ trigger: 'steered', message: 'One is enough.' }]);
    expect([run.status, statuses(run)]).toEqual(['done', { a: 'succeeded', b: 'dropped' }]);
  });

  test('with feedback after the planner gave up reaches the planner', async () => {
    const agent = agentWith(hotel().tools, [doomed, giveUp, plan()]);
    await respond(agent, await agent.run('goal'), { type: 'continue', feedback: 'Try Porto.' });
    expect(agent.asked[2].answers).toMatchObject([{ text: 'Try Porto.' }]);
  });
});

describe('an inner run', () => {
  const job = plan(step('job', 'helper', { goal: 'Book' }));
  function nested(outer = {}, decisions = [{ steps: books('a') }, giveUp, plan()]) {
    const { rooms, tools } = hotel();
    const helper = agentTool(agentWith(tools, decisions));
    return { rooms, agent: agentWith({ helper, bad: tools.bad }, [job, plan()], outer) };
  }

  test.each([
    ['continue', 'succeeded', ['a'], []],
    ['keep', 'failed', ['a'], [{ stepId: 'job/a' }]],
    ['undo', 'failed', [], []],
  ])('halts through the outer run, and can be told to %s', async (type, status, kept, outstanding) => {
    const { agent, rooms } = nested();
    const halted = await agent.run('goal');
    expect(halted.requests).toMatchObject([{ kind: 'halted', stepId: 'job', effects: [{ tool: 'book' }] }]);
    expect(await respond(agent, halted, { type })).toMatchObject({ status: 'done', steps: [{ status }], outstanding });
    expect([...rooms]).toEqual(kept);
  });

  test.each([
    [true, 0],
    [false, 1],
  ])('asks nobody when the outer run has undoOnAbort %s', async (undoOnAbort, kept) => {
    const { agent, rooms } = nested({ undoOnAbort });
    expect([(await agent.run('goal')).status, rooms.size]).toEqual(['done', kept]);
  });

  test("that uses up the outer run's budget is given more by one continue", async () => {
    const { agent, rooms } = nested({ budget: { toolCalls: 3 } }, [
      ...books('a', 'b', 'c').map((one) => ({ steps: [one] })),
      plan(),
    ]);
    const run = await respond(agent, await agent.run('goal'), { type: 'continue' });
    expect([run.status, rooms.size]).toEqual(['done', 3]);
  });

  test.each([
    ['keep', 1],
    ['undo', 0],
  ])('that has finished is among the effects of a halt, to %s', async (type, kept) => {
    const { rooms, tools } = hotel();
    const helper = agentTool(agentWith(tools, [plan(...books('a'))]));
    const agent = agentWith({ helper, bad: tools.bad }, [plan(...job.steps, step('x', 'bad')), giveUp]);
    const run = await agent.run('goal');
    expect(run.requests).toMatchObject([{ effects: [{ stepId: 'job/a', undoable: true }] }]);
    expect([(await respond(agent, run, { type })).outstanding.length, rooms.size]).toEqual([kept, kept]);
  });

  test('that did nothing which can be undone is no reason to halt', async () => {
    const { tools } = hotel();
    const helper = agentTool(agentWith(tools, [plan(step('m', 'mail'))]));
    const run = await agentWith({ helper, bad: tools.bad }, [plan(...job.steps, step('x', 'bad')), giveUp]).run('goal');
    expect(run).toMatchObject({ status: 'aborted', outstanding: [{ stepId: 'job/m', certain: true }] });
  });

  test('whose effects have no undo is not called undoable', async () => {
    const { tools } = hotel();
    const helper = agentTool(agentWith(tools, [{ steps: [step('m', 'mail')] }, plan(...books('a'))]));
    const run = await agentWith({ helper, bad: tools.bad }, [plan(...job.steps, step('x', 'bad')), giveUp]).run('goal');
    expect(run.requests[0].effects).toMatchObject([
      { stepId: 'job/m', undoable: false },
      { stepId: 'job/a', undoable: true },
    ]);
  });
});

describe("a plan's undo", () => {
  const swap = [plan(...books('a'), step('x', 'bad')), { ...plan(...books('b')), undo: ['a'] }];

  test('of a high-risk call needs approval, and cannot be skipped', async () => {
    const { rooms, tools } = hotel({ risk: 'high' });
    const agent = agentWith(tools, [swap[0], { ...plan(), undo: ['a'] }]);
    const run = await respond(agent, await agent.run('goal'), approve);
    expect(run.requests).toMatchObject([{ calls: [{ stepId: 'a', input: { id: 'a' }, risk: 'high', undo: true }] }]);
    await expect(respond(agent, run, { type: 'approve', skip: [0] })).rejects.toMatchObject({
      code: 'invalid-response',
    });
    expect(rooms.size).toBe(1);
    expect([(await respond(agent, run, approve)).status, rooms.size]).toEqual(['done', 0]);
  });

  test('that fails is a trigger, and the plan does not go on', async () => {
    const { rooms, tools } = hotel({ undo: () => Promise.reject(new NoEffectError('Not refundable')) });
    const run = await agentWith(tools, [...swap, { steps: [], answer: 'Kept a' }]).run('goal');
    expect([run.answer, [...rooms]]).toEqual(['Kept a', ['a']]);
    expect(run.replans[1]).toMatchObject({ stepId: 'a', message: expect.stringContaining('Not refundable') });
  });

  test.each([
    [422, 'write', {}, 1, false],
    [422, 'write', { atomic: true }, 1, true],
    [429, 'write', {}, 1, false],
    [429, 'write', { atomic: true }, 3, true],
    [429, 'idempotent', {}, 3, false],
    [409, 'write', { atomic: true }, 1, false],
    [503, 'write', { atomic: true }, 1, false],
  ])(
    'that gets %i from a tool that is %s %o is tried %i times, leaving certain: %s',
    async (status, effect, more, tries, certain) => {
      const undo = vi.fn(() => Promise.reject(httpError(status)));
      const run = await agentWith(hotel({ undo, ...more }, effect).tools, [...swap, plan()]).run('goal');
      expect(run.outstanding).toMatchObject([{ stepId: 'a', certain }]);
      expect(undo).toHaveBeenCalledTimes(tries);
    },
  );
});

test('with no planner, a halt after a failure cannot be continued, and stays open', async () => {
  const tool = (effect, more) => defineTool({ description: effect, input: { type: 'object' }, effect, ...more });
  const tools = {
    book: tool('write', { execute: () => 'booked', undo() {} }),
    look: tool('read', { execute: () => Promise.reject(new Error('Gone.')), retry: { maxAttempts: 1 } }),
  };
  const agent = createAgent({ tools });
  const { id, requests } = await agent.run('Book', { plan: { script: 'await book({}); await look({})' } });
  await expect(agent.respond(id, requests[0].id, { type: 'continue' })).rejects.toThrow('no planner');
  expect(await agent.respond(id, requests[0].id, { type: 'keep' })).toMatchObject({ status: 'aborted' });
});
