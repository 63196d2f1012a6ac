import type { Json } from '../json.js';

/**
 * JSON that may hold, at any depth, `{ $from: 's1/items/0' }`, `{ $template: 'Hi {{s1/name}}' }`,
 * `{ $derive: 'the order number' }` and `{ $literal: ... }`.
 */
export type Value = Json;

export const risks = ['low', 'medium', 'high'] as const;
export type Risk = (typeof risks)[number];

/** `read` changes nothing; `idempotent` may be repeated with the same input and key; `write` is anything else. */
export type Effect = 'read' | 'idempotent' | 'write';

export interface Step {
  id: string;
  tool: string;
  args?: Record<string, Value>;
  dependsOn?: string[];
  description?: string;
  /** The files that the step touches, for the reviewer. */
  files?: string[];
  /** What a good output looks like, for the observer. */
  expect?: string;
  /** Can raise the tool's risk, never lower it. */
  risk?: Risk;
  /** Run the call even though an earlier plan finished the same one. */
  again?: boolean;
}

export interface StepList {
  steps: Step[];
  script?: undefined;
  /** The run's answer, resolved once the steps are done. Without one, the planner is asked again. */
  answer?: Value;
  /** Finished steps to undo before the first step starts. */
  undo?: string[];
  analysis?: string;
}

/** The body of an async function, whose every tool call is a step. */
export interface Script {
  script: string;
  steps?: undefined;
  answer?: undefined;
  undo?: undefined;
  analysis?: string;
}

export type Plan = StepList | Script;

/** What a planner returns. */
export type Decision = Plan | { question: string } | { impossible: string };

/** A step that passed the check: its id is unique in the run, and it carries what its tool declared. */
export interface CheckedStep extends Step {
  effect: Effect;
  risk: Risk;
  concurrent?: true;
  /** The tool is an inner agent: the call is a run of its own, which outlasts a crash. */
  inner?: true;
  /** Its arguments were known, and valid, when the plan was checked. */
  known?: true;
  /** The validated input, when it is known and is not simply `args` resolved. */
  input?: Value;
  /** The arguments as the planner wrote them, when `args` shows what validation made of them. */
  written?: Value;
  /** The finished step whose output stands in for this call. */
  reuses?: string;
  /** In a script: the line that asked for it; whether it is a sleep, a derive or an undo; and the step that it undoes. */
  line?: number;
  builtin?: true;
  undoes?: string;
  /** Another run made the call: an earlier `turn` of the thread, or the original, before the `fork` or `later`. */
  inherited?: { runId: string; stepId: string; key: string; kind: 'turn' | 'fork' | 'later' };
}

/** A plan that passed the check, each step listed after those that it needs. */
export interface CheckedPlan extends Omit<StepList, 'script'> {
  /** None for a script, whose steps come as it runs. */
  steps: CheckedStep[];
  script?: string;
}

/** What a plan would do, for the person who reviews it. `input` and `pending` are as in a `Call`. */
export interface Scope {
  steps: {
    id: string;
    tool: string;
    effect: Effect;
    risk: Risk;
    description?: string;
    input?: Json;
    pending?: string[];
    reuses?: string;
  }[];
  files: string[];
  undo: string[];
  /** The highest risk among the calls to make. */
  risk: Risk;
}

/** A call that a person is asked to approve. */
export interface Call {
  tool: string;
  /** The arguments that are known, as the tool will get them. */
  input: Json;
  risk: Risk;
  stepId?: string;
  /** In a script: its line, and its arguments as they were written, if validation changed them. */
  line?: number;
  args?: Json;
  /** The arguments that depend on a result still to come, as in `to` or `items/0/id`. */
  pending?: string[];
  /** What the tool's `preview` says of it. */
  preview?: string;
  /** A step that made the same call and failed, but may have had part of its effect. */
  repeats?: string;
  /** It takes back the finished step `stepId`. */
  undo?: true;
}

export const exceeds = (risk: Risk, limit: Risk): boolean => risks.indexOf(risk) > risks.indexOf(limit);
export const higherRisk = (a: Risk, b: Risk): Risk => (exceeds(a, b) ? a : b);

/** A checked plan as a planner or a reviewer writes one: fit to be edited and sent back. */
export function plainPlan({ script, ...plan }: CheckedPlan): Plan {
  if (script !== undefined) return { script, ...(plan.analysis !== undefined && { analysis: plan.analysis }) };
  const steps = plan.steps.map(({ effect, concurrent, inner, known, input, written, reuses, ...step }) => step);
  return { ...plan, steps };
}
