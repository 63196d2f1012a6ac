import { best, contest, inScratch, langGraph, mastra, perform, planchart } from '../contest.mjs';
import { shown } from '../figures.mjs';

export const title = 'Concurrent durable runs';
export const method = `Runs of 10 read steps, all started at once in one warmed process, on one SQLite file. Memory is
the peak resident size of the whole process. It is one round, as a rival takes several seconds over it.`;

export async function measure(options) {
  const runs = options.quick ? 50 : 1000;
  const contenders = [planchart(), langGraph(), langGraph('delta', 'sync'), mastra(), mastra('foreach')];
  const results = await contest(contenders, { ...options, rounds: 1 }, (contender) =>
    inScratch((folder) => JSON.parse(perform(contender, { folder, runs, ms: options.ms }))),
  );
  const [{ runsPerSecond, peakMB }] = results;
  const fastest = best(results, 10, 'runsPerSecond', { highest: true });
  const smallest = best(results, 10, 'peakMB');
  return {
    figures: [
      { name: `${shown(runs)} runs at once`, value: runsPerSecond, unit: 'runs/s', against: fastest, atLeast: 5 },
      { name: `Peak memory, ${shown(runs)} runs at once`, value: peakMB, unit: 'MB', against: smallest, atMost: 0.5 },
    ],
    tables: {
      'Every contender': results.map((one) => ({
        Contender: one.name,
        'Runs a second': one.runsPerSecond,
        'Peak MB': one.peakMB,
      })),
    },
  };
}
