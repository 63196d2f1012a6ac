// A script as a source of steps. The model follows it line by line, and the real engine runs the same lines as JavaScript.
import type { Rehearsed, Scripted } from '../../../machines/context.js';
import type { JsonObject } from '../../../machines/json.js';
import { undoProblem } from '../../../machines/plan/check.js';
import type { Call, Script } from '../../../machines/plan/plan.js';
import { builtins, type ProposedStep } from '../../../machines/plan/script.js';
import { awaitsConsent, undoCall, withWarning } from '../../../machines/run/approvals.js';
import type { ScriptEnding } from '../../../machines/run/events.js';
import { takeGrant } from '../../../machines/run/grants.js';
import { asEarlier } from '../../../machines/run/history.js';
import { itemsOf } from '../../../machines/run/list.js';
import type { Policy } from '../../../machines/run/policy.js';
import { currentSteps, findStep } from '../../../machines/run/queries.js';
import type { RunState, ScriptState, StepState } from '../../../machines/run/state.js';
import { output } from './outcomes.js';

/** A call, whose argument `n` may come from the line before; or a sleep of 1 ms, a derive or an undo. */
type Request = { tool: string; n?: number | 'last' } | 'sleep' | 'derive' | { undo: string };

/** Requests that are made together. A failure ends the script unless it is `caught`; nothing waits for those that are `unawaited`. */
interface Line {
  requests: Request[];
  how?: 'caught' | 'unawaited';
}

interface Program {
  lines: Line[];
  end: 'finish' | 'return' | 'throw';
}

export const awaited = (...requests: Request[]): Line => ({ requests });
export const caught = (...requests: Request[]): Line => ({ requests, how: 'caught' });
export const unawaited = (...requests: Request[]): Line => ({ requests, how: 'unawaited' });

function codeOf(request: Request): string {
  if (typeof request === 'string') return request === 'sleep' ? 'sleep(1)' : "derive('the number', 'one')";
  if ('undo' in request) return `undo('${request.undo}')`;
  return `${request.tool}({${request.n === undefined ? '' : ` n: ${request.n === 'last' ? 'last[0].n' : request.n} `}})`;
}

const endings = { finish: "finish('ok')", return: "return 'ok'", throw: "throw new Error('It went wrong.')" };

const programs = new Map<string, Program>();

export function script(end: Program['end'], ...lines: Line[]): Script {
  const code = lines.map(({ requests, how }) => {
    const calls = requests.map(codeOf);
    if (how === 'unawaited') return calls.map((call) => `void ${call};`).join(' ');
    const statement = `last = await Promise.all([${calls.join(', ')}]);`;
    return how === 'caught' ? `try { ${statement} } catch {}` : statement;
  });
  const source = ['let last;', ...code, endings[end]].join('\n');
  programs.set(source, { lines, end });
  return { script: source };
}

/** What became of a script's request, by its number. */
type Result = { op: number; hasFailed: boolean };

/** All that a script has asked for once it has had these results, and how it has ended: a number is a failure that it did not catch. */
function follow({ source }: ScriptState, results: Result[]): { requests: Request[]; end?: Program['end'] | number } {
  const { lines, end } = programs.get(source) as Program;
  const requests: Request[] = [];
  let heard = 0;
  for (const line of lines) {
    const waiting = new Set(line.requests.map((request) => requests.push(request) - 1));
    while (waiting.size && line.how !== 'unawaited') {
      const result = results[heard++];
      if (!result) return { requests };
      if (!waiting.delete(result.op) || !result.hasFailed) continue;
      if (line.how !== 'caught') return { requests, end: result.op };
      break;
    }
  }
  return { requests, end };
}

function resultsOf(run: RunState): Result[] {
  const { results, first } = run.script as ScriptState;
  const steps = currentSteps(run);
  return itemsOf(results).map((position) => ({
    op: position - first,
    hasFailed: steps[position - first]?.phase === 'failed',
  }));
}

