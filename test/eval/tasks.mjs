// Records as tasks, for the eval and the benchmark alike: `{ goal, tools, steps, answer }`. A step holds its `args` as
// a plan has them, and also the `input` that its tool must receive, worked out here without planchart.
import { isDeepStrictEqual } from 'node:util';
import { defineTool } from 'planchart';

const object = (properties, required = Object.keys(properties)) => ({ type: 'object', properties, required });
const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

/** Changes every string in a JSON value. */
export function mapStrings(value, change) {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  return value && typeof value === 'object' ? mapValues(value, (item) => mapStrings(item, change)) : value;
}

/** Text as a plan has it: one reference keeps its type, and several, or one amid text, make a template. */
export function withReferences(text, pattern, pointerOf) {
  const found = [...text.matchAll(pattern)];
  if (found.length === 0) return text;
  if (found[0][0] === text) return { $from: pointerOf(...found[0]) };
  return { $template: text.replace(pattern, (...match) => `{{${pointerOf(...match)}}}`) };
}

export const planOf = ({ steps, answer }) => ({
  steps: steps.map(({ id, tool, args, dependsOn }) => ({ id, tool, args, dependsOn })),
  answer,
});

/** Plays a task's tools. A call that the task does not hold, or one that comes too early or twice, is an error. */
export function stage(task, wait) {
  const left = new Set(task.steps);
  const done = new Set();
  const isReady = (step) => step.needs.every((id) => done.has(id));
  async function call(tool, input) {
    const step = [...left].find((one) => one.tool === tool && isReady(one) && isDeepStrictEqual(one.input, input));
    if (!step) throw new Error(`No call of ${tool} with ${JSON.stringify(input)} is due.`);
    left.delete(step);
    await wait?.(step);
    done.add(step.id);
    return step.output;
  }
  const tools = mapValues(task.tools, (spec, name) =>
    defineTool({ ...spec, effect: 'read', timeoutMs: 2 ** 31 - 1, execute: (input) => call(name, input) }),
  );
  return { tools, call, isReady, left: () => [...left] };
}

const operations = {
  add: ['Add b to a', (a, b) => a + b],
  subtract: ['Subtract b from a', (a, b) => a - b],
  multiply: ['Multiply a by b', (a, b) => a * b],
  divide: ['Divide a by b', (a, b) => a / b],
};
const operands = object({ a: { type: 'number' }, b: { type: 'number' } });

export function gsm8kTask(record) {
  const outputs = new Map();
  const steps = record.steps.map(({ id, tool, args }) => {
    const pair = (read) => Object.fromEntries(args.map((arg, i) => ['ab'[i], arg.ref ? read(arg.ref) : arg]));
    const input = pair((ref) => outputs.get(ref));
    outputs.set(id, operations[tool][1](input.a, input.b));
    const needs = args.flatMap((arg) => arg.ref ?? []);
    return { id, tool, args: pair((ref) => ({ $from: ref })), needs, input, output: outputs.get(id) };
  });
  const tools = mapValues(operations, ([description]) => ({ description, input: operands }));
  return { goal: record.question, tools, steps, answer: { $from: steps.at(-1).id } };
}

const variable = /\$(var\d+)(?:\.([^$]*))?\$/g;
const keysOf = (path = '') => path.split(/[.[\]]/).filter(Boolean);
const described = (fields) => mapValues(fields ?? {}, ({ description }) => ({ ...(description && { description }) }));

/** NESTFUL records no outputs, so each is made up: the fields that its tool declares, and every path that is read. */
function nestfulOutput({ name, label }, { tools, refs }) {
  const declared = tools.find((tool) => tool.name === name)?.output_parameters ?? {};
  const output = mapValues(declared, (_, key) => `${key} of ${label}`);
  const paths = refs.filter((ref) => ref.label === label && ref.path).map(({ path }) => keysOf(path));
  for (const keys of paths.toSorted((a, b) => a.length - b.length)) {
    let parent = output;
    for (const [i, key] of keys.slice(0, -1).entries()) {
      if (typeof parent[key] !== 'object') parent[key] = /^\d+$/.test(keys[i + 1]) ? [] : {};
      parent = parent[key];
    }
    parent[keys.at(-1)] = `${keys.join(' ')} of ${label}`;
  }
  return output;
}

/** Parameters keep their descriptions and not their types, which the data does not judge and made-up outputs would break. */
export function nestfulTask(record) {
  const calls = record.calls.filter(({ name }) => name !== 'var_result');
  const result = record.calls.find(({ name }) => name === 'var_result')?.arguments ?? null;
  const outputs = new Map(calls.map((call) => [call.label, nestfulOutput(call, record)]));
  const read = (_, label, path) => keysOf(path).reduce((value, key) => value?.[key], outputs.get(label));
  const asText = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
  const filled = (value) =>
    mapStrings(value, (text) => {
      const [first] = text.matchAll(variable);
      return first?.[0] === text ? read(...first) : text.replace(variable, (...match) => asText(read(...match)));
    });
  const planned = (value) =>
    mapStrings(value, (text) => withReferences(text, variable, (_, label, path) => [label, ...keysOf(path)].join('/')));
  const specOf = (tool) => ({
    description: tool.description,
    input: object(described(tool.query_parameters ?? tool.path_parameters ?? tool.parameters ?? tool.arguments), []),
    output: object(described(tool.output_parameters), []),
  });
  return {
    goal: record.request,
    tools: Object.fromEntries(record.tools.map((tool) => [tool.name, specOf(tool)])),
    steps: calls.map((call) => ({
      id: call.label,
      tool: call.name,
      args: planned(call.arguments),
      needs: record.refs.filter((ref) => record.calls[ref.call] === call).map(({ label }) => label),
      input: filled(call.arguments),
      output: outputs.get(call.label),
    })),
    answer: planned(result),
    expected: filled(result),
  };
}

/** Steps stay in the record's order, where a parent may come after its child. */
export function workflowTask({ tasks }) {
  const ids = new Map(tasks.map(({ id }, i) => [id, `t${i + 1}`]));
  const steps = tasks.map(({ id: name, parents, runtime }) => {
    const [id, needs] = [ids.get(name), parents.map((parent) => ids.get(parent))];
    const output = { exitCode: 0, seconds: runtime };
    return {
      id,
      tool: 'run_task',
      args: { task: id },
      dependsOn: needs,
      needs,
      input: { task: id },
      output,
      ms: runtime * 1000,
    };
  });
  const lines = steps.map(({ id, needs }) => (needs.length ? `${id} after ${needs.join(', ')}` : id));
  return {
    goal: `Run every task of this workflow:\n${lines.join('\n')}`,
    tools: { run_task: { description: 'Run one task of the workflow', input: object({ task: { type: 'string' } }) } },
    steps,
    answer: 'done',
  };
}
