import { AskError, agentTool, memoryStore } from 'planchart';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import {
  agentWith,
  failWith,
  from,
  gate,
  giveUp,
  journalOf,
  never,
  plan,
  respond,
  spy,
  statuses,
  step,
  untilAborted,
} from './kit.js';

const one = (...args) => ({ steps: [step(...args)] });

describe('incremental mode', () => {
  test('a whole plan is refused, and the planner is never shown one', async () => {
    const look = spy('read');
    const agent = agentWith(
      { look },
      [plan(step('a', 'look'), step('b', 'look')), one('a', 'look', { v: 1 }), { steps: [], answer: from('a/v') }],
      { mode: 'incremental' },
    );
    expect((await agent.run('goal')).answer).toBe(1);
    expect(agent.asked.map(({ reason, plan }) => [reason, plan])).toEqual([
      ['start', undefined],
      ['repair', undefined],
      ['continue', undefined],
    ]);
    expect(look.calls).toHaveLength(1);
  });

  test('replans are counted since the last progress', async () => {
    const run = (novel) => {
      const planner = ({ steps: { length: i } }) =>
        i > 11 ? plan() : i % 2 ? one('s', 'look', { i: novel && i }) : one('s', 'bad', { i });
      return agentWith({ look: spy('read'), bad: spy('read', failWith(404)) }, planner, { mode: 'incremental' }).run(
        'goal',
      );
    };
    expect(await run(true)).toMatchObject({ status: 'done', replans: { length: 6 } });
    expect(await run(false)).toMatchObject({ reason: { code: 'budget' }, replans: { length: 4 } });
  });
});

describe('observer and verifier', () => {
  test('dissent comes before any dependant starts, and a function costs no model call', async () => {
    const tools = { look: spy('read', () => 'owner is required'), act: spy('write') };
    const observer = ({ step, output }) => output.includes(step.expect) || `No ${step.expect} in it`;
    const agent = agentWith(tools, [plan(step('a', 'look', {}, { expect: 'issue' }), step('b', 'act')), giveUp], {
      observer,
    });
    const run = await agent.run('goal');
    expect(run.replans).toEqual([{ trigger: 'observer-dissent', stepId: 'a', message: 'No issue in it' }]);
    expect([statuses(run), run.usage.modelCalls]).toEqual([{ a: 'unexpected', b: 'dropped' }, 2]);
  });

  test('a slow observer stalls no unrelated step', async () => {
    const release = gate();
    const observer = ({ step }) => (step.id === 'a' ? release.opened : step.id !== 'c' || (release.open(true) ?? true));
    const steps = [step('a', 'look'), step('b', 'look'), step('c', 'look', {}, { dependsOn: ['b'] })];
    expect((await agentWith({ look: spy('read') }, [plan(...steps)], { observer }).run('goal')).status).toBe('done');
  });

  test('an observer that is down blocks the run, and the call is not made again', async () => {
    let tries = 0;
    const observer = () =>
      ++tries > 3 ? true : tries === 2 ? undefined : Promise.reject(new AskError('transient', 'down'));
    const book = spy('write');
    const agent = agentWith({ book }, [plan(step('a', 'book'))], { observer });
    const run = await agent.run('goal');
    expect(run.requests).toMatchObject([{ kind: 'blocked', stepId: 'a' }]);
    expect([(await agent.resume(run.id)).status, book.calls.length]).toEqual(['done', 1]);
  });

  test('an observer that is a model spends from the budget, and its step is undone if that runs out', async () => {
    const observer = Object.assign(() => true, { model: { name: 'judge' } });
    const book = spy('write', undefined, { undo() {} });
    const run = await agentWith({ book }, [plan(step('a', 'book'), step('b', 'book'))], {
      observer,
      budget: { modelCalls: 2 },
      undoOnAbort: true,
    }).run('goal');
    expect([run.reason.code, run.usage.modelCalls, statuses(run)]).toEqual(['budget', 2, { a: 'undone', b: 'undone' }]);
  });

  test('an answer with no grounds does not get past the verifier', async () => {
    const verifier = ({ steps }) => steps.length > 0 || 'Nothing was sent';
    const agent = agentWith({ send: spy('write') }, [plan(), plan(step('a', 'send'))], { verifier });
    expect(await agent.run('goal')).toMatchObject({
      status: 'done',
      replans: [{ trigger: 'observer-dissent', message: 'Nothing was sent' }],
    });
  });
});

