import assert from 'node:assert/strict';
import { createAgent } from 'planchart';
import { simulatedClock } from '../../eval/clock.mjs';
import { misspells } from '../../eval/plans.mjs';
import { readRecords } from '../../eval/records.mjs';
import { gsm8kTask, nestfulTask, stage, workflowTask } from '../../eval/tasks.mjs';
import { shown, sum } from '../figures.mjs';
import { runLoop } from '../model/loop.mjs';
import { meter } from '../model/meter.mjs';
import { ordersTask } from '../model/orders.mjs';
import { planningModel } from '../model/planning.mjs';

export const title = "Model cost, against the AI SDK's tool loop";
export const method = `This measures orchestration, not model quality: a simulated model always gives the right calls.
planchart sends its real prompts, and its model spells out every call, with no loop, and reads the last outputs before
it answers; the real AI SDK loop has no system prompt, and makes one call
a turn, or every ready call at once. Tokens are o200k_base, and a reply holds up to 8,000. Time is simulated, twice: with
a flat 1 s a model call, and with a model that takes 0.5 s and then writes 100 tokens a second. A tool takes 200 ms (in
a workflow, on average); planchart runs 8 at once, its default, and the loop any number. "Priced" tokens weigh output 4x,
and a repeated start of 1,024 tokens or more 0.1x, as a provider's cache would. Orders is generated, with 1 KB outputs.
Past its cap on history, planchart's last prompt holds previews, where the loop's holds every output whole.
The figures are means over the tasks, and are the same on any machine.`;

const toolMs = 200;
const latencies = { flat: () => 1000, writing: ({ output }) => 500 + output * 10 };
const bands = [
  [1, 2],
  [3, 4],
  [5, 9],
  [10, 49],
  [50, 199],
  [200, 500],
];
const [ours, oneCall, parallel] = ['planchart', 'one call a turn', 'parallel calls'];

const contenders = {
  async [ours](task, played, counted, clock) {
    const budget = { toolCalls: Infinity, activeMs: Infinity };
    const run = await createAgent({
      model: planningModel(counted, played.left),
      tools: played.tools,
      clock,
      budget,
    }).run(task.goal);
    assert.deepEqual([run.status, run.replans], ['done', []], (run.reason ?? run.requests[0])?.message);
  },
  [oneCall]: (task, played, counted) => runLoop(task, played, counted, 1),
  [parallel]: (task, played, counted) => runLoop(task, played, counted, Infinity),
};

async function simulate(task, contender, latency) {
  const clock = simulatedClock();
  const meanMs = sum(task.steps.map(({ ms = 0 }) => ms)) / task.steps.length;
  const played = stage(task, ({ ms }) => clock.sleep(meanMs ? (toolMs * ms) / meanMs : toolMs));
  const counted = meter((tokens) => clock.sleep(latency(tokens)));
  await clock.drive(contender(task, played, counted, clock));
  assert.deepEqual(played.left(), [], 'every call is made');
  return { ...counted.totals, seconds: clock.now() / 1000 };
}

async function costOf(task) {
  const cost = { steps: task.steps.length };
  for (const [name, contender] of Object.entries(contenders)) {
    const { calls, prompt, cached, output, seconds: flat } = await simulate(task, contender, latencies.flat);
    const { seconds: writing } = await simulate(task, contender, latencies.writing);
    const priced = prompt - cached * 0.9 + output * 4;
    cost[name] = { calls, prompt, output, tokens: prompt + output, priced, flat, writing };
  }
  return cost;
}

/** A plan may come in parts, so no step may be listed before one that it needs. */
function inOrder(task) {
  const [byId, ordered] = [new Map(task.steps.map((step) => [step.id, step])), new Set()];
  function add(step) {
    if (ordered.has(step)) return;
    for (const id of step.needs) add(byId.get(id));
    ordered.add(step);
  }
  task.steps.forEach(add);
  return { ...task, steps: [...ordered] };
}

function taskSets({ data, quick }) {
  const Orders = (quick ? [1, 4, 20] : [1, 2, 4, 6, 10, 20, 40, 100, 200]).map(ordersTask);
  if (!data) return { Orders };
  const read = (name, taskOf) => {
    const tasks = readRecords(data, name)
      .filter(({ defects }) => !defects?.length)
      .map(taskOf)
      .filter((task) => !misspells(task));
    return quick ? tasks.filter(({ steps }) => steps.length < 50).slice(0, 5) : tasks;
  };
  const Workflows = read('wfinstances', workflowTask).map(inOrder);
  return { GSM8K: read('gsm8k-chains', gsm8kTask), NESTFUL: read('nestful', nestfulTask), Workflows, Orders };
}

const mean = (costs, name, key) => sum(costs.map((cost) => cost[name][key])) / costs.length;

function figuresOf(set, costs) {
  const figure = (label, key, unit, atMost) => ({
    name: `${set}, 10 steps and up: ${label}`,
    value: mean(costs, ours, key),
    unit,
    against: { name: oneCall, value: mean(costs, oneCall, key) },
    atMost,
  });
  return [
    figure('prompt and output', 'tokens', 'tokens', 1 / 7),
    figure('time, 1 s a call', 'flat', 's', 1 / 4),
    figure('time, 100 tokens a second', 'writing', 's', 1 / 4),
  ];
}

export async function measure(options) {
  const [figures, groups] = [[], []];
  for (const [set, tasks] of Object.entries(taskSets(options))) {
    const all = [];
    for (const task of tasks) all.push(await costOf(task));
    const large = all.filter(({ steps }) => steps >= 10);
    if (large.length) figures.push(...figuresOf(set, large));
    for (const [least, most] of bands) {
      const costs = all.filter(({ steps }) => steps >= least && steps <= most);
      if (costs.length) groups.push({ head: { Set: set, Steps: `${least}-${most}`, Tasks: costs.length }, costs });
    }
  }
  const rows = (columns, cell) =>
    groups.map(({ head, costs }) => ({
      ...head,
      ...Object.fromEntries(
        Object.entries(columns).map(([column, key]) => [column, cell((name) => mean(costs, name, key))]),
      ),
    }));
  const times = { 'Time, 1 s a call': 'flat', 'Time, 100 tokens/s': 'writing' };
  const amounts = { 'Model calls': 'calls', 'Prompt tokens': 'prompt', 'Output tokens': 'output', ...times };
  const ratios = { Tokens: 'tokens', 'Priced tokens': 'priced', ...times };
  return {
    note: options.data ? undefined : 'GSM8K, NESTFUL and the workflows are left out: give their folder with --data.',
    figures,
    tables: {
      [`A task's cost, with times in seconds (${ours} / ${oneCall} / ${parallel})`]: rows(amounts, (of) =>
        [ours, oneCall, parallel].map((name) => shown(of(name))).join(' / '),
      ),
      [`planchart's cost as a multiple of the loop's; above 1 it loses (${oneCall} / ${parallel})`]: rows(
        ratios,
        (of) => [oneCall, parallel].map((name) => `${shown(of(ours) / of(name))}x`).join(' / '),
      ),
    },
  };
}
