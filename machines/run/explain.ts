import type { Json } from '../json.js';
import { builtins } from '../plan/script.js';
import { brief, clip, counted, duration, listed, plainText, sentence } from '../text.js';
import type { EventOf, Finding, Role, RunEvent, RunResponse, Trigger } from './events.js';
import { applyEvent } from './fold.js';
import { answerOf, findStep, outputOf } from './queries.js';
import { resultOf } from './result.js';
import { emptyRun, type RunState } from './state.js';

const quote = (text: string): string => sentence(clip(text, 400));
const show = (value: Json | undefined): string => clip(brief(value), 120);

const causes: Record<Trigger, string> = {
  'tool-error': 'a step failed',
  'retries-exhausted': 'a step ran out of retries',
  'unexpected-observation': 'a step returned something unexpected',
  'observer-dissent': 'a result was judged wrong',
  requested: 'a tool asked for it',
  'plan-rejected': 'the plan was rejected',
  'script-error': 'the script failed',
  steered: 'a person gave new directions',
};

const roles: Record<Role, string> = {
  planner: 'The planner',
  observer: 'The observer',
  verifier: 'The verifier',
  derive: 'The model that derives arguments',
};

const findings: Record<Finding['kind'], string> = {
  returned: 'it did happen',
  absent: 'no sign of it',
  early: 'no sign of it, but the call may still be running',
  unreachable: 'the provider could not be reached',
  unsure: 'it cannot be told',
};

function describeResponse(response: RunResponse): string {
  switch (response.type) {
    case 'approve':
      return response.skip?.length ? `Approved, but for ${counted(response.skip.length, 'call')}.` : 'Approved.';
    case 'continue':
      return response.feedback ? `Told to continue: ${quote(response.feedback)}` : 'Told to continue.';
    case 'result':
      return `The result came: ${show(response.output)}.`;
    case 'error':
      return `The call was reported to have failed: ${quote(response.message)}`;
    case 'keep':
    case 'undo':
      return `Told to abort, and to ${response.type} the effects.`;
    case 'edit':
      return 'Approved, with an edited plan.';
    case 'reject':
      return response.feedback ? `Rejected: ${quote(response.feedback)}` : 'Rejected.';
    case 'answer':
      return `Answered: ${quote(response.text)}`;
    default:
      return `Settled: the call ${response.type === 'happened' ? 'did' : 'did not'} happen.`;
  }
}

function describePlan({ plan }: EventOf<'plan.accepted'>, run: RunState): string | undefined {
  if (plan.script !== undefined)
    return `Plan ${run.plans.length} is a script of ${counted(plan.script.trim().split('\n').length, 'line')}: ${clip(plan.script.trim(), 400)}`;
  if (!plan.steps.length && !plan.undo?.length) return undefined;
  const steps = plan.steps.slice(0, 13).map(({ id, tool }) => `${id} (${tool})`);
  const more = plan.steps.length > 12 ? `${steps.slice(0, 12).join(', ')}, …` : steps.join(', ');
  return [
    `Plan ${run.plans.length} has ${counted(plan.steps.length, 'step')}${more && `: ${more}`}.`,
    plan.undo?.length && `It first undoes ${listed(plan.undo)}.`,
    plan.analysis && `The planner's analysis: ${quote(plan.analysis)}`,
  ]
    .filter(Boolean)
    .join(' ');
}

function describeEnd(run: RunState): string {
  const { usage, outstanding } = resultOf(run);
  const cost = `${counted(usage.toolCalls, 'tool call')} and ${counted(usage.modelCalls, 'model call')}`;
  const left = outstanding.map(({ stepId, tool, certain }) => `${stepId} (${tool}${certain ? '' : ', uncertain'})`);
  const answer = answerOf(run)?.value;
  const ending = run.abort
    ? `The run aborted (${run.abort.reason.code}) after ${cost}.`
    : `The run is done, after ${cost}. Answer: ${quote(typeof answer === 'string' ? answer : show(answer))}`;
  return left.length ? `${ending} Effects left in place: ${listed(left)}.` : ending;
}

