// One call of the planner, the observer, the verifier or `$derive`. Retrying one is the chart's decision.
import { clone, setFields } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import { plainPlan } from '../../machines/plan/plan.js';
import { pointerOf } from '../../machines/plan/pointer.js';
import { markersOf, resolve } from '../../machines/plan/values.js';
import { addTokens } from '../../machines/run/budget.js';
import type { AskEnded, AskFailure, AskResult, Draft, ModelUsage, Role, Trace } from '../../machines/run/events.js';
import { itemsOf } from '../../machines/run/list.js';
import { replansOf, type StepResult, stepResult } from '../../machines/run/result.js';
import { answerOf, findStep, type RunState, type StepState } from '../../machines/run/state.js';
import { clip, listed, sentence } from '../../machines/text.js';
import {
  type AskContext,
  AskError,
  type Exchange,
  type PlanRequest,
  type ToolSpec,
  UnreadableReply,
} from '../models/roles.js';
import { isAmount } from '../option-rules.js';
import { failureOf } from '../tools/faults.js';
import { toJson } from '../tools/to-json.js';
import { hold } from './scripts.js';
import type { Session } from './session.js';
import { Interruption, Task, WithSignal } from './task.js';

const planBounds = { chars: limits.planChars, depth: limits.planDepth };

type Failed = { failure: AskFailure };

/** A plan from outside, as JSON that nothing else holds. */
export function draftOf(decision: unknown): Draft {
  const { json, exceeded } = toJson(decision, planBounds);
  return exceeded ? { problems: [`The plan ${exceeded}.`] } : { decision: json };
}

const views = new WeakMap<StepState, StepResult>();

/** A step that has not changed is the same object each time, so a long run costs little more a call than a short one. */
function viewOf(run: RunState, step: StepState): StepResult {
  // A reused step shows the fate of another, so it can change while its own state does not.
  if (!views.has(step) || step.more.reuses !== undefined) views.set(step, stepResult(run, step));
  return views.get(step) as StepResult;
}

const chunkViews = new WeakMap<readonly StepState[], StepResult[]>();

/** A chunk of steps that has not changed is not gone through again. */
function viewsOf(run: RunState): StepResult[] {
  const chunks = run.steps.chunks.flat().map((chunk) => {
    const known = chunkViews.get(chunk);
    const made = known ?? chunk.filter(({ spec }) => !spec.builtin).map((step) => viewOf(run, step));
    if (!known && !made.some(({ reused }) => reused)) chunkViews.set(chunk, made);
    return made;
  });
  return ([] as StepResult[]).concat(...chunks);
}

const copies = new WeakMap<object, object>();

/** A copy that shares nothing with the run, and is the same object for as long as `value` is. */
function copyOf<T extends object>(value: T): T {
  if (!copies.has(value)) copies.set(value, structuredClone(value));
  return copies.get(value) as T;
}

const lastPrompts = new WeakMap<Session, Partial<Record<Role, string>>>();

/** Keeps only what differs from the role's previous prompt, so that a growing prompt does not make a quadratic journal. */
function traceOf(session: Session, role: Role, { prompt, ...exchange }: Exchange): Trace {
  const last = lastPrompts.get(session) ?? {};
  const before = last[role] ?? '';
  lastPrompts.set(session, { ...last, [role]: prompt });
  let keep = 0;
  for (let stride = 4096; stride >= 1; stride /= 8) {
    const fits = () =>
      keep + stride <= before.length && prompt.slice(keep, keep + stride) === before.slice(keep, keep + stride);
    while (fits()) keep += stride;
  }
  // A slice would keep the whole prompt alive.
  const add = structuredClone(prompt.slice(keep));
  return { ...(toJson(exchange, planBounds).json as Omit<Trace, 'prompt'>), prompt: { keep, add } };
}

function failureFrom(error: unknown, role: Role): Failed {
  if (error instanceof Interruption) return { failure: { kind: 'transient', message: error.message } };
  if (!(error instanceof AskError))
    return { failure: { kind: 'blocked', message: `The ${role} threw: ${failureOf(error).message}` } };
  const { kind, message, retryAfterMs } = error;
  return { failure: { kind, message, ...(isAmount(retryAfterMs) && { retryAfterMs }) } };
}

/** An answer that may yet be overruled is not shown while it is written. */
const streamsAnswer = ({ link, setup, run }: Session): boolean =>
  (link.onText ?? link.onDraft) !== undefined &&
  !setup.verifier &&
  !run.about.output &&
  (run.planning.calls ?? 1) === 1;

