import { agentTool, createAgent, defineTool } from 'planchart';
import { agentPaths, scriptedPlanner } from 'planchart/testing';
import { expect, test } from 'vitest';
import { assign, setup } from 'xstate';
import { z } from 'zod';

const called = [];
const real = (name) => () => called.push(name);
const tool = (effect, input, more = {}) =>
  defineTool({ description: 'A tool', effect, input: z.object(input), execute: real('execute'), ...more });

const tools = {
  findOrder: tool('read', { id: z.string() }, { check: real('check') }),
  refund: tool(
    'write',
    { cents: z.number(), currency: z.string().default('usd') },
    { risk: 'high', reconcile: real('reconcile'), undo: real('undo'), preview: real('preview') },
  ),
  email: tool('write', { to: z.string() }, { atomic: true }),
};
const refund = {
  steps: [
    { id: 'order', tool: 'findOrder', args: { id: 'A-1' } },
    { id: 'back', tool: 'refund', args: { cents: { $from: 'order/cents' } } },
    { id: 'tell', tool: 'email', args: { to: 'ann@example.com' } },
  ],
  answer: { $from: 'order/cents' },
};
const own = { tools, plans: { refund }, outputs: { order: { cents: 1250 } }, faults: 1 };
const paths = agentPaths(own);

test("an app's own plan meets each outcome that its tools' declarations allow, and none of their code runs", async () => {
  const texts = paths.flatMap(({ steps }) => steps.map(({ text }) => text));
  const outcomesOf = (call) => [...new Set(texts.flatMap((text) => text.match(`^${call} (.*)`)?.[1] ?? []))].sort();
  expect(outcomesOf('order \\(findOrder\\)')).toEqual([
    'is busy',
    'is lost',
    'refuses',
    'returns',
    'returns something odd',
  ]);
  expect(outcomesOf('back \\(refund\\)')).toEqual(['is busy', 'is declined', 'is lost', 'refuses', 'returns']);
  expect(outcomesOf('tell \\(email\\)')).toEqual(['is busy', 'is lost', 'refuses', 'returns']);
  expect(outcomesOf('the reconcile of back')).toEqual(['cannot tell', 'finds it', 'finds nothing', 'is unreachable']);
  expect(outcomesOf('the undo of back')).toEqual(['refuses', 'succeeds']);

  const runs = [];
  for (const path of paths) runs.push(await path.play());
  expect(runs.find(({ answer }) => answer === 1250).steps[1].input).toEqual({ cents: 1250, currency: 'usd' });
  expect(called).toEqual([]);
});

test("a changed chart is held to the invariants on an app's own plan", () => {
  const extend = (machine) => machine.provide({ guards: { callNeedsApproval: () => false } });
  expect(() => agentPaths({ ...own, extend })).toThrow(/no high-risk call unapproved" in the scenario "refund"/);
});

test("an app's options, $derive and inner agents are explored", async () => {
  const helper = agentTool(createAgent({ tools: { email: tools.email }, planner: scriptedPlanner([{ steps: [] }]) }));
  const steps = [
    { id: 'ask', tool: 'helper', args: { goal: 'Find the address' } },
    { id: 'tell', tool: 'email', args: { to: { $derive: 'the address' } }, dependsOn: ['ask'] },
  ];
  const found = agentPaths({
    tools: { ...tools, helper },
    plans: { tell: { steps } },
    derived: { tell: ['ann@example.com'] },
    options: { mode: 'incremental', approval: 'never' },
    faults: 1,
  });
  const inputs = [];
  for (const path of found) inputs.push((await path.play()).steps[1]?.input);
  expect(inputs).toContainEqual({ to: 'ann@example.com' });
  expect(called).toEqual([]);
});

test.each([
  [{ tools }, /give "tools" and "plans" together/],
  [{ ...own, outputs: undefined }, /the plan "refund" fails.*order.*Give "outputs"/],
  [{ ...own, tools: { findOrder: tools.findOrder } }, /the plan "refund" is not valid.*"refund", which does not exist/],
  [{ ...own, plans: { empty: {} } }, /the plan "empty" needs a list of "steps"/],
  [{ ...own, plans: { job: { script: 'finish(1)' } } }, /the plan "job" is a script/],
  [{ ...own, tools: { refund: {} } }, /tools.refund is not a tool/],
  [{ ...own, options: { aproval: 'never' } }, /aproval/],
])('input that cannot be explored is refused: %#', (options, message) => {
  expect(() => agentPaths(options)).toThrow(message);
});

const parentWith = (handlers) => (agent) =>
  setup({ actors: { agent } }).createMachine({
    context: { result: undefined },
    initial: 'idle',
    states: {
      idle: { on: { ask: 'working' } },
      working: {
        invoke: {
          id: 'agent',
          src: 'agent',
          input: ({ event }) => ({ goal: event.goal }),
          onDone: { target: 'answered', actions: assign({ result: ({ event }) => event.output }) },
        },
        on: handlers,
      },
      answered: {},
    },
  });
const forward = { actions: ({ self, event }) => self.getSnapshot().children.agent.send(event) };
const throughParent = {
  start: (parent, goal) => parent.send({ type: 'ask', goal }),
  send: (event, _, parent) => parent.send(event),
};

test('every path is played inside a parent chart, which gets the result', { timeout: 60_000 }, async () => {
  const inside = agentPaths({ parent: parentWith({ respond: forward, resume: forward, cancel: forward }) });
  const endings = new Set();
  for (const path of inside) {
    const seen = [];
    const run = await path.play({
      ...throughParent,
      onStep: (_step, _actor, parent) => seen.push(parent.getSnapshot()),
    });
    expect([seen.at(-1).value, seen.at(-1).context.result]).toEqual(['answered', run]);
    endings.add(run.reason?.code ?? run.status);
  }
  expect([...endings]).toEqual(expect.arrayContaining(['done', 'cancelled', 'rejected', 'budget']));
});

test('a parent chart that drops an event, or never invokes the agent, is found out', async () => {
  const [path] = agentPaths({ ...own, parent: parentWith({ cancel: forward }) });
  await expect(path.play(throughParent)).rejects.toThrow(/left its path.*a person .*not "waiting"/s);
  await expect(path.play()).rejects.toThrow(/the parent chart has not invoked the agent/);
});
