import { makespan } from '../../eval/plans.mjs';
import { readRecords } from '../../eval/records.mjs';
import { median } from '../figures.mjs';

export const title = 'Real workflow graphs';
export const method = `WfInstances graphs run with their recorded task times on a simulated clock, with no limit on
concurrency, so this measures the order of work and not the cost of a step. "Level by level" is the data's own figure
for a scheduler that waits after each level.`;

export async function measure({ data, quick }) {
  if (!data) return { note: 'Left out: give the folder of the public data with --data.' };
  const records = readRecords(data, 'wfinstances').slice(0, quick ? 5 : undefined);
  const ratios = [];
  for (const record of records) ratios.push((await makespan(record, Infinity)) / record.criticalPath);
  const row = (Scheduler, values) => ({ Scheduler, Median: median(values), Worst: Math.max(...values) });
  const levels = records.map(({ waveMakespan, criticalPath }) => waveMakespan / criticalPath);
  return {
    figures: [
      { name: `Worst of ${records.length} graphs`, value: Math.max(...ratios), unit: 'critical paths', atMost: 1.02 },
    ],
    tables: { 'Time, in critical paths': [row('planchart', ratios), row('Level by level', levels)] },
  };
}