describe('$derive', () => {
  const tools = (execute) => ({
    look: spy('read', () => 'Order 4417 ships Monday'),
    track: spy('read', execute, { input: z.object({ id: z.number() }) }),
  });
  const draft = plan(
    step('a', 'look'),
    step('b', 'track', { id: { $derive: 'the order number' } }, { dependsOn: ['a'] }),
  );

  test('one counted call fills it, and a retry sees the same value', async () => {
    const all = tools((_, { attempt }) => attempt > 1 || failWith(500)());
    let calls = 0;
    const derive = ({ sources }) => [Number(/\d+/.exec(sources[0].output)) + calls++];
    expect((await agentWith(all, [draft], { derive }).run('goal')).usage.modelCalls).toBe(2);
    expect(all.track.calls).toEqual([{ id: 4417 }, { id: 4417 }]);
  });

  test('a value that the outputs do not hold fails the step, even where null would pass', async () => {
    const track = spy('write');
    const run = await agentWith({ ...tools(), track }, [draft, giveUp], { derive: () => [undefined] }).run('goal');
    expect(run.replans[0].message).toBe('Step "b" needs the order number, which is not in the output of a.');
    expect(track.calls).toEqual([]);
  });

  test('what it gives is validated, and without a model the plan goes back', async () => {
    const run = await agentWith(tools(), [draft, giveUp], { derive: () => ['soon'] }).run('goal');
    expect(run.replans[0].message).toContain('bad arguments');
    const bare = agentWith(tools(), [draft, giveUp]);
    await bare.run('goal');
    expect(bare.asked[1].problems.join()).toContain('no model');
  });
});

describe('candidates', () => {
  const tools = { look: spy('read'), act: spy('write') };
  const answering = (answer, ...steps) => ({ steps, answer });
  const run = (drafts, options) => agentWith(tools, drafts, { candidates: drafts.length, ...options }).run('goal');
  const [short, long, risky] = [
    answering('short', step('a', 'look')),
    answering('long', step('a', 'look'), step('b', 'look')),
    answering('risky', step('a', 'act')),
  ];

  test('the default is the most agreed on, then the least risky, then the shortest, of those that are valid', async () => {
    expect(await run([short, risky, risky])).toMatchObject({ answer: 'risky', usage: { modelCalls: 3, toolCalls: 1 } });
    expect(
      (await run([risky, long, giveUp, plan(step('a', 'nothing')), plan(), short, () => JSON.parse('')])).answer,
    ).toBe('short');
  });

  test('choose picks, and no more are asked for than the budget allows', async () => {
    const choose = (candidates) => candidates.at(-1);
    expect(await run([short, long, risky], { choose, budget: { modelCalls: 2 } })).toMatchObject({
      answer: 'long',
      usage: { modelCalls: 2 },
    });
    expect((await run([short, long], { choose: () => ({ plan: risky }) })).requests).toMatchObject([
      { kind: 'blocked' },
    ]);
  });
});

