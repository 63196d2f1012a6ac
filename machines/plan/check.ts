import { equal, getOwn, isObject, type Json } from '../json.js';
import { limits } from '../limits.js';
import { clip, listed } from '../text.js';
import { certainIssues, describeIssues, inputValue, resolveKnown, type Validation } from './arguments.js';
import { type EarlierStep, link } from './link.js';
import {
  type CheckedPlan,
  type CheckedStep,
  type Effect,
  exceeds,
  higherRisk,
  type Risk,
  type StepList,
} from './plan.js';
import { type Change, callKeys, hiddenChange, judgeRepeat } from './repeats.js';
import type { Outputs } from './values.js';

/** What the chart knows of a tool. */
export interface ToolFacts {
  effect: Effect;
  risk: Risk;
  concurrent: boolean;
  reconcilable: boolean;
  undoable: boolean;
  inner: boolean;
  /** For an inner agent: those of its tools that have an undo. */
  undoableInside?: string[];
  timeoutMs: number;
  settleMs: number;
  retry?: { maxAttempts?: number; baseMs?: number; maxMs?: number };
}

export interface Checking {
  tools: Record<string, ToolFacts>;
  earlier(id: string): EarlierStep | undefined;
  /** The changes, oldest first, that made the call with these keys. */
  madeBy(keys: readonly string[]): Change[];
  newestFirst(): Iterable<Change>;
  /** The plan follows a failure or an edit, so a call that it lists again is more likely meant as done. */
  replaces: boolean;
  oneStep: boolean;
  canDerive: boolean;
  maxRisk: Risk;
}

/** Work that needs tools' schemas, which may be asynchronous: it yields each call to validate, or script to check, and is sent the verdict. */
export type Validating<Result> = Generator<{ tool: string; args: Json } | { script: string }, Result, Validation>;

type Checked = { plan: CheckedPlan } | { problems: string[] };

/** Why a step cannot be undone, if it cannot. */
export function undoProblem(step: EarlierStep | undefined, tools: Checking['tools']): string | undefined {
  if (!step) return 'no earlier step has that id';
  if (step.output === undefined) return `its status is ${step.status}`;
  if (!step.changedSomething) return 'it changed nothing';
  if (step.undoFailed) return 'its undo has failed already';
  return getOwn(tools, step.tool)?.undoable ? undefined : `the tool "${step.tool}" has no undo`;
}

function checkUndo(ids: readonly string[], { earlier, tools }: Checking, problems: string[]): Set<string> {
  const undone = new Set<string>();
  for (const id of ids) {
    const problem = undoProblem(earlier(id), tools);
    if (problem) problems.push(`"${clip(id)}" cannot be undone: ${problem}. Take it out of undo.`);
    else undone.add(earlier(id)?.id as string);
  }
  return undone;
}

/** Applies the rule for repeats to a plan's changes, in plan order, as far as their arguments are known. */
function repeatFinder(checking: Checking, undone: ReadonlySet<string>, problems: string[]) {
  const reused = new Map<string, Change>();
  const stands = ({ id }: Change) => !undone.has(id);
  let changed: 'no' | 'maybe' | 'yes' = checking.replaces ? 'no' : 'yes';

  function end(nextTool?: string): void {
    const isDue = changed === 'no' && reused.size > 0;
    const problem = isDue && hiddenChange([...reused.values()], [...checking.newestFirst()].filter(stands), nextTool);
    if (problem) problems.push(problem);
    changed = 'yes';
  }

  /** Returns the id of the step to reuse, if there is one. */
  function next({ id, tool, again }: CheckedStep, input: Json | undefined, written: Json): string | undefined {
    if (input === undefined && !again) {
      // Whether this one runs is only found at run time, and so is the fate of the repeats after it.
      if (changed === 'no') changed = 'maybe';
      return undefined;
    }
    const made = again ? [] : checking.madeBy(callKeys(tool, input ?? null, written)).filter(stands);
    const repeat = judgeRepeat(id, made, (change) => changed !== 'yes' && !reused.has(change.id));
    if (!repeat) end(tool);
    if (repeat?.problem) problems.push(repeat.problem);
    if (!repeat?.reuses || changed !== 'no') return undefined;
    reused.set(repeat.reuses.id, repeat.reuses);
    return repeat.reuses.id;
  }
  return { next, end };
}

