// What Stately is told. Each field is picked by name, as the context and the events hold goals, inputs and outputs.
import type { AnyEventObject, AnyMachineSnapshot } from 'xstate';
import type { AgentContext } from '../../machines/context.js';
import type { Report } from '../../machines/run/events.js';
import { clip } from '../../machines/text.js';

const payloadChars = 8000;

function bounded(value: unknown): unknown {
  const text = JSON.stringify(value) ?? '';
  return text.length > payloadChars ? clip(text, payloadChars) : value;
}

export function smallEvent(event: AnyEventObject, payloads: boolean): AnyEventObject {
  const report: Report | undefined = event.type === 'reported' ? event.report : undefined;
  const payload = payloads && (report ?? event.response ?? event.output?.plan ?? event.output?.reply?.result);
  return {
    type: event.type,
    ...(report && { report: report.type, stepId: 'stepId' in report ? report.stepId : undefined }),
    ...(report?.type === 'attempt.ended' && { outcome: report.outcome.kind }),
    ...(payload && { payload: bounded(payload) }),
  };
}

export function smallSnapshot({ status, value, context }: AnyMachineSnapshot, payloads: boolean) {
  // An app's own machine, which invokes the agent's, has no run.
  const { run }: Partial<AgentContext> = context ?? {};
  const summary = run?.planning && {
    ...(payloads && { id: run.about.id, goal: bounded(run.about.goal) }),
    events: run.seq,
    steps: run.steps.size,
    inFlight: run.busy,
    replans: run.planning.replans.length,
    requests: run.requests.length,
    usage: run.usage,
    budget: run.budget,
  };
  return { status, value, context: summary ?? {} };
}
