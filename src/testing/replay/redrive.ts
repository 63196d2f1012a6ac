// Drives the real chart with what a recording says that the world reported. No actor here calls a model or a tool.
import { createActor, fromPromise } from 'xstate';
import { agentMachine } from '../../../machines/agent.js';
import type { Opened } from '../../../machines/context.js';
import { equal, type Json } from '../../../machines/json.js';
import { plainPlan } from '../../../machines/plan/plan.js';
import type { EventBody, Report, RunEvent } from '../../../machines/run/events.js';
import { findStep, type RunState } from '../../../machines/run/state.js';
import { prepare } from '../../agent/input.js';
import type { Setup } from '../../agent/options.js';
import { review } from '../../agent/review.js';
import { TaskGroup } from '../../agent/task.js';
import { agrees } from './divergence.js';

const reportTypes: Record<Report['type'], true> = {
  'step.prepared': true,
  'attempt.ended': true,
  'attempt.progressed': true,
  'attempt.suspended': true,
  'reconcile.ended': true,
  'undo.ended': true,
  'backoff.ended': true,
  'ask.ended': true,
  'ask.abandoned': true,
};
export const isReport = ({ type }: RunEvent): boolean => Object.hasOwn(reportTypes, type);

const bodyOf = ({ seq, at, state, guard, ...body }: RunEvent) => body as EventBody;
const isCancel = (event: RunEvent | undefined) => event?.type === 'run.aborting' && event.reason.code === 'cancelled';

function opened({ policy }: Setup, run: RunState, [first, second]: [RunEvent, ...RunEvent[]]): Opened {
  // An inner run's mode is set by the run around it.
  const start = first.type === 'run.started' && !first.parent ? { ...first, mode: policy.mode } : first;
  const opening = second?.type === 'request.answered' ? [start, second] : [start];
  return { policy, run, opening: opening.map(bodyOf), cancel: isCancel(second), at: first.at, skewMs: run.skewMs };
}

/** An app's `choose` may ask a model, so the recorded choice stands in for it. */
function choosingAsRecorded(setup: Setup, next: RunEvent): Setup {
  if (!setup.choose) return setup;
  const chosen = next.type === 'plan.accepted' || next.type === 'plan.proposed' ? plainPlan(next.plan) : undefined;
  const isChosen = ({ plan }: { plan: unknown }) => equal(plan as Json, chosen as Json | undefined);
  return { ...setup, choose: (candidates) => Math.max(0, candidates.findIndex(isChosen)) };
}

/** What to tell the chart, so that it has the chance to write the next recorded event. */
async function cueFor(setup: Setup, run: RunState, invoked: string | undefined, next: RunEvent) {
  const { at } = next;
  const done = (output: unknown) => ({ type: `xstate.done.actor.${invoked}`, output });
  const isLate = run.usage.activeMs + at - run.at >= (setup.policy.budget.activeMs ?? Infinity);
  if (isCancel(next)) return { type: 'interrupted', cause: 'cancel', at };
  if (next.type === 'run.aborting' && isLate && next.reason.code === 'budget') {
    return { type: 'interrupted', cause: 'deadline', at };
  }
  if (invoked === 'check') return done({ ...(await review(choosingAsRecorded(setup, next), run)), at });
  if (!isReport(next)) return undefined;
  if (next.type === 'ask.ended' && next.stepId === undefined) return done({ reply: bodyOf(next), at });
  const step = next.type === 'step.prepared' ? findStep(run, next.stepId) : undefined;
  const tool = step && setup.tools.get(step.spec.tool);
  return {
    type: 'reported',
    report: step && tool ? await prepare({ run, setup, tasks: new TaskGroup() }, tool, step) : bodyOf(next),
    at,
  };
}

/** Replays the events that one driver wrote, on top of `run`. Resolves to the first that the chart does not write. */
export async function redrive(setup: Setup, run: RunState, events: [RunEvent, ...RunEvent[]]) {
  const written: RunEvent[] = [];
  const idle = fromPromise<never, never>(() => new Promise(() => {})) as never;
  const machine = agentMachine.provide({
    actors: { open: idle, plan: idle, check: idle, verify: idle, close: idle },
    actions: { write: (_, { event }) => void written.push(event) },
  });
  const actor = createActor(machine, { input: { resume: run.about.id } }).start();
  try {
    actor.send({ type: 'xstate.done.actor.open', output: opened(setup, run, events) } as never);
    for (const [index, recorded] of events.entries()) {
      if (index === written.length) {
        const { context, children } = actor.getSnapshot();
        const invoked = Object.keys(children).find((id) => id !== 'executor');
        const cue = await cueFor(setup, context.run, invoked, recorded);
        if (cue) actor.send(cue as never);
      }
      const actual = written[index];
      if (!actual || !agrees(recorded, actual)) return { recorded, actual };
    }
    return undefined;
  } finally {
    actor.stop();
  }
}
