// The operations of the growth section: `[name, what its size counts, large size, prepare]`.
// `prepare(size, kit)` gives the function to time; `kit.file()` is a new database, and `kit.after` takes what to close.
import assert from 'node:assert/strict';
import { createAgent, defineTool, explain, extractJson, modelPlanner, savedPlan } from 'planchart';
import { agentMachine, fold } from 'planchart/machines';
import { mcpTools } from 'planchart/mcp';
import { sqliteStore } from 'planchart/sqlite';
import { initialTransition, transition } from 'xstate';
import { z } from 'zod';
import { pathOf } from './contest.mjs';
import { ordersTask } from './model/orders.mjs';
import { planningModel } from './model/planning.mjs';

const range = (length, make) => Array.from({ length }, (_, i) => make(i));
const budget = { toolCalls: Infinity, modelCalls: Infinity, replans: Infinity };
const order = ordersTask(1).steps[0].output;
const input = z.object({ i: z.number(), of: z.unknown().optional() });
const toolOf = (more) =>
  defineTool({ description: 'Fetch one order', input, effect: 'read', execute: () => order, ...more });
const tools = {
  get: toolOf(),
  put: toolOf({ effect: 'write', undo() {} }),
  broken: toolOf({ check: () => 'It is broken.' }),
};

const step = (i, more) => ({ id: `s${i}`, tool: 'get', args: { i }, ...more });
const chain = (size) => range(size, (i) => step(i, i ? { args: { i, of: { $from: `s${i - 1}/parcel` } } } : {}));
const writes = (size) => range(size, (i) => step(i, { tool: 'put' }));
const joined = (size) => [
  ...range(size, step),
  step(size, { args: { i: 0, of: range(size, (i) => ({ $from: `s${i}/parcel` })) } }),
];
const agentOf = (steps, options) =>
  createAgent({ tools, budget, planner: () => ({ steps, answer: 'ok' }), ...options });

async function finish(agent, options, status = 'done') {
  const run = await agent.run('A goal', options);
  assert.equal(run.status, status, (run.reason ?? run.requests[0])?.message);
  return run;
}

const running = (steps, options, status) => () => finish(agentOf(steps, options), {}, status);

async function eventsOf(agent, id) {
  const events = [];
  for await (const event of agent.events(id)) events.push(event);
  return events;
}

function stored(steps, kit) {
  const store = sqliteStore(kit.file());
  kit.after(() => store.close());
  return agentOf(steps, { store });
}

const onStoredRun = (read) => async (size, kit) => {
  const agent = stored(chain(size), kit);
  const { id } = await finish(agent);
  return () => read(agent, id);
};

const onEvents = (read) => async (size) => {
  const agent = agentOf(chain(size));
  const events = await eventsOf(agent, (await finish(agent)).id);
  return () => read(events);
};

const listing = (query) => async (size, kit) => {
  const agent = stored([], kit);
  for (let made = 0; made < size; made += 100)
    await Promise.all(range(Math.min(size - made, 100), () => finish(agent)));
  return () => agent.list(query);
};

const checking = (shape) => (size) => {
  const agent = agentOf(shape(size));
  return async () => assert.ok((await agent.dryRun('A goal')).plan);
};

/** The events of a real run, sent again through XState's pure `transition`: the chart and the fold, and no actor. */
async function bareChart(size) {
  const sent = [];
  const inspect = ({ type, actorRef, rootId, event }) => {
    if (type === '@xstate.event' && actorRef.sessionId === rootId) sent.push(event);
  };
  await finish(agentOf(chain(size)), { inspect });
  const [{ input: given }, ...events] = sent;
  return () => {
    let [snapshot] = initialTransition(agentMachine, given);
    for (const event of events) [snapshot] = transition(agentMachine, snapshot, event);
    assert.equal(snapshot.value, 'done');
  };
}

const free = { charge() {} };
const asking = { signal: new AbortController().signal, reportUsage() {} };
const request = {
  reason: 'continue',
  goal: 'A goal',
  mode: 'plan',
  tools: [],
  replans: [],
  answers: [],
  scripts: [],
  now: 0,
  timeZone: 'UTC',
};
const turnAt = (firstStep, more) => ({ firstStep, firstReplan: 0, firstAnswer: 0, ...more });
const finished = (i, output) => ({
  id: `s${i}`,
  tool: 'get',
  status: 'succeeded',
  attempts: 1,
  errors: [],
  input: { i },
  output,
});

