// One call of the planner, the observer, the verifier or `$derive`. Retrying one is the chart's decision.

import { clone } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import { pointerOf } from '../../machines/plan/pointer.js';
import { markersOf, resolve } from '../../machines/plan/values.js';
import type { AskEnded, Draft, Role } from '../../machines/run/events.js';
import { answerOf, findStep } from '../../machines/run/queries.js';
import { type StepResult, stepResult } from '../../machines/run/result.js';
import type { StepState } from '../../machines/run/state.js';
import { clip, listed, sentence } from '../../machines/text.js';
import { AskError, type ToolSpec, UnreadableReply } from '../models/roles.js';
import { toJson } from '../tools/to-json.js';
import { callRole, type Failed, failureFrom, planBounds } from './ask.js';
import { planRequest, viewOf, viewsOf } from './plan-request.js';
import type { Session } from './session.js';

/** A plan from outside, as JSON that nothing else holds. */
export function draftOf(decision: unknown): Draft {
  const { json, exceeded } = toJson(decision, planBounds);
  return exceeded ? { problems: [`The plan ${exceeded}.`] } : { decision: json };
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
