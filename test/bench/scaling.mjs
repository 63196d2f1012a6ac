// How a cost grows: each operation is timed small, large, and ten times large.
import { shown } from './figures.mjs';

/** `timings` are `{ name, counts, sizes, ms, cpuGrowth? }`, with three sizes and a time for each. Linear growth is 10x. */
export function scaling(timings) {
  const at = ({ sizes, counts }, i) => `${shown(sizes[i])} ${counts}`;
  const cell = (one, i) => `${shown(one.ms[i])} ms (${shown(one.sizes[i])})`;
  return {
    figures: timings.map((one) => ({
      name: `${one.name}, ${at(one, 2)}`,
      value: one.ms[2],
      unit: 'ms',
      against: { name: at(one, 1), value: one.ms[1] },
      atMost: 20,
    })),
    tables: {
      'At each size': timings.map((one) => ({
        Operation: one.name,
        'Size in': one.counts,
        Small: cell(one, 0),
        Large: cell(one, 1),
        'Ten times large': cell(one, 2),
        ...(one.cpuGrowth && { 'CPU growth': `${shown(one.cpuGrowth)}x` }),
      })),
    },
  };
}
