import { clone, type Json } from '../json.js';
import type { Usage } from './budget.js';
import type { Failure, Outstanding, Reason, Replan, RunRequest } from './events.js';
import { itemsOf } from './list.js';
import {
  answerOf,
  callerOf,
  hasEffect,
  hasTurns,
  isScriptRunning,
  isUnderWay,
  onlyWaits,
  outputOf,
  wakeTime,
} from './queries.js';
import type { RunState, StepState } from './state.js';

export type StepStatus =
  'pending' | 'running' | 'succeeded' | 'unexpected' | 'failed' | 'unknown' | 'dropped' | 'undone';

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
  /** The line of the script that asked for it. */
  line?: number;
  /** In a fork: the run that made the call. */
  inheritedFrom?: string;
  /** It failed, but may have had part of its effect. */
  partial?: true;
}

/** `paused`: nobody drives the run, and `resume` does. */
export type RunStatus = 'done' | 'aborted' | 'waiting' | 'paused' | 'running';

export type RunResult<Answer = Json> = {
  id: string;
  goal: string;
  meta?: Json;
  thread?: string;
  forkOf?: { id: string; before: string };
  /** Of a run that is paused or waiting: when it has something to do by itself, in epoch ms. */
  resumeAt?: number;
  /** What a waiting run needs. */
  requests: RunRequest[];
  steps: StepResult[];
  replans: Replan[];
  /** Effects left, or maybe left, by an abort or a failed undo. */
  outstanding: Outstanding[];
  usage: Usage;
} & (
  | { status: 'done'; answer: Answer; reason?: undefined }
  | { status: 'aborted'; reason: Reason; answer?: undefined }
  | { status: 'waiting' | 'paused' | 'running'; answer?: undefined; reason?: undefined }
);

function statusOf(run: RunState, step: StepState, isDriven: boolean): StepStatus {
  const { phase } = callerOf(run, step);
  if (phase === 'undone') return phase;
  if (step.phase === 'succeeded' || phase === 'unexpected' || phase === 'failed' || phase === 'dropped') {
    return step.phase as StepStatus;
  }
  if (phase !== 'calling' && step.more.unknown) return 'unknown';
  if (isDriven) return step.attempts ? 'running' : 'pending';
  if (phase === 'calling' && step.effect !== 'read' && !step.spec.inner) return 'unknown';
  return isUnderWay(step) || outputOf(step) !== undefined ? 'running' : 'pending';
}

/** A step as callers see it, sharing nothing with the run. */
export function stepResult(run: RunState, step: StepState, isDriven = true): StepResult {
  const { id, tool, description, expect, line } = step.spec;
  const status = statusOf(run, step, isDriven);
  const result: StepResult = { id, tool, status, attempts: step.attempts, errors: step.errors.map(clone) };
  const output = outputOf(step);
  if (step.input !== undefined) result.input = clone(step.input);
  if (output !== undefined) result.output = clone(output);
  if (description !== undefined) result.description = description;
  if (line !== undefined) result.line = line;
  if (expect !== undefined) result.expect = expect;
  if (step.more.reuses !== undefined) result.reused = callerOf(run, step).spec.id;
  if (step.spec.inherited) result.inheritedFrom = step.spec.inherited.runId;
  if (step.more.partial) result.partial = true;
  return result;
}

export function effectsOf(step: StepState): Outstanding[] {
  const { id: stepId, tool, inherited } = step.spec;
  // What another run did is that run's to account for, unless this one set out to undo it.
  if (inherited && !step.more.undoFailure) return [];
  const certain = outputOf(step) !== undefined && step.more.undoFailure?.certain !== false;
  if (step.more.effects)
    return step.more.effects.map((effect) => ({ ...effect, stepId: `${stepId}/${effect.stepId}` }));
  return hasEffect(step) ? [{ stepId, tool, input: step.input ?? null, certain }] : [];
}

/** Every effect that is in place, or may be. */
export const effectsInPlace = (run: RunState): Outstanding[] => itemsOf(run.steps).flatMap(effectsOf);

function outstandingOf(run: RunState): Outstanding[] {
  if (run.abort || run.halting) return effectsInPlace(run);
  const isUnwanted = (step: StepState) => step.more.undoFailure || (step.more.effects && step.phase === 'failed');
  return itemsOf(run.steps).filter(isUnwanted).flatMap(effectsOf);
}

export const replansOf = (run: RunState): Replan[] => run.planning.replans.map(({ position, ...replan }) => replan);

/** A run as callers see it. `isDriven` says whether anybody holds a run that the journal leaves running. */
export function resultOf(run: RunState, isDriven = true): RunResult {
  const status = run.status === 'running' && !isDriven ? 'paused' : run.status;
  const { id, goal, meta, thread, forkOf } = run.about;
  const hasWork = hasTurns(run) || (isScriptRunning(run) && run.asleepAt !== run.seq);
  const isTimed = status === 'waiting' || (status === 'paused' && onlyWaits(run) && !hasWork);
  const resumeAt = isTimed ? wakeTime(run) : undefined;
  const common = {
    ...(meta !== undefined && { meta: clone(meta) }),
    ...(thread && !forkOf && { thread: thread.id }),
    ...(forkOf && { forkOf: { ...forkOf } }),
    ...(resumeAt !== undefined && { resumeAt }),
    requests: run.requests.map(clone),
    steps: itemsOf(run.steps)
      .filter(({ spec }) => !spec.builtin)
      .map((step) => stepResult(run, step, status === 'running')),
    replans: replansOf(run),
    outstanding: clone(outstandingOf(run)),
    usage: { ...run.usage },
  };
  if (status === 'done') return { id, goal, status, answer: clone(answerOf(run)?.value ?? null), ...common };
  if (status === 'aborted') return { id, goal, status, reason: { ...(run.abort?.reason as Reason) }, ...common };
  return { id, goal, status, ...common };
}
