import assert from 'node:assert/strict';
import { agentTool, createAgent, modelObserver, modelVerifier } from 'planchart';
import { planOf, stage } from '../../eval/tasks.mjs';
import { meter } from '../model/meter.mjs';
import { ordersTask } from '../model/orders.mjs';
import { planningModel, simulatedModel } from '../model/planning.mjs';

export const title = 'Planning patterns';
export const method = `Each pattern does the same generated tasks: fetch some orders and track the parcel of each, with
outputs of about 1 KB. The prompts are the real ones, counted with o200k_base, any reply's schema included; a simulated
model always answers rightly. With derive, a model reads each parcel's number from its order. In the hybrid, an inner
agent does the second half of the steps. The figures are the same on any machine.`;

const judge = (counted) => simulatedModel(counted, () => ({ analysis: 'It is as expected.', ok: true, objection: '' }));

/** Each gives the options that differ from a plain plan's. */
const patterns = {
  plan: () => ({}),
  incremental: ({ counted, left }) => ({
    mode: 'incremental',
    model: planningModel(counted, () => left().slice(0, 1)),
  }),
  observer: ({ counted }) => ({ observer: modelObserver(judge(counted)) }),
  verifier: ({ counted }) => ({ verifier: modelVerifier(judge(counted)) }),
  derive({ counted, left }) {
    const args = { parcel: { $derive: "the order's parcel number" } };
    const derived = (step) => (step.needs.length ? { ...step, args } : step);
    const read = (prompt) => ({ values: [{ name: 'value', kind: 'text', value: /PX\d+/.exec(prompt)[0] }] });
    return { model: planningModel(counted, () => left().map(derived)), derive: simulatedModel(counted, read) };
  },
  hybrid({ task, counted, left, tools }) {
    const half = task.steps.length / 2;
    const numbers = task.steps.slice(half).flatMap(({ input }) => input.number ?? []);
    const handover = {
      id: 'rest',
      tool: 'helper',
      args: { goal: `Where are these orders now? ${numbers.join(', ')}` },
    };
    const next = () =>
      left()
        .filter((step) => task.steps.indexOf(step) >= half)
        .slice(0, 1);
    const helper = agentTool(createAgent({ tools, model: planningModel(counted, next) }));
    const model = planningModel(counted, () => (left().length ? [...task.steps.slice(0, half), handover] : []));
    return { model, tools: { ...tools, helper } };
  },
  '3 candidates': () => ({ candidates: 3 }),
  'saved plan': ({ task }) => ({ plan: planOf(task) }),
};

async function costOf(task, pattern) {
  const [counted, { tools, left }] = [meter(), stage(task)];
  const { plan, ...options } = patterns[pattern]({ task, counted, tools, left });
  const run = await createAgent({ model: planningModel(counted, left), tools, ...options }).run(task.goal, { plan });
  const { calls, prompt, output, largest } = counted.totals;
  assert.deepEqual([run.status, run.replans, left(), run.usage.modelCalls], ['done', [], [], calls]);
  return {
    Pattern: pattern,
    'Model calls': calls,
    'Prompt tokens': prompt,
    'Largest prompt': largest,
    'Output tokens': output,
  };
}

export async function measure() {
  const tables = {};
  for (const size of [4, 20]) {
    const rows = [];
    for (const pattern of Object.keys(patterns)) rows.push(await costOf(ordersTask(size), pattern));
    tables[`A task of ${size} steps`] = rows;
  }
  return { tables };
}