function tell(event: RunEvent, run: RunState): string | undefined {
  const state = 'stepId' in event && event.stepId !== undefined ? findStep(run, event.stepId) : undefined;
  const step = `${state?.spec.id} (${state?.spec.tool})`;
  switch (event.type) {
    case 'run.started':
      if (event.forkOf)
        return `The run started as a fork of "${event.forkOf.id}", from before step ${event.forkOf.before}.`;
      return `The run started, with the goal: ${quote(event.goal)}`;
    case 'run.resumed':
      return event.revert ? 'The outer run began to undo this one.' : 'The run resumed.';
    case 'run.paused':
      return 'The run was paused.';
    case 'run.waiting':
      return `The run waits on ${counted(run.requests.length, 'request')}.`;
    case 'run.steered':
      return `A person steered the run: ${quote(event.text)}`;
    case 'steps.inherited':
      return event.steps.length
        ? `Steps of another run were taken over: ${listed(event.steps.map(({ spec }) => spec.id))}.`
        : undefined;
    case 'answer.refused':
      return `The answer went back for repair: ${quote(event.problems.join(' '))}`;
    case 'attempt.suspended':
      return state?.more.suspended
        ? `Step ${step} waits for ${event.requests[0]?.kind === 'question' ? 'an answer' : 'its result'}.`
        : undefined;
    case 'run.halting':
      return `The run must stop: ${quote(event.reason.message)}`;
    case 'script.called': {
      const sleep = event.steps.find(({ builtin, tool }) => builtin && tool === builtins.sleep);
      return sleep && `The script sleeps for ${duration(Number(sleep.args?.ms))}.`;
    }
    case 'script.ended': {
      const { ending } = event;
      if (ending.kind === 'failed') return `The script stopped: ${quote(ending.message)}`;
      if (ending.kind === 'returned') return `The script returned ${show(ending.value)}.`;
      return ending.draft
        ? `The script finished with a draft, for the planner to see: ${show(ending.value)}.`
        : undefined;
    }
    case 'plan.failed':
      // A fork begins so, though nothing went wrong, and its replan gives the same message.
      return event.trigger === 'steered' ? undefined : `The plan failed: ${quote(event.message)}`;
    case 'run.aborting':
      return `The run is aborting: ${quote(event.reason.message)}`;
    case 'run.ended':
      return describeEnd(run);
    case 'ask.ended': {
      const { result } = event;
      if ('failure' in result) return `${roles[event.role]} gave no usable reply: ${quote(result.failure.message)}`;
      if ('derived' in result) return `Arguments of step ${step} were derived: ${show(result.derived)}.`;
      if (event.role !== 'verifier' || !('verdict' in result)) return undefined;
      return result.verdict === true ? 'The verifier agreed.' : `The verifier dissented: ${quote(result.verdict)}`;
    }
    case 'plan.refused':
      return `The plan went back for repair: ${quote(event.problems.join(' '))}`;
    case 'plan.proposed':
    case 'request.opened': {
      const request = run.requests.find(({ id }) => id === event.requestId);
      return `Request for a person (${request?.kind}): ${quote(request?.message ?? '')}`;
    }
    case 'request.answered':
      return describeResponse(event.response);
    case 'plan.accepted':
      return describePlan(event, run);
    case 'replan.started':
      return `Replanning, because ${causes[event.trigger]} (${event.trigger}): ${quote(event.message)}`;
    case 'attempt.started':
      return `Step ${step} ${event.attempt > 1 ? `began attempt ${event.attempt}` : `started with ${show(state?.input)}`}.`;
    case 'attempt.progressed':
      return event.message ? `Inside step ${step}: ${event.message}` : undefined;
    case 'attempt.ended':
      if (event.outcome.kind === 'returned') return undefined;
      return `Attempt ${state?.attempts} of step ${step} failed: ${quote(event.outcome.error.message)}`;
    case 'step.prepared':
      return event.error && `Step ${step} could not be called: ${quote(event.error.message)}`;
    case 'step.succeeded':
      if (state?.spec.builtin) return undefined;
      return `Step ${step} succeeded with ${show(outputOf(state))}.`;
    case 'step.reused':
      return `Step ${step} was not called again: it reuses the output of ${event.from}.`;
    case 'step.unexpected':
      return `Step ${step} returned, but not as expected: ${quote(event.message)}`;
    case 'step.failed':
      return state?.attempts ? `Step ${step} failed for good.` : `Step ${step} failed: ${quote(event.message)}`;
    case 'step.dropped':
      return `Step ${step} was dropped.`;
    case 'step.unknown':
      return `It is unknown whether step ${step} had its effect.`;
    case 'reconcile.ended':
      return `Looked for the effect of step ${step}: ${findings[event.finding.kind]}.`;
    case 'step.cleared':
      return `Step ${step} did not have its effect.`;
    case 'step.abandoned':
      return `Whether step ${step} had its effect could not be learned.`;
    case 'backoff.started': {
      const what = { attempt: `retry step ${step}`, reconcile: 'look again', ask: 'ask again', undo: 'retry the undo' };
      return `Will ${what[event.of]} in ${duration(event.dueAt - event.at)}.`;
    }
    case 'undo.ended':
      return event.fault ? undefined : `Step ${step} was undone.`;
    case 'undo.failed':
      return `Step ${step} was not undone. ${quote(event.message)}`;
    default:
      return undefined;
  }
}

/** One event as a sentence, given the run after it; nothing for an event that is only bookkeeping. */
export function narrate(event: RunEvent, run: RunState): string | undefined {
  const text = tell(event, run);
  return text && plainText(text);
}

/** A run's story in plain sentences, one event a line. */
export function explain(events: Iterable<RunEvent>): string {
  const lines: string[] = [];
  let run = emptyRun;
  for (const event of events) {
    if (event.type === 'run.resumed' && run.status === 'running') lines.push('The run stopped without warning.');
    run = applyEvent(run, event);
    const line = narrate(event, run);
    if (line) lines.push(line);
  }
  return lines.join('\n');
}
