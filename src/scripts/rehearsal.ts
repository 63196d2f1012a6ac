// Runs a script on from where the journal is, in an engine that is then thrown away: reads are made, and the rest pretended.
import { isObject, type Json } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import type { Call } from '../../machines/plan/plan.js';
import { type Path, pointerOf } from '../../machines/plan/pointer.js';
import { callKey } from '../../machines/plan/repeats.js';
import type { ProposedStep } from '../../machines/plan/script.js';
import { undoCall } from '../../machines/run/approvals.js';
import { takeGrant, withoutPending } from '../../machines/run/grants.js';
import { findStep, type RunState, type ScriptState, type StepState, stepAt } from '../../machines/run/state.js';
import { pendingMark } from './guest.js';
import { callOf, Replay } from './replay.js';
import { type ScriptHost, stepFor } from './requests.js';
import type { Request, Result, Turn } from './sandbox.js';

export interface RehearsalHost extends ScriptHost {
  /** How many tool calls the run may still make. */
  callsLeft: number;
  hold<T>(work: Promise<T>): Promise<T>;
  /** Makes a read. Resolves to nothing if what came of it says little about what the real call will do. */
  read(tool: string, args: Json): Promise<Result | undefined>;
  /** The call as it is shown, or the error of its arguments. `input` is given if the step has one already. */
  describe(call: Omit<Call, 'input'>, args: Json, input?: Json): Promise<Call | Extract<Result, { error: unknown }>>;
}

function pendingIn(value: Json, path: Path = []): string[] {
  if (typeof value === 'string') return value.includes(pendingMark) ? [pointerOf(path)] : [];
  if (typeof value !== 'object' || value === null) return [];
  if (isObject(value) && Object.keys(value).some((key) => key.includes(pendingMark))) return [pointerOf(path)];
  return Object.entries(value).flatMap(([key, part]) => pendingIn(part, [...path, key]));
}

const pretended = { isPretended: true } as const;

class Rehearsal {
  readonly calls: Call[] = [];
  /** The tool calls that the real run would make from here. */
  needed = 0;
  private readonly host: RehearsalHost;
  private readonly run: RunState;
  private grants: ScriptState['grants'];
  private readonly reads = new Set<string>();
  /** Reads that were made again, and branches that were guessed: signs that the rehearsal has left the real run's way. */
  private rereads = 0;
  private guesses = 0;
  private readonly changes = new Map<string, { doubts: number; distinct: number }>();

  constructor(host: RehearsalHost, run: RunState) {
    this.host = host;
    this.run = run;
    this.grants = (run.script as ScriptState).grants;
  }

  note(turn: Turn): Turn {
    this.guesses = turn.guesses ?? 0;
    return turn;
  }

  isRealRead(step: ProposedStep | string, { args = null }: Request): step is ProposedStep {
    if (typeof step === 'string' || step.builtin || step.inner || step.effect !== 'read' || step.risk === 'high')
      return false;
    return !pendingIn(args).length && this.needed < this.host.callsLeft;
  }

  read({ name = '', args = null }: Request): Promise<Result | undefined> {
    const key = callKey(name, args);
    if (this.reads.has(key)) this.rereads++;
    this.reads.add(key);
    this.needed++;
    return this.host.read(name, args);
  }

  /** Lists a call that is not really made. Resolves to nothing if the rehearsal cannot go past it. */
  async pretend(
    request: Request,
    step: ProposedStep | string,
    existing: StepState | undefined,
  ): Promise<Result | undefined> {
    const { kind, args = null } = request;
    const pending = kind === 'call' && !existing ? pendingIn(args) : [];
    if (typeof step === 'string' || kind === 'sleep' || pending.includes('') || ++this.needed > limits.rehearsedCalls)
      return undefined;
    const isHeld = existing?.phase === 'unapproved';
    const risk = existing?.risk ?? step.risk;
    if (step.effect === 'read' && risk !== 'high' && !step.undoes && !isHeld) return pretended;
    const { tool } = step;
    const written = step.undoes ? callOf(request).args : withoutPending(args, pending);
    if (!existing && this.goesRound(callKey(tool, written), pending.length > 0)) return undefined;

    // What an earlier approval covers, or left out, is not asked about again.
    const grant = existing ? undefined : takeGrant(this.grants, tool, step.undoes ? written : args);
    this.grants = grant?.left ?? this.grants;
    if (grant?.consent === 'skipped' || existing?.more.skipped)
      return { error: { message: 'A person left out this call.' } };
    if (grant || existing?.approved || (existing?.attempts && !isHeld)) return pretended;

    const about = { tool, risk, ...(existing && { stepId: existing.spec.id }), ...(step.line && { line: step.line }) };
    const target = step.undoes && findStep(this.run, step.undoes);
    const call = target
      ? undoCall(target)
      : pending.length
        ? { ...about, input: written, pending }
        : await this.host.describe(about, args, existing?.input);
    if ('error' in call) return call;
    this.calls.push(call);
    return pretended;
  }

  /** Nothing was really changed, so a loop such as `while (true) { search; delete }` would see the same rows for ever. */
  private goesRound(key: string, isPending: boolean): boolean {
    const last = this.changes.get(key);
    const doubts = this.rereads + this.guesses;
    this.changes.set(key, { doubts, distinct: this.changes.size + (last ? 0 : 1) });
    return !!last && last.doubts < doubts && (!isPending || last.distinct === this.changes.size);
  }
}

/** The changes and high-risk reads that the newest script would make from here, in order. */
export async function rehearseScript(
  host: RehearsalHost,
  run: RunState,
): Promise<{ calls: Call[]; complete: boolean; needed: number }> {
  const replay = new Replay(host, true);
  await host.hold(replay.prepare(run));
  const rehearsal = new Rehearsal(host, run);
  const { first } = run.script as ScriptState;
  const reading = new Map<number, Promise<Result | undefined>>();
  const steps = new Map<number, ProposedStep | string>();
  const stepOf = (op: number, request: Request) =>
    steps.get(op) ?? (steps.set(op, stepFor(host, run, request)).get(op) as ProposedStep | string);
  let turn = rehearsal.note(replay.catchUp(run));
  let isWhole = true;

  for (const [op, request] of replay.waiting) {
    const step = stepOf(op, request);
    // Reads overlap, up to the first request that is no read.
    for (let ahead = op; reading.size < host.policy.concurrency; ahead++) {
      const next = replay.waiting.get(ahead);
      if (reading.has(ahead)) continue;
      if (!next || turn.ending || !rehearsal.isRealRead(stepOf(ahead, next), next)) break;
      reading.set(ahead, rehearsal.read(next));
    }
    const existing = first + op < run.steps.size ? stepAt(run, first + op) : undefined;
    const result = await (reading.get(op) ?? rehearsal.pretend(request, step, existing));
    reading.delete(op);
    isWhole &&= result !== undefined;
    // Calls that are asked for already are listed even if the script cannot be followed further.
    if (!result && (!existing || request.kind === 'sleep') && first + op >= run.steps.size) break;
    if (result && isWhole && !turn.ending) turn = rehearsal.note(replay.deliver(op, result));
    if (turn.ending && turn.ending.kind !== 'finished' && first + op + 1 >= run.steps.size) break;
  }
  const hasEnded = turn.ending?.kind === 'finished' || turn.ending?.kind === 'returned';
  return { calls: rehearsal.calls, complete: isWhole && hasEnded && !turn.isCutShort, needed: rehearsal.needed };
}