/** Shows defaults and coercions in `args` itself, unless validating them a second time would change them again. */
function* bindInput(step: CheckedStep, resolved: Json, input: Json): Validating<void> {
  const value = inputValue(step.args ?? {}, resolved, input);
  step.written = step.args ?? {};
  const again = yield { tool: step.tool, args: input };
  if (!again.issues && equal(again.value, input) && isObject(value)) step.args = value;
  else step.input = value;
}

/** Finds everything that is wrong with a plan before any of it runs. */
export function* checkPlan(draft: StepList, checking: Checking): Validating<Checked> {
  const { tools, earlier, maxRisk } = checking;
  const problems: string[] = [];
  if (checking.oneStep && draft.steps.length > 1) {
    problems.push(`Give one step at a time, not ${draft.steps.length}: only the next thing to do.`);
  }
  if (!draft.steps.length && !draft.undo?.length && draft.answer === undefined) {
    problems.push('The plan has no steps and no answer. Give steps, an answer, a question, or say it is impossible.');
  }
  const undone = checkUndo(draft.undo ?? [], checking, problems);
  const before = problems.length;
  const plan = link(draft, { earlier, undone, canDerive: checking.canDerive, problems });
  const isLinked = problems.length === before;

  const reused = new Map<string, string>();
  // In a plan that could not be linked an id may mean either of two steps, so nothing counts as known.
  const outputs: Outputs = (id) => (isLinked ? earlier(reused.get(id) ?? id)?.output : undefined);
  const repeats = repeatFinder(checking, undone, problems);
  const steps: CheckedStep[] = [];
  let offeredTools = false;

  for (const listedStep of plan.steps) {
    if (problems.length >= limits.problems) break;
    const { id } = listedStep;
    const tool = getOwn(tools, listedStep.tool);
    if (!tool) {
      const offer = offeredTools ? '' : ` The tools are: ${listed(Object.keys(tools), 250)}.`;
      problems.push(`Step "${id}" uses the tool "${clip(listedStep.tool)}", which does not exist.${offer}`);
      offeredTools = true;
      continue;
    }
    const risk = higherRisk(listedStep.risk ?? 'low', tool.risk);
    const step: CheckedStep = Object.assign({}, listedStep, { effect: tool.effect, risk });
    if (tool.concurrent) step.concurrent = true;
    if (tool.inner) step.inner = true;
    if (exceeds(risk, maxRisk)) {
      problems.push(`Step "${id}" has ${risk} risk, but no more than ${maxRisk} risk was approved for this task.`);
    }

    const args = resolveKnown(step.args ?? {}, outputs);
    for (const problem of args.problems) problems.push(`Step "${id}" ${problem}`);
    const validation = yield { tool: step.tool, args: args.value };
    const issues = validation.issues ? certainIssues(validation.issues, args.open) : [];
    if (issues.length) problems.push(`Step "${id}" has bad arguments for "${step.tool}": ${describeIssues(issues)}`);

    const input = validation.issues || args.open.length ? undefined : validation.value;
    if (input !== undefined) {
      step.known = true;
      if (!validation.issues && validation.risk) step.risk = higherRisk(risk, validation.risk);
      if (!equal(input, args.value)) yield* bindInput(step, args.value, input);
    }
    const reuses = step.effect === 'read' ? undefined : repeats.next(step, input, args.value);
    if (reuses) {
      step.reuses = reuses;
      reused.set(id, reuses);
    }
    steps.push(step);
  }
  repeats.end();

  for (const problem of resolveKnown(plan.answer ?? null, outputs).problems) problems.push(`The answer ${problem}`);
  if (problems.length) return { problems: problems.slice(0, limits.problems) };
  return { plan: { ...plan, steps, ...(plan.undo && { undo: [...undone] }) } };
}
