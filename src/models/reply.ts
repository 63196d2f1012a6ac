import { isObject, type Json } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import { type Decision, type Risk, risks, type Step } from '../../machines/plan/plan.js';
import { literal } from '../../machines/plan/values.js';
import { type Arg, argKinds, isTooDeep, readArgs, writeArgs } from './args.js';
import { preview } from './preview.js';
import { type PlanRequest, UnreadableReply } from './roles.js';
import { choice, flag, list, readShape, record, type Shape, text } from './shape.js';

const outcomes = ['plan', 'answer', 'question', 'impossible'] as const;
/** Above this, a list of names makes the schema too large for some servers. */
const maxListedTools = 100;

type Optional<Fields> = { [Name in keyof Fields]?: Fields[Name] | null };

type ReplyStep = { id: string; tool: string } & Optional<{
  description: string;
  args: Arg[];
  dependsOn: string[];
  expect: string;
  files: string[];
  risk: Risk;
  again: boolean;
}>;

type Reply = Optional<{
  analysis: string;
  outcome: (typeof outcomes)[number];
  message: Json;
  undo: string[];
  steps: ReplyStep[];
}>;

/** The planner's reply. Models write keys in this order, so the analysis comes before the plan. */
export function replyShape(toolNames: string[] = []): Shape {
  const canList = toolNames.length <= maxListedTools && toolNames.every((name) => /^[\w .:/-]+$/.test(name));
  const step = record({
    id: text,
    description: text,
    tool: canList && toolNames.length > 0 ? choice(toolNames) : text,
    args: list(record({ name: text, kind: choice(argKinds), value: text })),
    dependsOn: list(text),
    expect: text,
    files: list(text),
    risk: choice(risks),
    again: flag,
  });
  return record({ analysis: text, outcome: choice(outcomes), message: text, undo: list(text), steps: list(step) });
}

// With no tool names: the plan check refuses an unknown tool, and says more about it.
const anyReply = replyShape();
const leeway = { key: 'outcome', needed: ['id', 'tool', 'name', 'kind', 'value'], free: ['message', 'value'] };

/** Turns a model's text into a decision, or throws `UnreadableReply` with all that is wrong with it. */
export function readDecision(written: string, request: Pick<PlanRequest, 'tools' | 'steps'>): Decision {
  const refuse = (problems: string[]) => new UnreadableReply(problems.slice(0, limits.problems), written);
  const read = readShape<Reply>(written, anyReply, leeway);
  if (read.problems) throw refuse(read.problems);
  const { analysis, message, undo } = read.reply;
  const steps = read.reply.steps ?? [];
  const outcome = read.reply.outcome ?? (steps.length > 0 ? 'plan' : undefined);
  if (!outcome) throw refuse([`The reply lacks "outcome", which must be one of ${outcomes.join(', ')}.`]);

  const hasText = typeof message === 'string' && message.trim() !== '';
  if (outcome === 'question' || outcome === 'impossible') {
    if (!hasText) throw refuse([`With outcome "${outcome}", "message" must hold text for the user.`]);
    return outcome === 'question' ? { question: message } : { impossible: message };
  }
  const common = { ...(undo?.length && { undo }), ...(analysis && { analysis }) };
  // An answer that comes with steps speaks of results that nobody has seen yet, so only the steps are kept.
  if (steps.length > 0) return { steps: readSteps(steps, request, refuse), ...common };
  if (outcome === 'plan') {
    if (undo?.length) return { steps: [], ...common };
    throw refuse(['With outcome "plan", "steps" must not be empty. If the work is done, use outcome "answer".']);
  }
  if (message == null || (typeof message === 'string' && !hasText) || isTooDeep(message)) {
    throw refuse(['With outcome "answer", "message" must hold the answer as text.']);
  }
  return { steps: [], answer: literal(message), ...common };
}

function readSteps(
  steps: ReplyStep[],
  request: Pick<PlanRequest, 'tools' | 'steps'>,
  refuse: (problems: string[]) => Error,
): Step[] {
  const schemas = new Map(request.tools.map(({ name, input }) => [name, input]));
  let ids: Set<string> | undefined;
  const problems: string[] = [];
  const result = steps.map(({ id, tool, args, description, dependsOn, expect, files, risk, again }): Step => {
    const isStep = (other: string) => {
      ids ??= new Set([...request.steps, ...steps].map((step) => step.id));
      return other !== id && ids.has(other);
    };
    const report = (problem: string) => problems.push(`In step ${preview(id, 120)}, ${problem}`);
    return {
      id,
      tool,
      args: readArgs(args ?? [], schemas.get(tool) ?? {}, isStep, report),
      ...(dependsOn?.length && { dependsOn }),
      ...(description && { description }),
      ...(expect && { expect }),
      ...(files?.length && { files }),
      ...(risk && risk !== 'low' && { risk }),
      ...(again && { again }),
    };
  });
  if (problems.length > 0) throw refuse(problems);
  return result;
}

/** A step of an earlier plan, sound or not, as a model would have written it. */
export function writeStep(step: unknown): Json {
  if (!isObject(step)) return null;
  const { id = null, tool = null, args = null, dependsOn, again } = step;
  return {
    id,
    tool,
    args: isObject(args) ? writeArgs(args) : args,
    ...(dependsOn && { dependsOn }),
    ...(again && { again }),
  };
}
