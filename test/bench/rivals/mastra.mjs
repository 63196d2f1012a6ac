// A workflow: the planner, then `.dountil(execute)`, which carries the results so far.
// Variants: foreach (over a fixed plan, so it cannot replan) | v2 (the experimental storageVersion: 2)
import { z } from 'zod';
import { contend, isDurable, lookup, makePlan, variant } from '../contenders/workload.mjs';

const { Mastra } = await import('@mastra/core/mastra');
const { InMemoryStore } = await import('@mastra/core/storage');
const { createStep, createWorkflow } = await import('@mastra/core/workflows');
const { LibSQLStore } = isDurable ? await import('@mastra/libsql') : {};

// z.any() keeps validation of the growing state out of the figures.
const io = { inputSchema: z.any(), outputSchema: z.any() };
const step = (id, execute) => createStep({ id, ...io, execute: ({ inputData }) => execute(inputData) });

function agent() {
  const flow = createWorkflow({ id: 'agent', ...io, options: variant('v2') ? { storageVersion: 2 } : {} });
  if (variant('foreach')) {
    return flow.then(step('planner', ({ steps }) => makePlan(steps))).foreach(step('execute', ({ i }) => lookup(i)));
  }
  const execute = async ({ plan, results }) => ({ plan, results: [...results, await lookup(plan[results.length].i)] });
  return flow
    .then(step('planner', async ({ steps }) => ({ plan: await makePlan(steps), results: [] })))
    .dountil(step('execute', execute), async ({ inputData: { plan, results } }) => results.length === plan.length);
}

function kept({ status, result, error }) {
  if (status === 'failed') throw error;
  return (result.results ?? result).length;
}

await contend(async (file) => {
  const storage = file ? new LibSQLStore({ id: 'bench', url: `file:${file}` }) : new InMemoryStore();
  const workflow = new Mastra({ workflows: { agent: agent().commit() }, storage, logger: false }).getWorkflow('agent');
  await storage.init();
  return {
    run: async (runId, steps) => kept(await (await workflow.createRun({ runId })).start({ inputData: { steps } })),
    resume: async (runId) => kept(await (await workflow.createRun({ runId })).restart()),
    close: () => storage.close?.(),
  };
});
