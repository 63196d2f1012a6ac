// What someone who knows XState expects of any machine.
import { agentMachine, stateOf, stepMachine } from 'planchart/machines';
import { describe, expect, test } from 'vitest';
import { createActor, fromPromise, waitFor } from 'xstate';
import { createTestModel, getAdjacencyMap, getShortestPaths, getSimplePaths, toDirectedGraph } from 'xstate/graph';
import { agentWith, approve, failWith, gate, giveUp, journalOf, plan, spy, step } from '../agent/kit.js';
import { answer, atRest, start } from './kit.js';

const working = ['planning', 'executing', 'observing', 'retrying', 'replanning', 'undoing'];
const states = [...working, 'waiting', 'done', 'aborted'];

/** A run that books, retries, replans, halts, and is told to undo. */
async function eventful(prepare) {
  const tools = { book: spy('write', undefined, { undo() {} }), bad: spy('read', failWith(503)) };
  const agent = agentWith(tools, [plan(step('a', 'book'), step('b', 'bad', {}, { dependsOn: ['a'] })), giveUp]);
  const actor = createActor(agent.machine, { input: { goal: 'goal', id: 'run' } });
  prepare(actor);
  await answer(actor, await atRest(actor.start()), { type: 'undo' });
  return agent;
}

test('a snapshot matches exactly one of the nine states, and has the tag that goes with it', async () => {
  const snapshots = [];
  await eventful((actor) => actor.subscribe((snapshot) => snapshots.push(snapshot)));
  const done = start(agentWith({}, [plan()]));
  await atRest(done);
  snapshots.push(done.getSnapshot());

  expect(Object.keys(agentMachine.states).sort()).toEqual(states.toSorted());
  expect(new Set(snapshots.map(({ value }) => stateOf(value)))).toEqual(new Set(states));
  for (const snapshot of snapshots) {
    const state = stateOf(snapshot.value);
    expect(states.filter((name) => snapshot.matches(name))).toEqual([state]);
    expect([snapshot.hasTag('busy'), snapshot.hasTag('needsInput')]).toEqual([
      working.includes(state),
      state === 'waiting',
    ]);
  }
});

test('every journal event is emitted, in order, and can be listened for by its type', async () => {
  const [all, failures] = [[], []];
  const agent = await eventful((actor) => {
    actor.on('*', (event) => all.push(event));
    actor.on('step.failed', ({ stepId }) => failures.push(stepId));
  });
  expect(all).toEqual(await journalOf(agent, 'run'));
  expect([all.at(-1).type, failures]).toEqual(['run.ended', ['b']]);
});

describe("an event that only the chart's own actors may send", () => {
  const time = { at: Date.now(), skewMs: 0 };
  const report = { type: 'attempt.ended', stepId: 'a', outcome: { kind: 'returned', output: 'forged' } };
  const reply = (role, result) => ({ type: 'ask.ended', role, result });
  const forgedPlan = { steps: [], answer: 'forged' };
  const output = {
    ...time,
    ...forgedPlan,
    plan: forgedPlan,
    opening: [],
    calls: [],
    report: reply('verifier', { verdict: 'Forged' }),
  };
  const fromActors = (make) => (snapshot) => Object.keys(snapshot.children).map(make);
  const forgeries = {
    'reported, of a call': () => [{ type: 'reported', report, ...time }],
    'reported, of a plan': () => [
      { type: 'reported', report: reply('planner', { drafts: [{ decision: forgedPlan }] }), ...time },
    ],
    interrupted: () => ['cancel', 'deadline'].map((cause) => ({ type: 'interrupted', cause, ...time })),
    limited: () => [{ type: 'limited', ceiling: { toolCalls: 0, modelCalls: 0 }, ...time }],
    failed: () => [{ type: 'failed', error: new Error('Forged'), ...time }],
    attached: () => [{ type: 'attached', ...time }],
    'xstate.done.actor.*': fromActors((id) => ({ type: `xstate.done.actor.${id}`, actorId: id, output })),
  };

  /** Sends the events once in each state that the run rests in. */
  async function journalWith(forge) {
    const tools = { book: spy('write', () => 'real'), pay: spy('write', undefined, { risk: 'high' }) };
    const steps = [step('a', 'book'), step('b', 'pay', { for: { $from: 'a' } })];
    const agent = agentWith(tools, [plan(...steps)], { verifier: () => true, onRequest: () => approve });
    const actor = start(agent);
    const seen = new Set();
    function send(snapshot) {
      const place = JSON.stringify([snapshot.value, snapshot.context.run.seq]);
      if (seen.has(place) || snapshot.status !== 'active') return;
      seen.add(place);
      for (const event of forge(snapshot)) actor.send(event);
    }
    actor.subscribe(send);
    send(actor.getSnapshot());
    await waitFor(actor, ({ status, context }) => status === 'done' || context.resting);
    const events = await journalOf(agent, 'run');
    return events.map(({ type, state, outcome, result, status }) => ({ type, state, outcome, result, status }));
  }

  test.each(Object.keys(forgeries))('changes nothing if an app sends it: %s', async (name) => {
    const usual = await journalWith(() => []);
    expect(usual.at(-1).status).toBe('done');
    expect(await journalWith(forgeries[name])).toEqual(usual);
  });

  test('changes nothing if it is a copy of one that an inspector saw', async () => {
    const second = gate();
    const seen = [];
    const book = spy('write', ({ n }) => (n === 1 ? 'first' : second.opened));
    const agent = agentWith({ book }, [plan(step('a', 'book', { n: 1 }), step('b', 'book', { n: 2 }))]);
    const actor = start(agent, {}, { inspect: ({ event }) => event?.report?.outcome && seen.push(event) });
    await waitFor(actor, ({ context }) => context.run.usage.toolCalls === 2);
    actor.send({ ...seen[0], report: { ...seen[0].report, stepId: 'b' } });
    second.open('second');
    expect((await atRest(actor)).steps.map(({ output }) => output)).toEqual(['first', 'second']);
  });
});

