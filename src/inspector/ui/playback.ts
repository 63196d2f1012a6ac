import { createContext, use } from 'react';
import { type StepStatus, stepResult } from '../../../machines/run/result.js';
import { outputOf, type RunState, type StepState } from '../../../machines/run/state.js';
import type { Entry, Recording } from './recording.js';

/** What the details pane shows in place of the event: a step, a state, or the line between two states. */
export type Focus = { stepId: string; states?: undefined } | { states: string[]; stepId?: undefined };

/** The point in a run that every pane shows. */
export interface Moment {
  recording: Recording;
  entry: Entry;
  run: RunState;
  /** Somebody held the run at this point. */
  isDriven: boolean;
  focus: Focus | undefined;
  setFocus(focus: Focus | undefined): void;
  /** Moves to an event, and shows it. */
  show(seq: number): void;
}

export const MomentContext = createContext<Moment | undefined>(undefined);

export const useMoment = (): Moment => use(MomentContext) as Moment;

export const stepIdOf = ({ event }: Entry): string | undefined => ('stepId' in event ? event.stepId : undefined);

export function statusOf({ run, isDriven }: Moment, step: StepState): StepStatus {
  // A result is a copy, so it is spared the input and the output, which may be large.
  const outcome = outputOf(step) === undefined ? undefined : ({ kind: 'returned', output: null } as const);
  return stepResult(run, { ...step, input: undefined, outcome }, isDriven).status;
}
