// A run as its user may see it. Fields are picked one by one, so that a new one reaches no browser by accident.
import { clone, type Json } from '../json.js';
import type { RunRequest, RunResponse } from './events.js';
import { changedItems } from './list.js';
import { type RunResult, type StepResult, stepResult } from './result.js';
import type { RunState } from './state.js';

export interface StreamStep extends Pick<StepResult, 'id' | 'tool' | 'status' | 'description' | 'input' | 'output'> {
  /** The message of its last error, unless it has succeeded since. */
  error?: string;
}

type Outline<Result> =
  Result extends RunResult<unknown>
    ? Pick<Result, 'id' | 'goal' | 'status' | 'answer' | 'reason' | 'requests' | 'outstanding' | 'usage' | 'resumeAt'>
    : never;

export type StreamResult<Answer = Json> = Outline<RunResult<Answer>> & { steps: StreamStep[] };

/** What `agent.stream` yields. */
export type StreamPart<Answer = Json> =
  | { type: 'start'; id: string }
  /** A step has started, or has a new status. */
  | { type: 'step'; step: StreamStep }
  /** More of the answer. */
  | { type: 'text'; text: string }
  /** The text so far is not the answer after all, as when the reply was cut off. Throw it away. */
  | { type: 'reset' }
  /** The run waits for this. */
  | { type: 'request'; request: RunRequest }
  /** A request is no longer open. `response` is the type of the one that it got, if any. */
  | { type: 'closed'; request: RunRequest; response?: RunResponse['type'] }
  | { type: 'result'; result: StreamResult<Answer> };

function streamStep({ id, tool, status, description, input, output, errors }: StepResult, outputs: boolean) {
  const error = status === 'succeeded' ? undefined : errors.at(-1)?.message;
  return {
    id,
    tool,
    status,
    ...(description !== undefined && { description }),
    ...(input !== undefined && { input }),
    ...(outputs && output !== undefined && { output }),
    ...(error !== undefined && { error }),
  } satisfies StreamStep;
}

/** The steps that have started, and may differ from what they were `before`. */
export function changedSteps(before: RunState, run: RunState, outputs: boolean): StreamStep[] {
  return changedItems(before.steps, run.steps)
    .filter(({ spec, attempts, errors, more }) => !spec.builtin && (attempts || errors.length || 'reuses' in more))
    .map((step) => streamStep(stepResult(run, step), outputs));
}

/** A plan is left out where its calls say what is being asked. */
export function streamRequest(request: RunRequest): RunRequest {
  if (request.kind !== 'approval' || !request.calls.length) return clone(request);
  const { plan: _, scope: __, ...rest } = request;
  return clone(rest);
}

export function streamResult(result: RunResult, outputs: boolean): StreamResult {
  const { id, goal, status, answer, reason, requests, steps, outstanding, usage, resumeAt } = result;
  return {
    id,
    goal,
    status,
    ...(answer !== undefined && { answer }),
    ...(reason && { reason }),
    ...(resumeAt !== undefined && { resumeAt }),
    requests: requests.map(streamRequest),
    steps: steps.map((step) => streamStep(step, outputs)),
    outstanding,
    usage,
  } as StreamResult;
}

/** An answer that is not a string is written as JSON. */
export const answerText = (answer: Json | undefined): string =>
  typeof answer === 'string' ? answer : answer === undefined || answer === null ? '' : JSON.stringify(answer);
