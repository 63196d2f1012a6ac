import { createAgent, defineTool, type Plan, type Planner } from 'planchart';
import * as z from 'zod';

export const script: Plan = { script: 'finish(1)' };
// @ts-expect-error: a plan is a script or a list, not both
export const both: Plan = { script: 'finish(1)', steps: [] };

export const planner: Planner = ({ returned }) => ({ script: `finish(${JSON.stringify(returned ?? null)})` });

const base = { description: 'Pay', input: z.object({ cents: z.number() }), effect: 'write', execute: () => 1 } as const;
const pay = defineTool({ ...base, risk: ({ cents }) => (cents > 100 ? 'high' : 'low') });
// @ts-expect-error: there is no such risk
defineTool({ ...base, risk: () => 'severe' });
// @ts-expect-error: the input has no such field
defineTool({ ...base, risk: ({ usd }) => (usd ? 'high' : 'low') });

export const calls = createAgent({ tools: { pay }, timeZone: 'UTC' })
  .dryRun('Pay', { plan: script, rehearse: true })
  .then(({ calls = [] }) => calls.map(({ tool, line }) => `${line} ${tool}`));