/** Runs one call under its deadline, and gathers what it reports of its cost. */
async function callRole<Result extends AskResult>(
  session: Session,
  role: Role,
  step: StepState | undefined,
  question: (context: AskContext) => Promise<Result | Failed>,
): Promise<AskEnded<Result | Failed>> {
  const task = new Task(session.setup.clock, false);
  const exchanges: Exchange[] = [];
  let usage: ModelUsage | undefined;
  let draft = '';
  const amount = (value: unknown) => (isAmount(value) ? value : 0);
  const tokensLeft = session.left('tokens');
  const context: AskContext = Object.assign<WithSignal, Omit<AskContext, 'signal'>>(new WithSignal(task), {
    reportUsage({ inputTokens, outputTokens, usd, estimated, ...cache } = {}) {
      const more = { inputTokens: amount(inputTokens), outputTokens: amount(outputTokens), estimated };
      usage = addTokens(usage ?? { inputTokens: 0, outputTokens: 0 }, isAmount(usd) ? { ...more, usd } : more);
      for (const kind of ['cachedTokens', 'cacheWriteTokens'] as const)
        if (amount(cache[kind])) usage[kind] = amount(usage[kind]) + amount(cache[kind]);
    },
    progress: task.progress,
    hold: (work) => hold(session.setup, work),
    reportExchange: (exchange) => void exchanges.push(exchange),
    lastFailure: (step ? step.more.modelFailures : session.run.planning.modelFailures)?.at(-1)?.kind,
    ...(tokensLeft < Infinity && { tokensLeft }),
    ...(role === 'planner' &&
      streamsAnswer(session) && {
        onText(text) {
          if (typeof text !== 'string' || !text || !session.tasks.running.has(stoppable)) return;
          draft += text;
          session.link.onText?.(text);
          session.link.onDraft?.(draft);
        },
      }),
  });

  // The chart takes no reply from a planner that it has left, nor any once it has stopped. The call still counts.
  const stoppable = {
    stop(reason: Interruption) {
      task.stop(reason);
      if (!usage || (step && !session.stopped)) return;
      session.report({ type: 'ask.abandoned', role, usage });
      usage = undefined;
    },
  };
  session.tasks.running.add(stoppable);
  let result: Result | Failed;
  try {
    if (!(await session.cleared()) || task.stopped || session.stopped)
      throw new Interruption('AbortError', 'The run stopped.');
    const { setup } = session;
    const firstMs = setup[role === 'derive' ? 'deriver' : role]?.model ? setup.silence.firstMs : setup.silence.laterMs;
    const advice = ' It gave no sign of life for that long. If it is only slow, raise silenceMs.';
    result = await task.watch(question(context), setup.silence.laterMs, `The ${role}`, { firstMs, advice });
  } catch (error) {
    result = failureFrom(error, role);
  }
  session.tasks.running.delete(stoppable);
  // A plain function counts as a model call only if it turns out to have made one.
  const wasUncounted = (role === 'observer' || role === 'verifier') && session.setup.policy[role] === 'function';
  return {
    type: 'ask.ended',
    role,
    ...(step && { stepId: step.spec.id }),
    ...(usage && { usage }),
    ...(usage && wasUncounted && { calls: 1 }),
    ...(exchanges.length > 0 && !task.stopped && { traces: exchanges.map((one) => traceOf(session, role, one)) }),
    result,
  };
}

/** What the planner is told of the run's scripts. Their steps are counted as it sees them, without the builtin ones. */
function scriptsOf(run: RunState): Pick<PlanRequest, 'scripts' | 'returned' | 'draft' | 'logs'> {
  const all = [...run.pastScripts, ...(run.script ? [run.script] : [])];
  const scripts = all.map(
    ({ source: script, first, end = run.steps.size, builtinsBefore, builtinsAfter = run.builtins, ending }) => {
      const builtins = builtinsAfter - builtinsBefore;
      return {
        script,
        firstStep: first - builtinsBefore,
        stepCount: end - first - builtins,
        ...(ending && { ending: copyOf(ending) }),
      };
    },
  );
  const ending = run.script && scripts.at(-1)?.ending;
  return {
    scripts,
    ...(ending?.kind === 'returned' && { returned: ending.value }),
    ...(ending?.kind === 'finished' && { draft: ending.value }),
    ...(ending?.logs && { logs: ending.logs }),
  };
}

function planRequest({ setup, run }: Session): PlanRequest {
  const { reason, repair, rejected, answers } = run.planning;
  const { goal, mode } = run.about;
  const plan = mode === 'plan' ? (rejected ?? run.plans.at(-1)?.plan) : undefined;
  const unresolved = reason === 'continue' ? answerOf(run)?.problem : undefined;
  return {
    reason: repair ? 'repair' : reason,
    goal,
    ...(setup.instructions !== undefined && { instructions: setup.instructions }),
    mode,
    tools: setup.specs(),
    ...(plan && { plan: clone(plainPlan(plan)) }),
    steps: viewsOf(run),
    replans: replansOf(run),
    answers: answers.map(({ question, text }) => ({ question, text })),
    ...(unresolved && { problems: [`The answer ${unresolved}`] }),
    ...(repair && { problems: [...repair.problems], refused: clone(repair.refused), repairing: reason }),
    turns: itemsOf(run.turns).map(copyOf),
    canDerive: setup.policy.canDerive,
    now: run.at,
    ...clone(
      setFields({ thread: run.about.thread?.turns, output: run.about.output, attachments: run.about.attachments }),
    ),
    timeZone: run.about.timeZone ?? 'UTC',
    ...scriptsOf(run),
    isObserved: setup.observer !== undefined,
  };
}

