// The bounds of the proof. Each scenario is small, and is explored to the last state.
import type { Decision, Plan, Step } from '../../../machines/plan/plan.js';
import type { Role } from '../../../machines/run/events.js';
import type { RunState } from '../../../machines/run/state.js';
import type { AgentOptions } from '../../agent/options.js';
import { askFailures, calls, looks, namesOf, undos } from './outcomes.js';

export interface Scenario {
  name: string;
  options?: Pick<
    AgentOptions,
    'mode' | 'approval' | 'budget' | 'concurrency' | 'replanOn' | 'undoOnAbort' | 'candidates'
  >;
  judges?: ('observer' | 'verifier')[];
  /** The planner's first plan. In incremental mode it gives the steps one by one, and then the answer. */
  plan: Plan;
  /** What else the planner may say at first, and what it may say to a replan besides an answer. */
  instead?: Record<string, Decision>;
  replans?: Record<string, Decision>;
  /** How work may end, besides well: a call by the id of its step, an ask by its role. */
  calls?: Record<string, (keyof typeof calls)[]>;
  looks?: (keyof typeof looks)[];
  undos?: (keyof typeof undos)[];
  asks?: Partial<Record<Role, (keyof typeof askFailures)[]>>;
  /** Interruptions besides a crash, a pause and a cancel. A scenario that has any is allowed one more in each run. */
  also?: ('remount' | 'stale response' | 'busy store' | 'ration' | 'deadline')[];
}

export const step = (id: string, tool: string, args: Step['args'] = {}, more: Partial<Step> = {}): Step => ({
  id,
  tool,
  args,
  ...more,
});
export const plan = (...steps: Step[]): Plan => ({ steps, answer: 'ok' });
export const fromA = { n: { $from: 'a/n' } };
export const derived = step('b', 'book', { n: { $derive: 'the number' } }, { dependsOn: ['a'] });

/** The plan that a person puts in place of one that awaits approval. */
export const edited = plan(step('e', 'pay', { n: 2 }));

const alone = (tool: string): Scenario => ({
  name: `one ${tool}, every outcome`,
  plan: plan(step('a', tool)),
  replans: { 'repeats itself': plan(step('b', tool)) },
  calls: { a: namesOf(calls) },
});

const spending = (budget: NonNullable<AgentOptions['budget']>): Scenario => ({
  name: `a budget of ${Object.keys(budget)}`,
  options: { budget },
  judges: ['observer'],
  plan: { steps: [step('a', 'book'), derived] },
});

const inBothModes: Scenario[] = [
  ...['read', 'put', 'book', 'send'].map(alone),
  { name: 'every finding', plan: plan(step('a', 'book')), calls: { a: ['is lost'] }, looks: namesOf(looks) },
  {
    name: 'every outcome of an undo',
    options: { replanOn: [] },
    plan: plan(step('a', 'book'), step('b', 'put'), step('c', 'send')),
    calls: { c: ['refuses'] },
    undos: namesOf(undos),
  },
  {
    name: 'the three effects in one plan',
    plan: plan(step('a', 'read'), step('b', 'read'), step('c', 'put', fromA), step('d', 'book')),
    calls: { a: ['is lost'], b: ['refuses'], c: ['is lost'], d: ['refuses'] },
  },
  {
    name: 'every reply of the planner',
    plan: plan(step('a', 'read')),
    instead: {
      'names no such tool': plan(step('a', 'missing')),
      asks: { question: 'Which one?' },
      'gives up': { impossible: 'No tool does that.' },
    },
    asks: { planner: namesOf(askFailures) },
  },
  { name: 'a verifier', judges: ['verifier'], plan: plan(step('a', 'book')), asks: { verifier: namesOf(askFailures) } },
  {
    name: 'an observer',
    judges: ['observer'],
    plan: plan(step('a', 'book'), step('b', 'read')),
    asks: { observer: ['is down', 'declines'] },
  },
  { name: '$derive', plan: plan(step('a', 'read'), derived), asks: { derive: ['is down', 'has no key', 'declines'] } },
  {
    name: 'approval of a plan and of a call',
    plan: plan(step('a', 'read'), step('b', 'pay', fromA)),
    replans: { 'plans to pay less': plan(step('c', 'pay', { n: 0 })) },
  },
  {
    name: 'undo and repeats in a replan',
    plan: plan(step('a', 'book', { n: 1 }), step('b', 'read')),
    replans: {
      'undoes it': { ...plan(step('c', 'book', { n: 1 })), undo: ['a'] },
      'lists it again': plan(step('c', 'book', { n: 1 })),
      'wants it twice': plan(step('c', 'book', { n: 1 }, { again: true })),
    },
    calls: { b: ['refuses'] },
    undos: ['is busy', 'is lost'],
  },
  {
    name: 'an inner run',
    plan: plan(step('a', 'delegate', { goal: 'Do it' }), step('b', 'read', fromA)),
    calls: { b: ['refuses'] },
  },
  {
    name: 'a trigger that is fatal',
    options: { replanOn: ['requested'] },
    plan: plan(step('a', 'book'), step('b', 'put'), step('c', 'read', { n: { $from: 'a/missing' } })),
    calls: { a: ['asks for a replan'] },
    undos: ['refuses'],
  },
  {
    name: 'a budget of replans',
    plan: plan(step('a', 'read')),
    replans: { 'tries another way': plan(step('b', 'read', { n: 2 })) },
    calls: { a: ['refuses'], b: ['refuses', 'asks for a replan'] },
  },
  {
    name: 'a budget of toolCalls',
    options: { budget: { toolCalls: 2 } },
    plan: plan(step('a', 'post'), step('b', 'read'), step('c', 'read')),
    calls: { a: ['is busy'] },
  },
  ...[{ modelCalls: 2 }, { tokens: 8 }, { usd: 3 }].map(spending),
  {
    name: 'a budget of activeMs',
    options: { budget: { activeMs: 500 } },
    plan: { steps: [step('a', 'book')] },
    also: ['deadline'],
  },
];

