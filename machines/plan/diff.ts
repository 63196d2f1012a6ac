import { canonical, type JsonObject } from '../json.js';
import type { Plan, Step } from './plan.js';
import { callKey } from './repeats.js';
import { renameSources } from './values.js';

export type StepChange =
  | { change: 'kept' | 'changed'; before: Step; after: Step }
  | { change: 'removed'; before: Step; after?: undefined }
  | { change: 'added'; before?: undefined; after: Step };

type KeysOf = (tool: string, args: JsonObject) => string[];

/** A script has no steps to compare. */
type Steps = Pick<Plan, 'steps'>;

const sameCall: KeysOf = (tool, args) => [callKey(tool, args)];
const sharedArgument: KeysOf = (tool, args) => Object.entries(args).map((entry) => canonical([tool, ...entry]));
const sameNames: KeysOf = (tool, args) => [canonical([tool, Object.keys(args).sort()])];
const sameTool: KeysOf = (tool) => [tool];

/**
 * Compares two plans by their calls, not their ids: the same call is `kept`, the same tool with other arguments `changed`.
 * A step of `before` whose id is in `finished` has happened, so it may be `kept`, but is never `changed` or `removed`.
 */
export function diffPlans(before: Steps, after: Steps, finished: readonly string[] = []): StepChange[] {
  const listed = after.steps ?? [];
  const unmatched = new Set(before.steps);
  /** The step of `before` that each id of `after` stands for. */
  const partners = new Map<string, Step>();
  const ownIds = new Set(listed.map(({ id }) => id));

  /** The arguments of a step of `after`, with its references as `before` would have written them. */
  const argsOf = (step: Step) =>
    renameSources(step.args ?? {}, (id) =>
      id === step.id || !ownIds.has(id) ? id : (partners.get(id)?.id ?? `new ${id}`),
    ) as JsonObject;

  /** Pairs each step with the first that shares a key with it, or with `only`, the one that alone does. */
  function pair(keysOf: KeysOf, only = false): void {
    const byKey = new Map<string, Step[]>();
    for (const step of [...unmatched].reverse()) {
      for (const key of keysOf(step.tool, step.args ?? {})) if (!byKey.get(key)?.push(step)) byKey.set(key, [step]);
    }
    for (const step of listed.filter(({ id }) => !partners.has(id))) {
      const groups = keysOf(step.tool, argsOf(step)).map((key) => byKey.get(key) ?? []);
      const match = groups.find((group) => (!only || group.length === 1) && unmatched.has(group.at(-1) as Step))?.pop();
      if (match && unmatched.delete(match)) partners.set(step.id, match);
    }
  }

  pair(sameCall);
  const happened = new Set(finished);
  for (const step of unmatched) if (happened.has(step.id)) unmatched.delete(step);
  pair(sharedArgument, true);
  // Steps that read a changed step can be recognised now that it has its partner.
  pair(sameCall);
  pair(sameNames);
  pair(sameTool);

  const changeOf = (step: Step): StepChange => {
    const partner = partners.get(step.id);
    if (!partner) return { change: 'added', after: step };
    const isSame = canonical(partner.args ?? {}) === canonical(argsOf(step));
    return { change: isSame ? 'kept' : 'changed', before: partner, after: step };
  };
  return [
    ...Array.from(unmatched, (step): StepChange => ({ change: 'removed', before: step })),
    ...listed.map(changeOf),
  ];
}