export const callPlanner = (session: Session): Promise<AskEnded> =>
  callRole(session, 'planner', undefined, async (context) => {
    const request = planRequest(session);
    const of = session.run.planning.calls ?? 1;
    async function draft(index: number): Promise<Draft | Failed> {
      try {
        return draftOf(
          await session.setup.planner(of > 1 ? { ...request, candidate: { index, of } } : request, context),
        );
      } catch (error) {
        if (!(error instanceof UnreadableReply)) return failureFrom(error, 'planner');
        return {
          problems: error.problems.slice(0, limits.problems),
          ...(error.text !== undefined && { text: error.text }),
        };
      }
    }
    const replies = await Promise.all(Array.from({ length: of }, (_, index) => draft(index)));
    const drafts = replies.filter((reply): reply is Draft => !('failure' in reply));
    return drafts.length ? { drafts } : (replies[0] as Failed);
  });

/** What a `plan` actor that an app provided has returned, or thrown. */
export function reportOfActor({
  status,
  output,
  error,
}: {
  status: string;
  output?: unknown;
  error?: unknown;
}): AskEnded {
  return {
    type: 'ask.ended',
    role: 'planner',
    result: status === 'done' ? { drafts: [draftOf(output)] } : failureFrom(error, 'planner'),
  };
}

function verdictOf(role: Role, verdict: unknown): { verdict: true | string } {
  if (verdict === true || (typeof verdict === 'string' && verdict.trim())) return { verdict };
  if (verdict === false) return { verdict: `The ${role} objected, and gave no reason.` };
  throw new AskError('transient', `The ${role} must return true or a sentence of dissent.`);
}

export const callObserver = (session: Session, step: StepState) =>
  callRole(session, 'observer', step, async (context) => {
    const { run, setup } = session;
    const view = stepResult(run, step);
    const request = {
      goal: run.about.goal,
      step: view,
      output: view.output ?? null,
      // Made only if it is read: an observer is asked once a step.
      get steps() {
        return viewsOf(run);
      },
    };
    return verdictOf('observer', await setup.observer?.(request, context));
  });

export const callVerifier = (session: Session) =>
  callRole(session, 'verifier', undefined, async (context) => {
    const { run, setup } = session;
    const request = { goal: run.about.goal, answer: clone(answerOf(run)?.value ?? null), steps: viewsOf(run) };
    return verdictOf('verifier', await setup.verifier?.(request, context));
  });

// A script's `derive` is put to the deriver as a step with one argument, whose one source is the data.
const deriveSpec: ToolSpec = {
  name: 'derive',
  description: 'Takes a value that is read out of data',
  input: { type: 'object' },
  effect: 'read',
  risk: 'low',
  undoable: false,
};
const deriveSource: StepResult = { id: 'data', tool: 'script', status: 'succeeded', attempts: 1, errors: [] };

export const callDeriver = (session: Session, step: StepState) =>
  callRole(session, 'derive', step, async (context) => {
    const { run, setup } = session;
    const { args, dependsOn = [], tool, builtin } = step.spec;
    if (!setup.deriver) throw new AskError('blocked', 'The plan uses $derive, but this agent has no model to fill it.');
    const markers = markersOf(args).filter(({ kind }) => kind === '$derive');
    const request = {
      goal: run.about.goal,
      step: stepResult(run, step),
      tool: builtin ? deriveSpec : (setup.specs().find(({ name }) => name === tool) as ToolSpec),
      wanted: markers.map(({ path, body }) => ({ path: pointerOf(path), instruction: String(body) })),
      sources: builtin
        ? [{ ...deriveSource, output: resolve(args?.data ?? null, () => undefined) }]
        : dependsOn.map((id) => viewOf(run, findStep(run, id) as StepState)),
    };
    const values = await setup.deriver(request, context);
    const { json, exceeded } = toJson(values, planBounds);
    if (exceeded || !Array.isArray(json) || json.length !== markers.length) {
      throw new AskError('transient', `$derive needs a list of ${markers.length}, one value for each marker.`);
    }
    const absent = request.wanted.find((_, index) => values[index] === undefined);
    if (!absent) return { derived: json };
    if (builtin) return { missing: `The data does not hold ${sentence(clip(absent.instruction))}` };
    const sources = listed(dependsOn);
    return {
      missing: `Step "${step.spec.id}" needs ${clip(absent.instruction)}, which is not in the output of ${sources}.`,
    };
  });
