import type { Json } from '../json.js';
import { clip, listed } from '../text.js';
import { findCycles, sortByNeeds } from './order.js';
import type { Step, StepList, Value } from './plan.js';
import { hasMarkers, markersOf, renameSources, sourcesOf } from './values.js';

/** A step of an earlier plan, as a new plan may use it. */
export interface EarlierStep {
  /** For a reused step, the id of the step that made the call. */
  id: string;
  tool: string;
  /** Present if the step finished and its effect stands. */
  output: Json | undefined;
  status: string;
  changedSomething: boolean;
  undoFailed: boolean;
}

interface Linking {
  earlier(id: string): EarlierStep | undefined;
  /** The finished steps that this plan undoes. */
  undone: ReadonlySet<string>;
  canDerive: boolean;
  problems: string[];
}

function uniqueIds(steps: readonly Step[], indexes: ReadonlyMap<string, number>, { earlier }: Linking) {
  const renamed = new Map<string, string>();
  for (const { id } of steps) {
    if (!earlier(id)) continue;
    const isTaken = (suffix: number) => earlier(`${id}.${suffix}`) || indexes.has(`${id}.${suffix}`);
    // Strides, as an incremental planner may give every one of thousands of steps the same id.
    let suffix = 2;
    for (let stride = 2 ** 16; stride >= 1; stride /= 2) while (isTaken(suffix + stride - 1)) suffix += stride;
    renamed.set(id, `${id}.${suffix}`);
  }
  return renamed;
}

/** The ids that a value refers to. A marker that is badly formed is a problem, and refers to nothing. */
function sourcesIn(value: Value | undefined, holder: string, step: Step | undefined, linking: Linking): string[] {
  return markersOf(value).flatMap((marker) => {
    const complain = (problem: string) => {
      linking.problems.push(`${holder} has a ${marker.kind} at "${clip(marker.path.join('/'))}" ${problem}`);
      return [];
    };
    if (marker.crowded) return complain('beside other keys. Give it an object of its own, or wrap data in $literal.');
    if (marker.kind === '$literal') return [];
    if (typeof marker.body !== 'string') return complain('that is not a string.');
    if (marker.kind !== '$derive') return sourcesOf(marker);
    if (!step) return complain('but only arguments can be derived. Leave the answer out, and give it when asked.');
    if (!step.dependsOn?.length) return complain('but no dependsOn. List the steps whose output holds the value.');
    return linking.canDerive ? [] : complain('but the agent has no model to fill it. Use $from or a literal.');
  });
}

function checkEarlier(id: string, holder: string, steps: readonly Step[], linking: Linking): void {
  const earlier = linking.earlier(id);
  const complain = (problem: string) => linking.problems.push(`${holder} refers to "${clip(id)}", ${problem}`);
  if (!earlier) {
    const hint = /[.[]/.test(id) ? ' A path into an output is written with slashes, as in "s1/items/0".' : '';
    complain(`but no step has that id. This plan has: ${listed(steps.slice(0, 41).map(({ id }) => id))}.${hint}`);
  } else if (earlier.output === undefined) complain(`which has no output to use: its status is ${earlier.status}.`);
  else if (linking.undone.has(earlier.id)) complain('which this plan undoes. Keep that step, or do without it.');
}

/**
 * Ties a plan's references to steps: gives reused ids a new name, and lists each step after those that it needs.
 * What cannot be tied goes into `problems`, and the plan is then returned as it came.
 */
export function link(plan: StepList, linking: Linking): StepList {
  const { steps } = plan;
  const { problems } = linking;
  const before = problems.length;
  const indexes = new Map<string, number>();
  steps.forEach(({ id }, index) => {
    if (indexes.has(id)) problems.push(`Two steps have the id "${id}". Give each its own.`);
    else indexes.set(id, index);
  });

  const needs = steps.map((step) => {
    const holder = `Step "${step.id}"`;
    const needed: number[] = [];
    const ids = step.dependsOn ?? [];
    for (const id of hasMarkers(step.args) ? new Set([...ids, ...sourcesIn(step.args, holder, step, linking)]) : ids) {
      const index = id === step.id ? undefined : indexes.get(id);
      if (index !== undefined) needed.push(index);
      else if (id === step.id && !linking.earlier(id)) problems.push(`${holder} refers to itself.`);
      else checkEarlier(id, holder, steps, linking);
    }
    return needed;
  });
  for (const id of sourcesIn(plan.answer, 'The answer', undefined, linking)) {
    if (!indexes.has(id)) checkEarlier(id, 'The answer', steps, linking);
  }

  const order = sortByNeeds(needs);
  for (const cycle of order.length < steps.length ? findCycles(needs, order) : []) {
    problems.push(`These steps wait for each other in a cycle: ${listed(cycle.map((i) => String(steps[i]?.id)))}.`);
  }
  if (problems.length > before) return plan;

  const sorted = order.map((index) => steps[index] as Step);
  const renamed = uniqueIds(steps, indexes, linking);
  if (!renamed.size) return { ...plan, steps: sorted };
  const rename = (id: string) => renamed.get(id) ?? id;
  return {
    ...plan,
    ...(plan.answer !== undefined && { answer: renameSources(plan.answer, rename) }),
    steps: sorted.map((step) => {
      // In a step's own references, its id means the earlier step.
      const other = (id: string) => (id === step.id ? id : rename(id));
      return {
        ...step,
        id: rename(step.id),
        ...(step.args && { args: renameSources(step.args, other) as Step['args'] }),
        ...(step.dependsOn && { dependsOn: step.dependsOn.map(other) }),
      };
    }),
  };
}
