// Runs a run's scripts: hands them their results, and says what they ask for next or how they ended. It makes no call.
import type { Scripted } from '../../machines/context.js';
import type { Json } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import type { ProposedStep } from '../../machines/plan/script.js';
import type { ScriptEnding } from '../../machines/run/events.js';
import { itemsOf } from '../../machines/run/list.js';
import { currentSteps, outputOf, type RunState, type ScriptState, stepAt } from '../../machines/run/state.js';
import { clip, counted, sentence } from '../../machines/text.js';
import { toJson } from '../tools/to-json.js';
import { Replay } from './replay.js';
import { type ScriptHost, stepFor } from './requests.js';
import type { GuestEnding, Thrown } from './sandbox.js';
import { declaresKey, hasKey, shapeOf } from './shape.js';

type Failed = Extract<ScriptEnding, { kind: 'failed' }>;

const scriptError = (message: string): Failed => ({ kind: 'failed', trigger: 'script-error', message });

/** The shape of the latest output of each of these tools; by default, of the last three that the run called. */
function shapes(run: RunState, tools?: string[]): string {
  const latest = new Map<string, Json>();
  for (let position = run.steps.size - 1; position >= 0 && latest.size < (tools?.length ?? 3); position--) {
    const step = stepAt(run, position);
    const { tool, builtin } = step.spec;
    const output = outputOf(step);
    if (output !== undefined && !builtin && !latest.has(tool) && tools?.includes(tool) !== false)
      latest.set(tool, output);
  }
  return [...latest].map(([tool, output]) => ` ${tool} gave ${shapeOf(output)}.`).join('');
}

function failureOf(run: RunState, { message, line, op }: Thrown): Failed {
  const position = (run.script as ScriptState).first + (op ?? Infinity);
  const step = position < run.steps.size ? stepAt(run, position) : undefined;
  if (!step?.more.failure)
    return scriptError(`${line ? `Line ${line}: ` : ''}${sentence(clip(String(message), 2000))}${shapes(run)}`);
  const { trigger, message: cause } = step.more.failure;
  return {
    kind: 'failed',
    trigger,
    stepId: step.spec.id,
    message: `${step.spec.line ? `Line ${step.spec.line}: ` : ''}${cause}`,
  };
}

function endingOf(run: RunState, ending: GuestEnding): ScriptEnding {
  if (ending.kind === 'threw') return failureOf(run, ending);
  if (ending.kind === 'limit') return { ...scriptError(`${ending.message}. Its variables are lost.`), limit: true };
  if (ending.kind === 'stuck') return scriptError('The script waits for a promise that nothing will settle.');
  const { json: value, exceeded } = toJson(JSON.parse(ending.value), {
    chars: limits.scriptValueChars,
    depth: limits.planDepth,
  });
  return exceeded
    ? scriptError(`What the script gave back ${exceeded}. Give back only what is needed.`)
    : { kind: ending.kind, value };
}

export class Runner {
  readonly replay: Replay;
  private readonly host: ScriptHost;
  /** The script that these are about, by the number of its plan. */
  private plan = 0;
  /** The fields that it has missed since the last look, as `tool key`, and those that turned out to exist. */
  private readonly misses = new Map<string, [tool: string, key: string]>();
  private readonly known = new Set<string>();
  private sleepsInARow = 0;

  constructor(host: ScriptHost) {
    this.host = host;
    this.replay = new Replay(host, false);
  }

  advance(run: RunState): Scripted {
    if (this.plan !== run.plans.length) this.misses.clear();
    this.plan = run.plans.length;
    const turn = this.replay.catchUp(run);
    for (const miss of turn.misses) if (this.replay.spelled.has(miss[1])) this.misses.set(miss.join(' '), miss);
    const news = { plan: this.plan, heard: (run.script as ScriptState).results.size };
    const logs = turn.logs ? { logs: clip(String(turn.logs), limits.scriptLogChars) } : {};
    const stop = (ending: ScriptEnding, steps: ProposedStep[] = []): Scripted => ({
      ...news,
      steps,
      ending: { ...ending, ...logs },
    });
    const ending = turn.ending && endingOf(run, turn.ending);
    if (ending?.kind === 'failed') return stop(ending);

    const steps: ProposedStep[] = [];
    for (const request of turn.requests) {
      const step = stepFor(this.host, run, request);
      const problem = typeof step === 'string' ? step : this.excess(run, step, steps);
      if (problem) return stop(scriptError(problem));
      steps.push(step as ProposedStep);
    }
    const acts = steps.some(({ effect, undoes }) => effect !== 'read' || undoes);
    if (turn.floating && (acts || ending)) return stop(failureOf(run, turn.floating));
    const guess = acts || ending?.kind === 'finished' ? this.guessed(run) : undefined;
    if (guess) return stop(guess);
    return ending ? stop(ending, steps) : { ...news, steps };
  }

  /** Why a step that is fine in itself is one too many, after those before it. */
  private excess(run: RunState, step: ProposedStep, before: ProposedStep[]): string | undefined {
    const place = step.line ? `Line ${step.line}` : 'The script';
    this.sleepsInARow = step.args?.ms !== undefined && step.builtin ? this.sleepsInARow + 1 : 0;
    if (this.sleepsInARow > limits.sleepsInARow)
      return `${place} sleeps for the ${limits.sleepsInARow + 1}st time with no call between. Look for an endless loop.`;
    if (run.steps.size - (run.script as ScriptState).first + before.length >= limits.planSteps)
      return `${place} passes the limit of ${counted(limits.planSteps, 'step')} in one plan.`;
    const isSecond = run.about.mode === 'incremental' && !step.builtin;
    if (!isSecond && !step.undoes) return undefined;
    const others = [...currentSteps(run).map(({ spec }) => spec), ...before];
    if (isSecond)
      return others.some(({ builtin }) => !builtin)
        ? `${place} makes a second call, which was not made. Make one call at a time.`
        : undefined;
    return others.some(({ undoes }) => undoes === step.undoes)
      ? `${place} undoes "${step.undoes}" a second time.`
      : undefined;
  }

  /** A field that no output of its tool has had, and that its schema does not declare, was a guess. Each is told of once. */
  private guessed(run: RunState): Failed | undefined {
    if (!this.misses.size) return undefined;
    const told = run.pastScripts.flatMap(({ ending }) => (ending?.kind === 'failed' && ending.guessed) || []);
    const guesses = [...this.misses].filter(([name, [tool, key]]) => {
      if (this.known.has(name) || told.includes(name) || declaresKey(this.host.outputSchema(tool), key)) return false;
      const exists = itemsOf(run.steps).some((step) => step.spec.tool === tool && hasKey(outputOf(step), key));
      if (exists) this.known.add(name);
      return !exists;
    });
    this.misses.clear();
    if (!guesses.length) return undefined;
    const fields = guesses.map(([, [tool, key]]) => `"${key}" from ${tool}`).join(', ');
    const tools = [...new Set(guesses.map(([, [tool]]) => tool))];
    const message = `The script read ${fields}, which no output has had, so it was stopped before its next change or its answer.${shapes(run, tools)} If the field is merely optional, send the script again.`;
    return { kind: 'failed', trigger: 'unexpected-observation', message, guessed: guesses.map(([name]) => name) };
  }
}
