// Reads what a run needs of other runs: its thread's earlier turns, or the run that it is a fork of.
import type { ForkInput } from '../../machines/context.js';
import { PlanchartError } from '../../machines/errors.js';
import { stamp } from '../../machines/record.js';
import { type EventBody, type Fault, journalFormat } from '../../machines/run/events.js';
import { fold } from '../../machines/run/fold.js';
import { itemsOf } from '../../machines/run/list.js';
import { emptyRun, findStep, keyOf, type RunState, type StepState, stepToUndo } from '../../machines/run/state.js';
import {
  type Borrowing,
  forkedSteps,
  type InheritedStep,
  inheritedOf,
  type ThreadTurn,
  turnsAfter,
} from '../../machines/run/thread.js';
import { clip, listed } from '../../machines/text.js';
import { invalid } from '../option-rules.js';
import { refusal } from '../stores/refusals.js';
import type { Store } from '../stores/store.js';
import { leaseSettled } from './claim.js';
import { checkId } from './ids.js';
import type { Setup } from './options.js';

const hasCode = (error: unknown, ...codes: string[]) => error instanceof PlanchartError && codes.includes(error.code);

/** Nothing, if the run has been deleted. */
const readIfThere = (store: Store, id: string): Promise<RunState | undefined> =>
  store.read(id).then(fold, (error) => (hasCode(error, 'run-not-found') ? undefined : Promise.reject(error)));

/** Each run's first event holds the turns before it, so a new turn reads one journal however long the thread is. */
export async function turnsOf(store: Store, thread: string): Promise<ThreadTurn[]> {
  const [latest] = await store.list({ thread, limit: 1 });
  if (latest && latest.thread !== thread) throw invalid('"thread"', 'this store does not keep threads.');
  const last = latest && (await readIfThere(store, latest.id));
  if (!last) return [];
  const open = last.about.thread?.turns.filter(({ status }) => status !== 'done' && status !== 'aborted') ?? [];
  const reread = await Promise.all(open.map(({ runId }) => readIfThere(store, runId)));
  return turnsAfter(
    last,
    reread.filter((run) => run !== undefined),
  );
}

/** The steps that a plan borrows. One that is no longer to be had is left out, and the check says so. */
export async function borrow(store: Store, run: RunState, borrowings: Borrowing[]): Promise<InheritedStep[]> {
  const steps = new Map<string, InheritedStep>();
  for (const { runId, ids } of borrowings) {
    const from = (await readIfThere(store, runId)) ?? emptyRun;
    const all = () => itemsOf(from.steps).flatMap(({ spec }) => (spec.builtin ? [] : [[spec.id, spec.id] as const]));
    for (const [here, there] of ids ?? all()) {
      const step = findStep(run, here) || steps.has(here) ? undefined : findStep(from, there);
      for (const inherited of step ? inheritedOf(from, step, here, 'turn') : []) steps.set(here, inherited);
    }
  }
  return [...steps.values()];
}

/** What a fork takes from its original, and the events that follow its first. */
export async function forkOf(store: Store, { fork: id, before, plan }: ForkInput) {
  checkId(id);
  await leaseSettled(store, id);
  // Its calls in flight would be neither known nor settled.
  if ((await store.summary(id))?.status === 'running') throw refusal('run-busy', id);
  const original = fold(await store.read(id));
  if (original.about.parent !== undefined)
    throw invalid(`Run "${id}"`, `it is part of the run "${original.about.parent}". Fork that one instead.`);
  const step = typeof before === 'string' ? findStep(original, before) : undefined;
  if (!step || step.spec.builtin) {
    const ids = itemsOf(original.steps).flatMap(({ spec }) => (spec.builtin ? [] : spec.id));
    throw invalid('"before"', `run "${id}" has no step "${clip(String(before))}". Its steps are: ${listed(ids)}.`);
  }
  const steps = forkedSteps(original, step);
  const later = steps.flatMap(({ spec }) => (spec.inherited?.kind === 'later' ? spec.id : []));
  const real = later.length ? ` The changes that were made from there on are real, and stand: ${listed(later)}.` : '';
  const message = `Go on afresh from just before step "${before}" (${step.spec.tool}).${real}`;
  const events: EventBody[] = [{ type: 'steps.inherited', steps }];
  if (plan === undefined) events.push({ type: 'plan.failed', trigger: 'steered', message });
  return { about: original.about, events };
}

/** What has come of a run's undo of the call with this key, if it has begun one. */
function undoIn(run: RunState | undefined, key: string): 'undone' | 'tried' | undefined {
  const step = run && itemsOf(run.steps).find((one) => keyOf(run, one) === key);
  if (!run || !step) return undefined;
  if (step.phase === 'undone') return 'undone';
  const isInHand = run.undoing?.attempts && stepToUndo(run, run.undoing) === step;
  return isInHand || step.more.undoFailure?.certain === false ? 'tried' : undefined;
}

/**
 * Several runs may hold one step, and only one of them may undo it. One that inherited it first leaves a record beside
 * the run that made the call, and then reads that run; that run has stored its intent before it looks for the record.
 * So of two that undo at once, at least one sees the other. Resolves to nothing if this run may go ahead.
 */
export async function undoneElsewhere(
  { store, clock }: Setup,
  run: RunState,
  step: StepState,
): Promise<{ fault?: Fault } | undefined> {
  const key = keyOf(run, step);
  const maker = step.spec.inherited?.runId ?? run.about.id;
  const id = `${maker}/undo/${key}`;
  const refused = (message: string) => ({ fault: { kind: 'refused', error: { message } } as const });
  const makersRun = () => readIfThere(store, maker);
  if (step.spec.inherited && !(await store.summary(id))) {
    if (!(await store.summary(maker)))
      return refused(
        `Run "${maker}", which made the call, has been deleted, so it cannot be told whether it was undone.`,
      );
    const goal = run.about.id;
    const lease = await store
      .claim(id, { create: { goal, parent: maker }, onCancel() {}, onLost() {} })
      .catch((error) => (hasCode(error, 'run-exists', 'run-busy') ? undefined : Promise.reject(error)));
    const start = {
      type: 'run.started',
      format: journalFormat,
      id,
      goal,
      mode: 'plan',
      nonce: key,
      budget: {},
      parent: maker,
    } as const;
    const { event, run: record } = stamp(emptyRun, start, { at: clock.now(), skewMs: 0 });
    await lease
      ?.append({ events: [event], sync: true, status: 'paused', usage: record.usage })
      .finally(() => lease.release());
  }
  const holder = (await store.summary(id))?.goal;
  if (holder === undefined && !step.spec.inherited) return undefined;
  const other = holder === run.about.id ? maker : holder;
  const fate =
    other === undefined ? 'tried' : undoIn(other === maker ? await makersRun() : await readIfThere(store, other), key);
  if (fate === 'undone') return {};
  return fate
    ? refused(
        `Another run${other ? `, "${other}",` : ''} has begun to undo this call, so it is not undone a second time.`,
      )
    : undefined;
}