describe('an inner agent', () => {
  const task = (id = 'job') => step(id, 'helper', { goal: `Do ${id}` });
  const finishing =
    (...steps) =>
    (request) =>
      request.steps.length < steps.length ? { steps: [steps[request.steps.length]] } : { steps: [], answer: 'inner' };
  const outerOf = (inner, decisions, options = {}, toolOptions = {}) =>
    agentWith(
      { helper: agentTool(inner, toolOptions), bad: spy('read', failWith(404)), look: spy('read') },
      decisions,
      options,
    );
  function booker(more = {}) {
    const seats = new Set();
    const book = spy('write', ({ id }) => seats.add(id) && { id }, { undo: ({ id }) => seats.delete(id), ...more });
    return { seats, book };
  }
  const books = (...ids) => ids.map((id) => step(id, 'book', { id }));

  test('it runs one step at a time, reports its progress and spends from the outer run', async () => {
    const inner = agentWith({ look: spy('read') }, [one('a', 'look'), { steps: [], answer: 7 }]);
    const agent = outerOf(inner, [{ steps: [task()], answer: from('job') }]);
    const run = await agent.run('goal');
    expect(run).toMatchObject({ answer: 7, usage: { toolCalls: 2, modelCalls: 3 } });
    expect(inner.asked[0]).toMatchObject({ goal: 'Do job', mode: 'incremental' });
    expect((await journalOf(agent, run.id)).map(({ message }) => message)).toContain(
      'Step a (look) succeeded with {}.',
    );
    expect(await agent.list()).toHaveLength(1);
    await expect(agent.resume(`${run.id}/job`)).rejects.toThrow('Drive that one');
  });

  test('side by side, inner runs together never overspend the outer budget', async () => {
    const look = spy('read');
    const inner = agentWith({ look }, ({ steps }) => one('s', 'look', { i: steps.length }));
    const run = await outerOf(inner, () => plan(task('a'), task('b'), task('c')), {
      budget: { toolCalls: 11, replans: 0 },
    }).run('goal');
    expect([run.reason.code, run.usage.toolCalls, look.calls.length]).toEqual(['budget', 11, 8]);
  });

  test('it can reach neither an outer tool nor a risk that was not approved', async () => {
    const wipe = spy('write', undefined, { risk: 'high' });
    const inner = agentWith({ wipe }, [one('a', 'look'), one('a', 'wipe'), giveUp], { approval: 'never' });
    const run = await outerOf(inner, [plan(task()), giveUp], {}, { risk: 'medium' }).run('goal');
    expect(inner.asked.slice(1).map(({ problems }) => problems.join())).toEqual([
      expect.stringContaining('does not exist'),
      expect.stringContaining('no more than medium'),
    ]);
    expect([inner.asked[0].tools, wipe.calls]).toEqual([[], []]);
    expect(run.replans).toMatchObject([{ trigger: 'tool-error', message: expect.stringContaining('impossible') }]);
    expect((await outerOf(inner, [plan(task())]).run('goal')).requests).toMatchObject([{ kind: 'approval' }]);
  });

  test('its requests surface on the outer run, and are answered there', async () => {
    const { book, seats } = booker({ risk: 'high' });
    const inner = agentWith({ book }, [
      { question: 'Which?' },
      one('a', 'book', { id: 'a' }),
      () => JSON.parse(''),
      plan(),
    ]);
    const agent = outerOf(inner, [plan(task())], { approval: 'never' });
    const asked = await agent.run('goal');
    expect(asked.requests).toMatchObject([{ kind: 'question', stepId: 'job', message: 'Inside step "job": Which?' }]);
    const approval = await respond(agent, asked, { type: 'answer', text: 'a' });
    await expect(respond(agent, approval, { type: 'edit', plan: plan(step('a', 'look')) })).rejects.toMatchObject({
      code: 'invalid-response',
    });
    expect((await respond(agent, approval, { type: 'approve' })).requests).toMatchObject([{ kind: 'blocked' }]);
    expect(await agent.resume(asked.id)).toMatchObject({ status: 'done', steps: [{ attempts: 1 }] });
    expect([...seats]).toEqual(['a']);
  });

  test("its effects are undone with the outer run's, and what cannot be is listed", async () => {
    const { book, seats } = booker();
    const inner = agentWith({ book, mail: spy('write') }, finishing(...books('a'), step('m', 'mail'), ...books('b')));
    const run = await outerOf(inner, [plan(task(), step('x', 'bad')), giveUp], { undoOnAbort: true }).run('goal');
    expect([seats.size, book.calls.length]).toEqual([0, 2]);
    expect(run.outstanding).toEqual([{ stepId: 'job/m', tool: 'mail', input: {}, certain: true }]);
  });

  test.each([
    ['runs', never],
    ['waits', () => ({ question: 'Which?' })],
  ])('a cancel while it %s undoes its work', async (_, then) => {
    const { book, seats } = booker();
    const reached = gate();
    const agent = outerOf(agentWith({ book }, [{ steps: books('a') }, () => reached.open() ?? then()]), [plan(task())]);
    const running = agent.run('goal', { id: 'r' });
    await (then === never ? reached.opened : running);
    expect(await agent.cancel('r')).toMatchObject({ reason: { code: 'cancelled' }, outstanding: [] });
    expect([seats.size, book.calls.length]).toEqual([0, 1]);
  });

  test('it pauses with the outer run, and carries on without redoing work', async () => {
    const { book } = booker();
    const pause = new AbortController();
    const slow = spy(
      'read',
      (_, context) => context.attempt > 1 || Promise.all([untilAborted(0, context), pause.abort()]),
    );
    const store = memoryStore();
    const make = () =>
      outerOf(agentWith({ book, slow }, finishing(...books('a'), step('s', 'slow'))), () => plan(task()), { store });
    const paused = await make().run('goal', { signal: pause.signal });
    expect(paused.status).toBe('paused');
    expect(await make().resume(paused.id)).toMatchObject({ status: 'done', usage: { toolCalls: 4 } });
    expect(book.calls).toHaveLength(1);
  });

  test('a plain rejection of its request ends the outer run, and undoes its work', async () => {
    const { book, seats } = booker();
    const inner = agentWith(
      { book, pay: spy('write', undefined, { risk: 'high' }) },
      finishing(...books('a'), step('p', 'pay')),
    );
    const agent = outerOf(inner, [plan(task())], { approval: 'never' });
    const run = await respond(agent, await agent.run('goal'), { type: 'reject' });
    expect([run.reason.code, book.calls.length, seats.size]).toEqual(['rejected', 1, 0]);
  });

  test('its surprise makes the outer run replan', async () => {
    const look = spy('read', (_, { requestReplan }) => requestReplan('the API has moved'));
    const run = await outerOf(agentWith({ look }, finishing(step('a', 'look'))), [
      plan(task(), step('x', 'look')),
      plan(),
    ]).run('goal');
    expect(run.replans).toEqual([{ trigger: 'requested', stepId: 'job', message: 'the API has moved' }]);
  });
});
