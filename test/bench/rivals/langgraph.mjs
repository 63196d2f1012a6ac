// A StateGraph: the planner, then one `execute` node a step.
// Variants: delta (the beta DeltaChannel, which stores each output once) | sync (durability: 'sync')
import { contend, isDurable, lookup, makePlan, variant } from '../contenders/workload.mjs';

const { Annotation, DeltaChannel, END, START, StateGraph } = await import('@langchain/langgraph');
const { SqliteSaver } = isDurable ? await import('@langchain/langgraph-checkpoint-sqlite') : {};

const State = Annotation.Root({
  steps: Annotation(),
  plan: Annotation(),
  results: variant('delta')
    ? () => new DeltaChannel((all, writes) => all.concat(...writes))
    : Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }),
});

const config = (id) => ({
  configurable: { thread_id: id },
  recursionLimit: 1e6,
  ...(variant('sync') && { durability: 'sync' }),
});

await contend((file) => {
  const checkpointer = file && SqliteSaver.fromConnString(file);
  const next = ({ plan, results }) => (results.length < plan.length ? 'execute' : END);
  const graph = new StateGraph(State)
    .addNode('planner', async ({ steps }) => ({ plan: await makePlan(steps) }))
    .addNode('execute', async ({ plan, results }) => ({ results: [await lookup(plan[results.length].i)] }))
    .addEdge(START, 'planner')
    .addEdge('planner', 'execute')
    .addConditionalEdges('execute', next, ['execute', END])
    .compile({ checkpointer });
  return {
    run: async (id, steps) => (await graph.invoke({ steps }, config(id))).results.length,
    resume: async (id) => (await graph.invoke(null, config(id))).results.length,
    close: () => checkpointer?.db.close(),
  };
});
