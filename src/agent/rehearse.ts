// What a person is shown before calls are made: the calls themselves, and what their tools say of them.
import type { Rehearsed, Time } from '../../machines/context.js';
import { knownPart } from '../../machines/plan/arguments.js';
import type { Call, CheckedPlan } from '../../machines/plan/plan.js';
import { tryResolve } from '../../machines/plan/values.js';
import { proposalOf, withWarning } from '../../machines/run/approvals.js';
import { currentSteps, outputsOf, type RunState, type StepState } from '../../machines/run/state.js';
import { clip } from '../../machines/text.js';
import { failureOf } from '../tools/faults.js';
import type { Tool } from '../tools/tool.js';
import { reviveInput, validateWithin } from './input.js';
import type { Setup } from './options.js';
import { attempt, Task } from './task.js';

const previewChars = 20_000;

/** A preview that fails says so, and the call is still shown. */
async function withPreview(setup: Setup, call: Call, written = call.input): Promise<Call> {
  const tool = setup.tools.get(call.tool);
  if (!tool?.preview || call.pending || call.undo) return call;
  const task = new Task(setup.clock, false);
  const { input } = await reviveInput(tool, call.input, written, task);
  const previewing = attempt(() => tool.preview?.(input));
  const preview = await task
    .watch(previewing, tool.timeoutMs, 'It')
    .catch((error) => `The preview failed: ${failureOf(error).message}`);
  return typeof preview === 'string' ? { ...call, preview: clip(preview, previewChars) } : call;
}

/** The previews of a plan's calls, by step id. */
export async function previewsOf(setup: Setup, run: RunState, plan: CheckedPlan) {
  if (!plan.steps.some(({ tool }) => setup.tools.get(tool)?.preview)) return undefined;
  const written = new Map(plan.steps.map((step) => [step.id, step.input === undefined ? undefined : step.args]));
  const previews: [string, string][] = [];
  for (const call of proposalOf(run, plan).calls) {
    const { stepId = '', preview } = await withPreview(setup, call, written.get(call.stepId ?? ''));
    if (preview !== undefined) previews.push([stepId, preview]);
  }
  return Object.fromEntries(previews);
}

async function callOf(setup: Setup, run: RunState, step: StepState): Promise<Call[]> {
  const { id: stepId, tool: name, args = {} } = step.spec;
  const tool = setup.tools.get(name) as Tool;
  const call = { stepId, tool: name, risk: tool.risk === 'high' ? tool.risk : step.risk };
  if (step.effect === 'read' && call.risk !== 'high' && step.phase !== 'unapproved') return [];
  const { value: written } = tryResolve(args, outputsOf(run), step.more.derived);
  if (written === undefined) return [{ ...call, ...knownPart(args, outputsOf(run)) }];
  const valid =
    step.input === undefined ? await validateWithin(tool, written, new Task(setup.clock, false)) : undefined;
  // A step with bad arguments fails when its turn comes.
  if (valid?.issues) return [];
  const input = valid ? valid.value : (step.input ?? null);
  return [await withPreview(setup, withWarning(run, { ...call, input }, written), written)];
}

/** The changes and high-risk reads that the plan has yet to make, and that nobody has approved or left out. */
export async function rehearse(setup: Setup, run: RunState): Promise<Omit<Rehearsed, keyof Time>> {
  const calls: Call[] = [];
  for (const step of currentSteps(run)) {
    const isOpen = ['pending', 'ready', 'unapproved'].includes(step.phase);
    if (isOpen && !step.approved && !step.more.skipped && !step.spec.reuses)
      calls.push(...(await callOf(setup, run, step)));
  }
  return { calls, complete: true };
}
