import type { Json } from '../../../machines/json.js';
import type { RunEvent } from '../../../machines/run/events.js';
import { narrate } from '../../../machines/run/explain.js';
import { applyEvent, fold } from '../../../machines/run/fold.js';
import { itemsOf } from '../../../machines/run/list.js';
import { isOver, keyOf, outputOf } from '../../../machines/run/queries.js';
import { emptyRun, type RunState, type StepState } from '../../../machines/run/state.js';
import { toJson } from '../../tools/to-json.js';

/** The id of the run under check. */
export const runId = 'check';

const faultTexts = {
  crash: 'the process dies',
  cancel: 'the run is cancelled',
  'lost-reply': 'it is carried out, but the reply is lost',
  timeout: 'it is carried out, but no reply comes',
  transient: 'it is turned away for now',
  'late-commit': 'it is answered with a 504, and carried out just before its settleMs is over',
  '4xx-after-effect': 'it is carried out, and then answered with a 429',
  rollback: 'it has overwritten a value, and a replan goes back to the earlier one',
};
export type FaultKind = keyof typeof faultTexts;

export const isRollback = (fault: string): boolean => fault.startsWith('rollback ');

/** Where one more fault could strike. Two with the same `stateKey` would have the same consequences. */
interface NextFault {
  fault: string;
  stateKey: string;
}

/** Gives equal texts the same small number, so that state keys stay short however long the run. */
export function numbering(): (text: string) => number {
  const numbers = new Map<string, number>();
  return (text) => numbers.get(text) ?? (numbers.set(text, numbers.size).get(text) as number);
}

/** The world, as far as it can be seen into. */
export const worldJson = (world: unknown): Json => toJson(world, { chars: 100_000, depth: 10 }).json;

/** Fields of a run's state that say when or in what words, or that follow from the calls made. */
const irrelevant =
  /^(about|seq|at|dueAt|startedAt|finishedAt|ranUntil|lookedAt|lookingSince|crashedAfter|endedAt|usage|errors?|message|progress|input|output|requestId)$/;
const relevantJson = (value: unknown) =>
  JSON.stringify(value, (key, inner) => (irrelevant.test(key) ? undefined : inner));

/** One run under one schedule: which faults strike, what is stored, and what the user's tools are asked. */
export class Execution {
  /** The faults that could follow the schedule's last fault. */
  readonly nextFaults: NextFault[] = [];
  /** Faults whose turn has not come. */
  readonly due: Set<string>;
  /** What the journal does not show: calls whose replies are on their way, each with its fault, and a wish to cancel. */
  readonly unseen = new Set<string>();
  /** Whether the user's tools have been reached since the last commit. */
  hasCalled = false;
  /** A rollback is tried as the only fault, so only then is the world watched for values that are overwritten. */
  readonly mayRollBack: boolean;
  private readonly log: ({ id: string; event: RunEvent } | string)[] = [];
  private readonly counts = new Map<string, number>();
  private readonly runs = new Map<string, RunState>();
  private readonly parts = new Map<object, number>();
  private readonly numberOf: ((text: string) => number) | undefined;
  private history = 0;
  private state: number | undefined;

  /** Next faults are gathered only with `numberOf`. */
  constructor(schedule: readonly string[], numberOf: ((text: string) => number) | undefined) {
    this.due = new Set(schedule);
    this.numberOf = numberOf;
    this.mayRollBack = schedule.length ? schedule.some(isRollback) : !!numberOf;
  }

  /** Names the next time that this comes about: `book call`, then `book call #2`. */
  place(what: string): string {
    const count = (this.counts.get(what) ?? 0) + 1;
    this.counts.set(what, count);
    return count === 1 ? what : `${what} #${count}`;
  }

  /** The fault of these kinds that the schedule has at this place, if any. */
  inject(kinds: readonly FaultKind[], place: string): FaultKind | undefined {
    const kind = this.due.size ? kinds.find((one) => this.due.delete(`${one} ${place}`)) : undefined;
    if (kind) this.log.push(`>> ${kind} ${place}: ${faultTexts[kind]}.`);
    else if (this.numberOf && !this.due.size) {
      this.state ??= this.numberOfState(this.numberOf);
      // All that a crash leaves is the journal and the world.
      const left = `${this.history} ${this.state}`;
      const live = `${left} ${[...this.unseen]} ${place.replace(/ #\d+$/, '')}`;
      for (const one of kinds) {
        this.nextFaults.push({ fault: `${one} ${place}`, stateKey: `${one} ${one === 'crash' ? left : live}` });
      }
    }
    return kind;
  }

  /** The world as text. Needed only to tell states apart. */
  snapshot(world: unknown): string {
    return this.numberOf ? JSON.stringify(worldJson(world)) : '';
  }

  /** Notes something that may have changed the world, or the run's fate. */
  happened(what: string): void {
    this.history = this.numberOf?.(`${this.history} ${what}`) ?? 0;
  }

  stored(id: string, events: RunEvent[]): void {
    for (const event of events) this.log.push({ id, event });
    if (this.numberOf || this.mayRollBack) this.runs.set(id, fold(events, this.runs.get(id)));
    this.state = undefined;
    this.hasCalled = false;
  }

  /** The journal of the run under check, or of one of its inner runs. */
  events(id = runId): RunEvent[] {
    return this.log.flatMap((entry) => (typeof entry !== 'string' && entry.id === id ? entry.event : []));
  }

  /** The step of the run under check that has this idempotency key. */
  stepWith(key: string): StepState | undefined {
    const run = this.runs.get(runId);
    return run && itemsOf(run.steps).findLast((step) => keyOf(run, step) === key);
  }

  /** The run and the step that a request was opened for. An outer run only passes on those of its inner runs. */
  originOf(requestId: string): { run: RunState; stepId: string | undefined } | undefined {
    for (const entry of this.log) {
      if (typeof entry === 'string' || entry.event.type !== 'request.opened') continue;
      if (entry.event.requestId === requestId) return { run: fold(this.events(entry.id)), stepId: entry.event.stepId };
    }
    return undefined;
  }

  /** What happened, a sentence a line, with the faults marked. */
  narration(): string[] {
    let run = emptyRun;
    return this.log.flatMap((entry) => {
      if (typeof entry === 'string') return entry;
      if (entry.id !== runId) return [];
      run = applyEvent(run, entry.event);
      const line = entry.event.type === 'backoff.started' ? undefined : narrate(entry.event, run);
      return line ? `   ${line}` : [];
    });
  }

  private numberOfState(numberOf: (text: string) => number): number {
    const numbered = (part: object, describe: () => unknown = () => part) => {
      if (!this.parts.has(part)) this.parts.set(part, numberOf(relevantJson(describe())));
      return this.parts.get(part);
    };
    // How many tries a step took no longer matters once it is over.
    const ofStep = (step: StepState) =>
      numbered(step, () => [
        isOver(step) ? [step.phase, step.more.undoFailure, step.more.effects] : step,
        step.effect === 'read' && JSON.stringify(outputOf(step)),
      ]);
    const states = [...this.runs].map(([id, run]) => ({
      ...run,
      id,
      requests: run.requests.map(({ kind, stepId }) => [kind, stepId]),
      planning: numbered(run.planning),
      plans: run.plans.map((record) => numbered(record, () => ({ ...record.plan, analysis: undefined }))),
      steps: itemsOf(run.steps).map(ofStep),
    }));
    return numberOf(relevantJson(states));
  }
}
