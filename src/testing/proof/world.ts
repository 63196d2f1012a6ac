import type { SnapshotFrom } from 'xstate';
import type { Answer, OpenInput } from '../../../machines/context.js';
import { itemsOf } from '../../../machines/run/list.js';
import { emptyRun, type RunState, type StepState } from '../../../machines/run/state.js';
import type { AgentMachine } from '../../agent/machine.js';
import { emptyLedger, type Ledger } from './ledger.js';

export type AgentSnapshot = SnapshotFrom<AgentMachine>;

/** A job that the executor has in hand. */
export interface Work {
  kind: 'prepare' | 'derive' | 'call' | 'observe' | 'reconcile' | 'undo' | 'wake' | 'deadline';
  stepId?: string | undefined;
  /** An abort or a pause has told it to stop. */
  signalled?: true;
}

/** One state of the model: the chart, and all that is around it. */
export interface World {
  /** Absent while no actor drives the run. */
  snapshot?: AgentSnapshot | undefined;
  /** The actor has stopped, and its calls are ending. If it is to be started again, `parked` is what it was. */
  stopping?: boolean;
  parked?: AgentSnapshot | undefined;
  /** What the chart asked of `open`, until that is done. */
  opening?: Pick<OpenInput, 'answer' | 'cancel'> | undefined;
  /** The fold of the journal. */
  run: RunState;
  work: readonly Work[];
  ledger: Ledger;
  now: number;
  /** How many more interruptions this run may meet. */
  interruptions: number;
  /** What this actor has been told. */
  cancelled?: boolean;
  resumed?: boolean;
  ration?: number | undefined;
}

export const epoch = 1_800_000_000_000;

export const firstWorld = (interruptions: number): World => ({
  run: emptyRun,
  work: [],
  ledger: emptyLedger,
  now: epoch,
  interruptions,
});

/** Gives equal worlds equal keys. It leaves out only what no guard can read: wording, `seq`, and spending with no limit. */
export function keyMaker(): (world: World) => string {
  const numbers = new Map<string, number>();
  const known = new WeakMap<object, number>();
  function numberOf<Part extends object>(part: Part | undefined, essence: (part: Part) => unknown = (all) => all) {
    if (!part || known.has(part)) return part && known.get(part);
    const text = JSON.stringify(essence(part));
    if (!numbers.has(text)) numbers.set(text, numbers.size);
    known.set(part, numbers.get(text) as number);
    return known.get(part);
  }
  const sorted = (record: object) => Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
  const wordless = (key: string, value: unknown) => (key === 'message' ? undefined : value);
  const ofStep = ({ spec, errors, finishedAt, more, ...rest }: StepState) =>
    JSON.stringify([rest, errors.length > 0, sorted(more)], wordless);
  const ofRun = ({ seq, about, budget, usage, plans, planning, steps, requests, abort, ...rest }: RunState) => [
    rest,
    seq > 0,
    plans.map((plan) => numberOf(plan)),
    numberOf(planning, (all) => JSON.stringify(sorted(all), wordless)),
    itemsOf(steps).map((step) => numberOf(step, ofStep)),
    requests.map(({ kind, stepId }) => [kind, stepId]),
    abort?.reason.code,
    abort?.effects,
  ];
  // The ledger holds the order in which steps finished, and what was spent of each budget.
  const ofLedger = ({ plan, shown, deeds, ...rest }: Ledger) => [
    rest,
    numberOf(shown),
    Object.values(deeds).map((deed) => numberOf(deed, sorted)),
  ];

  return ({ snapshot, parked, opening, run, work, ledger, ...world }) => {
    const ofAnswer = (answer: Answer | undefined) =>
      answer && [run.requests.findIndex(({ id }) => id === answer.requestId), answer.response];
    const chart = snapshot ?? parked;
    const context = chart?.context;
    return JSON.stringify([
      [world.now, world.interruptions, !!world.stopping, !!world.cancelled, !!world.resumed, world.ration],
      numberOf(run, ofRun),
      numberOf(ledger, ofLedger),
      work.map((one) => numberOf(one)).sort(),
      opening && [ofAnswer(opening.answer), opening.cancel],
      context && [
        [chart.value, numberOf(context.run, ofRun), context.now, context.ceiling],
        [ofAnswer(context.answer), context.queued.map(ofAnswer), context.cancelling, !context.error, context.resting],
      ],
    ]);
  };
}
