import type { Json } from '../json.js';
import type { Usage } from './budget.js';
import type { Failure, Outstanding, Reason, Replan, RunRequest } from './events.js';

export type StepStatus = 'pending' | 'running' | 'succeeded' | 'unexpected' | 'failed' | 'unknown' | 'dropped' | 'undone';

export interface StepResult {
  id: string;
  tool: string;
  description?: string;
  expect?: string;
  /** The validated input, once it is known. */
  input?: Json;
  output?: Json;
  attempts: number;
  /** Every attempt's error, and every objection, oldest first. */
  errors: Failure[];
  status: StepStatus;
  /** The earlier step whose output stood in for this call. */
  reused?: string;
}

/** `paused`: nobody drives the run, and `resume` does. */
export type RunStatus = 'done' | 'aborted' | 'waiting' | 'paused' | 'running';

export type RunResult = {
  id: string;
  goal: string;
  /** What a waiting run needs. */
  requests: RunRequest[];
  steps: StepResult[];
  replans: Replan[];
  /** Effects left, or maybe left, by an abort or a failed undo. */
  outstanding: Outstanding[];
  usage: Usage;
} & (
  | { status: 'done'; answer: Json; reason?: undefined }
  | { status: 'aborted'; reason: Reason; answer?: undefined }
  | { status: 'waiting' | 'paused' | 'running'; answer?: undefined; reason?: undefined }
);
