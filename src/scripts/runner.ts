// Runs a run's scripts: hands them their results, and says what they ask for next or how they ended. It makes no call.
import type { Scripted } from '../../machines/context.js';
import type { Json } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import type { ProposedStep } from '../../machines/plan/script.js';
import type { ScriptEnding } from '../../machines/run/events.js';
import { itemsOf } from '../../machines/run/list.js';
import { currentSteps, outputOf, stepAt } from '../../machines/run/queries.js';
import type { RunState, ScriptState } from '../../machines/run/state.js';
import { clip, counted, listed, sentence } from '../../machines/text.js';
import { toJson } from '../tools/to-json.js';
import { Replay } from './replay.js';
import { placeOf, type ScriptHost, stepFor } from './requests.js';
import { declaresKey, hasKey, shapeOf } from './shape.js';
import type { GuestEnding, Miss, Thrown, Turn } from './turn.js';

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
    return scriptError(`${line ? `Line ${line}: ` : ''}${sentence(clip(message, 2000))}${shapes(run)}`);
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
  const { json: value, exceeded } = toJson(ending.value, {
    chars: limits.scriptValueChars,
    depth: limits.planDepth,
  });
  return exceeded
    ? scriptError(`What the script gave back ${exceeded}. Give back only what is needed.`)
    : { kind: ending.kind, value };
}

const isChange = ({ effect, undoes }: ProposedStep): boolean => effect !== 'read' || undoes !== undefined;

export class Runner {
  readonly replay: Replay;
  private readonly host: ScriptHost;
  /** The script that `misses` is about, by the number of its plan. */
  private plan = 0;
  /** The fields that it has missed since the last look. */
  private misses: Miss[] = [];

  constructor(host: ScriptHost) {
    this.host = host;
    this.replay = new Replay(host, false);
  }

  advance(run: RunState): Scripted {
    const turn = this.replay.catchUp(run);
    this.misses = this.plan === run.plans.length ? this.misses.concat(turn.misses) : turn.misses;
    this.plan = run.plans.length;
    const news = { plan: this.plan, heard: (run.script as ScriptState).results.size };
    const next = this.next(run, turn);
    const { steps, ending } = 'kind' in next ? { steps: [], ending: { ranTo: turn.ranTo, ...next } } : next;
    // The planner has the next word anyway, but must not take an empty result for the truth.
    const guess = ending?.kind === 'returned' && this.guesses(run);
    const logs = `${this.replay.progress.logs ?? ''}${guess ? `${guess.told}.${guess.shapes}\n` : ''}`;
    return { ...news, steps, ...(ending && { ending: { ...ending, ...(logs && { logs }) } }) };
  }

  /** What follows from a turn. A turn that fails makes none of its calls. */
  private next(run: RunState, turn: Turn): Failed | { steps: ProposedStep[]; ending: ScriptEnding | undefined } {
    const ending = turn.ending && endingOf(run, turn.ending);
    if (ending?.kind === 'failed') return ending;
    const steps: ProposedStep[] = [];
    for (const request of turn.requests) {
      const step = stepFor(this.host, run, request);
      if (typeof step === 'string') return scriptError(step);
      const excess = this.excess(run, step, steps);
      if (excess) return scriptError(`${placeOf(step.line)} ${excess}`);
      steps.push(step);
    }
    const acts = steps.some(isChange);
    if (turn.floating && (acts || ending)) return failureOf(run, turn.floating);
    const answers = ending && (ending.kind === 'finished' || !this.host.policy.hasPlanner);
    return ((acts || answers) && this.guessed(run)) || { steps, ending };
  }

  /** Why a step that is fine in itself is one too many, after those before it. */
  private excess(run: RunState, step: ProposedStep, before: ProposedStep[]): string | undefined {
    if (this.replay.progress.idleSteps >= limits.idleSteps)
      return `follows ${limits.idleSteps} sleeps or refused calls in a row. Look for an endless loop.`;
    if (run.steps.size - (run.script as ScriptState).first + before.length >= limits.planSteps)
      return `passes the limit of ${counted(limits.planSteps, 'step')} in one plan.`;
    const follows = (test: (other: ProposedStep) => boolean) =>
      before.some(test) || currentSteps(run).some(({ spec }) => test(spec));
    if (run.about.mode === 'incremental' && !step.builtin && follows(({ builtin }) => !builtin))
      return 'makes a second call, which was not made. Make one call at a time.';
    const isUndone = step.undoes && follows(({ undoes }) => undoes === step.undoes);
    return isUndone ? `undoes "${step.undoes}" a second time.` : undefined;
  }

  /** A field that no output of its tool has had, and that its schema does not declare, was a guess. Each is told of once. */
  private guesses(run: RunState) {
    if (!this.misses.length) return undefined;
    const nameOf = ({ tool, key }: Miss) => `${tool} ${key}`;
    const told = run.pastScripts.flatMap(({ ending }) => (ending?.kind === 'failed' && ending.guessed) || []);
    const steps = itemsOf(run.steps);
    const exists = ({ tool, key }: Miss) =>
      declaresKey(this.host.outputSchema(tool), key) ||
      steps.some((step) => step.spec.tool === tool && hasKey(outputOf(step), key));
    const guesses = this.misses.splice(0).filter((miss) => !told.includes(nameOf(miss)) && !exists(miss));
    if (!guesses[0]) return undefined;
    const fields = listed(guesses.map(({ tool, key }) => `"${key}" from ${tool}`));
    const tools = [...new Set(guesses.map(({ tool }) => tool))];
    return {
      told: `The script read ${fields}, which no output has had`,
      shapes: shapes(run, tools),
      guessed: guesses.map(nameOf),
      ranTo: guesses[0].ranTo,
    };
  }

  private guessed(run: RunState): Failed | undefined {
    const guess = this.guesses(run);
    if (!guess) return undefined;
    return {
      kind: 'failed',
      trigger: 'unexpected-observation',
      message: `${guess.told}, so it was stopped before its next change or its answer.${guess.shapes} If the field is merely optional, send the script again.`,
      guessed: guess.guessed,
      ranTo: guess.ranTo,
    };
  }
}
