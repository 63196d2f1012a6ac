// The one rule for a call that an earlier plan has made. The check applies it to the calls that it knows, and the run to the rest.
import { canonical, type Json } from '../json.js';

/** Two calls with the same key are the same call. */
export const callKey = (tool: string, input: Json): string => canonical([tool, input]);

/** A call's keys, as validated and as written: a default that varies must not make it pass for another call. */
export const callKeys = (tool: string, input: Json, written: Json = input): string[] =>
  written === input ? [callKey(tool, input)] : [callKey(tool, input), callKey(tool, written)];

export const isSameCall = (a: readonly string[], b: readonly string[]): boolean => a.some((key) => b.includes(key));

/** A call, other than a read, whose effect stands or may. */
export interface Change {
  id: string;
  tool: string;
  keys: readonly string[];
  /** Its output can stand in for a repeat. One that was objected to cannot: a declined charge must not pass for a success. */
  reusable: boolean;
  /** It failed, but may have had part of its effect. */
  partial: boolean;
  /** The original of this fork made it, after the point of the fork. */
  later?: boolean;
}

export type Repeat = { reuses: Change; problem?: undefined } | { reuses?: undefined; problem: string };

/** What to make of step `id`, whose call these earlier changes made. `isFree` says whether one may be reused now. */
export function judgeRepeat(
  id: string,
  made: readonly Change[],
  isFree: (change: Change) => boolean,
): Repeat | undefined {
  const reuses = made.find((change) => change.reusable && isFree(change));
  if (reuses) return { reuses };
  const [first] = made;
  if (!first) return undefined;
  const way = first.reusable ? `Refer to "${first.id}" to use its result, or set` : 'Leave it out, or set';
  const did = first.partial ? 'may have made in part' : 'already made';
  return {
    problem: `Step "${id}" repeats the call that "${first.id}" ${did}. ${way} again: true to make the call a second time.`,
  };
}

/**
 * Reuse must not hide a change: the calls that a plan reuses have to be the run's latest changes, in order. Asked before
 * the plan's first new change, a call of `nextTool`, or at its end. Returns the problem, if there is one.
 */
export function hiddenChange(reused: readonly Change[], newestFirst: Iterable<Change>, nextTool?: string) {
  // A call that failed half way, or that a fork has left behind, may have overwritten what its tool did before, unless that tool has been called since.
  const calledSince = new Set([nextTool]);
  let left = reused.length;
  for (const change of left ? newestFirst : []) {
    const last = reused[left - 1] as Change;
    if (!change.partial && isSameCall(change.keys, last.keys)) {
      calledSince.add(change.tool);
      if (!--left) break;
      continue;
    }
    const isOverwritten = ({ tool }: Change) => tool === change.tool && !calledSince.has(tool);
    const stale = change.partial || change.later ? reused.slice(0, left).findLast(isOverwritten) : last;
    if (!stale) continue;
    return (
      `The plan repeats the call that "${stale.id}" already made, but "${change.id}" (${change.tool}) may have changed things since. ` +
      `Set again: true to make the call a second time, or leave it out and refer to "${stale.id}".`
    );
  }
  return undefined;
}
