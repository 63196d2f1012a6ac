import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createAgent, defineTool } from 'planchart';
import { z } from 'zod';
import { shown } from '../figures.mjs';

export const title = 'The heap over many runs';
export const method = `One agent on the default store makes one-step runs, 50 at a time, each with its own run and step
ids. The heap is read after a full collection, at each fifth of the way.`;

export async function measure({ quick }) {
  const [total, batch] = [quick ? 5000 : 100_000, 50];
  const echo = defineTool({
    description: 'Echo',
    input: z.object({ text: z.string() }),
    effect: 'read',
    execute: (input) => input,
  });
  const planner = ({ goal }) => ({
    steps: [{ id: goal, tool: 'echo', args: { text: goal } }],
    answer: { $from: goal },
  });
  const agent = createAgent({ tools: { echo }, planner });
  const rows = [];
  for (let runs = batch; runs <= total; runs += batch) {
    const results = await Promise.all(Array.from({ length: batch }, (_, i) => agent.run(`goal ${runs + i}`)));
    assert.ok(results.every(({ goal, answer }) => answer.text === goal));
    if (runs % (total / 5) !== 0) continue;
    await nextTurn();
    globalThis.gc();
    rows.push({ Runs: runs, 'Heap, MB': process.memoryUsage().heapUsed / 2 ** 20 });
  }
  const against = { name: `${shown(rows[0].Runs)} runs`, value: rows[0]['Heap, MB'] };
  return {
    figures: [
      { name: `Heap after ${shown(total)} runs`, value: rows[4]['Heap, MB'], unit: 'MB', against, atMost: 1.1 },
    ],
    tables: { 'Along the way': rows },
  };
}