const inPlanMode: Scenario[] = [
  {
    name: 'every order of completion',
    options: { concurrency: 2 },
    plan: plan(step('a', 'post'), step('b', 'read'), step('c', 'post', { n: 2 })),
    calls: { b: ['refuses'], c: ['is lost'] },
  },
  {
    name: 'a request beside a call in flight',
    plan: plan(step('a', 'read'), step('b', 'read', fromA, { risk: 'high' }), step('c', 'read')),
    calls: { c: ['refuses'] },
  },
  {
    name: 'repeats that are found at run time',
    plan: plan(step('a', 'book', { n: 1 }), step('b', 'read')),
    replans: {
      'lists it again': plan(step('c', 'read', { n: 2 }), step('d', 'book', { n: { $from: 'c/n' } })),
      'lists it after a change': plan(step('c', 'put'), step('d', 'book', { n: { $from: 'c/n' } })),
    },
    calls: { b: ['refuses'] },
  },
  { name: 'candidates', options: { candidates: 2, budget: { modelCalls: 3 } }, plan: plan(step('a', 'read')) },
  {
    name: 'no approval and no undo',
    options: { approval: 'never', undoOnAbort: false, replanOn: [] },
    plan: plan(step('a', 'pay'), step('b', 'read')),
    calls: { b: ['refuses'] },
  },
  {
    name: 'an app around the chart',
    options: { approval: 'always' },
    plan: plan(step('a', 'send')),
    also: ['remount', 'stale response', 'busy store', 'ration'],
  },
];

export const scenarios: Scenario[] = [
  ...inBothModes,
  ...inPlanMode,
  ...inBothModes.map((scenario) => ({
    ...scenario,
    name: `${scenario.name}, incrementally`,
    options: { ...scenario.options, mode: 'incremental' as const },
  })),
];

/** What the planner may say at this point of a run. It asks one question at most. */
export function decisionsOf(scenario: Scenario, { about, plans, planning }: RunState): Record<string, Decision> {
  const answers = { answers: plan() };
  if (planning.reason === 'replan') return { ...answers, ...scenario.replans };
  const next = scenario.plan.steps[plans.length];
  const plansOn = about.mode === 'plan' ? !plans.length && scenario.plan : next && { steps: [next] };
  if (!plansOn || planning.replans.length) return answers;
  const others = Object.entries(plans.length ? {} : (scenario.instead ?? {}));
  const allowed = others.filter(([, decision]) => !('question' in decision && planning.answers.length));
  return { plans: plansOn, ...Object.fromEntries(allowed) };
}