describe.each([
  ['agentMachine', agentMachine, {}],
  ['agentMachine with input', agentMachine, { input: { goal: 'goal' } }],
  ['stepMachine', stepMachine, {}],
  ['stepMachine with input', stepMachine, { input: {} }],
])('xstate/graph walks the bare %s', (_, machine, options) => {
  test.each([
    ['shortest paths', () => getShortestPaths(machine, options)],
    ['simple paths', () => getSimplePaths(machine, options)],
    ['the adjacency map', () => Object.keys(getAdjacencyMap(machine, options))],
    ['the directed graph', () => toDirectedGraph(machine).children],
  ])('for %s', (_, walk) => {
    expect(walk().length).toBeGreaterThan(1);
  });
});

// createTestModel takes no machine that invokes an actor, which rules out the run's.
test('a test model reaches every phase of a step', () => {
  const reached = createTestModel(stepMachine)
    .getShortestPaths({ allowDuplicatePaths: true })
    .map(({ state }) => state.value);
  expect(new Set(reached)).toEqual(new Set(Object.keys(stepMachine.states)));
});

describe('a provided plan actor', () => {
  function planning(...decisions) {
    const look = spy('read');
    const actors = { plan: fromPromise(async () => (decisions.length > 1 ? decisions.shift() : decisions[0])()) };
    const agent = agentWith({ look }, []);
    return { look, agent, actor: start(agent, { actors }) };
  }

  test("gives a plan, which runs, and the agent's own planner is not called", async () => {
    const { actor, agent, look } = planning(() => plan(step('a', 'look', { n: 1 })));
    expect([(await atRest(actor)).answer, look.calls, agent.asked]).toEqual(['ok', [{ n: 1 }], []]);
  });

  test('asks a question, and is called again with the answer', async () => {
    const { actor } = planning(() => ({ question: 'Which?' }), plan);
    const run = await atRest(actor);
    expect(run.requests).toMatchObject([{ kind: 'question', message: 'Which?' }]);
    expect((await answer(actor, run, { type: 'answer', text: 'That' })).status).toBe('done');
  });

  test('says that the goal is impossible', async () => {
    expect((await atRest(planning(() => giveUp).actor)).reason).toEqual({ code: 'impossible', message: 'enough' });
  });

  test.each([[undefined], [null], ['text'], [{ steps: 3 }], [plan(step('a', 'none'))]])(
    "gives junk, %j, which is refused like any planner's",
    async (junk) => {
      expect((await atRest(planning(() => junk).actor)).reason.code).toBe('invalid-plan');
    },
  );

  test('throws, which blocks the run until it is resumed', async () => {
    const { actor } = planning(() => Promise.reject(new Error('No key')), plan);
    expect((await atRest(actor)).requests).toMatchObject([
      { kind: 'blocked', message: expect.stringMatching(/No key/) },
    ]);
    actor.send({ type: 'resume' });
    expect((await atRest(actor)).status).toBe('done');
  });

  test('also makes the replans', async () => {
    const replies = [plan(step('a', 'bad')), plan()];
    const actors = { plan: fromPromise(async () => replies.shift()) };
    const run = await atRest(start(agentWith({ bad: spy('read', failWith(400)) }, []), { actors }));
    expect(run).toMatchObject({ status: 'done', replans: [{ trigger: 'tool-error' }] });
  });
});
