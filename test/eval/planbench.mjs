// PlanBench: each action is a write tool over a set of facts, and the goal is the verifier.
import assert from 'node:assert/strict';
import { createAgent, defineTool, NoEffectError } from 'planchart';
import { z } from 'zod';

/** Parameters | needs | deletes | adds, as in the benchmark's two PDDL domains. */
const domains = {
  'pick-up': 'x | clear x, ontable x, handempty | clear x, ontable x, handempty | holding x',
  'put-down': 'x | holding x | holding x | clear x, ontable x, handempty',
  stack: 'x y | holding x, clear y | holding x, clear y | on x y, clear x, handempty',
  unstack: 'x y | on x y, clear x, handempty | on x y, clear x, handempty | holding x, clear y',
  'load-truck': 'p t l | obj p, truck t, location l, at t l, at p l | at p l | in p t',
  'unload-truck': 'p t l | obj p, truck t, location l, at t l, in p t | in p t | at p l',
  'load-airplane': 'p a l | obj p, airplane a, location l, at a l, at p l | at p l | in p a',
  'unload-airplane': 'p a l | obj p, airplane a, location l, at a l, in p a | in p a | at p l',
  'drive-truck':
    't f g c | truck t, location f, location g, city c, at t f, in-city f c, in-city g c | at t f | at t g',
  'fly-airplane': 'a f g | airplane a, airport f, airport g, at a f | at a f | at a g',
};
const actions = new Map(
  Object.entries(domains).map(([name, text]) => {
    const [parameters, ...lists] = text.split(' | ');
    return [name, { parameters: parameters.split(' '), lists: lists.map((list) => list.split(', ')) }];
  }),
);

function worldOf({ init, goal, objects }) {
  const world = {
    facts: new Set(init),
    /** Every action that took effect, in order. */
    log: [],
    isWellFormed(action) {
      const [name, ...given] = action.split(' ');
      return actions.get(name)?.parameters.length === given.length && given.every((one) => objects.includes(one));
    },
    change(remove, add) {
      for (const fact of remove) world.facts.delete(fact);
      for (const fact of add) world.facts.add(fact);
    },
    act(action) {
      if (!world.isWellFormed(action)) throw new NoEffectError(`"${action}" is malformed.`);
      const [name, ...given] = action.split(' ');
      const { parameters, lists } = actions.get(name);
      const ground = (fact) => fact.replace(/ (\w)\b/g, (_, parameter) => ` ${given[parameters.indexOf(parameter)]}`);
      const [needs, deletes, adds] = lists.map((list) => list.map(ground));
      const unmet = needs.filter((fact) => !world.facts.has(fact));
      if (unmet.length) throw new NoEffectError(`"${action}" needs: ${unmet.join(', ')}.`);
      world.change(deletes, adds);
      world.log.push(action);
      return { adds, deletes };
    },
    verifier: () => goal.every((fact) => world.facts.has(fact)) || 'The goal does not hold.',
  };
  return world;
}

/** A tool an action, so that the plan check refuses an unknown action or object and a wrong number of arguments. */
function actionTools({ objects }, act) {
  const known = z.array(z.enum(objects));
  const toolOf = (name, { parameters }) =>
    defineTool({
      description: [name, ...parameters].join(' '),
      input: z.object({ objects: known.length(parameters.length) }),
      effect: 'write',
      execute: (input) => act([name, ...input.objects].join(' ')),
    });
  return Object.fromEntries([...actions].map(([name, action]) => [name, toolOf(name, action)]));
}

function planOf(written, { prefix = 's', again = false } = {}) {
  const steps = written.map((action, i) => {
    const [tool, ...objects] = action.split(' ');
    return { id: `${prefix}${i + 1}`, tool, args: { objects }, again };
  });
  return { steps, answer: 'solved' };
}

/** The run's end in the data's words. */
function endOf({ status, reason, steps }) {
  if (status === 'done') return { outcome: 'valid', failedStep: null };
  if (reason?.code === 'invalid-plan') return { outcome: 'malformed', failedStep: null };
  assert.equal(reason?.code, 'failed', reason?.message);
  const failed = steps.findIndex((step) => step.status === 'failed');
  return failed < 0 ? { outcome: 'goal', failedStep: null } : { outcome: 'precondition', failedStep: failed + 1 };
}

async function execute(record, written, { event } = {}) {
  const world = worldOf(record);
  const tools = actionTools(record, (action) => surprising(world, action, event));
  const agent = createAgent({
    tools,
    planner: () => planOf(written),
    verifier: world.verifier,
    replanOn: [],
    budget: { toolCalls: Infinity },
  });
  return { world, end: endOf(await agent.run(record.goal.join(', '))) };
}

function surprising(world, action, event) {
  const output = world.act(action);
  if (world.log.length === event?.afterStep) world.change(event.remove, event.add);
  return output;
}

