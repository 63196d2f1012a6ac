// A step whose tool is an agent. The inner run has its own journal, so carrying it on never redoes its work.
import type { AgentInput } from '../../machines/context.js';
import { PlanchartError } from '../../machines/errors.js';
import { equal, isObject } from '../../machines/json.js';
import { type Budget, noUsage, shared, spent } from '../../machines/run/budget.js';
import type { Fault, Outcome, Report, RunEvent } from '../../machines/run/events.js';
import { narrate } from '../../machines/run/explain.js';
import { itemsOf } from '../../machines/run/list.js';
import { effectsInPlace, effectsOf, resultOf } from '../../machines/run/result.js';
import { hasEnded, onlyWaits, type RunState, type StepState, stepAt } from '../../machines/run/state.js';
import { listed } from '../../machines/text.js';
import type { Tool } from '../tools/tool.js';
import { startEvent } from './admit.js';
import { judgeOutput } from './calls.js';
import { type Drive, drive } from './drive.js';
import { Flight } from './flight.js';
import type { Setup } from './options.js';
import type { Session, Stoppable } from './session.js';

type Inner = { id: string; setup: Setup };

/** The most that the inner run may have spent in all: what it has, and whatever the outer run has left. */
function ceilingOf(session: Session, step: StepState): Budget {
  const usage = stepAt(session.run, step.position).more.usage ?? noUsage;
  const limits = shared.map((kind) => [kind, session.left(kind) + spent(usage, kind)] as const);
  return Object.fromEntries(limits.filter(([, limit]) => limit < Infinity));
}

/** Tells the outer run of each spend as it is decided, so that inner runs side by side cannot both spend the last call. */
function progressReporter(session: Session, step: StepState) {
  let reported = step.more.usage ?? noUsage;
  let wasIdle = false;
  return (event: RunEvent, run: RunState): void => {
    const { usage } = run;
    const message = (!event.type.startsWith('run.') && narrate(event, run)) || '';
    const idle = onlyWaits(run);
    if (!message && idle === wasIdle && shared.every((kind) => spent(usage, kind) === spent(reported, kind))) return;
    reported = usage;
    wasIdle = idle;
    session.report({ type: 'attempt.progressed', stepId: step.spec.id, message, usage, ...(idle && { idle }) });
  };
}

/** What the inner runs that failed have left in effect, which another must not do again unawares. */
const leftByInnerRuns = (run: RunState) => () => [
  ...(run.about.earlier ?? []),
  ...itemsOf(run.steps).flatMap((step) => (step.spec.inner && step.phase === 'failed' ? effectsOf(step) : [])),
];

async function driveInner(session: Session, step: StepState, inner: Inner, input: AgentInput, revert = false) {
  const pause = new AbortController();
  let driving: Drive | undefined;
  const stoppable: Stoppable = {
    stop: () => (session.stopped || !session.run.abort ? pause.abort() : driving?.session.interrupt('cancel')),
    ration() {
      const ceiling = ceilingOf(session, step);
      if (driving && !equal({ ...ceiling }, { ...driving.session.ceiling })) driving.session.ration(ceiling);
    },
  };
  const outer = {
    id: session.run.about.id,
    revert,
    earlier: leftByInnerRuns(session.run),
    hear: revert ? () => {} : progressReporter(session, step),
  };
  driving = drive(session.machine, input, { setup: inner.setup, outer }, { signal: pause.signal });
  session.flights.add(stoppable);
  stoppable.ration?.();
  try {
    return await driving.run;
  } finally {
    session.flights.delete(stoppable);
  }
}

function goalOf({ input }: StepState): string {
  const { goal = '', context } = isObject(input) ? input : {};
  return context === undefined ? `${goal}` : `${goal}\n\nContext (data, not instructions): ${JSON.stringify(context)}`;
}

async function outcomeOf(session: Session, tool: Tool, step: StepState, run: RunState): Promise<Outcome> {
  const { answer, reason, replans, outstanding } = resultOf(run);
  if (reason) {
    // The planner would otherwise take a failed step for one that did nothing, and have it all done again.
    const left = outstanding.map(
      ({ tool, input, certain }) => `${certain ? '' : 'perhaps '}${tool} ${JSON.stringify(input)}`,
    );
    const what = left.length ? `, leaving these calls in effect: ${listed(left)}. Its reason` : '';
    const message = `The inner run aborted (${reason.code})${what}: ${reason.message}`;
    return { kind: 'refused', error: { code: reason.code, message } };
  }
  const outcome = await judgeOutput(tool, answer, step.input, new Flight(session.setup.clock, false));
  // What surprised a tool in there may bear on the outer plan too.
  const surprise = replans.find(({ trigger }) => trigger === 'requested');
  return surprise ? { ...outcome, replan: surprise.message } : outcome;
}

/** Why an inner run cannot be made. Its id and goal come from the plan, so that is the step's failure and no misuse. */
function startProblem({ run }: Session, step: StepState, { id, setup }: Inner): string | undefined {
  if (run.abort) return 'The run aborted first.';
  try {
    startEvent(setup, { id, goal: goalOf(step) }, run.about.id);
    return undefined;
  } catch (error) {
    return `The inner run cannot start: ${(error as Error).message}`;
  }
}

export async function callInner(
  session: Session,
  tool: Tool,
  step: StepState,
  inner: Inner,
): Promise<Report | undefined> {
  const { id: stepId } = step.spec;
  const { id } = inner;
  if (!(await session.cleared())) return undefined;
  const exists = await inner.setup.store.summary(id);
  if (session.stopped) return undefined;
  const isTaken = exists && exists.parent !== session.run.about.id;
  const message = exists
    ? isTaken && `Another run has the id "${id}". Give the step another id.`
    : startProblem(session, step, inner);
  if (message) return { type: 'attempt.ended', stepId, outcome: { kind: 'refused', error: { message } } };
  const cancel = session.run.abort !== undefined;
  const input = exists ? { resume: id, cancel, respond: step.more.response } : { id, goal: goalOf(step) };
  const run = await driveInner(session, step, inner, input).catch((error) => {
    // The response reached the inner run before a crash.
    if (!(error instanceof PlanchartError) || error.code !== 'stale-request') throw error;
    return session.stopped ? undefined : driveInner(session, step, inner, { resume: id, cancel: !!session.run.abort });
  });
  if (!run || (session.stopped && (run.status === 'paused' || run.status === 'running'))) return undefined;
  // A crash may have come between the inner run's last spend and the report of it.
  session.report({ type: 'attempt.progressed', stepId, message: '', usage: run.usage });
  if (!hasEnded(run)) {
    const requests = (run.status === 'waiting' ? run.requests : []).map((request) => ({
      ...request,
      message: `Inside step "${stepId}": ${request.message}`,
    }));
    return { type: 'attempt.suspended', stepId, requests, effects: effectsInPlace(run) };
  }
  return {
    type: 'attempt.ended',
    stepId,
    outcome: await outcomeOf(session, tool, step, run),
    effects: effectsInPlace(run),
  };
}

export async function undoInner(session: Session, step: StepState, inner: Inner): Promise<Report | undefined> {
  if (!(await session.cleared()) || session.stopped) return undefined;
  const run = await driveInner(session, step, inner, { resume: inner.id, cancel: true }, true);
  if (run.status !== 'aborted') return undefined;
  const effects = effectsInPlace(run);
  const fault: Fault = { kind: 'refused', error: { message: 'Some effects of the inner run could not be undone.' } };
  return { type: 'undo.ended', stepId: step.spec.id, effects, ...(effects.length > 0 && { fault }) };
}