/** Steps are copied for each call, as a new process would have them, so nothing is cached. */
const prompting = (stepsOf, mode) => (size) => {
  const [steps, planner] = [stepsOf(size), modelPlanner(planningModel(free, () => []))];
  const stepTurn = (_, i) => turnAt(i, { decision: { script: `await get({ i: ${i} })` }, accepted: true });
  const turns = () => [turnAt(0), ...(mode === 'plan' ? [] : steps.map(stepTurn))];
  const scripts = steps.map(({ output }) => ({ ending: { kind: 'returned', value: output } }));
  return () => planner({ ...request, mode, scripts, turns: turns(), steps: steps.map((one) => ({ ...one })) }, asking);
};
const history = (size) => range(size, (i) => finished(i, order));

function manyTools(size) {
  return () => {
    const schema = (i) => z.object({ i: z.number(), [`filter${i}`]: z.string().optional() });
    const many = Object.fromEntries(range(size, (i) => [`tool${i}`, toolOf({ input: schema(i) })]));
    const plans = [range(10, (i) => step(i, { tool: `tool${size - 1 - i}` }))];
    return finish(createAgent({ tools: many, model: planningModel(free, () => plans.pop() ?? []) }));
  };
}

const startServer = (count) =>
  mcpTools({ mcpServers: { m: { command: process.execPath, args: [pathOf('mcp-server.mjs'), String(count)] } } });

const callingServer = (textsOf) => async (size, kit) => {
  const server = await startServer(1);
  kit.after(server.close);
  return running(
    textsOf(size).map((text, i) => step(i, { tool: 'm_echo0', args: { text } })),
    { tools: server.tools },
  );
};

function replanning(size) {
  const planner = ({ replans: { length: i } }) =>
    i < size ? { steps: [step(2 * i), step(2 * i + 1, { tool: 'broken' })] } : { steps: [], answer: 'ok' };
  return running([], { planner });
}

export const operations = [
  ['The bare chart', 'steps', 1000, bareChart],
  ['Plan check, a chain', 'steps', 1000, checking(chain)],
  ['Plan check, listed backwards', 'steps', 1000, checking((size) => chain(size).reverse())],
  ['Plan check, one step reads all', 'steps', 1000, checking(joined)],
  ['Plan check, writes', 'steps', 1000, checking(writes)],
  ['Run, one step reads all', 'steps', 1000, (size) => running(joined(size))],
  ['Run, all in flight at once', 'steps', 1000, (size) => running(range(size, step), { concurrency: Infinity })],
  ['Run with an observer', 'steps', 500, (size) => running(chain(size), { observer: () => true })],
  [
    'Run, then undo all',
    'writes',
    500,
    (size) => running(writes(size), { verifier: () => 'No.', replanOn: [], undoOnAbort: true }, 'aborted'),
  ],
  ['Run that keeps replanning', 'replans', 100, replanning],
  [
    'Run with one large output',
    'KB',
    1000,
    (size) => running([step(0)], { tools: { get: toolOf({ execute: () => range(size, () => order) }) } }),
  ],
  ['events, from SQLite', 'steps', 1000, onStoredRun(eventsOf)],
  ['get, from SQLite', 'steps', 1000, onStoredRun((agent, id) => agent.get(id))],
  ['list, all', 'runs', 500, listing({})],
  ['list, a search', 'runs', 500, listing({ search: 'nowhere', limit: 50 })],
  ['fold', 'steps', 1000, onEvents(fold)],
  ['explain', 'steps', 1000, onEvents(explain)],
  ['savedPlan', 'steps', 1000, onEvents(savedPlan)],
  ['Prompt, plan mode', 'steps', 1000, prompting(history, 'plan')],
  ['Prompt, incremental', 'steps', 1000, prompting(history, 'incremental')],
  [
    'Prompt, one large output',
    'KB',
    1000,
    prompting(
      (size) => [
        finished(
          0,
          range(size, () => order),
        ),
      ],
      'plan',
    ),
  ],
  [
    'Finding JSON amid prose',
    'KB',
    100,
    (size) => {
      const reply = `Here {it} is:\n\`\`\`json\n${JSON.stringify(range(size, () => order))}\n\`\`\``;
      return () => assert.equal(extractJson(reply).value.length, size);
    },
  ],
  ['Defining tools, planning and running', 'tools', 500, manyTools],
  ['MCP, start and close', 'tools', 100, (size) => async () => (await startServer(size)).close()],
  ['MCP, calls in a run', 'calls', 200, callingServer((size) => range(size, String))],
  ['MCP, one large call', 'KB', 500, callingServer((size) => ['Some text. '.repeat(size * 93)])],
];
