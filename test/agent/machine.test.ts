import { resultOf } from 'planchart';
import { agentMachine, stateOf } from 'planchart/machines';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createActor, createMachine, toPromise, waitFor } from 'xstate';
import { agentWith, failWith, gate, plan, spy, step, untilAborted } from './kit.js';

const start = (agent, input, options = {}) => createActor(agent.machine, { input, ...options }).start();
const waiting = (actor) => waitFor(actor, (snapshot) => snapshot.matches('waiting') && snapshot.context.resting);

test('the machine alone does what agent.run does, through states that a subscriber can see', async () => {
  const make = () =>
    agentWith({ bad: spy('read', failWith(500)), look: spy('read') }, [
      plan(step('a', 'bad')),
      plan(step('b', 'look')),
    ]);
  const actor = start(make(), { goal: 'goal', id: 'r' });
  const states = new Set();
  actor.subscribe(({ value }) => states.add(stateOf(value)));
  const [output, run] = [await toPromise(actor), await make().run('goal', { id: 'r' })];
  expect(output).toEqual({ ...run, usage: { ...run.usage, activeMs: expect.any(Number) } });
  expect([...states]).toEqual(['planning', 'executing', 'retrying', 'replanning', 'observing', 'done']);
});

test('it takes responses as events, and a stale one changes nothing', async () => {
  const look = spy('read');
  const actor = start(agentWith({ look }, [plan(step('a', 'look'))], { approval: 'always' }), { goal: 'goal' });
  const [request] = resultOf((await waiting(actor)).context.run).requests;
  actor.send({ type: 'respond', requestId: 'other', response: { type: 'approve' } });
  expect([(await waiting(actor)).context.error.code, look.calls]).toEqual(['stale-request', []]);
  for (const _ of [1, 2]) actor.send({ type: 'respond', requestId: request.id, response: { type: 'approve' } });
  expect([(await toPromise(actor)).status, look.calls.length]).toEqual(['done', 1]);
});

test('resume carries a blocked run on', async () => {
  const actor = start(agentWith({}, [() => JSON.parse(''), plan()]), { goal: 'goal' });
  await waiting(actor);
  actor.send({ type: 'resume' });
  expect((await toPromise(actor)).status).toBe('done');
});

test.each(['planning.opening', 'planning.asking', 'planning.reviewing', 'planning.closing', 'waiting'])(
  'a cancel sent in %s ends the run',
  async (state) => {
    const actor = start(agentWith({ look: spy('read') }, [plan(step('a', 'look'))], { approval: 'always' }), {
      goal: 'goal',
    });
    const send = (snapshot) =>
      snapshot.matches(state) && !snapshot.context.cancelling && actor.send({ type: 'cancel' });
    send(actor.getSnapshot());
    actor.subscribe(send);
    expect((await toPromise(actor)).reason.code).toBe('cancelled');
  },
);

test('stopping the actor pauses the run, and another can take it up at once', async () => {
  const began = gate();
  const slow = spy('read', (_, context) =>
    context.attempt > 1 ? 1 : (began.open(context.signal) ?? untilAborted(0, context)),
  );
  const agent = agentWith({ slow }, [plan(step('a', 'slow'))]);
  const actor = start(agent, { goal: 'goal', id: 'r' });
  const signal = await began.opened;
  actor.stop();
  expect(signal.aborted).toBe(true);
  expect((await toPromise(start(agent, { resume: 'r' }))).status).toBe('done');
});

test('two of them can be invoked side by side', async () => {
  const { machine } = agentWith({ look: spy('read') }, ({ goal }) => ({ steps: [step('a', 'look')], answer: goal }));
  const answers = [];
  const region = (goal) => ({
    initial: 'working',
    states: {
      working: {
        invoke: {
          src: machine,
          input: { goal },
          onDone: { target: 'over', actions: ({ event }) => answers.push(event.output.answer) },
        },
      },
      over: { type: 'final' },
    },
  });
  await toPromise(
    createActor(createMachine({ type: 'parallel', states: { a: region('one'), b: region('two') } })).start(),
  );
  expect(answers.sort()).toEqual(['one', 'two']);
});

test('misuse is the error of the actor', async () => {
  await expect(toPromise(start(agentWith({}, []), { resume: 'none' }))).rejects.toMatchObject({
    code: 'run-not-found',
  });
  await expect(toPromise(start(agentWith({}, []), undefined))).rejects.toMatchObject({ code: 'invalid-options' });
  await expect(toPromise(start({ machine: agentMachine }, { goal: 'goal' }))).rejects.toThrow('createAgent');
});

test('a listener that throws breaks no run', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const broken = () => JSON.parse('');
  const agent = agentWith({ look: spy('read') }, [plan(step('a', 'look'))], { onEvent: async () => broken() });
  expect((await agent.run('goal', { onEvent: broken, inspect: broken })).status).toBe('done');
  expect(warn).toHaveBeenCalledTimes(3);
});

test('an inspect callback that kills a bare actor leaves the run free to resume', async () => {
  const book = spy('write');
  const agent = agentWith({ book }, [plan(step('a', 'book'), step('b', 'book'))]);
  const inspect = (event) =>
    event.type === '@xstate.microstep' && stateOf(event.snapshot.value) === 'observing' && JSON.parse('');
  await expect(toPromise(start(agent, { goal: 'goal', id: 'r' }, { inspect }))).rejects.toThrow(SyntaxError);
  await new Promise(setImmediate);
  expect([(await agent.resume('r')).status, book.calls.length]).toEqual(['done', 2]);
});

test('context and events are plain data, with nothing of a tool in them', async () => {
  const look = Object.assign(spy('read'), { client: { key: 'sk-dummy' } });
  const seen = [];
  const inspect = ({ event, snapshot }) => seen.push(structuredClone([event, snapshot?.context, snapshot?.input]));
  expect((await agentWith({ look }, [plan(step('a', 'look'))]).run('goal', { inspect })).status).toBe('done');
  expect(seen.length).toBeGreaterThan(30);
  expect(JSON.stringify(seen)).not.toContain('sk-dummy');
});

test('a cancel sent right behind a stale response ends the run', async () => {
  const actor = start(agentWith({ look: spy('read') }, [plan(step('a', 'look'))], { approval: 'always' }), {
    goal: 'goal',
  });
  await waiting(actor);
  actor.send({ type: 'respond', requestId: 'other', response: { type: 'approve' } });
  actor.send({ type: 'cancel' });
  const { context } = await waitFor(actor, ({ status, context }) => status === 'done' || context.resting);
  expect(resultOf(context.run).reason?.code).toBe('cancelled');
});
