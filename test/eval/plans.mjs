// Plans with references: GSM8K, NESTFUL, TaskBench and the workflows.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createAgent, defineTool } from 'planchart';
import { simulatedClock } from './clock.mjs';
import { gsm8kTask, mapStrings, nestfulTask, planOf, stage, withReferences, workflowTask } from './tasks.mjs';

const unlimited = { toolCalls: Infinity, activeMs: Infinity };
const assertDone = ({ status, reason }) => assert.equal(status, 'done', reason?.message);
const runPlan = (goal, plan, options) => createAgent({ planner: () => plan, replanOn: [], ...options }).run(goal);

export const arithmetic = (record) => ({
  id: record.id,
  async check() {
    const task = gsm8kTask(record);
    const run = await runPlan(task.goal, planOf(task), { tools: stage(task).tools });
    assertDone(run);
    const assertNear = (value, wanted) =>
      assert.ok(Math.abs(value - wanted) <= 1e-9 * Math.max(1, Math.abs(wanted)), `${value} is not ${wanted}`);
    assertNear(run.answer, record.answer);
    for (const { id, expected } of record.steps) {
      if (expected !== undefined) assertNear(run.steps.find((step) => step.id === id).output, expected);
    }
  },
});

const wordsOf = {
  'unknown-tool': /uses the tool .*, which does not exist/,
  'unknown-reference': /no step has/,
  'duplicate-label': /Two steps have the id/,
  'self-reference': /itself/,
  cycle: /in a cycle/,
  'misspelt-argument': /no argument of this name\. Did you mean/,
};

/** Runs a plan that the data accepts. One that it refuses must call nothing, and be sent back with every defect named. */
async function judge({ request, defects }, plan, tools) {
  let told = [];
  const planner = ({ problems = [] }) => {
    told = problems;
    return plan;
  };
  const run = await runPlan(request, plan, { tools, planner });
  if (defects.length === 0) {
    assertDone(run);
    return run;
  }
  assert.deepEqual([run.reason?.code, run.usage.toolCalls], ['invalid-plan', 0]);
  for (const defect of defects) assert.match(told.join(' '), wordsOf[defect]);
  return undefined;
}

/** The data does not mark an argument that is a declared one in another style, as `sortBy` is `sort_by`. */
export function misspells({ steps, tools }) {
  const bare = (name) => name.toLowerCase().replaceAll('_', '');
  return steps.some(({ tool, args }) => {
    const declared = Object.keys(tools[tool]?.input.properties ?? {});
    return Object.keys(args).some((name) => !declared.includes(name) && declared.map(bare).includes(bare(name)));
  });
}

export const nestedCalls = (record) => ({
  id: record.id,
  async check() {
    const task = nestfulTask(record);
    const { tools, left } = stage(task);
    const defects = record.defects.length === 0 && misspells(task) ? ['misspelt-argument'] : record.defects;
    const run = await judge({ ...record, defects }, planOf(task), tools);
    if (!run) return 'refused';
    assert.deepEqual([run.answer, left()], [task.expected, []]);
    return 'accepted';
  },
});

let catalogs;
const node = /<node-(\d+)>/g;

export const modelPlan = (record, folder) => ({
  id: record.id,
  async check() {
    catalogs ??= JSON.parse(readFileSync(join(folder, 'taskbench-tools.json'), 'utf8'));
    const received = [];
    const execute = ({ at, values }) => {
      received[at] = values;
      return `output ${at}`;
    };
    const toolOf = (description) => defineTool({ description, input: { type: 'object' }, effect: 'read', execute });
    const tools = Object.fromEntries(catalogs[record.catalog].map(({ id, desc }) => [id, toolOf(desc)]));
    const written = record.nodes.map((one) => one.arguments ?? []);
    const planned = mapStrings(written, (text) => withReferences(text, node, (_, j) => `n${j}`));
    const steps = record.nodes.map(({ task }, at) => ({ id: `n${at}`, tool: task, args: { at, values: planned[at] } }));
    if (!(await judge(record, { steps, answer: 'done' }, tools))) return 'refused';
    assert.deepEqual(
      received,
      mapStrings(written, (text) => text.replace(node, 'output $1')),
    );
    return 'accepted';
  },
});

/** Seconds that a workflow takes on a simulated clock. */
export async function makespan(record, concurrency) {
  const [task, clock] = [workflowTask(record), simulatedClock()];
  const { tools, left } = stage(task, ({ ms }) => clock.sleep(ms));
  assertDone(await clock.drive(runPlan(task.goal, planOf(task), { tools, clock, concurrency, budget: unlimited })));
  assert.deepEqual(left(), []);
  return clock.now() / 1000;
}

/** The clock counts whole milliseconds, so each task may be off by half of one. */
function assertBetween(seconds, least, most, { tasks }) {
  const slack = 0.001 + tasks.length * 0.0005;
  assert.ok(seconds >= least - slack && seconds <= most + slack, `${seconds} s is not between ${least} and ${most}`);
}

export const unlimitedWorkflow = (record) => ({
  id: record.id,
  async check() {
    const [seconds, { criticalPath }] = [await makespan(record, Infinity), record];
    assertBetween(seconds, criticalPath, criticalPath * 1.05, record);
    return `at ${(seconds / criticalPath).toFixed(3)}x`;
  },
});

export const limitedWorkflow = (record) => ({
  id: record.id,
  async check() {
    const [slots, { criticalPath, totalWork }] = [8, record];
    const [least, most] = [
      Math.max(criticalPath, totalWork / slots),
      totalWork / slots + criticalPath * (1 - 1 / slots),
    ];
    assertBetween(await makespan(record, slots), least, most, record);
  },
});
