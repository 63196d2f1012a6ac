// What goes into the chart, what it holds, and what passes between it and its actors. All of it is plain data.

import type { ErrorCode } from './errors.js';
import type { Json } from './json.js';
import type { Call, Plan } from './plan/plan.js';
import type { ProposedStep } from './plan/script.js';
import type { Budget } from './run/budget.js';
import type { AskEnded, EventBody, Report, ScriptEnding } from './run/events.js';
import type { Answer, Command } from './run/opening.js';
import type { Policy } from './run/policy.js';
import type { Review } from './run/review.js';
import type { RunState } from './run/state.js';
import type { InheritedStep } from './run/thread.js';

export type { Answer };

export interface StartInput {
  goal: string;
  id?: string;
  /** Stands in for the first planning call. */
  plan?: Plan;
  /** Kept in the journal for the app's own use. The planner never sees it. */
  meta?: Json;
  /** Joins the conversation with this name. */
  thread?: string;
  /** Images and files for the model. `data` is bytes, base64 or a data URL. */
  attachments?: {
    mediaType?: string;
    data?: Uint8Array | ArrayBuffer | string | URL;
    url?: string | URL;
    filename?: string;
  }[];
}

/** A new run, from the point in the run `fork` just before its step `before`. */
export interface ForkInput extends Pick<StartInput, 'id' | 'plan' | 'meta'> {
  fork: string;
  before: string;
}

/** A new run, or one to carry on: if need be by answering a request, cancelling it or reading its inbox. */
export type AgentInput =
  StartInput | ForkInput | { resume: string; respond?: Answer; cancel?: boolean; steer?: boolean };

/** What an app may send. */
export type AgentEvent = ({ type: 'respond' } & Answer) | { type: 'resume' } | { type: 'cancel' };

/** How the chart learns the time: it has no clock. `skewMs` is the sum of the clock's jumps. */
export interface Time {
  at: number;
  skewMs: number;
}

/** What the script of the plan with this number did once it had `heard` so many results. */
export interface Scripted {
  plan: number;
  heard: number;
  steps: ProposedStep[];
  ending?: ScriptEnding;
}

/** What the executor may send. */
export type ExecutorEvent =
  /** Only the planner's own actor sends drafts, which go to the check. */
  | { type: 'reported'; report: Report | AskEnded }
  | ({ type: 'scripted' } & Scripted)
  /** The whole inbox of the run. */
  | { type: 'steered'; inbox: readonly string[] }
  | { type: 'interrupted'; cause: 'cancel' | 'deadline' }
  /** An outer run has this much left for this one, counted from this run's start. */
  | { type: 'limited'; ceiling: Budget }
  /** An executor has started: the first, or a new one after React stopped the actor and started it again. */
  | { type: 'attached' }
  /** The store has failed, and the run has been let go of. */
  | { type: 'failed'; error: unknown };

/** An event that an app cannot make: the chart would ignore it, and its type says so. */
export type Private = ExecutorEvent & Time & { readonly sentByExecutor: never };

export interface AgentContext {
  /** Names this actor's hold on the journal, which lives outside the context. */
  sessionId: string;
  input: AgentInput;
  policy: Policy;
  ceiling: Budget;
  /** The fold of the journal. Only `record` changes it, and only by appending events. */
  run: RunState;
  attached: boolean;
  /** Nothing starts after this time. */
  pauseAt: number | undefined;
  /** The session has yet to start a call, and may start one after `pauseAt`. */
  owesStart?: boolean | undefined;
  /** The run pauses rather than wait for longer than this. */
  maxWaitMs?: number | undefined;
  /** How far the script's engine has got. Nothing starts while it has a result to react to. */
  script: Pick<Scripted, 'plan' | 'heard'> | undefined;
  /** The response or resume being applied, and those sent since. */
  command: Command | undefined;
  queued: readonly Command[];
  cancelling: boolean;
  /** Why the last `respond`, `resume` or `cancel` sent to a waiting run was refused. */
  error: { code: ErrorCode; message: string } | undefined;
  /** The run is waiting, and `onRequest` has no answer to give; or its time is up. */
  resting: boolean;
}

export interface RunInput {
  sessionId: string;
  run: RunState;
}

export interface OpenInput {
  sessionId: string;
  target: AgentInput;
  answer: Answer | undefined;
  cancel: boolean;
}

export interface Opened extends Time {
  policy: Policy;
  /** The fold of what the journal holds. */
  run: RunState;
  /** The events that begin this session. None if there is nothing to do, and then no lease is held. */
  opening: EventBody[];
  pauseAt?: number | undefined;
  owesStart?: boolean | undefined;
  maxWaitMs?: number | undefined;
  /** Another process has asked for the run to be cancelled. */
  cancel: boolean;
}

export type Reported = { report: Report | AskEnded } & Time;

/** What `onRequest` said to the open requests. `moved`: someone else has dealt with them meanwhile. */
export type Offered = { answer: Answer | 'moved' | undefined } & Time;

/** The calls that the plan would go on to make. `complete`: there are no others. */
export interface Rehearsed extends Time {
  calls: Call[];
  complete: boolean;
  /** How many tool calls the plan would make, reads included, if that is more. */
  needed?: number;
}

/** `failure`: the app's `choose` could not pick among the candidates. */
export type Reviewed = (Review | { failure: string } | { inherited: InheritedStep[] }) &
  Time & { previews?: Record<string, string> };

export type AnswerChecked = ({ value: Json } | { problems: string[] }) & Time;
