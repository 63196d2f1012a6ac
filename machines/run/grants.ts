// An approval of calls that a script has yet to ask for. Each covers one call that matches what was shown, once.
import { clone, isObject, type Json } from '../json.js';
import type { Call } from '../plan/plan.js';
import { keyOfToken } from '../plan/pointer.js';
import { callKey } from '../plan/repeats.js';
import { builtins } from '../plan/script.js';
import type { Consent } from './approvals.js';
import { appended, emptyList, itemAt, type List, withItem } from './list.js';

/** One approval's calls, and what it still says of each. */
export interface Grants {
  calls: readonly Call[];
  consents: List<Consent>;
}

export const grantsOf = (calls: readonly Call[], consents: Consent[]): Grants => ({
  calls,
  consents: appended<Consent>(emptyList, consents),
});

/** Arguments as they are shown while some are pending: without those, or with `null` where one is nested. */
export function withoutPending(args: Json, pending: readonly string[]): Json {
  const known = pending.length ? clone(args) : args;
  for (const pointer of pending) {
    const path = pointer.split('/').map(keyOfToken);
    const key = path.pop() as string;
    const parent = path.reduce<Json | undefined>(
      (value, part) => (value as Record<string, Json> | undefined)?.[part],
      known,
    );
    if (!path.length && isObject(parent)) delete parent[key];
    else if (typeof parent === 'object' && parent && Object.hasOwn(parent, key)) Object.assign(parent, { [key]: null });
  }
  return known;
}

type Index = Map<string, { pending: string[]; places: Map<string, number[]> }>;
const indexes = new WeakMap<readonly Call[], Index>();

/** The places of calls by their key, in one group for each set of pending arguments. Whole calls come first. */
function indexOf(calls: readonly Call[]): Index {
  const known = indexes.get(calls);
  if (known) return known;
  const index: Index = new Map([['', { pending: [], places: new Map() }]]);
  for (const [place, { tool, input, args = input, pending = [], undo, stepId = '' }] of calls.entries()) {
    const group = index.get(pending.join()) ?? { pending, places: new Map<string, number[]>() };
    index.set(pending.join(), group);
    const key = undo ? callKey(builtins.undo, { stepId }) : callKey(tool, args);
    if (!group.places.get(key)?.push(place)) group.places.set(key, [place]);
  }
  indexes.set(calls, index);
  return index;
}

/** Finds what the approvals say of a call with these arguments as written, and uses that up. */
export function takeGrant(all: readonly Grants[], tool: string, args: Json) {
  for (const [number, { calls, consents }] of all.entries()) {
    for (const { pending, places } of indexOf(calls).values()) {
      const place = places.get(callKey(tool, withoutPending(args, pending)))?.find((one) => itemAt(consents, one));
      if (place === undefined) continue;
      const left = all.with(number, { calls, consents: withItem(consents, place, undefined) });
      return { call: calls[place] as Call, consent: itemAt(consents, place), left };
    }
  }
  return undefined;
}
