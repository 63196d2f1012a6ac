import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { best, contest, inScratch, langGraph, mastra, perform, planchart } from '../contest.mjs';
import { shown } from '../figures.mjs';

export const title = 'Resuming after a crash';
export const method = `A process is killed with SIGKILL inside the last call of a chain on SQLite. A new, cold process
resumes a copy of the database, and is timed to its first tool call. Two waits are policy rather than cost, and are not
counted: planchart's backoff before it retries the call, set to 1 ms, and the 15 s for which Mastra refuses a crashed
run (so --quick leaves Mastra out).`;

const mastraLeaseMs = 15_500;

async function crashAndResume(scratch, steps, options) {
  const leased = options.rivals && !options.quick ? [mastra(), mastra('v2', 'foreach')] : [];
  const contenders = [
    planchart(),
    planchart('references'),
    ...(options.rivals ? [langGraph('delta', 'sync')] : []),
    ...leased,
  ];
  for (const contender of contenders) {
    await inScratch((folder) => {
      perform(contender, { mode: 'crash', folder, sizes: [steps] }, { ends: 'SIGKILL' });
      cpSync(folder, join(scratch, contender.name), { recursive: true });
    });
  }
  if (leased.length) await sleep(mastraLeaseMs);
  return contest(contenders, options, (contender) =>
    inScratch((folder) => {
      cpSync(join(scratch, contender.name), folder, { recursive: true });
      return JSON.parse(perform(contender, { mode: 'resume', folder, sizes: [steps] }));
    }),
  );
}

export async function measure(options) {
  const steps = options.quick ? 100 : 1000;
  const results = await inScratch((scratch) => crashAndResume(scratch, steps, options));
  const [{ fromOpenMs, fromStartMs }] = results;
  const name = (from) => `${from} to first call, ${shown(steps)} steps`;
  return {
    figures: [
      { name: name('Opening the store'), value: fromOpenMs, unit: 'ms', atMost: 30 },
      {
        name: name('Process start'),
        value: fromStartMs,
        unit: 'ms',
        against: best(results, steps, 'fromStartMs'),
        atMost: 0.33,
      },
    ],
    tables: {
      'Every contender': results.map((one) => ({
        Contender: one.name,
        'From process start, ms': one.fromStartMs,
        'From opening the store, ms': one.fromOpenMs,
        'Finished steps redone': one.redone,
      })),
    },
  };
}
