import { join } from 'node:path';
import { inScratch } from '../contest.mjs';
import { cpuMs, median } from '../figures.mjs';
import { operations } from '../operations.mjs';
import { scaling } from '../scaling.mjs';

export const title = 'Everything else, as it grows';
export const method = `Each operation runs on a small input, a large one, and one ten times as large, with outputs of
about 1 KB. The time is the median of its repeats. Linear growth is 10x, and the target leaves as much again for caches
and garbage collection. The growth of the least CPU time is steadier on a busy machine.
The bare chart is agentMachine under XState's pure transition(), sent the events of a real run.`;

const time = (prepare, size, { ms, rounds }) =>
  inScratch(async (folder) => {
    const closers = [];
    try {
      const operation = await prepare(size, {
        file: () => join(folder, 'runs.db'),
        after: (close) => closers.push(close),
      });
      const [times, cpuTimes, began] = [[], [], performance.now()];
      const isEnough = (spent) => spent > ms * 4 || (spent > ms / 2 && times.length >= rounds);
      do {
        const [start, cpuBefore] = [performance.now(), cpuMs()];
        await operation();
        times.push(performance.now() - start);
        cpuTimes.push(cpuMs() - cpuBefore);
      } while (!isEnough(performance.now() - began));
      return { ms: median(times), cpuMs: Math.min(...cpuTimes) };
    } finally {
      for (const close of closers) await close();
    }
  });

export async function measure(options) {
  const timings = [];
  for (const [name, counts, usual, prepare] of operations) {
    const large = options.quick ? usual / 10 : usual;
    const [sizes, taken] = [[10, large, large * 10], []];
    for (const size of sizes) taken.push(await time(prepare, size, options));
    timings.push({ name, counts, sizes, ms: taken.map(({ ms }) => ms), cpuGrowth: taken[2].cpuMs / taken[1].cpuMs });
  }
  return scaling(timings);
}