export const recordedPlans = (record) =>
  record.attempts.map(({ model, plan, verdict, outcome, failedStep, disputed }) => ({
    id: `${record.id} ${model}`,
    disputed,
    async check() {
      if (!plan) {
        assert.equal(verdict, false, 'published as correct, with no recorded plan');
        return 'no plan recorded';
      }
      const { world, end } = await execute(record, plan);
      assert.equal(end.outcome === 'valid', verdict, `the run ended as ${end.outcome}`);
      // The data stops at the first fault, and the plan check finds a malformed action before any step runs.
      const isSound = plan.every(world.isWellFormed);
      assert.deepEqual(end, isSound ? { outcome, failedStep } : { outcome: 'malformed', failedStep: null });
      assert.deepEqual(world.log, isSound ? plan.slice(0, failedStep ? failedStep - 1 : undefined) : []);
      return end.outcome;
    },
  }));

export const optimalPlan = (record) => ({
  id: record.id,
  check: async () => assert.equal((await execute(record, record.optimal)).end.outcome, 'valid'),
});

export const ignoredSurprise = (record) => ({
  id: record.id,
  check: async () => assert.deepEqual((await execute(record, record.plan, record)).end, record.ifContinued),
});

/** The observer notices the event, and the planner answers with `replan`, from the world as it then is. */
async function recover(record, replan) {
  const { plan, event } = record;
  const world = worldOf(record);
  const run = await createAgent({
    tools: actionTools(record, (action) => surprising(world, action, event)),
    observer: ({ step }) => step.id !== `s${event.afterStep}` || 'The blocks have moved.',
    verifier: world.verifier,
    budget: { replans: 1 },
    // A replan that fails uses up that budget with blocks moved, so the run halts.
    onRequest: ({ kind }) => (kind === 'halted' ? { type: 'keep' } : undefined),
    // The event can take back a finished action, so a replan that lists one means to make it again.
    planner: ({ reason }) => (reason === 'start' ? planOf(plan) : planOf(replan, { prefix: 'r', again: true })),
  }).run(record.goal.join(', '));
  assert.equal(run.replans[0]?.trigger, 'observer-dissent');
  if (run.status === 'done') assert.deepEqual(world.log, [...plan.slice(0, event.afterStep), ...replan]);
  return run;
}

export const publishedReplan = (record) => ({
  id: record.id,
  async check() {
    const { status, reason } = await recover(record, record.goldReplan);
    assert.equal(status, 'done', reason?.message);
  },
});

export const recordedReplan = (record) => ({
  id: record.id,
  async check() {
    const { status, reason } = await recover(record, record.attempt.plan);
    assert.equal(status, record.attempt.verdict ? 'done' : 'aborted', reason?.message);
    return status;
  },
});

/** One run a session, one plan a round. One `act` tool meets a malformed action where the validator did: in its turn. */
async function replay(record, rounds) {
  const world = worldOf(record);
  const write = (description, input, execute) =>
    defineTool({ description, input: z.object(input), effect: 'write', execute });
  const tools = {
    reset: write('Put the blocks back', {}, () => world.change([...world.facts], record.init)),
    act: write('Move a block', { action: z.string() }, ({ action }) => world.act(action)),
  };
  function planner({ replans, steps }) {
    const [round, last] = [replans.length, replans.at(-1)];
    if (last?.stepId)
      assert.ok(steps.find(({ id }) => id === last.stepId).errors.length, 'the planner is told the error');
    if (!rounds[round]) return { impossible: 'The session ended here.' };
    const moves = rounds[round].plan.map((action, i) => ({
      id: `${round}:${i + 1}`,
      tool: 'act',
      args: { action },
      again: true,
    }));
    return { steps: [{ id: `${round}:0`, tool: 'reset', again: true }, ...moves], answer: 'solved' };
  }
  const budget = { replans: rounds.length, toolCalls: Infinity };
  return createAgent({ tools, planner, verifier: world.verifier, budget }).run(record.goal.join(', '));
}

export const recordedRounds = (record) =>
  record.sessions.flatMap(({ model, solved, rounds }) => {
    let session;
    return rounds.map(({ verdict, reportedStep, failedStep, disputed }, round) => ({
      id: `${record.id} ${model} round ${round + 1}`,
      disputed,
      async check() {
        session ??= replay(record, rounds);
        const { status, reason, replans, requests } = await session;
        assert.equal(reason?.code ?? status, solved ? 'done' : 'impossible', (reason ?? requests[0])?.message);
        assert.equal(replans[round] === undefined, verdict);
        if (verdict) return 'valid';
        const blamed = reportedStep ?? failedStep;
        assert.equal(replans[round].stepId, blamed ? `${round}:${blamed}` : undefined);
        return blamed ? 'stopped at a step' : 'goal unmet';
      },
    }));
  });
