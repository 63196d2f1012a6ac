// The options of an agent's methods, and the rules that they are checked by.
import type { ForkInput, StartInput } from '../../machines/context.js';
import type { Json } from '../../machines/json.js';
import type { RunEvent } from '../../machines/run/events.js';
import { aFunction, aSignal, checkedLater, type Rule, wholeNumber } from '../option-rules.js';
import type { SchemaSource } from '../tools/schema.js';
import type { Controls } from './run-actor.js';

export interface DriveOptions<Answer = Json> extends Controls {
  /** Hears each event of this run once it is stored. */
  onEvent?(event: RunEvent, runId: string): unknown;
  /** Hears all of the answer so far, each time that the planner adds to it. Only the result says what the answer is. */
  onDraft?(text: string): unknown;
  /** After so long nothing more starts: calls in flight finish, and the run is `paused`. */
  pauseAfterMs?: number | undefined;
  /** The run is `paused`, with `resumeAt`, once all that it has to do is wait for longer than this. */
  maxWaitMs?: number | undefined;
  /** The schema of the run's answer. A run that is carried on keeps its own, so there this only types and parses it. */
  output?: SchemaSource<Answer> | undefined;
}

export type RunOptions<Answer = Json> = DriveOptions<Answer> & Omit<StartInput, 'goal'>;
export type ForkOptions<Answer = Json> = DriveOptions<Answer> & Omit<ForkInput, 'fork'>;

export const driveRules = {
  signal: aSignal,
  onEvent: aFunction,
  onDraft: aFunction,
  inspect: ['a function or an observer', (value) => Object(value) === value],
  pauseAfterMs: wholeNumber(0),
  maxWaitMs: wholeNumber(0),
  output: checkedLater,
} satisfies Record<keyof DriveOptions, Rule>;

const newRules = { id: checkedLater, plan: checkedLater, meta: checkedLater };
export const startRules = { ...newRules, thread: checkedLater, attachments: checkedLater };
export const pointRules = { ...newRules, before: checkedLater };
export const runRules = { ...startRules, ...driveRules };
export const forkRules = { ...pointRules, ...driveRules };

/** What is left of a call's options once those that say how to drive the run are taken out. */
export function inputOf<Given extends DriveOptions<unknown>>(given: Given): Omit<Given, keyof DriveOptions> {
  const { signal, inspect, onEvent, onDraft, pauseAfterMs, maxWaitMs, output, ...input } = given;
  return input;
}