function stepFor({ tools }: Policy, run: RunState, request: Request): ProposedStep & { args: JsonObject } {
  const builtin = { builtin: true, effect: 'read', risk: 'low' } as const;
  if (request === 'sleep') return { ...builtin, tool: builtins.sleep, args: { ms: 1 } };
  if (request === 'derive')
    return { ...builtin, tool: builtins.derive, args: { value: { $derive: 'the number' }, data: { $literal: 'one' } } };
  if ('undo' in request) {
    const { risk } = findStep(run, request.undo) as StepState;
    return { ...builtin, tool: builtins.undo, args: { stepId: request.undo }, known: true, undoes: request.undo, risk };
  }
  const { tool, n } = request;
  const { effect = 'read', risk = 'low', concurrent } = tools[tool] ?? {};
  const args: JsonObject = n === undefined ? {} : { n: n === 'last' ? output.n : n };
  return { tool, args, effect, risk, known: true, ...(concurrent && { concurrent }) };
}

/** What the run's script does with the results that it has. */
export function scripted(policy: Policy, run: RunState): Scripted {
  const results = resultsOf(run);
  const known = currentSteps(run);
  const { requests, end } = follow(run.script as ScriptState, results);
  const news = { plan: run.plans.length, heard: results.length };
  const failed = (ending: Omit<ScriptEnding & { kind: 'failed' }, 'kind'>): Scripted => ({
    ...news,
    steps: [],
    ending: { kind: 'failed', ...ending },
  });
  if (end === 'throw') return failed({ trigger: 'script-error', message: 'It went wrong.' });
  if (typeof end === 'number') {
    const { spec, more } = known[end] as StepState;
    return failed(
      more.failure ? { ...more.failure, stepId: spec.id } : { trigger: 'script-error', message: 'It failed.' },
    );
  }
  const asked = requests.slice(known.length);
  for (const request of asked) {
    if (typeof request === 'string' || !('undo' in request)) continue;
    const target = findStep(run, request.undo);
    const message = undoProblem(target && asEarlier(run, target), policy.tools);
    if (message) return failed({ trigger: 'script-error', message });
  }
  const steps = asked.map((request) => stepFor(policy, run, request));
  return { ...news, steps, ...(end && { ending: { kind: end === 'finish' ? 'finished' : 'returned', value: 'ok' } }) };
}

/** The changes that the script would go on to make. A scenario's script has no read after a call that needs approval. */
export function rehearsedScript(policy: Policy, run: RunState): Pick<Rehearsed, 'calls' | 'complete'> {
  const script = run.script as ScriptState;
  const results = resultsOf(run);
  const known = currentSteps(run);
  const calls: Call[] = [];
  let { grants } = script;
  for (let op = 0; ; op++) {
    const { requests, end } = follow(script, results);
    const request = requests[op];
    if (!request) return { calls, complete: end === 'finish' || end === 'return' };
    if (results.some((result) => result.op === op)) continue;
    if (request === 'sleep' && !known[op]) return { calls, complete: false };
    const { tool, args, risk, effect, undoes } = stepFor(policy, run, request);
    const step = known[op];
    const grant = step ? undefined : takeGrant(grants, tool, args);
    grants = grant?.left ?? grants;
    results.push({ op, hasFailed: grant?.consent === 'skipped' || !!step?.more.skipped });
    if (grant?.consent || (step && !awaitsConsent(step)) || (effect === 'read' && !undoes)) continue;
    const isPending = !step && typeof request === 'object' && 'n' in request && request.n === 'last';
    if (undoes) calls.push(undoCall(findStep(run, undoes) as StepState));
    else if (isPending) calls.push({ tool, risk, input: {}, pending: ['n'] });
    else calls.push(withWarning(run, { tool, risk, input: args, ...(step && { stepId: step.spec.id }) }));
  }
}
