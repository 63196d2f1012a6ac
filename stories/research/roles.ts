// Stand-ins for three models: the outer planner, the inner agent's planner and the observer.
import type { Decision, Observer, PlanRequest, Step } from 'planchart';

const year = '2026';
const vendors = ['Alto', 'Borealis', 'Cirrus'];
const wanted = (vendor: string) => `${vendor}'s prices for ${year}`;

const yearIn = (text: unknown) => /prices for (\d{4})/i.exec(String(text))?.[1];
const priceIn = (text: unknown) => Number(/€(\d+)/.exec(String(text))?.[1]);

/** Holds each output to what its step expects. No schema could catch this: a stale price is a valid price. */
export const observer: Observer = ({ step, output }) => {
  const [expected, found] = [yearIn(step.expect), yearIn(output)];
  return expected === found || `Expected ${step.expect}, but this gives ${found ? `those for ${found}` : 'none'}.`;
};

export function outerPlanner({ reason, steps }: PlanRequest): Decision {
  if (reason === 'start') {
    const read = (vendor: string): Step => {
      const id = vendor.toLowerCase();
      return { id, tool: 'readFile', args: { path: `notes/${id}.md` }, expect: wanted(vendor) };
    };
    return { steps: vendors.map(read) };
  }

  const sourceOf = (vendor: string) =>
    steps.find(({ expect, status }) => expect === wanted(vendor) && status === 'succeeded');
  const lacking = vendors.filter((vendor) => !sourceOf(vendor));
  if (!lacking.length) {
    const prices = vendors.map((vendor) => ({ vendor, eur: priceIn(sourceOf(vendor)?.output) }));
    const ranked = prices.sort((a, b) => a.eur - b.eur).map(({ vendor, eur }) => `${vendor} €${eur}`);
    return { steps: [], answer: `${prices[0]?.vendor} is the cheapest in ${year}: ${ranked.join(', ')} a terabyte.` };
  }

  const complaints = steps.flatMap(({ errors }) => errors.at(-1)?.message ?? []);
  if (steps.some(({ tool, errors }) => tool === 'investigate' && errors.length)) {
    return { impossible: `Could not find ${lacking.map(wanted).join(' or ')}. ${complaints.at(-1)}` };
  }
  return {
    analysis: `${complaints.join(' ')} Where to look next is not known, so an agent takes over.`,
    steps: lacking.map((vendor) => ({
      id: `find-${vendor.toLowerCase()}`,
      tool: 'investigate',
      args: { goal: `Find ${wanted(vendor)}` },
      expect: wanted(vendor),
    })),
  };
}

/** Searches for the vendor, then reads what it found, following links first, until a price list of the right year turns up. */
export function innerPlanner({ goal, steps }: PlanRequest): Decision {
  const next = (tool: string, args: Step['args']) => ({ steps: [{ id: `i${steps.length + 1}`, tool, args }] });
  const [search, ...reads] = steps;
  if (!search) return next('searchFiles', { text: /Find (\w+)/.exec(goal)?.[1] ?? goal });

  const last = reads.at(-1);
  if (last && yearIn(last.output) === yearIn(goal) && priceIn(last.output)) {
    return { steps: [], answer: { $from: last.id } };
  }
  const seen = reads.map(({ input }) => (input as { path: string }).path);
  const links = reads.flatMap(({ output }) => /See (\S+\.md)/.exec(String(output))?.[1] ?? []);
  const path = [...links, ...((search.output ?? []) as string[])].find((one) => !seen.includes(one));
  return path ? next('readFile', { path }) : { impossible: `None of ${seen.join(', ') || 'the files'} has them.` };
}
