// The agent of a scenario. Its tools and models do nothing of their own: each waits to be told how it ends.
import type { Json } from '../../../machines/json.js';
import type { Decision } from '../../../machines/plan/plan.js';
import type { AskResult, Fault, Finding, Outcome } from '../../../machines/run/events.js';
import { createAgent } from '../../agent/agent.js';
import { agentTool } from '../../agent/agent-tool.js';
import type { AgentOptions } from '../../agent/options.js';
import type { Model } from '../../models/model.js';
import { type AskContext, AskError } from '../../models/roles.js';
import { defineTool } from '../../tools/define.js';
import { NoEffectError } from '../../tools/faults.js';
import type { Tool, ToolContext } from '../../tools/tool.js';
import { innerEffect, objection, usage } from './outcomes.js';
import type { Scenario } from './scenarios.js';

/** What each kind of work is told. An inner run that is told no outcome asks a question. */
export interface Cues {
  call: Outcome | undefined;
  reconcile: Finding;
  undo: Fault | undefined;
  planner: AskResult;
  observe: AskResult;
  verifier: AskResult;
  derive: AskResult;
  choose: boolean;
}

/** Waits for the cue of some work. `signal` is given if the run stops waiting for that work once it aborts. */
export type Await = <Kind extends keyof Cues>(
  kind: Kind,
  step?: { key: string } | { id: string } | { inner: true },
  signal?: AbortSignal,
) => Promise<Cues[Kind]>;

function errorOf({ kind, transient, error: { message } }: Fault): Error {
  if (kind === 'refused') return new NoEffectError(message, { transient });
  return Object.assign(new Error(message), kind === 'lost' && { status: 504 });
}

function toolsOf(cue: Await): Record<string, Tool> {
  const undoOf = async (step: Parameters<Await>[1]) => {
    const fault = await cue('undo', step);
    if (fault) throw errorOf(fault);
  };
  const undo: Tool['undo'] = (_, { key }) => undoOf({ key });
  const reconcile: Tool['reconcile'] = async (_, { key, signal }) => {
    const finding = await cue('reconcile', { key }, signal);
    if (finding.kind === 'returned') return { happened: true, output: finding.output };
    if (finding.kind === 'unreachable') throw new NoEffectError('No answer.', { transient: true });
    return finding.kind === 'absent' ? { happened: false } : undefined;
  };
  const tool = (effect: Tool['effect'], more: Partial<Omit<Tool, 'input' | 'output'>> = {}) =>
    defineTool({
      description: `A tool whose effect is ${effect}`,
      input: { type: 'object' },
      effect,
      async execute(_: unknown, { key, signal, requestReplan }: ToolContext): Promise<unknown> {
        const outcome = (await cue('call', { key }, effect === 'read' ? signal : undefined)) as Outcome;
        if (outcome.kind !== 'returned') throw errorOf(outcome);
        if (outcome.replan) requestReplan(outcome.replan);
        return outcome.output;
      },
      check: (output) => !(output as { odd?: true }).odd || objection,
      ...more,
    });

  const inner = createAgent({
    tools: { [innerEffect.tool]: tool('write', { execute: () => ({}), undo: () => undoOf({ inner: true }) }) },
    async planner(_, { signal }) {
      const outcome = await cue('call', { inner: true }, signal);
      if (!outcome) return { question: 'Which one?' };
      if (outcome.kind !== 'returned') return { impossible: outcome.error.message };
      return { steps: [{ id: innerEffect.stepId, tool: innerEffect.tool }], answer: outcome.output };
    },
  });
  return {
    read: tool('read'),
    put: tool('idempotent', { undo }),
    set: tool('idempotent', { reconcile, concurrent: true }),
    book: tool('write', { reconcile, undo }),
    post: tool('write', { reconcile, undo, concurrent: true }),
    send: tool('write'),
    pay: tool('write', { risk: 'high', undo }),
    delegate: agentTool(inner, { concurrent: true }),
  };
}

/** Marks a role as played by a model, so that its calls count against the budgets. */
const model = { name: 'cued', hasPrice: async () => true } as Partial<Model> as Model;

export function optionsOf({ options, judges = [] }: Scenario, cue: Await): AgentOptions {
  async function ask(kind: 'planner' | 'observe' | 'verifier' | 'derive', context: AskContext, id?: string) {
    const result = await cue(kind, id === undefined ? undefined : { id }, context.signal);
    if ('failure' in result) throw new AskError(result.failure.kind, result.failure.message);
    context.reportUsage(usage);
    return result as { drafts: [{ decision: Json }]; verdict: true | string; derived?: Json[] };
  }
  const judging: Pick<Required<AgentOptions>, 'observer' | 'verifier'> = {
    observer: async ({ step }, context) => (await ask('observe', context, step.id)).verdict,
    verifier: async (_, context) => (await ask('verifier', context)).verdict,
  };
  return {
    ...options,
    tools: toolsOf(cue),
    planner: async (_, context) => (await ask('planner', context)).drafts[0].decision as Decision,
    derive: async ({ step }, context) => (await ask('derive', context, step.id)).derived ?? [undefined],
    choose: async () => ((await cue('choose')) ? 0 : -1),
    ...Object.fromEntries(judges.map((role) => [role, Object.assign(judging[role], { model })])),
    retry: { maxAttempts: 2, baseMs: 0, maxMs: 0 },
    budget: { replans: 1, toolCalls: Infinity, modelCalls: Infinity, activeMs: Infinity, ...options?.budget },
  };
}
