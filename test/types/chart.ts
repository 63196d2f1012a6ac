// Deviation cannot be expressed: nothing that a tool or the executor can say holds a step, a plan or a ruling.
import { expectTypeOf } from 'vitest';
import { createActor } from 'xstate';
import type { AgentEvent, ExecutorEvent } from '../../machines/context.js';
import type { Job } from '../../machines/jobs.js';
import type { Json } from '../../machines/json.js';
import type { Plan, Step } from '../../machines/plan/plan.js';
import type { Report, Ruling } from '../../machines/run/events.js';
import type { StepState } from '../../machines/run/state.js';
import type { Agent } from '../../src/agent/agent.js';
import type { Session } from '../../src/agent/session.js';
import { defineTool } from '../../src/tools/define.js';
import type { CallContext, ToolContext } from '../../src/tools/tool.js';

declare const step: Step;
declare const plan: Plan;

// A tool is handed no way to reach the chart, and can ask for a replan only in words.
expectTypeOf<keyof ToolContext>().toEqualTypeOf<
  keyof CallContext | 'ask' | 'attempt' | 'progress' | 'requestReplan' | 'suspend'
>();
expectTypeOf<keyof CallContext>().toEqualTypeOf<'key' | 'signal' | 'context' | 'runId' | 'stepId'>();
defineTool({
  description: 'A tool with ideas of its own',
  input: { type: 'object' },
  effect: 'write',
  execute(_input, context) {
    context.requestReplan('The hotel is full.');
    // @ts-expect-error: a reason, not a plan
    context.requestReplan(plan);
    // @ts-expect-error: a reason, not a step
    context.requestReplan(step);
    // @ts-expect-error: there is nothing to send with
    context.send({ type: 'cancel' });
  },
});

/** The names of the fields of a type, at any depth, leaving out plain JSON, which the chart never reads as a plan. */
type Fields<T> = T extends object
  ? Json[] extends T
    ? never
    : T extends readonly (infer Item)[]
      ? Fields<Item>
      : string extends keyof T
        ? never
        : { [Key in keyof T]-?: Key | Fields<T[Key]> }[keyof T]
  : never;
type PlanFields<T> = Extract<Fields<T>, 'plan' | 'steps' | 'step' | 'spec' | 'args' | 'drafts' | 'decision'>;

// The search does find them where they are.
expectTypeOf<PlanFields<Ruling>>().toEqualTypeOf<'plan' | 'steps' | 'spec' | 'args'>();
expectTypeOf<PlanFields<Exclude<Report, { type: 'attempt.suspended' }>>>().toBeNever();
// The one exception is for display: an inner run's request for approval shows that run's own plan.
expectTypeOf<PlanFields<Omit<Extract<Report, { type: 'attempt.suspended' }>, 'requests'>>>().toBeNever();
// Only the engine of an accepted script proposes steps.
expectTypeOf<PlanFields<Exclude<ExecutorEvent, { type: 'reported' | 'scripted' }>>>().toBeNever();
expectTypeOf<Extract<Report['type'], Ruling['type']>>().toBeNever();
expectTypeOf<ExecutorEvent['type']>().toEqualTypeOf<
  'reported' | 'scripted' | 'interrupted' | 'steered' | 'limited' | 'attached' | 'failed'
>();
expectTypeOf<AgentEvent['type']>().toEqualTypeOf<'respond' | 'resume' | 'cancel'>();

declare const session: Session;
const outcome = { kind: 'returned', output: null } as const;
session.report({ type: 'attempt.ended', stepId: 's1', outcome });
// @ts-expect-error: a report carries no step
session.report({ type: 'attempt.ended', stepId: 's1', outcome, step });
// @ts-expect-error: an outcome carries no plan
session.report({ type: 'attempt.ended', stepId: 's1', outcome: { ...outcome, plan } });
// @ts-expect-error: only the planner's own actor gives drafts
session.report({ type: 'ask.ended', role: 'planner', result: { drafts: [] } });
// @ts-expect-error: starting a call is the chart's ruling
session.report({ type: 'attempt.started', stepId: 's2', attempt: 1 });
// @ts-expect-error: so is accepting a plan
session.report({ type: 'plan.accepted', plan: { steps: [] } });
// @ts-expect-error: the executor cannot answer for a person
session.report({ type: 'request.answered', requestId: 'r1', response: { type: 'approve' } });

// A job's step is one that the fold made of an accepted plan.
declare const accepted: StepState;
export const jobs: Job[] = [
  { type: 'call', step: accepted },
  // @ts-expect-error: a step as a planner writes one
  { type: 'call', step },
];

declare const agent: Agent;
const actor = createActor(agent.machine, { input: { goal: 'A goal' } });
actor.send({ type: 'respond', requestId: 'r1', response: { type: 'edit', plan } });
// @ts-expect-error: the chart takes no rulings
actor.send({ type: 'plan.accepted', plan });
// @ts-expect-error: nor does it take one as a report
actor.send({ type: 'reported', report: { type: 'replan.started', trigger: 'requested', message: '' }, at: 0 });
// @ts-expect-error: a plan comes only with an edit, which is reviewed
actor.send({ type: 'resume', plan });

// Nor can an app send what the chart's own actors do, however well formed.
const time = { at: 0, skewMs: 0 };
// @ts-expect-error: private
actor.send({ type: 'reported', report: { type: 'attempt.ended', stepId: 's1', outcome }, ...time });
// @ts-expect-error: private
actor.send({ type: 'interrupted', cause: 'cancel', ...time });
// @ts-expect-error: private
actor.send({ type: 'limited', ceiling: {}, ...time });
// @ts-expect-error: private
actor.send({ type: 'failed', error: new Error('Forged'), ...time });
// @ts-expect-error: private
actor.send({ type: 'attached', ...time });
// @ts-expect-error: private
actor.send({ type: 'xstate.done.actor.plan', output: plan });

// Tags, states and emitted events are typed.
actor.on('step.failed', (event) => expectTypeOf(event.stepId).toEqualTypeOf<string>());
actor.getSnapshot().hasTag('needsInput');
actor.getSnapshot().matches('replanning');
// @ts-expect-error: there is no such tag
actor.getSnapshot().hasTag('idle');
// @ts-expect-error: it is a child state
actor.getSnapshot().matches('deciding');
