// What passes between the page and the server, or is written into an export.
import type { RunEvent, RunResponse } from '../../machines/run/events.js';
import type { RunSummary } from '../stores/store.js';

export interface RunPage {
  runs: RunSummary[];
  /** Another page follows. */
  more: boolean;
}

/** A run's events after some point. */
export interface Update {
  events: RunEvent[];
  /** Absent while the store has no such run. */
  status?: RunSummary['status'];
  canAct: boolean;
}

export type Command =
  | { type: 'respond'; requestId: string; response: RunResponse }
  | { type: 'resume' | 'cancel' }
  | { type: 'steer'; text: string }
  /** `id`: of the new run. */
  | { type: 'fork'; before: string; id: string };

/** A run, then its inner runs. */
export type Archive = { id: string; status: RunSummary['status']; events: RunEvent[] }[];

export const innerRunId = (runId: string, stepId: string): string => `${runId}/${stepId}`;
