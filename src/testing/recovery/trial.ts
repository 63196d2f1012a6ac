import type { AgentInput, Answer, StartInput } from '../../../machines/context.js';
import { clone } from '../../../machines/json.js';
import type { RunRequest, RunResponse } from '../../../machines/run/events.js';
import { type RunResult, resultOf } from '../../../machines/run/result.js';
import { findStep, hasEnded, keyOf, type RunState } from '../../../machines/run/state.js';
import { admitResponse } from '../../agent/admit.js';
import { drive } from '../../agent/drive.js';
import { type AgentMachine, provide } from '../../agent/machine.js';
import { type AgentOptions, resolveOptions, type Setup } from '../../agent/options.js';
import { memoryStore } from '../../stores/memory.js';
import { failureOf } from '../../tools/faults.js';
import { simulatedClock } from '../simulated-clock.js';
import { callWithFault, outwait, type Surroundings } from './calls.js';
import { type Course, runId } from './course.js';
import { type Interceptor, intercept } from './intercept.js';
import { Life } from './life.js';

/** What the trials of one check have in common. */
export interface Shared extends Pick<Surroundings, 'hung'>, Pick<Interceptor, 'specs'> {
  start: Pick<StartInput, 'goal' | 'plan'>;
  machine?: AgentMachine;
}

/** One schedule's agent, and its checks with their world filled in. */
interface Subject {
  world: unknown;
  options: AgentOptions;
  always(): unknown;
  atEnd(result: RunResult): unknown;
}

export interface Verdict {
  /** What `always` or `atEnd` objected to. */
  problem?: string;
  /** If the run got to its end. */
  result?: RunResult;
  /** The request that nobody could answer, for which the run was cancelled. */
  stuckOn?: RunRequest;
}

/** As long as a model is given. */
const askLimitMs = 120_000;

async function objectionOf(name: string, check: () => unknown): Promise<string | undefined> {
  try {
    const verdict = await check();
    if (verdict === false) return `${name} returned false.`;
    return typeof verdict === 'string' ? `${name} objected: ${verdict}` : undefined;
  } catch (error) {
    return `${name} threw: ${failureOf(error).message}`;
  }
}

/** What an agreeable person would say who had seen every call. */
function usualResponse(request: RunRequest, { course, truth }: Surroundings): RunResponse | undefined {
  if (request.kind === 'approval') return { type: 'approve' };
  if (request.kind === 'halted') return { type: 'undo' };
  if (request.kind === 'question') return { type: 'answer', text: 'Use your best judgement.' };
  const origin = request.kind === 'doubt' ? course.originOf(request.id) : undefined;
  const step = origin?.stepId === undefined ? undefined : findStep(origin.run, origin.stepId);
  if (!origin || !step) return undefined;
  const key = keyOf(origin.run, step);
  return truth.has(key) ? truth.get(key) : { type: 'not-happened' };
}

async function answerTo(run: RunState, setup: Setup, around: Surroundings): Promise<Answer | undefined> {
  for (const request of run.requests.filter(({ kind }) => kind !== 'blocked')) {
    for (const response of [await setup.onRequest?.(clone(request), runId), usualResponse(request, around)]) {
      const answer = response && { requestId: request.id, response };
      if (answer && (await admitResponse(setup, run, answer).catch(() => false))) return answer;
    }
  }
  return undefined;
}

/** Runs the agent to its end under one schedule: resuming it after each crash, and answering what it asks. */
export async function trial(subject: Subject, course: Course, shared: Shared): Promise<Verdict> {
  const verdict: Verdict = {};
  const given = resolveOptions(subject.options);
  shared.machine ??= provide(given);
  const { machine } = shared;
  const clock = simulatedClock();
  const store = memoryStore();
  let life: Life | undefined;

  const around: Surroundings = {
    world: subject.world,
    clock,
    course,
    hung: shared.hung,
    truth: new Map(),
    cancel() {
      course.unseen.add('cancel');
      course.happened('cancel');
      store.requestCancel(runId);
    },
    async checkWorld() {
      const problem = await objectionOf('always', subject.always);
      verdict.problem ??= problem;
      if (problem) life?.end();
    },
  };

  function watch<T>(result: T): T {
    if (result instanceof Promise) outwait(clock, result, askLimitMs);
    return result;
  }

  /** Resolves to nothing if the process dies first. */
  async function live(life: Life, first: AgentInput): Promise<RunState | undefined> {
    const by: Interceptor = { call: (call) => callWithFault(around, life, call), watch, specs: shared.specs };
    const setup = { ...intercept(given, by), store: life.store, clock: life.clock };
    const link = { setup: { ...setup, onRequest: undefined } };
    for (let input = first; ; ) {
      const run = await Promise.race([drive(machine, input, link, {}).run, life.ended]);
      if (!run || life.isOver) return undefined;
      if (hasEnded(run)) return run;
      const isCancelled = course.unseen.has('cancel');
      const respond = isCancelled ? undefined : await answerTo(run, setup, around);
      if (!respond && !isCancelled) verdict.stuckOn = run.requests[0];
      input = { resume: runId, respond, cancel: !respond };
    }
  }

  await around.checkWorld();
  let run: RunState | undefined;
  while (!run && !verdict.problem) {
    const input = life ? { resume: runId } : { ...shared.start, id: runId };
    life = new Life(store, clock, course, around.cancel);
    run = await live(life, input);
    // Calls in flight still land.
    await clock.sleep(0);
    for (const mark of course.unseen) if (mark !== 'cancel') course.unseen.delete(mark);
  }
  if (!run || verdict.problem) return verdict;
  const result = resultOf(run);
  await around.checkWorld();
  return { ...verdict, result, problem: verdict.problem ?? (await objectionOf('atEnd', () => subject.atEnd(result))) };
}
