// How a stored run is carried on. The runner and the proof both go by this.
import type { EventBody, RunResponse } from './events.js';
import type { Policy } from './policy.js';
import { hasEnded, passingDoubts, type RunState } from './state.js';

export interface Answer {
  requestId: string;
  response: RunResponse;
}

/** `answer` has been checked against its request. `revert`: undo a run that is done. */
export interface Command {
  answer?: Answer | undefined;
  cancel?: boolean | undefined;
  revert?: boolean | undefined;
}

/** The events that carry a run on as commanded; none if there is nothing to do. */
export function resumeEvents(run: RunState, { budget }: Policy, { answer, cancel, revert }: Command): EventBody[] {
  const resumed = { type: 'run.resumed', budget } as const;
  if (revert && run.status === 'done') return [{ ...resumed, revert }];
  if (hasEnded(run)) return [];
  if (cancel) return [resumed];
  if (answer) return [resumed, { type: 'request.answered', ...answer }];
  if (passingDoubts(run).length) return [{ ...resumed, relook: true }];
  return run.status !== 'waiting' || run.requests.some(({ kind }) => kind === 'blocked') ? [resumed] : [];
}
