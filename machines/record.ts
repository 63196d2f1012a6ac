// How a decision becomes lines of the journal.
import type { Time } from './context.js';
import { mapValues } from './json.js';
import type { EventBody, RunEvent } from './run/events.js';
import { applyEvent } from './run/fold.js';
import { onlyWaits } from './run/queries.js';
import type { RunState } from './run/state.js';

/** The transition that an action belongs to. */
export type Origin = { state?: string; guard?: string } | undefined;

/** An event to append, and the run after it. */
export interface Written {
  event: RunEvent;
  run: RunState;
}

/** Numbers and dates an event, and folds it into the run. */
export function stamp(run: RunState, body: EventBody, { at, skewMs }: Time, origin?: Origin): Written {
  const event: RunEvent = Object.assign({ seq: run.seq + 1, at }, body, origin);
  if (skewMs !== run.skewMs) event.jumpMs = skewMs - run.skewMs;
  if (at !== run.at && onlyWaits(run)) event.waited = true;
  return { event, run: applyEvent(run, event) };
}

/** Gives each named action its state and guard as parameters, so that every event can say which transition wrote it. */
export function withOrigins<Config>(node: Config, state?: string): Config {
  if (Array.isArray(node)) return node.map((item) => withOrigins(item, state)) as Config;
  if (typeof node !== 'object' || node === null) return node;
  const { guard } = node as { guard?: string };
  const params = { ...(state && { state }), ...(guard && { guard }) };
  return mapValues(node as Record<string, object>, (value, key) => {
    if (key === 'states')
      return mapValues({ ...value }, (child, name) => withOrigins(child, state ? `${state}.${name}` : name));
    if (key !== 'actions') return withOrigins(value, state);
    return [value].flat().map((action) => (typeof action === 'string' ? { type: action, params } : action));
  }) as Config;
}
